package dedup

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
)

func TestCheck(t *testing.T) {
	f := newFixture(t)
	files{"real/sub/keep": "", "here/keep": "", "src/keep": "", "file": ""}.Write(t, f.work)
	f.store = newStore(f.path("caches/v1"))
	t.Chdir(f.path("here"))
	f.check(map[string]string{
		"a b a2 x/a":             "",
		"here/x":                 "",
		"a a":                    "same destination",
		"a a/b/c":                "inside the destination",
		"caches":                 "holds the cache",
		"caches/v1/trees/x":      "inside the cache",
		"here":                   "working directory",
		"src":                    "its own source",
		"src/out":                "inside its own source",
		"a/.modfetch/x":          "reserved",
		"real/.git":              "reserved",
		"file/x":                 "not a directory",
		strings.Repeat("n", 241): "limit",
	})
	holder := &Placement{Dest: f.path("x"), Origin: f.path("caches")}
	if f.store.Check(holder); !strings.Contains(fmt.Sprint(holder.Err), "the cache lies inside") {
		t.Errorf("a source that holds the cache: got %v", holder.Err)
	}
	first, second := &Placement{Dest: f.path("x")}, &Placement{Dest: f.path("y"), Origin: f.path("x/sub")}
	if f.store.Check(first, second); first.Err == nil || second.Err == nil {
		t.Errorf("one's destination holds the other's source: got %v and %v", first.Err, second.Err)
	}
}

func TestCheckThroughLinks(t *testing.T) {
	f := newFixture(t)
	files{"real/sub/keep": "", "src/keep": ""}.Write(t, f.work)
	f.linkDir("alias", "real")
	f.linkDir("inner", "real/sub")
	f.linkDir("dead", "nowhere")
	f.check(map[string]string{
		"alias inner":          "",
		"alias real/x":         "",
		"real/n/a alias/n/a":   "same destination",
		"real/new alias/new/x": "inside the destination",
		"alias alias/x":        "inside the destination",
		"dead/x/y":             "not a directory",
	})
	// Windows applies ".." to the text, so it does not tell where a link's target lies.
	if runtime.GOOS != "windows" {
		f.check(map[string]string{"real inner/x": "inside the destination"})
	}
}

// check expects each list of destinations to be refused with the words, or to be
// accepted if there are none.
func (f *fixture) check(cases map[string]string) {
	f.Helper()
	for dests, says := range cases {
		var placements []*Placement
		for name := range strings.FieldsSeq(dests) {
			placements = append(placements, &Placement{Dest: f.path(name), Origin: f.path("src")})
		}
		f.store.Check(placements...)
		for _, p := range placements {
			if errors.Is(p.Err, getter.ErrInvalid) != (says != "") || !strings.Contains(fmt.Sprint(p.Err), says) {
				f.Errorf("%s: got %v, want %q", dests, p.Err, says)
			}
		}
	}
}
