package dedup

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestCheck(t *testing.T) {
	f := newFixture(t)
	files{
		"real/sub/keep": "", "here/keep": "", "src/keep": "", "file": "",
		"alias": testserver.Link("real"), "inner": testserver.Link("real/sub"), "dead": testserver.Link("nowhere"),
	}.Write(t, f.work)
	f.store = NewStore(f.path("caches/v1"))
	t.Chdir(f.path("here"))
	for dests, says := range map[string]string{
		"a b a2 x/a":             "",
		"alias inner":            "",
		"alias real/x":           "",
		"here/x":                 "",
		"a a":                    "same destination",
		"real/n/a alias/n/a":     "same destination",
		"a a/b/c":                "inside the destination",
		"real/new alias/new/x":   "inside the destination",
		"real inner/x":           "inside the destination",
		"alias alias/x":          "inside the destination",
		"caches":                 "holds the cache",
		"caches/v1/trees/x":      "inside the cache",
		"here":                   "working directory",
		"src":                    "its own source",
		"src/out":                "inside its own source",
		"a/.modfetch/x":          "reserved",
		"real/.git":              "reserved",
		"file/x":                 "not a directory",
		"dead/x/y":               "not a directory",
		strings.Repeat("n", 241): "limit",
	} {
		var placements []*Placement
		for name := range strings.FieldsSeq(dests) {
			placements = append(placements, &Placement{Dest: f.path(name), Origin: f.path("src")})
		}
		f.store.Check(placements...)
		for _, p := range placements {
			if errors.Is(p.Err, getter.ErrInvalid) != (says != "") || !strings.Contains(fmt.Sprint(p.Err), says) {
				t.Errorf("%s: got %v, want %q", dests, p.Err, says)
			}
		}
	}
	holder := &Placement{Dest: f.path("x"), Origin: f.path("caches")}
	if f.store.Check(holder); !strings.Contains(fmt.Sprint(holder.Err), "the cache lies inside") {
		t.Errorf("a source that holds the cache: got %v", holder.Err)
	}
	first, second := &Placement{Dest: f.path("x")}, &Placement{Dest: f.path("y"), Origin: f.path("x/sub")}
	if f.store.Check(first, second); first.Err == nil || second.Err == nil {
		t.Errorf("one's destination holds the other's source: got %v and %v", first.Err, second.Err)
	}
}
