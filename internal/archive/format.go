// Package archive unpacks archives and compressed files into a tree.
//
// It reads each stream once and to its end, so every checksum that the format
// has is checked, and in memory that does not grow with the content. It writes
// nothing by name: the tree decides which names are safe.
package archive

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/modfetch/modfetch/getter"
)

// A Format is a kind of archive or compressed file. The empty one is neither.
type Format string

// The formats.
const (
	Zip      Format = "zip"
	Tar      Format = "tar"
	TarGzip  Format = "tar.gz"
	TarBzip2 Format = "tar.bz2"
	TarXz    Format = "tar.xz"
	TarZstd  Format = "tar.zst"
	Gzip     Format = "gz"
	Bzip2    Format = "bz2"
	Xz       Format = "xz"
	Zstd     Format = "zst"
	// Any is a zip or tar archive whose first bytes tell its format.
	Any Format = "archive"
)

// extensions has each extension before the shorter ones that it ends in.
var extensions = [...]struct {
	text   string
	format Format
}{
	{"zip", Zip}, {"tar", Tar},
	{"tar.gz", TarGzip}, {"tgz", TarGzip},
	{"tar.bz2", TarBzip2}, {"tar.tbz2", TarBzip2}, {"tbz2", TarBzip2},
	{"tar.xz", TarXz}, {"txz", TarXz},
	{"tar.zst", TarZstd}, {"tzst", TarZstd},
	{"gz", Gzip}, {"bz2", Bzip2}, {"xz", Xz}, {"zst", Zstd},
}

// Detect returns the format that param, the value of ?archive=, names, or else
// the one of name's extension. A false param turns unpacking off.
func Detect(name, param string) (Format, error) {
	name, wanted := strings.ToLower(name), strings.ToLower(param)
	unpack, err := strconv.ParseBool(wanted)
	isFalse := err == nil && !unpack
	if isFalse || wanted == "-" {
		return "", nil
	}
	byName := wanted == "" || unpack
	for _, s := range extensions {
		if byName && strings.HasSuffix(name, "."+s.text) || strings.TrimPrefix(wanted, ".") == s.text {
			return s.format, nil
		}
	}
	if wanted == "" {
		return "", nil
	}
	return "", getter.WithHint(getter.Errorf(getter.ErrInvalid, "archive=%s names no format", param),
		"use zip, tar, tar.gz, tar.bz2, tar.xz, tar.zst, gz, bz2, xz or zst, or false to keep the file as it is")
}

// Single reports whether f is one compressed file, rather than an archive.
func (f Format) Single() bool { return f == Gzip || f == Bzip2 || f == Xz || f == Zstd }

// Compression returns the single-file format that f is compressed with, or "".
func (f Format) Compression() Format {
	if outer := Format(strings.TrimPrefix(string(f), "tar.")); outer.Single() {
		return outer
	}
	return ""
}

// sniffLength is how many of the first bytes tell what a file is.
const sniffLength = 512

// sniff returns the format that head begins like, or "".
func sniff(head []byte) Format {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case starts(gzipMagic):
		return Gzip
	case starts("\xfd7zXZ\x00"):
		return Xz
	case starts("\x28\xb5\x2f\xfd"):
		return Zstd
	case len(head) > 262 && string(head[257:262]) == "ustar":
		return Tar
	case starts("BZh"):
		return Bzip2
	case starts("PK\x03\x04"), starts("PK\x05\x06"):
		return Zip
	}
	return ""
}

// sniffArchive returns the format of an archive that begins with head. Only a zip
// file may begin with anything, since its directory is at its end.
func sniffArchive(head []byte) Format {
	format := sniff(head)
	switch {
	case format == "":
		return Zip
	case format.Single():
		return "tar." + format
	default:
		return format
	}
}

// GzipLayers counts, up to two, how often the file that begins with head was
// compressed with gzip.
func GzipLayers(head []byte) int {
	outer, err := gzip.NewReader(bytes.NewReader(head))
	if err != nil {
		return 0
	}
	inner, _ := io.ReadAll(io.LimitReader(outer, 3)) // Anything shorter is not gzip.
	if string(inner) == gzipMagic+"\x08" {
		return 2
	}
	return 1
}

// IsWebPage reports whether content that begins with head is HTML.
func IsWebPage(head []byte) bool {
	head = bytes.TrimPrefix(head, []byte("\xef\xbb\xbf"))
	kind := http.DetectContentType(head)
	return strings.HasPrefix(kind, "text/html") ||
		strings.HasPrefix(kind, "text/") && bytes.Contains(bytes.ToLower(head), []byte("<html"))
}

// diagnose explains why content that begins with head could not be unpacked.
func diagnose(name string, format Format, head []byte, cause error) error {
	actual := sniff(head)
	switch {
	case len(head) == 0:
		return getter.Errorf(getter.ErrIntegrity, "%s is empty, not a %s file", name, format)
	case actual == "" && IsWebPage(head):
		return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s is a web page (HTML), not a %s file", name, format),
			"it may be a sign-in page or a preview; give credentials, or use the address of the raw download")
	case bytes.HasPrefix(head, []byte("version https://git-lfs")):
		return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s is a Git LFS pointer, not a %s file", name, format),
			"run `git lfs pull`, or use an address that serves the content")
	case actual != "" && actual != format && actual != format.Compression():
		if actual.Single() && !format.Single() {
			actual = "tar." + actual
		}
		return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s looks like a %s file, not a %s file", name, actual, format),
			fmt.Sprintf("add archive=%s to the address's query", actual))
	}
	// The cause is flattened: an io.ErrUnexpectedEOF in the chain would pass for
	// a broken connection.
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "%s is damaged, cut short or not a %s file: %s", name, format, cause.Error()),
		"check that the address names the right file, or ask its publisher to upload it again")
}
