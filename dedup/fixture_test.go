package dedup

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/internal/unpack"
)

type files = testserver.Files

var (
	v1 = files{"main.tf": "one", "sub/run.sh": testserver.Exec("#!/bin/sh"), "alias.tf": testserver.Link("main.tf"), "old.tf": ""}
	v2 = files{"main.tf": "two", "new/deep/file": "x"}
)

// A fixture is a store and an empty workspace.
type fixture struct {
	*testing.T
	system
	store *Store
	work  string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	work := t.TempDir()
	return &fixture{t, detectSystem(work), newStore(filepath.Join(t.TempDir(), "cache")), work}
}

func (f *fixture) snapshot(content files) *Snapshot { return f.unpacked(content, 0) }

// unpacked returns a snapshot whose details have that time in seconds, or a plain one for
// zero. A name that ends in a slash is a directory.
func (f *fixture) unpacked(content files, seconds int64) *Snapshot {
	f.Helper()
	staging, err := f.store.snapshots.Stage(f.store.snapshots.TempDir(), 0, 0)
	f.must(err)
	defer staging.Close()
	part := &store.Part{Selector: unpack.Verbatim(seconds != 0)}
	staging.Serve(part.Selector)
	for name, value := range content {
		if dir, isDir := strings.CutSuffix(name, "/"); isDir {
			f.must(staging.Dir(dir))
		} else if target, isLink := strings.CutPrefix(value, testserver.Link("")); isLink {
			f.must(staging.Symlink(name, target))
		} else if text, isExec := strings.CutPrefix(value, testserver.Exec("")); isExec {
			f.must(staging.File(name, 0o755, -1, strings.NewReader(text)))
		} else {
			f.must(staging.File(name, 0o644, -1, strings.NewReader(value)))
		}
		staging.Describe(name, listing.Attributes{}.WithMode(0o750).WithTime(time.Unix(seconds, 0)))
	}
	staging.Publish(f.Context(), part)
	f.must(part.Err)
	snapshot, err := f.store.Open(Digest(part.Digest))
	f.must(err)
	f.Cleanup(func() { snapshot.Close() })
	return snapshot
}

// digest stores content, and closes its snapshot: Windows cannot delete an open one.
func (f *fixture) digest(content files) Digest {
	f.Helper()
	snapshot := f.snapshot(content)
	f.must(snapshot.Close())
	return snapshot.Digest()
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.work, name) }

// at returns a placement for each name in the workspace.
func (f *fixture) at(content files, names ...string) (placements []*Placement) {
	f.Helper()
	snapshot := f.snapshot(content)
	for _, name := range names {
		placements = append(placements, &Placement{Snapshot: snapshot, Dest: f.path(name), Workspace: f.work})
	}
	return placements
}

// place expects every placement to have the outcome.
func (f *fixture) place(mode LinkMode, want Outcome, placements ...*Placement) {
	f.Helper()
	f.store.Place(f.Context(), mode, placements...)
	for _, p := range placements {
		if p.Err != nil || p.Outcome != want {
			f.Fatalf("%s: outcome %q, error %v; want %q", p.Dest, p.Outcome, p.Err, want)
		}
	}
}

// try places one placement, and returns its error.
func (f *fixture) try(p *Placement) error {
	f.store.Place(f.Context(), LinkAuto, p)
	return p.Err
}

func (f *fixture) remove(name string) error {
	removal := &Removal{Dest: f.path(name)}
	Remove(f.Context(), removal)
	return removal.Err
}

func (f *fixture) holds(name string, want files) {
	f.Helper()
	if diff := f.asPlaced(want).Diff(testserver.ReadFiles(f, f.path(name))); diff != "" {
		f.Fatalf("%s:\n%s", name, diff)
	}
}

// edit writes a file, even a read-only one.
func (f *fixture) edit(name, content string) {
	f.Helper()
	if strings.HasPrefix(content, testserver.Link("")) {
		f.needSymlinks()
	}
	f.must(os.RemoveAll(f.path(name)))
	files{name: content}.Write(f, f.work)
}

func (f *fixture) names(dir string) (names []string) {
	entries, _ := os.ReadDir(f.path(dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// copies counts the shared copies in a directory's .modfetch.
func (f *fixture) copies(dir string) int {
	return len(slices.DeleteFunc(f.names(filepath.Join(dir, stateName)), func(name string) bool {
		_, ok := parseHex(name)
		return !ok
	}))
}

func forced(placements []*Placement) []*Placement {
	for _, p := range placements {
		p.Force = true
	}
	return placements
}

// readAll reads the workspace. Unlike testserver.ReadFiles, it accepts a junction.
func (f *fixture) readAll() files {
	f.Helper()
	all := files{}
	f.must(filepath.WalkDir(f.work, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		// Whichever of these does not suit the entry gives nothing.
		data, _ := os.ReadFile(path)
		target, _ := os.Readlink(path)
		all[path] = fmt.Sprint(info.Mode(), target, string(data))
		return nil
	}))
	return all
}
