package dedup

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestCopyIsKeptThenReplaced(t *testing.T) {
	for name, swap := range map[string]func(a, b string) error{
		"by exchange":    exchange,
		"by two renames": func(_, _ string) error { return errors.ErrUnsupported },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.store.exchange = swap
			f.place(LinkAuto, Copied, f.at(v1, "a/b")...)
			f.holds("a/b", v1)
			f.place(LinkAuto, Kept, f.at(v1, "a/b")...)
			f.place(LinkAuto, Copied, f.at(v2, "a/b")...)
			f.holds("a/b", v2)
			if got := f.names("a/.modfetch"); !slices.Equal(got, []string{"b.placed", "lock"}) {
				t.Errorf("left behind: %v", got)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for name, test := range map[string]struct {
		placed bool
		change func(f *fixture)
		says   string
	}{
		"foreign directory": {false, func(f *fixture) { f.edit("d/notes", "mine") }, "did not make"},
		"foreign lookalike": {false, func(f *fixture) { f.edit("d/main.tf", "mine"); f.edit("d/new/x", "") }, "did not make"},
		"foreign file":      {false, func(f *fixture) { f.edit("d", "mine") }, "did not make"},
		"foreign link":      {false, func(f *fixture) { f.edit("e/x", ""); f.linkDir("d", "e") }, "did not make"},
		"changed":           {true, func(f *fixture) { f.edit("d/main.tf", "One") }, "changed main.tf"},
		"added":             {true, func(f *fixture) { f.edit("d/sub/mine", "") }, "extra sub/mine"},
		"deleted":           {true, func(f *fixture) { f.must(os.Remove(f.path("d/old.tf"))) }, "missing old.tf"},
		"link moved":        {true, func(f *fixture) { f.edit("d/alias.tf", testserver.Link("old.tf")) }, "changed alias.tf"},
		"git init":          {true, func(f *fixture) { f.edit("d/.git/HEAD", "") }, "extra .git"},
		"newer record":      {true, func(f *fixture) { f.edit(".modfetch/d.placed", "modfetch-record 3\n") }, "newer modfetch"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if test.placed {
				f.place(LinkAuto, Copied, f.at(v1, "d")...)
			}
			test.change(f)
			before, names := f.readAll(), f.names(".")
			if err := f.try(f.at(v2, "d")[0]); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), test.says) {
				t.Fatalf("got %v, want a refusal that says %q", err, test.says)
			}
			if diff := before.Diff(f.readAll()); diff != "" || !slices.Equal(names, f.names(".")) {
				t.Errorf("the refusal left %v\n%s", f.names("."), diff)
			}
			f.place(LinkAuto, Copied, forced(f.at(v2, "d"))...)
			f.holds("d", v2)
		})
	}
}

func TestWhatLosesNothingIsTaken(t *testing.T) {
	f := newFixture(t)
	f.must(os.Mkdir(f.path("empty"), 0o777))
	f.place(LinkAuto, Copied, f.at(v1, "empty")...)

	equal := f.asPlaced(v1)
	equal.Write(t, f.path("equal"))
	f.place(LinkAuto, Kept, f.at(equal, "equal")...)
	f.place(LinkAuto, Copied, f.at(v2, "equal")...)

	f.must(os.Chmod(f.path("empty/sub/run.sh"), 0o644))
	restored := Copied
	if !hasModes {
		restored = Kept
	}
	f.place(LinkAuto, restored, f.at(v1, "empty")...)
	f.holds("empty", v1)
}

func TestARecordCannotVouchForContent(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.at(v2, "d")...)
	record, err := os.ReadFile(f.path(".modfetch/d.placed"))
	f.must(err)
	want := f.snapshot(v1).Digest()
	f.edit(".modfetch/d.placed", strings.Replace(string(record), string(f.snapshot(v2).Digest()), string(want), 1))
	if f.store.Verify(t.Context(), f.path("d"), want) == nil {
		t.Error("Verify believed the record")
	}
	f.place(LinkAuto, Copied, f.at(v1, "d")...)
	f.holds("d", v1)
}

// The record of format 1 must open in every later release.
func TestRecordFormat1(t *testing.T) {
	f := newFixture(t)
	f.edit("d/a b", "one")
	f.edit(".modfetch/d.placed", "modfetch-record 1\r\nsnapshot \"mf1:0\"\r\n"+
		"f 7692c3ad3540bb803c020b3aee66cd8887123234ea0c6e7143c0add73ff431ed \"a b\"\r\n")
	f.place(LinkAuto, Copied, f.at(v2, "d")...)
}

func TestPrivateCopies(t *testing.T) {
	f := newFixture(t)
	private := func(content files) []*Placement {
		placements := f.at(content, "a", "b")
		placements[0].Private, placements[1].Private = true, true
		return placements
	}
	f.place(LinkStore, Copied, private(v1)...)
	f.edit("a/build.zip", "generated")
	f.place(LinkAuto, Kept, private(v1)...)
	f.must(f.store.Verify(t.Context(), f.path("a"), f.snapshot(v1).Digest()))
	f.place(LinkAuto, f.repeat(), f.at(v2, "a", "b")...)
	f.holds("a", v2)
}

func TestOneFile(t *testing.T) {
	f := newFixture(t)
	file := func(content string) *Placement {
		p := f.at(files{"name": content}, "tool")[0]
		p.File = true
		return p
	}
	f.edit("tool", "") // as mktemp leaves it
	f.place(LinkStore, Copied, file("one"))
	f.place(LinkAuto, Kept, file("one"))
	f.place(LinkAuto, Copied, file(testserver.Exec("two")))
	if got := testserver.ReadFiles(t, f.work)["tool"]; got != f.asPlaced(files{"tool": testserver.Exec("two")})["tool"] {
		t.Errorf("got %q", got)
	}
	f.edit("tool", "mine")
	if err := f.try(file("three")); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestGroupsAreAllOrNothing(t *testing.T) {
	f := newFixture(t)
	f.place(LinkCopy, Copied, f.at(v1, "a", "b", "other")...)
	f.edit("b/main.tf", "edited")
	placements := f.at(v2, "a", "b", "new/c", "other")
	for _, p := range placements[:3] {
		p.Group = "root"
	}
	f.store.Place(t.Context(), LinkAuto, placements...)
	for i, want := range []error{ErrSkipped, ErrRefused, ErrSkipped, nil} {
		if !errors.Is(placements[i].Err, want) {
			t.Errorf("%s: got %v, want %v", placements[i].Dest, placements[i].Err, want)
		}
	}
	f.holds("a", v1)
	f.holds("other", v2)
	if !isMissing(f.path("new")) {
		t.Error("a directory was made for nothing")
	}
}

func TestDamageWhilePlacing(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.at(v1, "d")...)
	p := f.at(v2, "d")[0]
	pack := f.store.snapshots.PackPath(store.Digest(p.Snapshot.Digest()))
	data, err := os.ReadFile(pack)
	f.must(errors.Join(err, os.Chmod(pack, 0o644)))
	data[0] ^= 1
	f.must(os.WriteFile(pack, data, 0))
	if err := f.try(p); !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("got %v", err)
	}
	f.holds("d", v1)
}

func TestCancelledPlacingChangesNothing(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p := f.at(v1, "x/d")[0]
	if f.store.Place(ctx, LinkAuto, p); !errors.Is(p.Err, context.Canceled) || len(f.names(".")) > 0 {
		t.Errorf("got %v and %v", p.Err, f.names("."))
	}
}

func TestRecoveryBetweenTwoRenames(t *testing.T) {
	f := newFixture(t)
	f.place(LinkAuto, Copied, f.at(v1, "d")...)
	f.must(os.Rename(f.path("d"), f.path(".modfetch/d.old")))
	f.edit(".modfetch/tmp-X.tmp/half", "")
	f.place(LinkAuto, Copied, f.at(v2, "neighbour")...)
	f.holds("d", v1)
	if got := f.names(stateName); !slices.Equal(got, []string{"d.placed", "lock", "neighbour.placed"}) {
		t.Errorf("left behind: %v", got)
	}
}

func TestPlantedStateDirectory(t *testing.T) {
	f := newFixture(t)
	f.edit("elsewhere/tmp-mine.tmp", "mine")
	f.linkDir("a/.modfetch", "../elsewhere")
	if err := f.try(f.at(v1, "a/d")[0]); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
	f.holds("elsewhere", files{"tmp-mine.tmp": "mine"})
}

func TestConcurrentPlacing(t *testing.T) {
	f := newFixture(t)
	var all [][]*Placement
	for i := range 8 {
		names := []string{"x/a", "y/b"}
		if i%4 > 1 {
			slices.Reverse(names)
		}
		all = append(all, f.at([]files{v1, v2}[i%2], names...))
	}
	var runs sync.WaitGroup
	for _, placements := range all {
		runs.Go(func() { f.store.Place(t.Context(), LinkAuto, placements...) })
	}
	runs.Wait()
	for _, p := range slices.Concat(all...) {
		f.must(p.Err)
	}
	got := testserver.ReadFiles(t, f.path("x/a"))
	copies := 0
	if f.repeat() == Linked {
		copies = 1
	}
	if f.holds("y/b", got); !maps.Equal(got, f.asPlaced(v1)) && !maps.Equal(got, v2) || f.copies(".") != copies {
		t.Errorf("got %v in %d copies", got, f.copies("."))
	}
}

func TestClones(t *testing.T) {
	f := newFixture(t)
	clone := func(content, cloned files) *Placement {
		p := f.at(content, "d")[0]
		p.CloneName, p.Clone = content["main.tf"], func(_ context.Context, dir string) error {
			f.asPlaced(cloned).Write(t, dir)
			files{".git/HEAD": "a", "sub/.git/HEAD": "a"}.Write(t, dir)
			if f.hasSymlinks {
				files{"stray": testserver.Link("/etc")}.Write(t, dir)
			}
			return nil
		}
		return p
	}
	f.place(LinkAuto, Copied, f.at(v1, "d")...)
	f.place(LinkAuto, Cloned, clone(v1, v1))
	f.place(LinkAuto, Kept, clone(v1, v1))
	f.must(f.store.Verify(t.Context(), f.path("d"), f.snapshot(v1).Digest()))
	if err := f.try(clone(v2, v1)); !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("a clone with other files: got %v", err)
	}
	f.edit("d/sub/.git/refs/heads/work", "b")
	for _, p := range []*Placement{clone(v2, v2), f.at(v1, "d")[0]} {
		if err := f.try(p); !errors.Is(err, ErrRefused) {
			t.Errorf("a clone with a new branch: got %v", err)
		}
	}
	f.must(os.RemoveAll(f.path("d/sub/.git/refs")))
	f.place(LinkAuto, Copied, f.at(v1, "d")...)
	f.holds("d", v1)
}
