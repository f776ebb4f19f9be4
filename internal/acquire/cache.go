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
		note := records.Note{Entry: s.Entry, Escaping: s.Escaping}
		if s.ResolvedBy == resolve.FromOrigin {
			note = c.records.NoteOf(partOf(s.Task, s.Target))
		}
		files, from, warnings, err := c.store.find(ctx, store.Digest(note.Entry.Digest))
		s.Err = err
		if files != nil {
			s.Files, s.From, s.Entry.Digest, s.Escaping = files, from, note.Entry.Digest, note.Escaping
			s = s.withLostModes(note.LostModes, c.store.newFilesArePrivate)
		}
		return s.withWarnings(warnings...)
	})
}
