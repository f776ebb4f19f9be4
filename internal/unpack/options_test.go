package unpack

import (
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
)

// Lock files and mirrors hold this text, and these digests.
func TestStoredFormsDoNotChange(t *testing.T) {
	options, err := New(&getter.Unpack{
		StripComponents: 1, Include: []string{"./lib/", "bin", "lib"}, Exclude: []string{"a b%\n"},
		Preserve: true, Chmod: fs.ModeSetuid | 0o755, AllowSetuid: true, AllowEscapingLinks: true,
	})
	const text = "strip-components=1 include=bin include=lib exclude=a%20b%25%0A preserve chmod=4755 allow-setuid allow-escaping-links"
	if err != nil || options.String() != text {
		t.Errorf("got %q, %v", options, err)
	}

	contents := listing.Contents{
		Files: listing.Listing{{Path: "d/a", Kind: listing.File}, {Path: "d/b", Kind: listing.File}},
		Details: listing.Details{
			{Path: "d", IsDir: true},
			{Path: "d/a", Attributes: listing.Attributes{Mode: 0o600, HasMode: true, Time: 5, HasTime: true}},
			{Path: "d/b", SameAs: "d/a"},
		},
	}
	if got := contents.Digest(); got != "mf2:f47b8761f11e5f43fda2babb01b81b253d548a8038e8c034161aa1ca585226a0" {
		t.Errorf("got %s", got)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, request := range []getter.Unpack{
		{StripComponents: -1}, {StripComponents: 1000}, {Chmod: 0o4755}, {Chmod: fs.ModeSetgid | 0o755}, {AllowSetuid: true},
		{Include: []string{""}}, {Include: []string{"/bin"}}, {Include: []string{"../a"}}, {Exclude: []string{"a["}}, {Exclude: []string{"{a"}},
	} {
		if _, err := New(&request); !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("%+v: got %v", request, err)
		}
	}
	if _, err := New(&getter.Unpack{Include: []string{strings.Repeat("a", maxText)}}); !errors.Is(err, getter.ErrLimit) {
		t.Errorf("a long pattern: got %v", err)
	}
	for _, text := range []string{"later-option", "Preserve", "preserve preserve", " preserve", "chmod=9", "include=b include=a", "include=%zz"} {
		if _, err := Parse(text); !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("lib/{a,b c}/**", "\xff%20=é\u2028", 2)
	f.Fuzz(func(t *testing.T, include, exclude string, strip int) {
		_, _ = Parse(include) // It must not panic.
		if detail, ok := listing.ParseDetail(include); ok && detail.String() != include {
			t.Errorf("%q was read as %q", include, detail)
		}
		options, err := New(&getter.Unpack{Include: []string{include}, Exclude: []string{exclude}, StripComponents: strip})
		if err != nil {
			return
		}
		parsed, err := Parse(options.String())
		if err != nil || !reflect.DeepEqual(Options(*parsed), options) || !utf8.ValidString(options.String()) {
			t.Errorf("%q was read as %+v, %v", options, parsed, err)
		}
	})
}

// A getter skips a directory that is not wanted, and with it all that lies there.
func TestNoDirectoryOfAWantedFileIsSkipped(t *testing.T) {
	patterns := []string{"a", "a/b", "*/b/c", "**/c", "a/**/c", "{a/b,c}/a", "{a,b}/*", "[a-b]/?/c", "a/**", "b/{a,c/a}"}
	paths := []string{""}
	for i := 0; strings.Count(paths[i], "/") < 3; i++ {
		paths = append(paths, listing.Join(paths[i], "a"), listing.Join(paths[i], "b"), listing.Join(paths[i], "c"))
	}
	for _, pattern := range patterns {
		for strip := range 2 {
			selector := NewSelector(Options{Include: []string{pattern}, StripComponents: strip}, "")
			wanted := 0
			for _, path := range paths[1:] {
				if !selector.Wants(path, false) {
					continue
				}
				wanted++
				for dir := listing.Parent(path); dir != ""; dir = listing.Parent(dir) {
					if !selector.Wants(dir, true) {
						t.Fatalf("%q wants %s, but not %s", pattern, path, dir)
					}
				}
			}
			if wanted == 0 || wanted == len(paths)-1 {
				t.Errorf("%q wants %d of %d paths", pattern, wanted, len(paths)-1)
			}
		}
	}
}
