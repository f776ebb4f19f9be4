package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// An entry is a file, or what its mode says. A link's content is its target.
type entry struct {
	name, content string
	mode          fs.FileMode
}

func module() []entry {
	return []entry{
		{"alias.tf", "main.tf", fs.ModeSymlink},
		{"bin/run.sh", "#!/bin/sh\n", 0o755},
		{"main.tf", "# main\n", 0o644},
		{"no permissions", "", 0},
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tarOf(t testing.TB, entries []entry, more ...*tar.Header) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		if e.mode.Type() == fs.ModeSymlink {
			must(t, w.WriteHeader(&tar.Header{Name: e.name, Typeflag: tar.TypeSymlink, Linkname: e.content}))
			continue
		}
		must(t, w.WriteHeader(&tar.Header{Name: e.name, Mode: int64(e.mode), Size: int64(len(e.content))}))
		_, err := io.WriteString(w, e.content)
		must(t, err)
	}
	for _, header := range more {
		must(t, w.WriteHeader(header))
	}
	must(t, w.Close())
	return out.Bytes()
}

func zipOf(t testing.TB, entries []entry, edits ...func(*zip.FileHeader)) []byte {
	t.Helper()
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name}
		header.SetMode(e.mode)
		for _, edit := range edits {
			edit(header)
		}
		file, err := w.CreateHeader(header)
		must(t, err)
		_, err = io.WriteString(file, e.content)
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func gzipOf(t testing.TB, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

// through pipes data through a real program.
func through(t *testing.T, data []byte, program string, args ...string) []byte {
	t.Helper()
	testserver.Require(t, program)
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin = bytes.NewReader(data)
	out, err := cmd.Output()
	must(t, err)
	return out
}

func compress(t *testing.T, format archive.Format, data []byte) []byte {
	t.Helper()
	switch format.Compression() {
	case archive.Gzip:
		return gzipOf(t, data)
	case archive.Bzip2:
		return through(t, data, "bzip2")
	case archive.Xz:
		return through(t, data, "xz", "-0")
	case archive.Zstd:
		return through(t, data, "zstd")
	}
	return data
}

func pack(t *testing.T, format archive.Format, entries []entry) []byte {
	t.Helper()
	if format == archive.Zip {
		return zipOf(t, entries)
	}
	return compress(t, format, tarOf(t, entries))
}

func archiveFormats() []archive.Format {
	return []archive.Format{archive.Zip, archive.Tar, archive.TarGzip, archive.TarBzip2, archive.TarXz, archive.TarZstd}
}

// An extractor unpacks into a tree that only hashes.
type extractor struct {
	t   testing.TB
	env getter.Env
}

func newExtractor(t testing.TB) extractor { return extractor{t, getter.Env{TempDir: t.TempDir()}} }

func (x extractor) from(format archive.Format, r io.Reader) (listing.Listing, error) {
	tree := stage.New(nil, stage.Limits(x.env.Limits))
	err := archive.Extract(x.t.Context(), x.env, format, "m."+string(format), r, tree)
	return tree.Package().Listing, err
}

func (x extractor) gives(format archive.Format, data []byte, want []entry) {
	x.t.Helper()
	got, err := x.from(format, bytes.NewReader(data))
	must(x.t, err)
	var gotLines, wantLines []string
	for _, e := range got {
		gotLines = append(gotLines, fmt.Sprintf("%s %c %x", e.Path, e.Kind, e.Sum))
	}
	for _, e := range want {
		kind := listing.File
		if e.mode.Type() == fs.ModeSymlink {
			kind = listing.Link
		} else if e.mode&0o100 != 0 {
			kind = listing.Executable
		}
		wantLines = append(wantLines, fmt.Sprintf("%s %c %x", e.name, kind, sha256.Sum256([]byte(e.content))))
	}
	slices.Sort(gotLines)
	if slices.Sort(wantLines); !slices.Equal(gotLines, wantLines) {
		x.t.Fatalf("got\n%s\nwant\n%s", strings.Join(gotLines, "\n"), strings.Join(wantLines, "\n"))
	}
}
