package acquire

import (
	"context"
	"runtime"

	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
)

// A cacheSupplier supplies what the store has: by its digest, or by the digest that
// its pin gave before.
type cacheSupplier struct {
	store   *openStore
	records records.Book
}

func (c cacheSupplier) supply(ctx context.Context, missing []Snapshot) []Snapshot {
	return parallel.Map(runtime.GOMAXPROCS(0), missing, func(s Snapshot) Snapshot {
		resolution := s.Resolution
		if resolution.From == resolve.FromOrigin {
			resolution.Entry.Digest, resolution.Escaping = c.records.DigestOf(partOf(resolution.Task, resolution.Target))
		}
		files, warnings := c.store.find(ctx, store.Digest(resolution.Entry.Digest))
		if files != nil {
			s.Resolution = resolution
			s = s.asResolved(files, resolve.FromCache)
		}
		return s.withWarnings(warnings...)
	})
}
