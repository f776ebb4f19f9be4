package dedup

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// A scanner such as trivy reports on Dockerfiles, Kubernetes manifests and the
// like wherever they lie, even in the parts of a package that no module uses. It
// finds each once for every call of the package. So they are real in each
// destination, and the shared copy lacks them.

// maxSearched is the size of the largest file whose content is searched. A larger
// one is assumed to be scanned.
const maxSearched = 4 << 20

// A scope says how much of a package a scanner reads because of one file.
type scope int

const (
	noScope scope = iota
	fileScope
	// dirScope is the file's directory, as for a Helm chart or an Ansible playbook.
	dirScope
	// unknownScope is for a file whose name does not tell.
	unknownScope
)

// findScanned returns, for each snapshot, the paths that scanners read.
func findScanned(ctx context.Context, snapshots map[Digest]*Snapshot) map[Digest][]string {
	// Two versions of a package have most of their files in common, so equal content
	// is searched once.
	searches := map[[sha256.Size]byte]*search{}
	var inOrder []*search
	for _, snapshot := range snapshots {
		files := snapshot.entries()
		for i := range files {
			if searches[files[i].Sum] == nil && scopeOfName(&files[i]) == unknownScope {
				searches[files[i].Sum] = &search{snapshot: snapshot, entry: &files[i]}
				inOrder = append(inOrder, searches[files[i].Sum])
			}
		}
	}
	runSearches(ctx, inOrder)

	scanned := map[Digest][]string{}
	for digest, snapshot := range snapshots {
		var paths []string
		for _, entry := range snapshot.entries() {
			found := scopeOfName(&entry)
			if found == unknownScope {
				found = searches[entry.Sum].found
			}
			switch found {
			case fileScope:
				paths = append(paths, entry.Path)
			case dirScope:
				paths = append(paths, listing.Parent(entry.Path))
			}
		}
		slices.Sort(paths)
		scanned[digest] = slices.Compact(paths)
	}
	return scanned
}

// A search finds the scope of one file's content.
type search struct {
	snapshot *Snapshot
	entry    *listing.Entry
	found    scope
}

func runSearches(ctx context.Context, searches []*search) {
	const searchesPerTask = 128
	parallel.Each(runtime.GOMAXPROCS(0), slices.Collect(slices.Chunk(searches, searchesPerTask)), func(part []*search) {
		var scratch []byte
		for _, s := range part {
			if ctx.Err() != nil {
				return
			}
			if text, err := s.snapshot.stored().ReadUnchecked(s.entry, &scratch); err != nil {
				s.found = fileScope // The error is reported when the file is written.
			} else {
				s.found = scopeOfContent(text)
			}
		}
	})
}

func scopeOfName(entry *listing.Entry) scope {
	if entry.Kind == listing.Link || isConfiguration(entry.Path) {
		return noScope
	}
	name := strings.ToLower(path.Base(entry.Path))
	if name == "chart.yaml" || name == "ansible.cfg" {
		return dirScope
	}
	extension := path.Ext(name)
	for _, word := range []string{"dockerfile", "containerfile", "tfplan"} {
		if strings.TrimSuffix(name, extension) == word || strings.TrimPrefix(extension, ".") == word {
			return fileScope
		}
	}
	isArchive := extension == ".tar" || extension == ".tgz" || strings.HasSuffix(name, ".tar.gz")
	switch {
	case !isArchive && !slices.Contains([]string{".yaml", ".yml", ".json"}, extension):
		return noScope
	case entry.Size > maxSearched:
		return fileScope
	default:
		return unknownScope
	}
}

// scopeOfContent looks for the words by which scanners know a format. Each test
// starts with the word whose first letter is rarest, which is found fastest.
func scopeOfContent(text []byte) scope {
	const gzipMagic = "\x1f\x8b"
	if bytes.HasPrefix(text, []byte(gzipMagic)) {
		text = gunzip(text)
	}
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	isKubernetes := has("Version") && has("apiVersion") && has("metadata")
	isCloudFormation := hasKey(text, "Resources") && has("Type")
	isAzureTemplate := has("$schema\"") && has("schema.management.azure.com")
	isPlan := bytes.HasPrefix(text, []byte("{")) && has(`format_version"`) && has(`"terraform_version"`)
	isPackedChart := has("\x00") && has("Chart.yaml\x00")
	isPlaybook := hasKey(text, "hosts") && (has("\n  tasks:") || has("\n  roles:"))
	switch {
	case isPlaybook:
		return dirScope
	case isKubernetes || isCloudFormation || isAzureTemplate || isPlan || isPackedChart:
		return fileScope
	default:
		return noScope
	}
}

// gunzip returns the start of what a gzip file holds, or the file if it is none.
func gunzip(file []byte) []byte {
	unzipped, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return file
	}
	// A gzip file ends in its size. That only saves growing the buffer.
	size := binary.LittleEndian.Uint32(file[len(file)-4:])
	text := bytes.NewBuffer(make([]byte, 0, min(size, maxSearched)+bytes.MinRead))
	_, _ = text.ReadFrom(io.LimitReader(unzipped, maxSearched)) // A scanner stops at damage too.
	return text.Bytes()
}

// hasKey reports whether text has a key, with or without quotes.
func hasKey(text []byte, key string) bool {
	for found := true; found; {
		_, text, found = bytes.Cut(text, []byte(key))
		if bytes.HasPrefix(bytes.TrimLeft(text, `"' `), []byte(":")) {
			return true
		}
	}
	return false
}

// withoutScanned returns what the shared copy of a package holds.
func withoutScanned(files listing.Listing, scanned []string) listing.Listing {
	if len(scanned) == 0 {
		return files
	}
	omitted := entriesAt(files, scanned)
	return without(files, func(path string) bool { return omitted.Find(path) != nil })
}
