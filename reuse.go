package modfetch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// opened holds a snapshot that the run has checked or made, once there is one.
type opened struct {
	mu       sync.Mutex
	snapshot *dedup.Snapshot
	// damaged keeps a bad snapshot from being read again.
	damaged bool
}

// open returns a snapshot of the store. One that the run has not just made is
// verified, so that damage is found while it can still be fetched again.
func (r *Run) open(ctx context.Context, digest dedup.Digest, justMade bool) (*dedup.Snapshot, error) {
	r.mu.Lock()
	if r.snapshots[digest] == nil {
		r.snapshots[digest] = new(opened)
	}
	o := r.snapshots[digest]
	r.mu.Unlock()

	o.mu.Lock()
	defer o.mu.Unlock()
	if o.snapshot != nil {
		return o.snapshot, nil
	} else if o.damaged && !justMade {
		return nil, fs.ErrNotExist
	}
	snapshot, err := r.client.store.Open(digest)
	if err == nil && !justMade {
		if err = snapshot.Verify(ctx); err != nil {
			err = errors.Join(err, snapshot.Close())
		}
		r.client.store.Touch(digest)
	}
	if o.damaged = errors.Is(err, getter.ErrIntegrity); err != nil {
		return nil, fault.Disk(err)
	}
	o.snapshot = snapshot
	return snapshot, nil
}

// cached returns the snapshot of digest, or nil if it must be fetched.
func (r *Run) cached(ctx context.Context, w *want, digest dedup.Digest) *dedup.Snapshot {
	snapshot, err := r.open(ctx, digest, false)
	if errors.Is(err, getter.ErrIntegrity) {
		w.warnings = append(w.warnings, err.Error())
	}
	return snapshot
}

// reuse ends w with the snapshot of its known digest, if the store has it.
func (r *Run) reuse(ctx context.Context, w *want) {
	if w.known.Digest == "" {
		return
	}
	if w.snapshot = r.cached(ctx, w, w.known.Digest); w.snapshot != nil {
		w.entry, w.from = w.known, FromCache
	}
}

// fromCache supplies the wants whose digest is known. Offline, that includes
// those which the cache has seen resolved.
func (r *Run) fromCache(ctx context.Context, wants []*want) {
	parallel.Each(runtime.GOMAXPROCS(0), wants, func(w *want) {
		if w.known.Digest != "" || !r.client.opts.Offline || w.asked.IsLocal() {
			r.reuse(ctx, w)
		} else if last, ok := r.cache.Recall(w.lastKey()); ok {
			w.known = lock.Entry{
				Source: w.asked.String(), Package: w.whole, Version: last.Version, Location: location.Clean(last.Location, last.Version),
				Subdir: last.Subdir, Branch: last.Branch, Pin: getter.Pin(last.Pin), Digest: dedup.Digest(last.Digest),
			}
			w.escaping = last.Escaping
			if r.reuse(ctx, w); w.snapshot != nil {
				w.warnings = append(w.warnings, "offline and not locked: using the last resolution that the cache knows, "+last.Pin)
			}
		}
	})
}

// fromDestinations takes a locked snapshot that the cache has lost back from a
// destination that still holds it.
func (r *Run) fromDestinations(ctx context.Context, wants []*want) {
	eachDigest(runtime.GOMAXPROCS(0), wants, func(same []*want) {
		var dests []string
		for _, w := range same {
			dests = append(dests, w.dests...)
		}
		var tried []fs.FileInfo
		for _, dest := range dests {
			info, err := os.Stat(dest)
			if err != nil || !dedup.Placed(dest) || slices.ContainsFunc(tried, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
				continue
			}
			tried = append(tried, info)
			snapshot, _ := r.restore(ctx, same[0].known.Digest, func(tree getter.Tree) error { return getter.AddFS(ctx, tree, os.DirFS(dest)) })
			if snapshot != nil { // Otherwise it holds another version.
				supply(same, snapshot, FromDest)
				return
			}
		}
	})
}

// eachDigest calls do, in parallel, with the wants of each known digest.
func eachDigest(limit int, wants []*want, do func(same []*want)) {
	parallel.Each(limit, groupBy(wants, func(w *want) dedup.Digest { return w.known.Digest }), func(same []*want) {
		if same[0].known.Digest != "" {
			do(same)
		}
	})
}

func supply(wants []*want, snapshot *dedup.Snapshot, from From) {
	for _, w := range wants {
		w.entry, w.snapshot, w.from = w.known, snapshot, from
	}
}

// restore stores what fill writes, which must be the snapshot of digest.
func (r *Run) restore(ctx context.Context, digest dedup.Digest, fill func(getter.Tree) error) (*dedup.Snapshot, error) {
	staging, err := r.stage()
	if err != nil {
		return nil, err
	}
	defer staging.Close()
	if err := fill(staging); err != nil {
		return nil, err
	}
	part := &dedup.Part{Want: digest}
	if staging.Publish(ctx, part); part.Err != nil {
		return nil, part.Err
	}
	return r.open(ctx, digest, true)
}

func (r *Run) stage() (*dedup.Staging, error) {
	if err := r.cache.Writable(); err != nil {
		return nil, err
	}
	return r.client.store.Stage(r.client.opts.Limits.MaxSize, r.client.opts.Limits.MaxEntries)
}

// lastKey is the key of the record of what w's source last resolved to.
func (w *want) lastKey() string {
	return fmt.Sprintf("last %t %t %q", w.whole, w.mode == getter.ModeFile, w.asked)
}

// pinKey is the key of the record of the snapshot that w's pin yields.
func (w *want) pinKey() string {
	address := w.at.String()
	if w.redirects > 0 {
		address = location.Note(w.at, w.version)
	}
	return fmt.Sprintf("pin %t %q %q %q %q", w.mode == getter.ModeFile, address, w.at.LocalPath(), w.subdir(), w.pin)
}

func (w *want) record(entry lock.Entry, escaping []string) cache.Record {
	return cache.Record{
		Source: label(w.asked, w.asked.String()), Version: entry.Version, Location: entry.Location, Subdir: entry.Subdir,
		Pin: string(entry.Pin), Branch: entry.Branch, Digest: string(entry.Digest), Escaping: escaping,
	}
}

// label returns what the cache may call a source, which is never a path.
func label(src source.Source, name string) string {
	if !src.IsLocal() {
		return name
	}
	name = "local " + filepath.Base(src.LocalPath())
	if src.Subdir() != "" {
		name += "//" + src.Subdir()
	}
	if src.Param("ref") != "" {
		name += "?ref=" + src.Param("ref")
	}
	return name
}

// remember notes what w's source stood for, for listings and for offline runs.
// What a lock or a mirror says never replaces what was seen at the origin.
func (r *Run) remember(w *want) {
	if w.snapshot == nil {
		return
	}
	key := w.lastKey()
	if w.isLocked() || w.indexed {
		last, ok := r.cache.Recall(key)
		switch {
		case ok && last.Digest != string(w.entry.Digest):
			key += " " + string(w.entry.Digest)
		case ok && last.Location == location.Clean(last.Location, last.Version):
			return
		}
	}
	r.note(key, w.record(w.entry, w.escaping))
}

func (r *Run) note(key string, record cache.Record) {
	if err := r.cache.Remember(key, record); err != nil {
		r.client.opts.Logger.Debug("the cache takes no record", "source", record.Source, "error", err)
	}
}

// groupBy groups items by key, in the order of their first items.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	at := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, ok := at[k]; !ok {
			at[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[at[k]] = append(groups[at[k]], item)
	}
	return groups
}
