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
		unsafe := listing.Contents{Files: listing.Listing{entry}}
		pack := encodeIndex(unsafe, 0)
		if _, err := readIndex(bytes.NewReader(pack), int64(len(pack)), Digest(unsafe.Digest())); err == nil {
			t.Errorf("%s was accepted", entry.Path)
		}
	}
}

func TestUnsafeDetailsAreRefused(t *testing.T) {
	files := listing.Listing{{Path: "a", Kind: listing.File}, {Path: "b", Kind: listing.Executable}, listing.NewLink("link", "/elsewhere")}
	isAccepted := func(files listing.Listing, details ...listing.Detail) bool {
		contents := listing.Contents{Files: files, Details: append(listing.Details{}, details...)}
		pack := encodeIndex(contents, 0)
		_, err := readIndex(bytes.NewReader(pack), int64(len(pack)), Digest(contents.Digest()))
		return err == nil
	}
	private := listing.Attributes{}.WithMode(0o600)
	if !isAccepted(files, listing.Detail{Path: "a", Attributes: private}, listing.Detail{Path: "empty", IsDir: true}) {
		t.Fatal("sound details were refused")
	}
	for _, detail := range []listing.Detail{
		{Path: "../dir", IsDir: true}, {Path: ".git", IsDir: true}, {Path: "link", IsDir: true}, {Path: "link/dir", IsDir: true},
		{Path: "link", Attributes: private}, {Path: "b", Attributes: private}, {Path: "absent", Attributes: private},
		{Path: "b", SameAs: "a"}, {Path: "a", SameAs: "a"}, {Path: "a", SameAs: "../outside"},
	} {
		if isAccepted(files, detail) {
			t.Errorf("%q was accepted", detail)
		}
	}
	if isAccepted(append(files, listing.Entry{Path: "link/file", Kind: listing.File})) {
		t.Error("a file behind a link was accepted")
	}
}

func FuzzPack(f *testing.F) {
	plain := listing.Contents{Files: listing.Listing{{Path: "a", Kind: listing.File}, listing.NewLink("b/l", "../a")}}
	detailed := listing.Contents{Files: plain.Files, Details: listing.Details{{Path: "b", IsDir: true}}}
	f.Add(encodeIndex(plain, 0))
	f.Add(encodeIndex(detailed, 0))
	f.Fuzz(func(t *testing.T, pack []byte) {
		for _, sound := range []listing.Contents{plain, detailed} {
			if got, err := readIndex(bytes.NewReader(pack), int64(len(pack)), Digest(sound.Digest())); err == nil && got.Digest() != sound.Digest() {
				t.Errorf("accepted %v", got)
			}
		}
	})
}
