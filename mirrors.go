package modfetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

// fromIndex learns each want's digest without asking its origin: from its lock,
// or else from the index of a mirror.
func (r *Run) fromIndex(ctx context.Context, wants []*want) {
	opts := &r.client.opts
	for _, w := range wants {
		if w.known = w.locked; w.isLocked() || len(opts.Mirrors) == 0 || w.asked.IsLocal() || w.update && !opts.Offline {
			continue
		}
		r.indexOnce.Do(func() { r.index, r.indexErr = r.readIndexes(ctx) })
		var listed bool
		if w.known, listed = r.index.Find(w.lockKey()); !listed {
			w.known = r.client.admitted(r.index, w)
		}
		if !opts.Offline && !w.keeps(w.known) {
			w.known = lock.Entry{}
		}
		if w.known.Digest == "" {
			w.mirrorErr = r.indexErr
		}
		w.indexed = w.known.Digest != ""
	}
}

// keeps reports whether entry has the version and the pin that w is to keep, if any.
func (w *want) keeps(entry lock.Entry) bool {
	sameVersion := w.locked.Version == "" || w.locked.Version == entry.Version
	samePin := w.locked.Pin == "" || w.locked.Pin == entry.Pin
	return sameVersion && samePin
}

func (r *Run) readIndexes(ctx context.Context) (*lock.File, error) {
	first := map[lock.Key]lock.Entry{}
	var errs []error
	for i, mirror := range r.client.opts.Mirrors {
		var entries []lock.Entry
		progress := r.client.track(mirrorName(i, mirror), EventResolve)
		err := r.retry(ctx, progress, func() (err error) {
			entries, err = mirror.Index(ctx)
			return err
		})
		progress.done()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", progress.remote, err))
		}
		for _, entry := range entries {
			if _, ok := first[entry.Key()]; !ok {
				first[entry.Key()] = entry
			}
		}
	}
	return lock.New(slices.Collect(maps.Values(first))...), errors.Join(errs...)
}

func mirrorName(i int, mirror Mirror) string {
	if named, ok := mirror.(fmt.Stringer); ok {
		return "mirror " + named.String()
	}
	return fmt.Sprint("mirror ", i+1)
}

// fromMirrors asks each mirror in turn for the digests that are known.
func (r *Run) fromMirrors(ctx context.Context, wants []*want) {
	for i, mirror := range r.client.opts.Mirrors {
		if wants = pending(wants); slices.ContainsFunc(wants, func(w *want) bool { return w.known.Digest != "" }) {
			r.fromMirror(ctx, mirrorName(i, mirror), mirror, wants)
		}
	}
}

func (r *Run) fromMirror(ctx context.Context, name string, mirror Mirror, wants []*want) {
	progress := r.client.track(name, EventFetch)
	defer progress.done()
	// A mirror that is down is not waited for once for every snapshot.
	up, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	eachDigest(r.client.opts.Jobs, wants, func(same []*want) {
		digest := same[0].known.Digest
		var snapshot *dedup.Snapshot
		err := r.retry(up, progress, func() (err error) {
			snapshot, err = r.restore(up, digest, func(tree getter.Tree) error { return mirror.Fetch(up, digest, countingTree{tree, progress}) })
			return err
		})
		if err == nil {
			supply(same, snapshot, FromMirror)
			return
		}
		if _, transient := errors.AsType[*getter.TransientError](err); transient && !r.client.opts.Offline {
			giveUp(err)
		} else if up.Err() != nil {
			err = context.Cause(up)
		}
		for _, w := range same {
			if !errors.Is(err, getter.ErrNotFound) {
				w.mirrorErr = errors.Join(w.mirrorErr, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
}

// A countingTree reports the files that a mirror delivers as its progress.
type countingTree struct {
	getter.Tree
	progress *progress
}

func (t countingTree) File(name string, mode fs.FileMode, size int64, r io.Reader) error {
	return t.Tree.File(name, mode, size, io.TeeReader(r, t))
}

func (t countingTree) Write(p []byte) (int, error) {
	t.progress.add(int64(len(p)))
	return len(p), nil
}
