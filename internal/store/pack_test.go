package store

import (
	"bytes"
	"testing"

	"github.com/modfetch/modfetch/internal/listing"
)

// A pack can be made to match a digest that a planted record names.
func TestUnsafePacksAreRefused(t *testing.T) {
	for _, entry := range []listing.Entry{
		{Path: "../x", Kind: listing.File}, {Path: ".git/config", Kind: listing.File}, listing.NewLink("l", "../x"),
	} {
		unsafe := listing.Listing{entry}
		pack := encodeIndex(unsafe, 0)
		if _, err := readIndex(bytes.NewReader(pack), int64(len(pack)), Digest(unsafe.Digest())); err == nil {
			t.Errorf("%s was accepted", entry.Path)
		}
	}
}

func FuzzPack(f *testing.F) {
	sound := listing.Listing{{Path: "a", Kind: listing.File}, listing.NewLink("b/l", "../a")}
	f.Add(encodeIndex(sound, 0))
	f.Fuzz(func(t *testing.T, pack []byte) {
		if got, err := readIndex(bytes.NewReader(pack), int64(len(pack)), Digest(sound.Digest())); err == nil && got.Digest() != sound.Digest() {
			t.Errorf("accepted %v", got)
		}
	})
}
