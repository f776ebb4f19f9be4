package acquire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/unpack"
)

// A mirrorSupplier asks one mirror for the digests that are known.
type mirrorSupplier struct {
	store   *openStore
	remotes *remote.Visitor
	mirror  remote.Mirror
	fetched batch.Once[dedup.Digest, *store.Snapshot]
	// slots bounds the snapshots that are being fetched, over all remotes.
	slots *semaphore.Weighted
	// outage is set once the mirror is known to be down, so that it is not waited for
	// again for every snapshot.
	outage atomic.Pointer[error]
}

func newMirrorSupplier(store *openStore, remotes *remote.Visitor, mirror remote.Mirror) *mirrorSupplier {
	return &mirrorSupplier{store: store, remotes: remotes, mirror: mirror, slots: semaphore.NewWeighted(int64(remotes.Jobs))}
}

func (m *mirrorSupplier) supply(ctx context.Context, missing []Snapshot) []Snapshot {
	hasDigest := func(s Snapshot) bool { return s.Entry.Digest != "" }
	return batch.Update(ctx, missing, hasDigest, m.supplyByDigest)
}

func (m *mirrorSupplier) supplyByDigest(ctx context.Context, missing []Snapshot) []Snapshot {
	progress, policy := m.remotes.BeginMirror(m.mirror, remote.EventFetch, plan.RequestsOf(tasksOf(missing))...)
	defer progress.Release()
	return parallel.Map(m.remotes.Jobs, missing, func(s Snapshot) Snapshot {
		files, err := m.fetched.Do(ctx, s.Entry.Digest, func() (*store.Snapshot, error) { return m.fetch(ctx, s.Entry.Digest, progress, policy) })
		if err == nil {
			s.Files, s.From = files, resolve.FromMirror
		} else if !errors.Is(err, getter.ErrNotFound) {
			s.MirrorErr = errors.Join(s.MirrorErr, fmt.Errorf("%s: %w", m.mirror.Name, err))
		}
		return s
	})
}

func (m *mirrorSupplier) fetch(ctx context.Context, digest dedup.Digest, progress *remote.Progress, policy retry.Policy) (*store.Snapshot, error) {
	if err := m.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer m.slots.Release(1)
	if outage := m.outage.Load(); outage != nil {
		return nil, *outage
	}

	ctx = policy.Context(ctx)
	var files *store.Snapshot
	fill := func(tree unpack.Tree) error {
		return m.mirror.Fetch(ctx, digest, &countingTree{Tree: tree, progress: progress, digest: digest})
	}
	err := policy.Do(ctx, func() (err error) {
		files, err = m.store.restore(ctx, store.Digest(digest), resolve.FromMirror, fill)
		return err
	})
	// Offline there is no origin to turn to, so each snapshot gets its own attempts.
	_, isTransient := errors.AsType[*getter.TransientError](err)
	if isTransient && !m.remotes.Env.Offline && !batch.HasEnded(ctx) {
		m.outage.Store(&err)
	}
	return files, err
}

// A countingTree reports a snapshot's archive as a mirror's progress. For a program's own
// mirror, which shows no archive, it reports the files.
type countingTree struct {
	unpack.Tree
	progress *remote.Progress
	digest   dedup.Digest
	// hasArchive says that the archive is counted.
	hasArchive bool
}

// Measure implements mirrorformat.Meter.
func (t *countingTree) Measure(archive io.Reader, size int64) io.Reader {
	t.hasArchive = true
	return io.TeeReader(archive, counter(t.progress.Transfer(string(t.digest), 0, size)))
}

func (t *countingTree) File(name string, mode fs.FileMode, size int64, r io.Reader) error {
	if !t.hasArchive {
		r = io.TeeReader(r, counter(t.progress.Add))
	}
	return t.Tree.File(name, mode, size, r)
}

// A counter is a writer that only reports how much it is given.
type counter func(n int64)

func (add counter) Write(p []byte) (int, error) {
	add(int64(len(p)))
	return len(p), nil
}
