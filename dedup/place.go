package dedup

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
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
	// Private asks for a copy that is never shared, in which files that were
	// added since are no edits.
	Private bool
	// Module, if set, makes Dest a package of a Terraform or OpenTofu tree.
	Module *ModuleUse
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
	// Warnings tell what the old Dest had and the new one lacks.
	Warnings []string
	// Err may be set beforehand, which fails the placement's group.
	Err error
}

// Place makes each destination hold its snapshot, and sets Outcome or Err.
// Everything is examined and built before the first destination is replaced.
func (s *Store) Place(ctx context.Context, mode LinkMode, placements ...*Placement) {
	s.Check(placements...)
	b := &batch{store: s, made: madeLinks{dirs: map[packageDir]writtenDir{}}}
	for _, p := range placements {
		b.jobs = append(b.jobs, &job{Placement: p})
	}
	b.failGroups()
	b.share(ctx, mode)

	held, err := lockStates(ctx, b.stateDirs())
	b.step(ctx, func(_ context.Context, j *job) error { return errors.Join(err, j.hold(held)) })
	b.step(ctx, b.inspect)
	b.provide(ctx, held)
	b.step(ctx, b.build)
	// Past this point a signal is too late: a group is not left half replaced.
	b.step(ctx, func(context.Context, *job) error { return nil })
	b.publishShared()
	b.step(context.WithoutCancel(ctx), b.replace)

	b.clean()
	unlinked := held.release()
	tidy(ctx, append(unlinked, b.untidy()...), held)
}

// A batch is one call of Place.
type batch struct {
	store  *Store
	jobs   []*job
	shared []*sharedCopy
	// scanned has the paths that scanners read in each repeated package of a module.
	scanned map[Digest][]string
	made    madeLinks
	examiner
}

// A job is a placement, and what has been learned and built for it.
type job struct {
	*Placement
	state *state
	// shared is the copy to link to, by route. It is nil for a real directory.
	shared *sharedCopy
	route  route
	// layout is what Dest holds if it is a module's package and has a shared copy.
	layout listing.Listing
	// found describes what Dest holds now.
	found finding
	// temp is the new Dest. It is not made if Dest is kept.
	temp string
}

func (j *job) hold(held states) error {
	if j.state = held[stateOf(j.Dest)]; j.state == nil {
		return nil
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

func (b *batch) stateDirs() (dirs []string) {
	for _, j := range b.jobs {
		if j.Err == nil {
			dirs = append(dirs, stateOf(j.Dest))
			// These may hold what a dead run left, although this one shares nothing.
			if dir := filepath.Join(j.Workspace, stateName); j.Workspace != "" && !missing(dir) {
				dirs = append(dirs, dir)
			}
			if dir := filepath.Join(filepath.Dir(j.Dest), moduleCopies); j.Module != nil && !missing(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	for _, shared := range b.shared {
		dirs = append(dirs, shared.dir)
	}
	return dirs
}

// step runs do, in parallel, for each job that has not failed.
func (b *batch) step(ctx context.Context, do func(context.Context, *job) error) {
	parallel.Each(2*runtime.GOMAXPROCS(0), b.jobs, func(j *job) {
		if j.Err == nil {
			j.Err = ctx.Err()
		}
		if j.Err == nil {
			j.Err = fault.Disk(do(ctx, j))
		}
	})
	b.failGroups()
}

func (b *batch) failGroups() {
	failed := map[string]bool{}
	for _, j := range b.jobs {
		failed[j.Group] = failed[j.Group] || j.Err != nil
	}
	for _, j := range b.jobs {
		if j.Group != "" && failed[j.Group] && j.Err == nil && j.Outcome == "" {
			j.Err = ErrSkipped
		}
	}
}
