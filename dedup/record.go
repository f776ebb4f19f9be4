package dedup

import (
	"bufio"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

const (
	recordHeader = "modfetch-record"
	// A record has detailedVersion only if it has details, so that the first release reads all others.
	plainVersion    = 1
	detailedVersion = 2
)

// A record is a file in .modfetch that lists what was placed. It only decides whether
// a destination may be replaced. Whether that is up to date is decided by reading it.
type record struct {
	// versions are what a directory may hold, newest first. The record is
	// written before a directory is replaced, so it names the old one too.
	versions []version
	// links are the destinations that link to a shared copy, as slash paths from
	// the workspace.
	links []string

	// The rest is for a site. keep names what belongs to the user.
	keep globs
	// updating says that an update has begun, and has not ended.
	updating bool
	// owner names a merged source, and address is what that was guessed from, if it was.
	owner, address string
	// dirs are the sorted directories that were made for merged sources.
	dirs []string
	// followed are the links of the user's through which its files were placed.
	followed branches
}

// A version is a snapshot as it was placed.
type version struct {
	digest Digest
	files  listing.Listing
	// details is nil for a plain snapshot.
	details listing.Details
	// private says that added files do not count as edits.
	private bool
	// working and overwritten are as in [ModuleUse]. A working version is private too.
	working     bool
	overwritten []string
	// clone names the clone that was asked for, and refs is the hash of its refs then.
	clone, refs string
}

// tolerates reports whether an extra file at path is allowed, and not an edit.
func (v version) tolerates(path string) bool {
	if listing.InGitDir(path) {
		return v.clone != "" || v.working && path != ".git" // The tool may have cloned a module.
	}
	return v.private || isLitter(path)
}

// encode writes one "WORD [HEX] QUOTED" line for each fact.
func (r record) encode() []byte {
	format := plainVersion
	if slices.ContainsFunc(r.versions, func(v version) bool { return v.details != nil }) {
		format = detailedVersion
	}
	out := []byte(recordHeader + " " + strconv.Itoa(format) + "\n")
	for _, v := range r.versions {
		const usualLine = 128
		out = slices.Grow(out, len(v.files)*usualLine)
	}
	line := func(word, text string) {
		out = append(append(out, word...), ' ')
		out = append(appendQuoted(out, text), '\n')
	}
	for _, link := range r.links {
		line("link", link)
	}
	if r.owner != "" {
		line("owner", r.owner)
	}
	if r.address != "" {
		line("address", r.address)
	}
	if r.updating {
		line("updating", "")
	}
	for _, link := range r.followed {
		line("followed", link.path+"\x00"+link.target)
	}
	for _, glob := range r.keep {
		line("keep", glob)
	}
	for _, dir := range r.dirs {
		line("made", dir)
	}
	for _, v := range r.versions {
		line("snapshot", string(v.digest))
		if v.private {
			line("private", "")
		}
		if v.working {
			line("working", "")
		}
		for _, name := range v.overwritten {
			line("overwritten", name)
		}
		if v.clone != "" {
			line("clone", v.clone)
			line("refs", v.refs)
		}
		for i := range v.files {
			out = hex.AppendEncode(append(out, byte(v.files[i].Kind), ' '), v.files[i].Sum[:])
			line("", v.files[i].Path)
		}
		for _, detail := range v.details {
			line("detail", detail.String())
		}
	}
	return out
}

// appendQuoted is strconv.AppendQuote, but faster for text that needs no escape.
func appendQuoted(out []byte, text string) []byte {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return strconv.AppendQuote(out, text)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

// readRecord returns an empty record for one that is missing or damaged.
func readRecord(path string) (record, error) {
	file, _, err := disk.OpenRegular(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	} else if err != nil {
		return record{}, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan()
	header, number, _ := strings.Cut(lines.Text(), " ")
	format, _ := strconv.Atoi(number)
	if header != recordHeader || format < 1 {
		return record{}, nil
	}
	if format > detailedVersion {
		return record{}, hint.With(fault.Errorf(ErrRefused, "%s has format version %d, from a newer modfetch", path, format),
			"upgrade modfetch, or replace the destination with {}", hint.Force)
	}
	var r record
	for lines.Scan() {
		if !r.parseLine(lines.Text()) {
			return record{}, nil
		}
	}
	if lines.Err() != nil {
		return record{}, nil
	}
	for _, v := range r.versions {
		listing.Sort(v.files)
	}
	return r, nil
}

// parseLine adds one line to the record, and reports whether it was valid.
func (r *record) parseLine(line string) bool {
	word, rest, _ := strings.Cut(line, " ")
	sum := ""
	if len(word) == 1 {
		sum, rest, _ = strings.Cut(rest, " ")
	}
	text, err := strconv.Unquote(rest)
	switch {
	case err != nil:
		return false
	case word == "link":
		r.links = append(r.links, text)
		return true
	case word == "owner":
		r.owner = text
		return true
	case word == "address":
		r.address = text
		return true
	case word == "updating":
		r.updating = true
		return true
	case word == "followed":
		path, target, ok := strings.Cut(text, "\x00")
		r.followed = append(r.followed, branch{path, target})
		return ok
	case word == "keep":
		r.keep = append(r.keep, text)
		return true
	case word == "made":
		r.dirs = append(r.dirs, text)
		return true
	case word == "snapshot":
		v := version{digest: Digest(text)}
		if v.digest.isDetailed() {
			v.details = listing.Details{}
		}
		r.versions = append(r.versions, v)
		return true
	case len(r.versions) == 0:
		return false
	}
	v := &r.versions[len(r.versions)-1]
	switch word {
	case "private":
		v.private = true
	case "working":
		v.working = true
	case "overwritten":
		v.overwritten = append(v.overwritten, text)
	case "detail":
		detail, ok := listing.ParseDetail(text)
		v.details = append(v.details, detail)
		return ok
	case "clone":
		v.clone = text
	case "refs":
		v.refs = text
	default:
		var entry listing.Entry
		if len(sum) != hex.EncodedLen(len(entry.Sum)) {
			return false
		}
		entry.Path, entry.Kind = text, listing.Kind(word[0])
		_, err = hex.Decode(entry.Sum[:], []byte(sum))
		v.files = append(v.files, entry)
	}
	return err == nil
}
