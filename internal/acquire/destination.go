package acquire

import (
	"context"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
)

// A destinationSupplier takes a snapshot that the cache has lost back from a
// destination that still holds it.
type destinationSupplier struct{ store *openStore }

func (d destinationSupplier) supply(ctx context.Context, missing []Snapshot) []Snapshot {
	return parallel.Map(runtime.GOMAXPROCS(0), missing, func(s Snapshot) Snapshot {
		digest, task := s.Resolution.Entry.Digest, s.Resolution.Task
		if digest == "" {
			return s
		}
		dests := task.Copies
		if !task.IsLocked() {
			dests = []string{task.Request.Dest}
		}
		if files := d.restore(ctx, digest, dests); files != nil {
			return s.asResolved(files, resolve.FromDest)
		}
		return s
	})
}

// restore returns nil if every destination is absent or holds another version.
func (d destinationSupplier) restore(ctx context.Context, digest dedup.Digest, dests []string) *store.Snapshot {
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
		files, err := d.store.restore(ctx, store.Digest(digest), func(tree getter.Tree) error { return getter.AddFS(ctx, tree, dedup.Files(dest)) })
		if err == nil {
			return files
		}
	}
	return nil
}
