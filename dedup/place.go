package dedup

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/warnkind"
)

// A LinkMode says when a destination is a link.
type LinkMode string

// The link modes. The empty one is LinkAuto.
const (
	// LinkAuto makes content that is wanted once a real directory. Content that
	// is wanted several times is copied once into the workspace, read-only, and
	// each destination is a relative link to that copy. See [ModuleUse] for the
	// packages of a Terraform tree.
	LinkAuto LinkMode = "auto"
	// LinkStore links every destination into the store.
	LinkStore LinkMode = "store"
	// LinkCopy never links.
	LinkCopy LinkMode = "copy"
)

// ParseLinkMode checks that text names a link mode.
func ParseLinkMode(text string) (LinkMode, error) {
	switch mode := LinkMode(text); mode {
	case "":
		return LinkAuto, nil
	case LinkAuto, LinkStore, LinkCopy:
		return mode, nil
	default:
		return "", fault.Errorf(fault.ErrInvalid, "%q is not a link mode: want auto, store or copy", text)
	}
}

// An Outcome says how a destination got its content.
type Outcome string

// The outcomes.
const (
	Copied Outcome = "copied"
	Linked Outcome = "linked"
	Cloned Outcome = "cloned"
	// Kept is a destination that was right already.
	Kept Outcome = "kept"
	// Removed is a destination that was uninstalled.
	Removed Outcome = "removed"
)

var (
	// ErrRefused marks a destination that modfetch did not make, or that was
	// edited since.
	ErrRefused = errors.New("destination refused")
	// ErrSkipped marks a placement that was left alone because another of its
	// group failed.
	ErrSkipped = errors.New("not placed, because a source that belongs with it failed")
)

// A Placement asks for one snapshot in one destination. Paths are absolute.
type Placement struct {
	Snapshot *Snapshot
	Dest     string
	// Workspace is the directory whose .modfetch holds shared copies. The default
	// is the parent of Dest. Repeats across workspaces use their common parent.
	Workspace string
	// Origin is the local directory that the snapshot is taken from, if any. Dest
	// may not overlap it.
	Origin string
	// File makes Dest the snapshot's only file.
	File bool
	// Private asks for a copy that is never shared, and in which added files
	// do not count as edits.
	Private bool
	// Module, if set, makes Dest a package of a Terraform or OpenTofu tree.
	Module *ModuleUse
	// Keep, if set, names what belongs to the user. The default is what the last
	// placement in Dest named.
	Keep *Keep
	// Owner, unless empty, merges the snapshot into Dest, which may hold other things. It
	// takes the place of what was last merged there with the same Owner.
	Owner string
	// GuessedFrom is the address from which Owner was guessed, if it was. Taking the place of
	// another address then gets a warning, and needs Force if the two have no path in common.
	GuessedFrom string
	// FollowLink places in the directory that Dest leads to, if Dest is a link that
	// modfetch did not make.
	FollowLink bool
	// Previous names snapshots that Dest may have been given before. If it holds
	// one of them it is replaced, even when it has no record.
	Previous []Digest
	// FetchPrevious, if set, brings snapshots of Previous into the store. It is
	// called before Dest is refused: a copy that lost its modes or links can be
	// recognised only by comparing it with the snapshot.
	FetchPrevious func(ctx context.Context)
	// Force replaces Dest whatever it holds.
	Force bool
	// Group, unless empty, ties placements together: if one fails before
	// destinations are replaced, none of them is placed.
	Group string
	// Clone, if set, makes the new directory dir a working copy that holds the
	// snapshot's files. CloneName tells one such copy from another.
	Clone     func(ctx context.Context, dir string) error
	CloneName string

	Outcome Outcome
	// Shared says that Dest is a link to a shared copy, or holds links into one.
	Shared bool
	// Warnings say what the old Dest had and the new one lacks.
	Warnings []string
	// Err may be set beforehand, which fails the placement's group.
	Err error

	kinds warnkind.Map
}

// Place makes each destination hold its snapshot, and sets Outcome or Err.
// Everything is examined and built before the first destination is replaced.
func (s *Store) Place(ctx context.Context, mode LinkMode, placements ...*Placement) {
	s.Check(placements...)
	b := &batch{store: s}
	for _, p := range placements {
		b.jobs = append(b.jobs, newJob(p))
	}
	b.failGroups()
	b.planSharing(ctx, mode)

	held, err := lockStateDirs(ctx, b.stateDirs())
	b.held = held
	b.forEachJob(ctx, func(_ context.Context, j *job) error { return errors.Join(err, j.useStateDir(held)) })
	b.introduceNeighbours()
	b.forEachJob(ctx, b.inspect)
	b.failClashingMerges()
	b.buildSharedCopies(ctx, held)
	b.forEachJob(ctx, b.build)
	// This is the last check for cancellation, so that no group is left half replaced.
	b.forEachJob(ctx, func(context.Context, *job) error { return nil })
	b.publishShared()
	b.forEachJob(context.WithoutCancel(ctx), b.replace)

	b.removeTemps()
	unlinked := held.release()
	tidy(ctx, append(unlinked, withLeftovers(b.placedParents())...), held)
}

// A batch is one call of Place.
type batch struct {
	store  *Store
	jobs   []*job
	shared []*sharedCopy
	held   lockedDirs
	// scanned has the paths that scanners read in each repeated package of a module.
	scanned map[Digest][]string
	// firstDirs maps each packageDir to the writtenDir that was written for it first.
	firstDirs sync.Map
	// siteTurn is held while a site is updated, since several may share directories.
	siteTurn sync.Mutex
	inspector
}

// A job is a placement, and what has been learned and built for it.
type job struct {
	*Placement
	// Dest is that of the placement, or the directory that it is a link to.
	Dest string
	// site is nil if Dest is replaced as a whole. Otherwise update says what changes.
	site   *site
	update *update
	state  *stateDir
	// shared is the copy to link to, by route. It is nil for a real directory.
	shared *sharedCopy
	route  route
	// layout is what Dest holds if it is a module's package and has a shared copy.
	layout listing.Listing
	// found describes what Dest holds now.
	found finding
	// carried are the files of a working package that the new Dest takes over.
	carried []string
	// temp is the new Dest. It is not made if Dest is kept.
	temp string
	// staged takes its place for a site. It has the new part of the top, and of each branch.
	staged map[string]string
	// recordAfterSwap, unless nil, is the record that Dest gets once it is replaced.
	recordAfterSwap *record
	// neighbours are the other jobs that are merged into Dest. Its partners are those
	// among them that change a file of its own, so that it cannot be placed without them.
	neighbours, partners []*job
}

func (j *job) useStateDir(held lockedDirs) error {
	j.state = held.states[j.stateDir()]
	if j.state == nil {
		return nil // Locking failed.
	}
	if j.Module != nil && j.state.err == nil {
		return j.state.ignoreInGit()
	}
	return j.state.err
}

// linkPath returns the path of the link that leads to the job's shared copy.
func (j *job) linkPath() string {
	if j.Module != nil {
		return aliasOf(j.Dest, j.Snapshot.Digest())
	}
	return j.Dest
}

// stateDirs returns the state directories that the batch must lock.
func (b *batch) stateDirs() (dirs []string) {
	// These may hold what an earlier run left, even if this one shares nothing.
	optional := map[string]bool{}
	for _, j := range b.jobs {
		if j.Err != nil {
			continue
		}
		dirs = append(dirs, j.stateDir())
		dirs = append(dirs, j.branchStateDirs()...)
		if j.Workspace != "" {
			optional[filepath.Join(j.Workspace, stateName)] = true
		}
		if j.Module != nil {
			optional[filepath.Join(filepath.Dir(j.Dest), moduleCopies)] = true
		}
	}
	dirs = append(dirs, slices.DeleteFunc(slices.Sorted(maps.Keys(optional)), isMissing)...)
	for _, shared := range b.shared {
		dirs = append(dirs, shared.dir)
	}
	return dirs
}

// forEachJob runs do, in parallel, for each job that has not failed.
func (b *batch) forEachJob(ctx context.Context, do func(context.Context, *job) error) {
	parallel.Each(2*disk.Workers(), b.jobs, func(j *job) {
		if j.Err == nil {
			j.Err = ctx.Err()
		}
		if j.Err == nil {
			j.Err = fault.Disk(do(ctx, j))
		}
	})
	b.failGroups()
}

// failGroups skips the jobs that are in a group with a failed one, or whose partner has failed.
func (b *batch) failGroups() {
	hasFailed := func(j *job) bool { return j.Err != nil }
	for skipped := true; skipped; {
		skipped = false
		failed := map[string]bool{}
		for _, j := range b.jobs {
			failed[j.Group] = failed[j.Group] || hasFailed(j)
		}
		for _, j := range b.jobs {
			lacksOther := j.Group != "" && failed[j.Group] || slices.ContainsFunc(j.partners, hasFailed)
			if lacksOther && j.Err == nil && j.Outcome == "" {
				j.Err, skipped = ErrSkipped, true
			}
		}
	}
}
