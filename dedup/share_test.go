package dedup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func (f *fixture) linksTo(name, prefix string) {
	f.Helper()
	prefix = filepath.FromSlash(prefix)
	if !f.hasSymlinks && !filepath.IsAbs(prefix) {
		prefix = filepath.Join(filepath.Dir(f.path(name)), prefix) // A junction is absolute.
	}
	if target, err := os.Readlink(f.path(name)); err != nil || filepath.Dir(target) != prefix {
		f.Fatalf("%s links to %q (%v), want a copy in %s", name, target, err, prefix)
	}
}

func TestRepeatsSurviveAMoveAndTheCache(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	f.place(LinkAuto, Linked, f.at(v1, "a", "deep/er/b")...)
	f.place(LinkAuto, Kept, f.at(v1, "a", "deep/er/b")...)
	f.linksTo("a", ".modfetch")
	f.linksTo("deep/er/b", "../../.modfetch")
	if info, err := os.Stat(f.path("a/main.tf")); err != nil || info.Mode()&0o222 != 0 {
		t.Errorf("a shared file has the mode %v (%v)", info.Mode(), err)
	}
	moved := filepath.Join(t.TempDir(), "moved")
	f.must(errors.Join(os.Rename(f.work, moved), os.RemoveAll(f.store.dir())))
	f.work = moved
	f.holds("deep/er/b", v1)
	f.place(LinkAuto, Kept, f.at(v1, "a", "deep/er/b")...)
}

func TestSharedCopyGoesWithItsLastLink(t *testing.T) {
	f := newFixture(t)
	f.needSharedCopies()
	f.place(LinkAuto, Linked, f.at(v1, "x/a", "x/b", "y/c")...)
	f.must(os.Rename(f.path("y/c"), f.path("y/renamed")))
	f.place(LinkAuto, Copied, f.at(v1, "x/a")...)
	f.must(f.remove("x/b"))
	f.holds("y/renamed", v1)
	f.place(LinkAuto, Copied, f.at(v2, "y/renamed")...)
	if !isMissing(f.path(stateName)) {
		t.Errorf("left behind: %v", f.names(stateName))
	}
}

func TestEditsThroughALink(t *testing.T) {
	f := newFixture(t)
	f.needSharedCopies()
	f.place(LinkAuto, Linked, f.at(v1, "a", "b")...)
	f.edit("a/main.tf", "edited")
	for _, content := range []files{v1, v2} {
		if err := f.try(f.at(content, "b")[0]); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "changed main.tf") {
			t.Errorf("got %v", err)
		}
	}
	if err := f.remove("a"); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
	f.place(LinkAuto, Copied, f.at(v1, "c", "d")...)
	f.place(LinkAuto, Copied, forced(f.at(v1, "e", "f"))...)
	if err := f.try(f.at(v2, "a/inside")[0]); err == nil || !strings.Contains(err.Error(), "shared copy") {
		t.Errorf("a destination inside a link: got %v", err)
	}
	f.holds("c", v1)
	if got := testserver.ReadFiles(t, f.path("a"))["main.tf"]; got != "edited" {
		t.Errorf("the edit was lost: %q", got)
	}
	f.place(LinkAuto, Linked, forced(f.at(v1, "a", "b"))...)
	f.holds("b", v1)
}

func TestLostSharedCopyIsMadeAgain(t *testing.T) {
	f := newFixture(t)
	f.needSharedCopies()
	f.place(LinkAuto, Linked, f.at(v1, "a", "b")...)
	f.must(os.RemoveAll(f.path(stateName)))
	f.place(LinkAuto, Linked, f.at(v1, "a", "b")...)
	f.holds("a", v1)
}

func TestRepeatsAcrossWorkspaces(t *testing.T) {
	f := newFixture(t)
	f.needSharedCopies()
	placements := slices.Concat(f.at(v1, "envs/a/m/x", "envs/b/m/x"), f.at(v2, "envs/a/m/y", "envs/a/m/z"))
	for _, p := range placements {
		p.Workspace = filepath.Dir(filepath.Dir(p.Dest))
	}
	f.place(LinkAuto, Linked, placements...)
	f.linksTo("envs/b/m/x", "../../.modfetch")
	f.linksTo("envs/a/m/y", "../.modfetch")
}

func TestLeftoversAboveAreCleared(t *testing.T) {
	f := newFixture(t)
	f.edit(".modfetch/tmp-X.tmp/half", "")
	p := f.at(v1, "envs/a/m/x")[0]
	p.Workspace = f.path("envs/a")
	if f.place(LinkAuto, Copied, p); !isMissing(f.path(stateName)) {
		t.Errorf("left behind: %v", f.names(stateName))
	}
}

func TestNoSharedCopyWhereAllUsersWrite(t *testing.T) {
	f := newFixture(t)
	f.needModes()
	f.must(os.Chmod(f.work, 0o777|os.ModeSticky))
	placements := f.at(v1, "a/x", "b/x")
	placements[0].Workspace, placements[1].Workspace = "", ""
	f.place(LinkAuto, Copied, placements...)
}

func TestPathsThroughLinks(t *testing.T) {
	f := newFixture(t)
	f.needSharedCopies()
	files{"real/ws/keep": "", "far/away/vendor/keep": "", "caches/keep": ""}.Write(t, f.work)
	f.linkDir("ws", "real/ws")
	f.linkDir("real/ws/vendor", "../../far/away/vendor")
	f.linkDir("cache", "caches")
	f.store = newStore(f.path("cache/v1"))
	for _, mode := range []LinkMode{LinkAuto, LinkStore} {
		placements := f.at(v1, "ws/vendor/a", "ws/b")
		placements[0].Workspace, placements[1].Workspace = f.path("ws"), f.path("ws")
		f.place(mode, Linked, placements...)
		f.holds("far/away/vendor/a", v1)
		f.holds("real/ws/b", v1)
		if target, _ := os.Readlink(f.path("ws/vendor/a")); filepath.IsAbs(target) != (mode == LinkStore || !f.hasSymlinks) {
			t.Errorf("%s made the link %s", mode, target)
		}
	}
	if f.copies("ws") != 0 {
		t.Error("the workspace kept a copy that nothing links to")
	}
}

func TestStoreLinksRepairTheStore(t *testing.T) {
	f := newFixture(t)
	f.needSharedCopies()
	f.place(LinkStore, Linked, f.at(v1, "a")...)
	f.linksTo("a", filepath.Join(f.store.dir(), treesName))
	f.place(LinkStore, Kept, f.at(v1, "a")...)
	f.edit("a/main.tf", "damage")
	f.place(LinkStore, Linked, f.at(v1, "b")...)
	f.holds("a", v1)

	f.edit("a/notes", "mine")
	f.place(LinkStore, Copied, f.at(v1, "c")...)
	if err := f.try(f.at(v1, "a")[0]); !errors.Is(err, ErrRefused) {
		t.Errorf("an added file: got %v", err)
	}
	if digest := f.snapshot(v1).Digest(); f.store.Audit(t.Context(), digest) == nil || f.store.Audit(t.Context(), digest) != nil {
		t.Error("the audit did not remove the unpacked copy alone")
	}
}

func TestFallbacksWithoutSymlinks(t *testing.T) {
	content := files{"d/f": "x", "file": testserver.Link("d/f"), "dir": testserver.Link("d"), "d/up": testserver.Link(".."), "dead": testserver.Link("no")}
	flat := files{"d/f": "x", "file": "x", "dir/f": "x"}
	for _, outcome := range []Outcome{Linked, Copied} {
		t.Run(string(outcome), func(t *testing.T) {
			f := newFixture(t)
			withoutSymlinks(f.store)
			if outcome == Copied {
				f.store.junction = func(_, _ string) error { return errors.ErrUnsupported }
			} else if !f.hasJunctions {
				f.needSymlinks()
				f.store.junction = os.Symlink
			}
			f.place(LinkAuto, outcome, f.at(content, "a", "x/b")...)
			f.holds("x/b", flat)
			f.place(LinkAuto, Kept, f.at(content, "a", "x/b")...)
			f.must(f.store.Verify(t.Context(), f.path("a"), f.snapshot(content).Digest()))
			f.place(LinkAuto, outcome, f.at(v2, "a", "x/b")...)
			f.holds("a", v2)
		})
	}
}

func TestJunctionData(t *testing.T) {
	for target, substitute := range map[string]string{
		`C:\ws`:                  `\??\C:\ws`,
		`\\?\C:\ws`:              `\??\C:\ws`,
		`\\?\Volume{1f2e-3d}\ws`: `\??\Volume{1f2e-3d}\ws`,
		`\\server\share\ws`:      "",
		`\\?\UNC\server\share`:   "",
	} {
		data, err := junctionData(target)
		if (err != nil) != (substitute == "") {
			t.Errorf("%s: %v", target, err)
		} else if err == nil {
			names, length := strings.ReplaceAll(string(data[16:]), "\x00", ""), int(data[10])
			if names != substitute+target || length != 2*len(substitute) || int(data[4]) != len(data)-8 {
				t.Errorf("%s: got %q", target, data)
			}
		}
	}
}
