package acquire

import (
	"context"
	"errors"
	"fmt"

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
	snapshots = batch.Update(ctx, snapshots, isResolvedBy(resolve.FromLock), o.findLocked)
	// An index binds nobody: without the mirror's files, the origin decides.
	snapshots = batch.Update(ctx, snapshots, isResolvedBy(resolve.FromMirror), o.findCurrent)
	snapshots = batch.Map(snapshots, failIfNoDownload)
	snapshots = batch.Update(ctx, snapshots, Snapshot.isMissing, o.downloader.download)
	// An origin that has lost a locked pin may have the same files under its new one.
	snapshots = batch.Update(ctx, snapshots, lacksLockedPin, o.downloadCurrent)
	return batch.Map(snapshots, compareWithLock)
}

func (o *originSupplier) failIfOffline(s Snapshot) Snapshot {
	switch {
	case o.remotes.CanReach(s.Task.Wanted):
	case s.hasHook():
		s.Err = errHookOffline()
	case s.MirrorErr != nil:
		s.Err = s.MirrorErr
	default:
		s.Err = remote.ErrorOffline("neither the cache nor a mirror has the snapshot " + string(s.Entry.Digest))
	}
	return s
}

func isResolvedBy(from resolve.From) func(Snapshot) bool {
	return func(s Snapshot) bool { return s.Err == nil && s.ResolvedBy == from }
}

// findLocked asks where the snapshots' locked pins are.
func (o *originSupplier) findLocked(ctx context.Context, snapshots []Snapshot) []Snapshot {
	for i, target := range o.resolver.Locked(ctx, tasksOf(snapshots)) {
		snapshots[i].Resolution = snapshots[i].WithTarget(target)
	}
	return snapshots
}

// findCurrent asks what the snapshots' addresses name now.
func (o *originSupplier) findCurrent(ctx context.Context, snapshots []Snapshot) []Snapshot {
	for i, target := range o.resolver.Current(ctx, tasksOf(snapshots), resolve.ToFetch) {
		snapshots[i].Resolution = snapshots[i].WithTarget(target)
	}
	return snapshots
}

func (o *originSupplier) downloadCurrent(ctx context.Context, snapshots []Snapshot) []Snapshot {
	return batch.Update(ctx, o.findCurrent(ctx, snapshots), Snapshot.isMissing, o.downloader.download)
}

func tasksOf(snapshots []Snapshot) []plan.Task {
	return batch.Map(snapshots, func(s Snapshot) plan.Task { return s.Task })
}

// lacksLockedPin reports whether the origin was asked for a lock's pin, and has none
// such.
func lacksLockedPin(s Snapshot) bool {
	askedForIt := s.ResolvedBy == resolve.FromLock && s.Target.Pin != "" && s.Target.Outage == nil
	// A download may have moved to another kind of host, whose pins have another form.
	pinRefused := s.Target.Package.IsConcealed() && errors.Is(s.Err, getter.ErrInvalid)
	return askedForIt && !isRefusal(s.Err) && (errors.Is(s.Err, getter.ErrNotFound) || pinRefused)
}

// compareWithLock fails a locked snapshot unless the origin supplied the locked files,
// and says what a failure means for one.
func compareWithLock(s Snapshot) Snapshot {
	task := s.Task
	switch {
	case s.Err != nil && s.Target.Outage != nil:
		s.Err = fmt.Errorf("%w\nthe location in the lock file failed too: %w", s.Target.Outage, s.Err)
	case !task.IsLocked() || isRefusal(s.Err):
	case s.Err == nil && s.Entry.Digest == task.Locked.Digest:
		s.Entry = task.Locked
	case s.Err == nil:
		s.Files, s.Err = nil, errChanged(task.Locked, s.Entry)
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
