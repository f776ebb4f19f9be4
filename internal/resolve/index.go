package resolve

import (
	"context"
	"errors"
	"fmt"

	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
)

// findInIndex returns the entry that a mirror's index has for the task. Without one,
// the error says whether an index could not be read.
func (r *Resolver) findInIndex(ctx context.Context, task plan.Task) (lock.Entry, error) {
	offline := r.remotes.Env.Offline
	wantsNewest := task.Request.Update && !offline
	if len(r.remotes.Mirrors) == 0 || task.Wanted.IsLocal() || wantsNewest {
		return lock.Entry{}, nil
	}
	unpacked := task.LockKey().Unpack != ""
	index, err := r.index.Do(ctx, unpacked, func() (*plan.Index, error) { return r.readIndexes(ctx, unpacked) })
	if index == nil { // ctx has ended.
		return lock.Entry{}, err
	}
	entry := index.Lookup(r.remotes.Getters, task)
	if entry.Digest != "" && (offline || keeps(entry, task.Locked)) {
		return entry, nil
	}
	return lock.Entry{}, err
}

// keeps reports whether entry has the version and the pin of wanted, where that
// names any.
func keeps(entry, wanted lock.Entry) bool {
	sameVersion := wanted.Version == "" || wanted.Version == entry.Version
	samePin := wanted.Pin == "" || wanted.Pin == entry.Pin
	return sameVersion && samePin
}

// readIndexes returns the first entry for each source, of all indexes that can be read.
func (r *Resolver) readIndexes(ctx context.Context, unpacked bool) (*plan.Index, error) {
	var lists [][]lock.Entry
	var errs []error
	for _, mirror := range r.remotes.Mirrors {
		var entries []lock.Entry
		progress, policy := r.remotes.BeginMirror(mirror, remote.EventResolve)
		ctx := policy.Context(ctx)
		err := policy.Do(ctx, func() (err error) {
			entries, err = mirror.Entries(ctx, unpacked)
			return err
		})
		progress.Release()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", mirror.Name, err))
		}
		lists = append(lists, entries)
	}
	return plan.NewMirrorIndex(lists), errors.Join(errs...)
}
