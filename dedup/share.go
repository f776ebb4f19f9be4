package dedup

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/parallel"
)

// A sharedCopy is a copy of a snapshot that destinations link to.
type sharedCopy struct {
	snapshot *Snapshot
	// dir is the state directory that holds it.
	dir    string
	cached bool
	users  []*job

	state *state
	// temp is a new copy, if the one in place will not do.
	temp string
	err  error
}

func (c *sharedCopy) path() string { return c.state.path(c.snapshot.Digest().Hex()) }

// workspace returns the directory under which the job's shared copy may lie.
func (j *job) workspace() string {
	parent := filepath.Dir(j.Dest)
	if j.Module != nil {
		return parent // CI jobs often save nothing but the modules directory.
	}
	if common := commonParent(j.Workspace, parent); j.Workspace != "" && (common == j.Workspace || hospitable(common)) {
		return common
	}
	return parent
}

// hospitable reports whether shared copies may go in a directory that nobody
// named: not in the top of a volume, nor where all users write.
func hospitable(dir string) bool {
	info, err := os.Stat(dir)
	return dir != "" && dir != filepath.Dir(dir) && (err != nil || info.Mode()&fs.ModeSticky == 0)
}

// share decides which destinations are links, and to where.
func (b *batch) share(ctx context.Context, mode LinkMode) {
	candidates := slices.DeleteFunc(slices.Clone(b.jobs), func(j *job) bool {
		return j.Err != nil || mode == LinkCopy || j.Private || j.File || j.Clone != nil
	})
	b.layOutModules(ctx, mode, candidates)
	candidates = slices.DeleteFunc(candidates, func(j *job) bool { return j.Module != nil && j.layout == nil })
	repeats := map[Digest][]*job{}
	for _, j := range candidates {
		repeats[j.Snapshot.Digest()] = append(repeats[j.Snapshot.Digest()], j)
	}
	// Content that several workspaces want goes under the parent of them all.
	workspaces, spans, common := map[*job]string{}, map[Digest]bool{}, ""
	for _, j := range candidates {
		workspaces[j] = j.workspace()
		spans[j.Snapshot.Digest()] = spans[j.Snapshot.Digest()] || workspaces[j] != workspaces[repeats[j.Snapshot.Digest()][0]]
	}
	for i, j := range slices.DeleteFunc(slices.Clone(candidates), func(j *job) bool { return !spans[j.Snapshot.Digest()] }) {
		if i == 0 {
			common = workspaces[j]
		}
		common = commonParent(common, workspaces[j])
	}
	spanning := hospitable(common)

	copies := map[string]*sharedCopy{}
	for _, j := range candidates {
		name := stateName
		if j.Module != nil {
			name = moduleCopies
		}
		dir := filepath.Join(workspaces[j], name)
		if mode == LinkStore {
			dir = b.store.treesDir()
		} else if spanning && spans[j.Snapshot.Digest()] {
			dir = filepath.Join(common, name)
		}
		key := below(dir, j.Snapshot.Digest().Hex())
		if copies[key] == nil {
			copies[key] = &sharedCopy{snapshot: j.Snapshot, dir: dir, cached: mode == LinkStore}
			b.shared = append(b.shared, copies[key])
		}
		copies[key].users = append(copies[key].users, j)
	}
	b.shared = slices.DeleteFunc(b.shared, func(c *sharedCopy) bool { return len(c.users) < 2 && !c.cached })
}

type foundRoute struct {
	route
	ok bool
}

// provide builds the shared copies. Destinations that cannot link to theirs stay
// without one, and become real directories.
func (b *batch) provide(ctx context.Context, held states) {
	routes := map[[2]*state]*foundRoute{}
	for _, c := range b.shared {
		c.state = held[c.dir]
		c.users = slices.DeleteFunc(c.users, func(j *job) bool {
			if j.Err != nil || c.state.err != nil {
				return true
			}
			if j.Module == nil && hasOwnAccess(j.found.old, j.state.info) {
				return true // A link could not keep it.
			}
			pair := [2]*state{j.state, c.state}
			if routes[pair] == nil {
				found, ok := b.store.findRoute(j.state, c.state, c.cached)
				routes[pair] = &foundRoute{found, ok}
			}
			j.route = routes[pair].route
			// A junction stands in where there are no symbolic links, which a layout needs.
			return !routes[pair].ok || j.Module != nil && j.route.junction
		})
	}
	parallel.Each(runtime.GOMAXPROCS(0), b.shared, func(c *sharedCopy) {
		if len(c.users) > 0 && b.buildShared(ctx, c) {
			for _, j := range c.users {
				j.shared = c
			}
		}
	})
}

// buildShared reports false if the copy in place holds edits that must stay.
func (b *batch) buildShared(ctx context.Context, c *sharedCopy) bool {
	digest := c.snapshot.Digest()
	placed := version{digest: digest, files: c.snapshot.entries()}
	perm := readOnly
	if holdsModuleCopies(c.dir) {
		// An archive records the modes of its files, so they can change a plan.
		perm = writable
		placed.files = withoutScanned(placed.files, b.scanned[digest])
		if c.err = c.state.ignoreInGit(); c.err != nil {
			return true
		}
	}
	found, err := b.sharedCopy(ctx, c.path(), c.state.dir, digest, placed)
	if _, notLink := os.Readlink(c.path()); notLink == nil {
		found = finding{} // A link in its place could lead anywhere.
	}
	if (err != nil || found.refusal != nil) && !c.mayDiscard(found.refusal) {
		return false
	}
	if !found.right {
		c.temp = c.state.tempPath()
		if placed.files, c.err = b.store.writer(c.snapshot, perm).unpack(ctx, c.temp, placed.files); c.err == nil {
			c.err = c.state.write(digest.Hex()+filesSuffix, record{versions: []version{placed}})
		}
	}
	if c.err == nil && !c.cached {
		c.err = c.noteLinks()
	}
	return true
}

// mayDiscard reports whether the changes in the copy that is in place may go: if
// each destination that shows them is forced.
func (c *sharedCopy) mayDiscard(changes error) bool {
	var forced []fs.FileInfo
	for _, j := range c.users {
		if info, err := os.Lstat(j.linkPath()); err == nil && j.Force {
			forced = append(forced, info)
		}
	}
	if c.cached {
		return len(forced) > 0 || !addsFiles(changes)
	}
	return !c.state.inUse(c.snapshot.Digest(), neighbours{}, forced...)
}

// noteLinks records the links before they are made, so that no run takes the
// copy for unused.
func (c *sharedCopy) noteLinks() error {
	name := c.snapshot.Digest().Hex() + linksSuffix
	old, _ := readRecord(c.state.path(name)) // An unreadable one is written anew.
	links := slices.Clone(old.links)
	for _, j := range c.users {
		link, err := filepath.Rel(c.state.workspace(), j.linkPath())
		if err != nil {
			return err
		}
		links = append(links, filepath.ToSlash(link))
	}
	slices.Sort(links)
	if links = slices.Compact(links); slices.Equal(links, old.links) {
		return nil
	}
	return c.state.write(name, record{links: links})
}

// publishShared puts the new shared copies in place, and then the aliases.
func (b *batch) publishShared() {
	for _, c := range b.shared {
		if c.temp == "" || !slices.ContainsFunc(c.users, func(j *job) bool { return j.Err == nil }) {
			continue
		}
		err := b.store.swap(c.state, c.temp, c.path())
		for _, j := range c.users {
			if j.Err == nil {
				j.Err = err
			}
		}
	}
	b.failGroups()
	for _, j := range b.jobs {
		if j.Err == nil && j.shared != nil && j.Module != nil {
			j.Err = fault.Disk(b.setAlias(j))
		}
	}
	b.failGroups()
}
