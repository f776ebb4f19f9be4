package dedup

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

var moreHistories = flag.Uint64("histories", 0, "run this many more random histories")

// modelPaths are few, so that sources and the user meet, and files turn into directories.
var modelPaths = []string{"a", "a/x", "b/x", "b/y/z", "c", "data/db", "man/x", "share/man/x", "share/man/y", "far/x"}

// A model knows whose each file in the destination "d" is, by its path without links.
type model struct {
	*fixture
	random *rand.Rand
	// owners is only "" unless the sources are merged.
	owners   []string
	keep     globs
	packages []*Snapshot
	contents map[*Snapshot]files

	installed map[string]*Snapshot
	users     files
}

func TestRandomHistoriesLoseNoFileAndLeaveNone(t *testing.T) {
	seeds := []uint64{0, 1, 2, 3, 4, 11, 62, 111, 357, 527} // Most have found a fault.
	for seed := range *moreHistories {
		seeds = append(seeds, 1000+seed)
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := newModel(t, seed)
			for range 25 {
				m.step()
			}
		})
	}
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{
		fixture: newFixture(t), random: rand.New(rand.NewPCG(seed, 1)), owners: []string{""}, keep: globs{"data"},
		contents: map[*Snapshot]files{}, installed: map[string]*Snapshot{}, users: files{},
	}
	m.must(os.MkdirAll(m.path("d"), 0o777))
	if seed%4 > 0 {
		m.owners = []string{"one", "two", "three"}
	}
	if seed%4 > 1 {
		m.needSymlinks()
		m.must(os.MkdirAll(m.path("d/share/man"), 0o777))
		m.must(os.Mkdir(m.path("elsewhere"), 0o777))
		m.must(os.Symlink("share/man", m.path("d/man")))
		m.must(os.Symlink("../elsewhere", m.path("d/far")))
	}
	for range 5 {
		content := files{}
		for range 3 {
			content[pick(m, modelPaths)] = pick(m, []string{"1", "1", "2"})
		}
		if content["a/x"] != "" {
			delete(content, "a")
		}
		withDir := maps.Clone(content)
		withDir["empty/"] = ""
		snapshot := m.unpacked(withDir, m.random.Int64N(3))
		m.packages, m.contents[snapshot] = append(m.packages, snapshot), content
	}
	return m
}

func pick[T any](m *model, from []T) T { return from[m.random.IntN(len(from))] }

// realName returns the path from the workspace at which the file name lies.
func (m *model) realName(name string) string {
	top, rest, _ := strings.Cut(name, "/")
	if target, err := os.Readlink(m.path("d/" + top)); err == nil {
		return path.Join("d", target, rest)
	}
	return "d/" + name
}

func (m *model) isKept(realName string) bool { return m.keep.cover(strings.TrimPrefix(realName, "d/")) }

func (m *model) onDisk() files {
	found := testserver.ReadFiles(m, m.work)
	maps.DeleteFunc(found, func(name, content string) bool {
		return strings.Contains(name, stateName) || strings.HasPrefix(content, testserver.Link(""))
	})
	return found
}

func (m *model) step() {
	switch n := m.random.IntN(10); {
	case n < 1:
		name, content := m.realName(pick(m, modelPaths)), fmt.Sprint("mine ", m.random.Uint32())
		_ = os.MkdirAll(m.path(listing.Parent(name)), 0o777) // A file may be in the way.
		if os.WriteFile(m.path(name), []byte(content), 0o666) == nil {
			m.Log("write", name)
			m.users[name] = content
		}
	case n < 2:
		if name := m.realName(pick(m, modelPaths)); !isDir(m.path(name)) && os.Remove(m.path(name)) == nil {
			m.Log("delete", name)
			delete(m.users, name)
		}
	case n < 4:
		m.run(false, pick(m, m.owners))
	case n < 7:
		m.run(true, pick(m, m.owners))
	default:
		m.run(true, m.owners[:1+m.random.IntN(len(m.owners))]...)
	}
}

// run installs or removes the sources in one batch, and checks what that has done.
func (m *model) run(installs bool, owners ...string) {
	before, force := m.onDisk(), m.random.IntN(5) == 0
	var placements []*Placement
	for _, owner := range owners {
		placements = append(placements, &Placement{Dest: m.path("d"), Owner: owner, Keep: &Keep{Globs: m.keep}, Force: force})
	}
	if installs {
		for _, p := range placements {
			p.Snapshot = pick(m, m.packages)
		}
		m.store.Place(m.Context(), LinkAuto, placements...)
	} else {
		m.store.Uninstall(m.Context(), placements...)
	}
	after, anyWorked := m.onDisk(), false
	for _, p := range placements {
		m.Logf("%q gets %v, force %v: %v", p.Owner, m.contents[p.Snapshot], force, p.Err)
		if p.Err == nil {
			m.installed[p.Owner], anyWorked = p.Snapshot, true
		}
		if p.Err == nil && installs {
			m.checkInstalled(p, after)
		}
		m.checkRefusal(p.Err)
	}
	if diff := before.Diff(after); !anyWorked && diff != "" {
		m.Fatalf("a refusal has changed files:\n%s", diff)
	}
	for name, content := range m.users {
		if after[name] != content && (!force || m.isKept(name)) {
			m.Fatalf("the user's %s is lost", name)
		} else if after[name] != content {
			delete(m.users, name)
		}
	}
	m.checkOwners(before, after, force)
}

// checkRefusal accepts only errors that were found before anything was written.
func (m *model) checkRefusal(err error) {
	if err != nil && (!errors.Is(err, ErrRefused) && !errors.Is(err, ErrSkipped) || strings.Contains(err.Error(), "appeared while")) {
		m.Fatalf("failed half way: %v", err)
	}
}

func (m *model) checkInstalled(p *Placement, after files) {
	for name, content := range m.contents[p.Snapshot] {
		if got := after[m.realName(name)]; got == "" || got != content && !m.keep.cover(name) {
			m.Fatalf("%s holds %q", name, got)
		}
	}
	check := &Verification{Dest: p.Dest, Digest: p.Snapshot.Digest(), Keep: p.Keep, Owner: p.Owner}
	m.store.VerifyAll(m.Context(), check)
	m.must(check.Err)
}

// checkOwners checks that each file has an owner, and that no source has lost one of its own.
func (m *model) checkOwners(before, after files, force bool) {
	var owned []string
	for owner, snapshot := range m.installed {
		for name, content := range m.contents[snapshot] {
			name = m.realName(name)
			owned = append(owned, name)
			if before[name] == content && after[name] != content && !force {
				m.Fatalf("%q has lost %s", owner, name)
			}
		}
	}
	for name := range after {
		if m.users[name] == "" && !m.isKept(name) && !slices.Contains(owned, name) {
			m.Fatalf("%s is left, and is nobody's", name)
		}
	}
}
