package dedup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	batches "github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/waiting"
	"github.com/modfetch/modfetch/warning"
)

// A sharedCopy is a copy of a snapshot that destinations link to.
type sharedCopy struct {
	snapshot *Snapshot
	// dir is the state directory that holds it.
	dir    string
	cached bool
	users  []*job

	state *stateDir
	// temp is a new copy, if the existing one is missing or damaged.
	temp string
	// grows says that the new copy only adds files to the existing one.
	grows bool
	err   error
}

func (c *sharedCopy) path() string { return c.state.path(c.snapshot.Digest().Hex()) }

// workspace returns the directory under which the job's shared copy may lie.
func (j *job) workspace() string {
	parent := filepath.Dir(j.Dest)
	if j.Module != nil || j.Workspace == "" {
		return parent // CI jobs often save nothing but the modules directory.
	}
	common := commonParent(j.Workspace, parent)
	if common == j.Workspace || isSafeForSharing(common) {
		return common
	}
	return parent
}

// isSafeForSharing reports whether shared copies may go in a directory that the
// caller did not name. The top of a volume and one that all users write to are not safe.
func isSafeForSharing(dir string) bool {
	info, err := os.Stat(dir)
	isPublic := err == nil && info.Mode()&fs.ModeSticky != 0
	return dir != "" && dir != filepath.Dir(dir) && !isPublic
}

// planSharing decides which destinations are links, and to where.
func (b *batch) planSharing(ctx context.Context, mode LinkMode) {
	candidates := slices.DeleteFunc(slices.Clone(b.jobs), func(j *job) bool {
		staysReal := j.site != nil || j.Dest != j.Placement.Dest || j.isTrial()
		return j.Err != nil || mode == LinkCopy || j.Private || j.File || j.Clone != nil || j.Snapshot.details() != nil || staysReal
	})
	b.layOutModules(ctx, mode, candidates)
	candidates = slices.DeleteFunc(candidates, func(j *job) bool { return j.Module != nil && j.layout == nil })
	workspaces := chooseWorkspaces(candidates)
	copies := map[string]*sharedCopy{}
	for _, j := range candidates {
		name := stateName
		if j.Module != nil {
			name = moduleCopies
		}
		dir := filepath.Join(workspaces[j], name)
		if mode == LinkStore {
			dir = b.store.treesDir()
		}
		key := joinUncleaned(dir, j.Snapshot.Digest().Hex())
		if copies[key] == nil {
			copies[key] = &sharedCopy{snapshot: j.Snapshot, dir: dir, cached: mode == LinkStore}
			b.shared = append(b.shared, copies[key])
		}
		copies[key].users = append(copies[key].users, j)
	}
	b.shared = slices.DeleteFunc(b.shared, func(c *sharedCopy) bool { return len(c.users) < 2 && !c.cached })
}

// chooseWorkspaces returns the directory under which each job's shared copy goes. That
// is its own workspace, unless several workspaces want the content. All such content
// goes under the common parent of the workspaces that want any of it.
func chooseWorkspaces(jobs []*job) map[*job]string {
	chosen := map[*job]string{}
	lastWorkspace := map[Digest]string{}
	inSeveral := map[Digest]bool{}
	for _, j := range jobs {
		digest := j.Snapshot.Digest()
		chosen[j] = j.workspace()
		if last, seen := lastWorkspace[digest]; seen && last != chosen[j] {
			inSeveral[digest] = true
		}
		lastWorkspace[digest] = chosen[j]
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !inSeveral[j.Snapshot.Digest()] })
	if len(jobs) == 0 {
		return chosen
	}
	common := chosen[jobs[0]]
	for _, j := range jobs {
		common = commonParent(common, chosen[j])
	}
	if isSafeForSharing(common) {
		for _, j := range jobs {
			chosen[j] = common
		}
	}
	return chosen
}

// buildSharedCopies builds the shared copies. A destination that cannot link to its
// copy becomes a real directory.
func (b *batch) buildSharedCopies(ctx context.Context, held lockedDirs) {
	routes := map[[2]*stateDir]route{}
	for _, c := range b.shared {
		c.state = held.states[c.dir]
		c.warnOfStall()
		c.users = slices.DeleteFunc(c.users, func(j *job) bool {
			if j.Err != nil || c.state.err != nil {
				return true
			}
			if j.Module == nil && hasCustomAccess(j.found.old, j.state.info) {
				return true // A link has no owner or mode of its own.
			}
			pair := [2]*stateDir{j.state, c.state}
			if _, tried := routes[pair]; !tried {
				routes[pair] = b.store.findRoute(j.state, c.state, c.cached)
			}
			j.route = routes[pair]
			// A junction can lead to a directory only, but a module also links to files.
			return j.route.prefix == "" || j.Module != nil && j.route.junction
		})
	}
	parallel.Each(disk.Workers(), b.shared, func(c *sharedCopy) {
		if len(c.users) > 0 && b.buildShared(ctx, c) {
			for _, j := range c.users {
				j.shared = c
			}
		}
	})
}

// warnOfStall tells the copy's users if they get real directories because another run
// does not let go of the store.
func (c *sharedCopy) warnOfStall() {
	if c.state == nil {
		return // Locking failed.
	}
	stalled, ok := errors.AsType[*waiting.StalledError](c.state.err)
	if !ok {
		return
	}
	for _, j := range c.users {
		j.warn(warning.NotShared, "placing a copy instead of a link: "+stalled.Error())
	}
}

// buildShared writes a new copy unless the existing one is up to date. It reports false
// if the existing one has edits that must stay, and so cannot be used.
func (b *batch) buildShared(ctx context.Context, c *sharedCopy) bool {
	digest := c.snapshot.Digest()
	placed := version{digest: digest, files: c.snapshot.entries()}
	perm := readOnly
	if holdsModuleCopies(c.dir) {
		// An archive records the modes of its files, so they can change a plan.
		perm = writable
		placed.files = withoutScanned(placed.files, b.scanned[digest])
		c.err = c.state.ignoreInGit()
		if c.err != nil {
			return true
		}
	}
	whole := placed
	placed.files = c.neededPart(whole.files)
	found, err := b.inspectShared(ctx, c.path(), c.state.dir, digest, placed)
	if _, err := os.Readlink(c.path()); err == nil {
		found = finding{} // A link in its place could lead anywhere.
	}
	if (err != nil || found.refusal != nil) && !c.mayDiscard(found.refusal) {
		return false
	}
	if !found.upToDate {
		var others []version
		c.temp, c.grows = c.state.tempPath(), found.intact && len(found.recorded.files) < len(placed.files)
		if c.grows {
			others = append(others, *found.recorded) // The copy holds that until the swap.
		}
		if len(placed.files) < len(whole.files) {
			others = append(others, whole)
		}
		w := writer{store: b.store, snapshot: c.snapshot, perm: perm}
		placed.files, c.err = w.unpack(ctx, c.temp, placed.files)
		if c.err == nil {
			c.err = c.state.write(digest.Hex()+filesSuffix, record{versions: append([]version{placed}, others...)})
		}
	}
	if c.err == nil && !c.cached {
		c.err = c.recordLinks()
	}
	return true
}

// mayDiscard reports whether the changes in the existing copy may be discarded. They
// may if every destination that links to the copy is forced.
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
	return !c.state.inUse(c.snapshot.Digest(), linksByDir{}, forced...)
}

// recordLinks records the links before they are made, so that no run takes the
// copy for unused.
func (c *sharedCopy) recordLinks() error {
	name := c.snapshot.Digest().Hex() + linksSuffix
	old, _ := readRecord(c.state.path(name)) // An unreadable one is written again.
	links := slices.Clone(old.links)
	for _, j := range c.users {
		link, err := filepath.Rel(c.state.workspace(), j.linkPath())
		if err != nil {
			return err
		}
		links = append(links, filepath.ToSlash(link))
	}
	slices.Sort(links)
	links = slices.Compact(links)
	if slices.Equal(links, old.links) {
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
			j.Err = cmp.Or(j.Err, err)
		}
	}
	b.failGroups()
	withAlias := batches.Filter(b.jobs, func(j *job) bool { return j.Err == nil && j.shared != nil && j.Module != nil })
	byState := batches.GroupBy(withAlias, func(j *job) *stateDir { return j.state })
	parallel.Each(disk.Workers(), byState, func(jobs []*job) {
		for _, j := range jobs {
			j.Err = fault.Disk(b.setAlias(j))
		}
	})
	b.failGroups()
}
