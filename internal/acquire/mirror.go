package acquire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
)

// A mirrorSupplier asks one mirror for the digests that are known.
type mirrorSupplier struct {
	store   *openStore
	remotes *remote.Visitor
	mirror  remote.Mirror
	queue   batch.Queue[dedup.Digest, dedup.Digest, mirrored]
	// slots holds a value for each snapshot that is being fetched.
	slots chan struct{}
	// outage is set once the mirror is known to be down, so that it is not waited for
	// again for every snapshot.
	outage atomic.Pointer[error]
}

type mirrored struct {
	files *store.Snapshot
	err   error
}

func newMirrorSupplier(store *openStore, remotes *remote.Visitor, mirror remote.Mirror) *mirrorSupplier {
	m := &mirrorSupplier{store: store, remotes: remotes, mirror: mirror, slots: make(chan struct{}, remotes.Jobs)}
	m.queue.Key = func(digest dedup.Digest) dedup.Digest { return digest }
	m.queue.Lane = func(digest dedup.Digest) string { return string(digest) }
	m.queue.Work = func(ctx context.Context, digests []dedup.Digest) []mirrored {
		files, err := m.fetch(ctx, digests[0])
		return []mirrored{{files, err}}
	}
	m.queue.Cancelled = func(_ dedup.Digest, err error) mirrored { return mirrored{err: err} }
	return m
}

func (m *mirrorSupplier) supply(ctx context.Context, missing []Snapshot) []Snapshot {
	digestOf := func(s Snapshot) dedup.Digest { return s.Resolution.Entry.Digest }
	return batch.Update(missing, func(s Snapshot) bool { return digestOf(s) != "" }, func(known []Snapshot) []Snapshot {
		known = slices.Clone(known)
		for i, got := range m.queue.Do(ctx, batch.Map(known, digestOf)) {
			if got.err == nil {
				known[i] = known[i].asResolved(got.files, resolve.FromMirror)
			} else if !errors.Is(got.err, getter.ErrNotFound) {
				known[i].mirrorErr = errors.Join(known[i].mirrorErr, fmt.Errorf("%s: %w", m.mirror.Name, got.err))
			}
		}
		return known
	})
}

func (m *mirrorSupplier) fetch(ctx context.Context, digest dedup.Digest) (files *store.Snapshot, err error) {
	// Tracked while it waits, so that the mirror is not done between two snapshots.
	waiting := m.remotes.Events.Track(m.mirror.Name)
	defer waiting.Release()
	select {
	case m.slots <- struct{}{}:
		defer func() { <-m.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if outage := m.outage.Load(); outage != nil {
		return nil, *outage
	}

	progress, policy := m.remotes.BeginMirror(m.mirror, remote.EventFetch)
	defer progress.Release()
	err = policy.Do(ctx, func() (err error) {
		files, err = m.store.restore(ctx, store.Digest(digest), func(tree getter.Tree) error {
			return m.mirror.Fetch(ctx, digest, countingTree{tree, progress})
		})
		return err
	})
	// Offline there is no origin to turn to, so each snapshot gets its own attempts.
	if _, isTransient := errors.AsType[*getter.TransientError](err); isTransient && !m.remotes.Env.Offline && ctx.Err() == nil {
		m.outage.Store(&err)
	}
	return files, err
}

// A countingTree reports the files that a mirror delivers as its progress.
type countingTree struct {
	getter.Tree
	progress *remote.Progress
}

func (t countingTree) File(name string, mode fs.FileMode, size int64, r io.Reader) error {
	return t.Tree.File(name, mode, size, io.TeeReader(r, t))
}

func (t countingTree) Write(p []byte) (int, error) {
	t.progress.Add(int64(len(p)))
	return len(p), nil
}
