package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
)

// indexes reads the indexes of a run's mirrors, once.
type indexes struct {
	remotes *remote.Visitor
	once    batch.Queue[struct{}, struct{}, mergedIndex]
}

// A mergedIndex has the first entry for each source, of all indexes that were read.
type mergedIndex struct {
	entries *lock.File
	err     error
}

func newIndexes(remotes *remote.Visitor) *indexes {
	x := &indexes{remotes: remotes}
	x.once.Key = func(struct{}) struct{} { return struct{}{} }
	x.once.Lane = func(struct{}) string { return "" }
	x.once.Work = func(ctx context.Context, _ []struct{}) []mergedIndex { return []mergedIndex{x.read(ctx)} }
	x.once.Cancelled = func(_ struct{}, err error) mergedIndex { return mergedIndex{err: err} }
	return x
}

// find returns the entry that an index has for the task. Without one, the error
// says whether an index could not be read.
func (x *indexes) find(ctx context.Context, task plan.Task) (lock.Entry, error) {
	offline := x.remotes.Env.Offline
	if len(x.remotes.Mirrors) == 0 || task.Wanted.IsLocal() || task.Request.Update && !offline {
		return lock.Entry{}, nil
	}
	index := x.once.Do(ctx, make([]struct{}, 1))[0]
	entry := plan.Lookup(x.remotes.Getters, index.entries, task)
	if entry.Digest != "" && (offline || keeps(entry, task.Locked)) {
		return entry, nil
	}
	return lock.Entry{}, index.err
}

// keeps reports whether entry has the version and the pin of wanted, where that
// names any.
func keeps(entry, wanted lock.Entry) bool {
	sameVersion := wanted.Version == "" || wanted.Version == entry.Version
	samePin := wanted.Pin == "" || wanted.Pin == entry.Pin
	return sameVersion && samePin
}

func (x *indexes) read(ctx context.Context) mergedIndex {
	first := map[lock.Key]lock.Entry{}
	var errs []error
	for _, mirror := range x.remotes.Mirrors {
		var entries []lock.Entry
		progress, policy := x.remotes.BeginMirror(mirror, remote.EventResolve)
		err := policy.Do(ctx, func() (err error) {
			entries, err = mirror.Index(ctx)
			return err
		})
		progress.Release()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", mirror.Name, err))
		}
		for _, entry := range entries {
			if _, seen := first[entry.Key()]; !seen {
				first[entry.Key()] = entry
			}
		}
	}
	return mergedIndex{lock.New(slices.Collect(maps.Values(first))...), errors.Join(errs...)}
}
