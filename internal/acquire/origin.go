package acquire

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/lock"
)

// An originSupplier has getters fetch snapshots. It is the last supplier, so what it
// lacks has failed.
type originSupplier struct {
	remotes    *remote.Visitor
	resolver   *resolve.Resolver
	downloader *downloader
}

func (o *originSupplier) supply(ctx context.Context, missing []Snapshot) []Snapshot {
	snapshots := batch.Map(missing, o.failIfOffline)
	snapshots = o.findTargets(ctx, snapshots)
	snapshots = o.download(ctx, snapshots)
	// An origin that has lost a locked pin may have the same files under its new one.
	snapshots = batch.Update(snapshots, lacksLockedPin, func(lacking []Snapshot) []Snapshot { return o.current(ctx, lacking) })
	return batch.Map(snapshots, holdToLock)
}

// current downloads what the snapshots' addresses name now.
func (o *originSupplier) current(ctx context.Context, snapshots []Snapshot) []Snapshot {
	targets := o.resolver.Current(ctx, tasksOf(snapshots), resolve.ToFetch)
	return o.download(ctx, withTargets(snapshots, targets))
}

// download passes over the snapshots that have failed.
func (o *originSupplier) download(ctx context.Context, snapshots []Snapshot) []Snapshot {
	return batch.Update(snapshots, Snapshot.isMissing, func(missing []Snapshot) []Snapshot { return o.downloader.download(ctx, missing) })
}

func (o *originSupplier) failIfOffline(s Snapshot) Snapshot {
	switch {
	case o.remotes.CanReach(s.Resolution.Task.Wanted):
	case s.mirrorErr != nil:
		s.Err = s.mirrorErr
	default:
		s.Err = remote.ErrorOffline("neither the cache nor a mirror has the snapshot " + string(s.Resolution.Entry.Digest))
	}
	return s
}

// findTargets asks where the files are, for the snapshots that were resolved without
// their origin.
func (o *originSupplier) findTargets(ctx context.Context, snapshots []Snapshot) []Snapshot {
	resolvedBy := func(from resolve.From) func(Snapshot) bool {
		return func(s Snapshot) bool { return s.Err == nil && s.Resolution.From == from }
	}
	snapshots = batch.Update(snapshots, resolvedBy(resolve.FromLock), func(locked []Snapshot) []Snapshot {
		return withTargets(locked, o.resolver.Locked(ctx, tasksOf(locked)))
	})
	// An index binds nobody: without the mirror's files, the origin decides.
	return batch.Update(snapshots, resolvedBy(resolve.FromMirror), func(indexed []Snapshot) []Snapshot {
		return withTargets(indexed, o.resolver.Current(ctx, tasksOf(indexed), resolve.ToFetch))
	})
}

func tasksOf(snapshots []Snapshot) []plan.Task {
	return batch.Map(snapshots, func(s Snapshot) plan.Task { return s.Resolution.Task })
}

func withTargets(snapshots []Snapshot, targets []resolve.Target) []Snapshot {
	snapshots = slices.Clone(snapshots)
	for i, target := range targets {
		snapshots[i].Target, snapshots[i].Err = target, target.Err
		snapshots[i] = snapshots[i].withWarnings(target.Warnings...)
	}
	return snapshots
}

// lacksLockedPin reports whether the origin was asked for a lock's pin, and has none
// such.
func lacksLockedPin(s Snapshot) bool {
	askedForIt := s.Resolution.From == resolve.FromLock && s.Target.Pin != "" && s.Target.Outage == nil
	// A download may have moved to another kind of host, whose pins have another form.
	pinRefused := s.Target.Package.IsConcealed() && errors.Is(s.Err, getter.ErrInvalid)
	return askedForIt && (errors.Is(s.Err, getter.ErrNotFound) || pinRefused)
}

// holdToLock fails a locked snapshot unless the origin supplied the locked files, and
// says what a failure means for one.
func holdToLock(s Snapshot) Snapshot {
	task := s.Resolution.Task
	switch {
	case !task.IsLocked():
	case s.Err == nil && s.Entry.Digest == task.Locked.Digest:
		s.Entry = task.Locked
	case s.Err == nil:
		s.Files, s.Err = nil, errChanged(task.Locked, s.Entry)
	case s.Target.Outage != nil:
		s.Err = fmt.Errorf("%w\nthe location in the lock file failed too: %w", s.Target.Outage, s.Err)
	case errors.Is(s.Err, fault.ErrMaybeHidden):
		s.Err = hint.With(s.Err, "the source was there when it was locked, and hosts answer so to credentials without access: check those of this run")
	case errors.Is(s.Err, getter.ErrNotFound):
		s.Err = withUpdateHint(getter.Errorf(getter.ErrIntegrity,
			"the origin no longer supplies the locked files, %s (pin %s): %w", task.Locked.Digest, task.Locked.Pin, s.Err))
	}
	return s
}

func errChanged(locked, got lock.Entry) error {
	return withUpdateHint(getter.Errorf(getter.ErrIntegrity,
		"the origin does not supply the locked files\nlocked:   %s (pin %s)\nsupplied: %s (pin %s)", locked.Digest, locked.Pin, got.Digest, got.Pin))
}

func withUpdateHint(err error) error {
	return hint.With(err, "if the change is expected, accept it with {}; otherwise get the locked files from a cache, or with {}", hint.Update, hint.Mirrors)
}
