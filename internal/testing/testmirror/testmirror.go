// Package testmirror makes indexes as the first release writes them, with none of the
// code that is under test.
package testmirror

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

// Entries returns count entries of a usual size, in order, that all have one digest.
func Entries(count int, digest dedup.Digest) []lock.Entry {
	entries := make([]lock.Entry, count)
	for i := range entries {
		source := fmt.Sprintf("git::https://example.com/platform/infra.git//modules/network?ref=v1.%07d", i)
		entries[i] = lock.Entry{Source: source, Pin: getter.Pin(fmt.Sprintf("%040x", i)), Digest: digest}
	}
	return entries
}

// Index returns an index of format 1, of any size.
func Index(entries ...lock.Entry) string {
	type entry struct {
		Source   string `json:"source"`
		Package  bool   `json:"package,omitempty"`
		Version  string `json:"version,omitempty"`
		Location string `json:"location,omitempty"`
		Subdir   string `json:"subdir,omitempty"`
		Pin      string `json:"pin,omitempty"`
		Digest   string `json:"digest"`
	}
	index := struct {
		Version  int     `json:"version"`
		Checksum string  `json:"checksum"`
		Entries  []entry `json:"entries"`
	}{Version: 1, Entries: []entry{}}
	sum := sha256.New()
	for _, e := range entries {
		index.Entries = append(index.Entries, entry{e.Source, e.Package, e.Version, e.Location, e.Subdir, string(e.Pin), string(e.Digest)})
		for _, field := range []string{e.Source, fmt.Sprint(e.Package), e.Version, e.Location, e.Subdir, string(e.Pin), string(e.Digest)} {
			fmt.Fprintf(sum, "%d:%s", len(field), field)
		}
	}
	index.Checksum = fmt.Sprintf("%x", sum.Sum(nil))
	data, _ := json.MarshalIndent(index, "", "  ") // Strings always encode.
	return string(data) + "\n"
}
