package mirrorformat

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strconv"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

// The index is a head, which is the only file of a mirror that changes, and the pages
// that the head names. A head that is full becomes a page, and a new head begins.
const (
	// IndexName is the path of the index's head in a mirror.
	IndexName = "modfetch-mirror.json"
	// UnpackedIndexName is that of a second index, which has the entries with options of
	// unpacking. The first release would take those for entries of whole sources, or for
	// damage, and then replace the index.
	UnpackedIndexName = "modfetch-unpacked.json"
	// MaxIndexSize is the most bytes that are written to one file of the index. It is
	// the most that the first release reads.
	MaxIndexSize = 16 << 20

	pageDir = "index"
	pageExt = ".json"

	// A file has pagedVersion only if it names pages, so that the first release can
	// read every index that fits in one file.
	plainVersion = 1
	pagedVersion = 2
)

// pageName returns the path of the page whose checksum is sum.
func pageName(sum string) string { return pageDir + "/" + sum + pageExt }

// An indexEntry is a lock.Entry as it is stored.
type indexEntry struct {
	Source   string       `json:"source"`
	Package  bool         `json:"package,omitempty"`
	Unpack   string       `json:"unpack,omitempty"`
	Version  string       `json:"version,omitempty"`
	Location string       `json:"location,omitempty"`
	Subdir   string       `json:"subdir,omitempty"`
	Branch   string       `json:"branch,omitempty"`
	Pin      getter.Pin   `json:"pin,omitempty"`
	Digest   dedup.Digest `json:"digest"`
}

func toStored(e lock.Entry) indexEntry {
	return indexEntry{
		Source: e.Source, Package: e.Package, Unpack: e.Unpack, Version: e.Version, Location: e.Location,
		Subdir: e.Subdir, Branch: e.Branch, Pin: e.Pin, Digest: e.Digest,
	}
}

func (e indexEntry) toLock() lock.Entry {
	return lock.Entry{
		Source: e.Source, Package: e.Package, Unpack: e.Unpack, Version: e.Version, Location: e.Location,
		Subdir: e.Subdir, Branch: e.Branch, Pin: e.Pin, Digest: e.Digest,
	}
}

// A checksum finds damage that leaves a file well-formed: one flipped bit would
// otherwise give the files of ?ref=v1 to whoever asks for ?ref=v3.
type checksum struct{ hash hash.Hash }

func newChecksum() checksum { return checksum{sha256.New()} }

func (c checksum) addEntry(e indexEntry) {
	c.addFields(e.Source, strconv.FormatBool(e.Package), e.Version, e.Location, e.Subdir, string(e.Pin), string(e.Digest))
	if e.Unpack != "" {
		c.addFields(e.Unpack)
	}
}

func (c checksum) addFields(fields ...string) {
	for _, field := range fields {
		fmt.Fprintf(c.hash, "%d:%s", len(field), field)
	}
}

// finish adds the pages, which follow all entries, and returns the checksum.
func (c checksum) finish(pages []string) string {
	c.addFields(pages...)
	return hex.EncodeToString(c.hash.Sum(nil))
}

func versionFor(pages []string) int {
	if len(pages) > 0 {
		return pagedVersion
	}
	return plainVersion
}
