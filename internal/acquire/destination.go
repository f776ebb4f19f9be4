package acquire

import (
	"context"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/unpack"
)

// A destinationSupplier takes a snapshot that the cache has lost back from a
// destination that still holds it.
type destinationSupplier struct {
	store    *openStore
	restored batch.Once[copies, *store.Snapshot]
	// slots bounds the destinations that are being read, over all remotes.
	slots *semaphore.Weighted
}

// copies stands for the destinations that may hold a digest. The tasks of a batch that
// are locked to one digest all have the same list, which is searched once.
type copies struct {
	digest dedup.Digest
	first  string
}

func newDestinationSupplier(store *openStore) *destinationSupplier {
	return &destinationSupplier{store: store, slots: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
}

func (d *destinationSupplier) supply(ctx context.Context, missing []Snapshot) []Snapshot {
	return parallel.Map(runtime.GOMAXPROCS(0), missing, func(s Snapshot) Snapshot {
		digest, dests := s.Entry.Digest, s.Task.Copies
		if len(dests) == 0 {
			dests = []string{s.Task.Request.Dest}
		}
		if digest == "" || store.Digest(digest).IsDetailed() { // Times on disk say too little.
			return s
		}
		files, err := d.restored.Do(ctx, copies{digest, dests[0]}, func() (*store.Snapshot, error) { return d.restore(ctx, digest, dests) })
		if err == nil {
			s.Files, s.From = files, resolve.FromDest
		}
		return s
	})
}

// restore fails if every destination is absent or holds another version.
func (d *destinationSupplier) restore(ctx context.Context, digest dedup.Digest, dests []string) (*store.Snapshot, error) {
	if err := d.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer d.slots.Release(1)
	var tried []fs.FileInfo
	for _, dest := range dests {
		info, err := os.Stat(dest)
		if err != nil || !dedup.Placed(dest) {
			continue
		}
		// Many destinations may be links to one copy.
		if slices.ContainsFunc(tried, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			continue
		}
		tried = append(tried, info)
		fill := func(tree unpack.Tree) error { return getter.AddFS(ctx, tree, dedup.Files(dest)) }
		files, err := d.store.restore(ctx, store.Digest(digest), resolve.FromDest, fill)
		if err == nil {
			return files, nil
		}
	}
	return nil, fs.ErrNotExist
}
