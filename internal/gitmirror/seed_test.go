package gitmirror_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/mirror"
)

type states = map[string]mirror.State

// withSubmodule returns a project that locks a tag, whose commit has a submodule.
func (w *world) withSubmodule() (dir, top, lib string) {
	lib = commit(w.origin.NewRepo("org/lib.git"), "main", files{"main.tf": "# lib"})
	repo := w.origin.NewRepo("org/infra.git")
	top = commit(repo, "main", files{"vpc/main.tf": "# vpc", "lib": testserver.Gitlink(lib), ".gitmodules": testserver.Gitmodule("lib", "../lib.git")})
	repo.Tag("v1", top)
	return w.project(testserver.WithAuth(repo.URL, "me", "s3cret") + "//vpc?ref=v1"), top, lib
}

func TestSeedingExtendsAMirrorAndRepeatsNothing(t *testing.T) {
	w := newWorld(t)
	dir, top, lib := w.withSubmodule()
	w.seed(false, dir)
	plain := testserver.ReadFiles(t, w.to)
	for _, dirs := range [][]string{nil, {dir}} {
		report := must(w.verify(dirs...))
		w.wantStates(report, states{top: mirror.Missing})
		if !errors.Is(report.Err(), getter.ErrIntegrity) {
			t.Errorf("got %v", report.Err())
		}
	}

	w.wantStates(w.seed(true, dir), states{top: mirror.Added, lib: mirror.Added})
	w.wantStates(must(w.verify(dir)), states{top: mirror.Present, lib: mirror.Present})
	seeded := testserver.ReadFiles(t, w.to)
	for name, content := range seeded {
		if content != plain[name] && !strings.HasPrefix(name, "git/") || strings.Contains(content, "s3cret") {
			t.Errorf("%s has changed, or holds the password", name)
		}
	}
	if index := seeded[gitmirror.IndexName]; strings.Contains(index, `"me"`) {
		t.Errorf("the index holds the user name:\n%s", index)
	}

	// Another cache gives the same bytes.
	other := *w
	other.cache, other.to = t.TempDir(), t.TempDir()
	other.seed(true, dir)
	if diff := seeded.Diff(testserver.ReadFiles(t, other.to)); diff != "" {
		t.Errorf("the mirrors differ:\n%s", diff)
	}

	w.origin.Close()
	w.cache = t.TempDir()
	w.wantStates(w.seed(true, dir), states{top: mirror.Present, lib: mirror.Present})
}

func TestDamageIsFoundAndRepaired(t *testing.T) {
	w := newWorld(t)
	dir, top, lib := w.withSubmodule()
	w.seed(true, dir)
	sound := testserver.ReadFiles(t, w.to)
	topPack, libPack := gitmirror.PackName(top), gitmirror.PackName(lib)
	flipped := []byte(sound[libPack])
	flipped[len(flipped)/2] ^= 1
	// This pack is well-formed and has the commit, but none of its files.
	origin := testserver.OpenRepo(t, filepath.Join(w.origin.Root, "org", "infra.git"))
	partial := filepath.Join(t.TempDir(), "partial")
	testserver.Git(t, origin.Dir, "clone", "--bare", "--filter=blob:none", "--upload-pack=git -c uploadpack.allowFilter=true upload-pack", "file://"+origin.Dir, partial)
	withoutFiles := must(os.ReadFile(must(filepath.Glob(filepath.Join(partial, "objects/pack/*.pack")))[0]))

	for _, c := range []struct {
		name, content string
		found, fixed  states
	}{
		{libPack, string(flipped), states{top: mirror.Present, lib: mirror.Damaged}, states{top: mirror.Present, lib: mirror.Repaired}},
		{libPack, "", states{top: mirror.Present, lib: mirror.Missing}, states{top: mirror.Present, lib: mirror.Added}},
		{topPack, sound[libPack], states{top: mirror.Damaged, lib: mirror.Present}, states{top: mirror.Repaired, lib: mirror.Present}},
		{topPack, string(withoutFiles), states{top: mirror.Damaged, lib: mirror.Present}, states{top: mirror.Repaired, lib: mirror.Present}},
		// A seeder that is killed before its last step leaves this.
		{gitmirror.IndexName, "", states{top: mirror.Missing}, states{top: mirror.Present, lib: mirror.Present}},
		{gitmirror.IndexName, strings.Replace(sound[gitmirror.IndexName], "tags/v1", "tags/v3", 1), states{top: mirror.Missing}, states{top: mirror.Present, lib: mirror.Present}},
	} {
		must(0, os.Remove(w.path(c.name)))
		if c.content != "" {
			files{c.name: c.content}.Write(t, w.to)
		}
		report, err := w.verify(dir)
		w.wantStates(report, c.found)
		if isIndexDamaged := c.name == gitmirror.IndexName && c.content != ""; errors.Is(err, getter.ErrIntegrity) != isIndexDamaged {
			t.Errorf("%s: got %v", c.name, err)
		}
		w.wantStates(w.seed(true, dir), c.fixed)
		if diff := sound.Diff(testserver.ReadFiles(t, w.to)); diff != "" {
			t.Fatalf("%s was not repaired:\n%s", c.name, diff)
		}
	}

	newer := files{gitmirror.IndexName: `{"repositories": 7, "version": 2}`}
	newer.Write(t, w.to)
	if _, err := w.trySeed(true, dir); !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("got %v for a newer format", err)
	}
	wantFile(t, w.to, gitmirror.IndexName, newer[gitmirror.IndexName])
}

func TestADamagedCacheIsNotSeeded(t *testing.T) {
	w := newWorld(t)
	dir, top, lib := w.withSubmodule()
	w.seed(true, dir)
	damaged := 0
	for name, content := range testserver.ReadFiles(t, w.cache) {
		if path := filepath.Join(w.cache, name); strings.HasSuffix(name, ".pack") {
			must(0, os.Remove(path))
			must(0, os.WriteFile(path, append([]byte(content[:len(content)-40]), bytes.Repeat([]byte{7}, 40)...), 0o666))
			damaged++
		}
	}
	if damaged == 0 {
		t.Fatal("the cache has no packs")
	}
	w.to = t.TempDir()
	w.seed(true, dir)
	w.wantStates(must(w.verify()), states{top: mirror.Present, lib: mirror.Present})
}

func TestACommitWhoseSubmoduleFailsIsNotListed(t *testing.T) {
	w := newWorld(t)
	dir, top, _ := w.withSubmodule()
	other := commit(w.origin.NewRepo("other.git"), "main", files{"main.tf": "# other"})
	must(0, os.RemoveAll(filepath.Join(w.origin.Root, "org", "lib.git")))
	report := must(w.trySeed(true, dir, w.project("https://"+host+"/other.git")))
	w.wantStates(report, states{top: mirror.Failed, other: mirror.Added})
	if err := report.Err(); !errors.Is(err, getter.ErrNotFound) || !strings.Contains(err.Error(), "submodule lib") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v", err)
	}
	if listed := must(w.catalog(t.Context())).Repositories; len(listed) != 1 {
		t.Errorf("the mirror lists %d repositories", len(listed))
	}
}

func TestSeedersLoseNoneOfEachOthersNames(t *testing.T) {
	w := newWorld(t)
	repo := w.origin.NewRepo("org/infra.git")
	var dirs []string
	for _, name := range []string{"a", "b", "c", "d"} {
		repo.Tag(name, repo.Commit("main", files{"main.tf": "# " + name}))
		dirs = append(dirs, w.project(infra+"?ref="+name, infra+"?ref=a&depth=1"))
	}
	var seeders sync.WaitGroup
	for _, dir := range dirs {
		seeders.Go(func() {
			if report, err := w.trySeed(true, dir); err != nil || report.Err() != nil {
				t.Error(err, report.Err())
			}
		})
	}
	seeders.Wait()
	if report, err := w.verify(dirs...); err != nil || report.Err() != nil || len(report.Commits) != len(dirs) {
		t.Errorf("got %+v, %v", report.Commits, err)
	}
}
