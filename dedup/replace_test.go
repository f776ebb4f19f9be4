package dedup

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestLitterIsNoEdit(t *testing.T) {
	litter := files{".DS_Store": "x", "sub/Thumbs.db": "x", "Desktop.ini": "x", "sub/._run.sh": "x"}
	for _, names := range [][]string{{"a"}, {"a", "b"}} {
		f := newFixture(t)
		outcome := f.outcomeOf(names)
		files{"a/.DS_Store": "in an empty directory"}.Write(t, f.work)
		placements := f.at(v1, names...)
		f.place(LinkAuto, outcome, placements...)
		litter.Write(t, f.path("a"))
		f.verified(placements...)
		if f.hasSymlinks { // Otherwise only the cache knows which files stand for links.
			f.must(NewStore(t.TempDir()).Verify(f.Context(), f.path("a"), placements[0].Snapshot.Digest()))
		}
		f.place(LinkAuto, Kept, f.at(v1, names...)...)
		f.place(LinkAuto, outcome, f.at(v2, names...)...)
		f.holds("a", v2)

		f.edit("a/.DS_Store/work.tf", "a directory is no litter")
		if err := f.remove("a"); !errors.Is(err, ErrRefused) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAPackagesOwnLitterFollowsItsVersion(t *testing.T) {
	f := newFixture(t)
	for _, content := range []files{{"a": "", "desktop.ini": "1"}, {"a": "", "desktop.ini": "2"}, {"a": ""}, {"a": "", "desktop.ini": "3"}} {
		f.place(LinkAuto, Copied, f.at(content, "m")...)
		f.holds("m", content)
	}
	f.edit("m/desktop.ini", "rewritten by a file manager")
	f.place(LinkAuto, Copied, f.at(v2, "m")...)
}

func TestADestinationKeepsItsModeAndOwner(t *testing.T) {
	f := newFixture(t)
	f.needModes()
	const mode = 0o750 | fs.ModeSetgid
	user, group := os.Getuid(), os.Getgid()
	if user == 0 {
		user, group = 1234, 2345
	}
	f.must(errors.Join(os.Mkdir(f.path("a"), 0o700), os.WriteFile(f.path("file"), nil, 0o600)))
	f.must(errors.Join(os.Chown(f.path("a"), user, group), os.Chown(f.path("file"), user, group), os.Chmod(f.path("a"), mode)))
	for _, content := range []files{v1, v2} {
		// A repeat would be a link, which has no mode.
		placements := append(f.at(content, "a", "b", "c"), f.at(files{"tool": testserver.Exec(content["main.tf"])}, "file")...)
		placements[3].File = true
		f.store.Place(f.Context(), LinkAuto, placements...)
		f.verified(placements...)
		for name, want := range map[string]fs.FileMode{"a": fs.ModeDir | mode, "file": 0o700} {
			info, err := os.Lstat(f.path(name))
			f.must(err)
			if gotUser, gotGroup := disk.Owner(info); info.Mode() != want || gotUser != user || gotGroup != group {
				t.Errorf("%s has the mode %v and the owner %d:%d", name, info.Mode(), gotUser, gotGroup)
			}
		}
	}
}

func TestFilesThatGoWithAPrivateCopyAreNamed(t *testing.T) {
	f := newFixture(t)
	place := func(content files) string {
		p := f.at(content, "m")[0]
		p.Private = true
		f.must(f.try(p))
		return strings.Join(p.Warnings, "\n")
	}
	place(files{"a": "", "b": ""})
	f.edit("m/out/state.json", "mine")
	f.edit("m/.DS_Store", "")
	if said := place(files{"a": "", "b": ""}); said != "" {
		t.Errorf("nothing was lost, but: %s", said)
	}
	// This version only drops a file, which must not pass for an added one.
	if said := place(files{"a": ""}); !strings.HasSuffix(said, ": out/state.json") {
		t.Errorf("got %q", said)
	}
	f.holds("m", files{"a": ""})

	f.edit("m/built.zip", "")
	removal := &Removal{Dest: f.path("m")}
	if Remove(f.Context(), removal); removal.Err != nil || !strings.Contains(removal.Warning, "built.zip") {
		t.Errorf("got %+v", removal)
	}
}

func TestLinksAreMadeAfterTheirTargets(t *testing.T) {
	f := newFixture(t)
	f.needSymlinks()
	var early []string
	f.store.symlink = func(root *os.Root, target, name string) error {
		err := root.Symlink(target, name)
		if _, statErr := root.Stat(name); statErr != nil {
			early = append(early, name)
		}
		return err
	}
	link := testserver.Link
	f.place(LinkAuto, Copied, f.at(files{"a": link("b"), "b": link("c/d"), "c": link("dir"), "dir/d": link("../real"), "real/x": "", "broken": link("absent")}, "m")...)
	if !slices.Equal(early, []string{"broken"}) {
		t.Errorf("%q led nowhere when they were made", early)
	}
}

func TestPathsLongerThanTheSystemTakes(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat(strings.Repeat("d", 199)+"/", 20) + strings.Repeat("f", 90)
	at := func(content string, names ...string) (placements []*Placement) {
		staging, err := f.store.Stage(0, 0)
		f.must(err)
		defer staging.Close()
		f.must(errors.Join(staging.File(long, 0o644, -1, strings.NewReader(content)), staging.Symlink(long+"l", "x")))
		part := &Part{}
		staging.Publish(f.Context(), part)
		snapshot, err := f.store.Open(part.Digest)
		f.must(err)
		f.Cleanup(func() { snapshot.Close() })
		for _, name := range names {
			placements = append(placements, &Placement{Snapshot: snapshot, Dest: f.path(name)})
		}
		return placements
	}
	for _, names := range [][]string{{"a"}, {"b", "c"}} {
		outcome := f.outcomeOf(names)
		f.place(LinkAuto, outcome, at("one", names...)...)
		f.place(LinkAuto, Kept, at("one", names...)...)
		f.place(LinkAuto, outcome, at("two", names...)...)
		f.verified(at("two", names...)...)
		for _, name := range names {
			f.must(f.remove(name))
		}
	}
	if left := f.names("."); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

func TestACopyOfAPreviousSnapshotIsReplaced(t *testing.T) {
	old := with(v1, files{".hidden": "h"})
	artifact := files{"main.tf": "one", "sub/run.sh": "#!/bin/sh", "alias.tf": "one", "old.tf": ""}
	for name, c := range map[string]struct {
		copied           files
		cached, replaced bool
	}{
		"exact, with no cache":   {old, false, true},
		"without links or modes": {with(artifact, files{".hidden": "h"}), true, true},
		"without hidden files":   {artifact, true, true},
		"changed":                {with(artifact, files{"old.tf": "mine"}), true, false},
		"added to":               {with(artifact, files{"mine.tf": ""}), true, false},
		"a file is deleted":      {with(artifact, files{"old.tf": testserver.Deleted}), true, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			previous := f.digest(old)
			if !c.cached {
				f.must(f.store.Delete(previous))
			}
			if !c.cached && (!f.hasSymlinks || !hasModes) {
				t.Skip("an exact copy needs links and executable bits")
			}
			c.copied.Write(t, f.path("m"))
			if err := f.try(f.at(v2, "m")[0]); !errors.Is(err, ErrRefused) {
				t.Fatalf("with no previous snapshot: %v", err)
			}
			p := f.at(v2, "m")[0]
			p.Previous = []Digest{previous}
			if err := f.try(p); (err == nil) != c.replaced {
				t.Errorf("got %v", err)
			}
		})
	}
}
