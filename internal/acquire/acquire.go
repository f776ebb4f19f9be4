// Package acquire is the third stage of the pipeline. It brings the snapshot of each
// resolution into the store, from the nearest supplier that has it: the cache, a
// destination that still holds it, a mirror, or its origin.
//
// Whatever a supplier delivers is checked against the digest, if one is known.
package acquire

import (
	"context"
	"slices"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/warning"
)

// A Snapshot is a resolution with its files, or with the reason why there are none.
// Its entry, escaping links and warnings include what the supplier has found out.
type Snapshot struct {
	resolve.Resolution
	// Files is nil unless a supplier had them. They can be read until the acquirer is
	// closed.
	Files *store.Snapshot
	// From names the supplier.
	From resolve.From
	// Subdir is where the module lies in a whole package. [Snapshot.For] sets it.
	Subdir string
}

func (s Snapshot) isMissing() bool { return s.Files == nil && s.Err == nil }

func (s Snapshot) withWarnings(warnings ...warning.Warning) Snapshot {
	s.Warnings = slices.Concat(s.Warnings, warnings)
	return s
}

func (s Snapshot) withWarning(kind warning.Kind, text string) Snapshot {
	return s.withWarnings(warning.Warning{Kind: kind, Text: text})
}

// A supplier returns the snapshots that it is given, each with its files if it has
// them.
type supplier interface {
	supply(ctx context.Context, missing []Snapshot) []Snapshot
}

// An Acquirer acquires the snapshots of one run. It is safe for concurrent use.
type Acquirer struct {
	remotes   *remote.Visitor
	records   records.Book
	store     *openStore
	origin    *originSupplier
	suppliers []supplier
}

// New returns an acquirer, which the caller must close.
func New(snapshots store.Store, shared *cache.Cache, remotes *remote.Visitor, resolver *resolve.Resolver, book records.Book) *Acquirer {
	a := &Acquirer{remotes: remotes, records: book, store: newOpenStore(snapshots, shared, remotes.Env.Limits)}
	a.origin = &originSupplier{remotes, resolver, newDownloader(a.store, remotes, book)}
	a.suppliers = []supplier{cacheSupplier{a.store, book}, newDestinationSupplier(a.store)}
	for _, mirror := range remotes.Mirrors {
		a.suppliers = append(a.suppliers, newMirrorSupplier(a.store, remotes, mirror))
	}
	return a
}

// Close releases the files of all snapshots.
func (a *Acquirer) Close() error { return a.store.close() }

// Acquire returns a snapshot for each resolution, in order.
func (a *Acquirer) Acquire(ctx context.Context, resolutions []resolve.Resolution) []Snapshot {
	snapshots := batch.Map(resolutions, WithoutFiles)
	for _, supplier := range a.suppliers {
		snapshots = batch.Update(ctx, snapshots, Snapshot.isMissingWithoutHook, supplier.supply)
	}
	snapshots = batch.Update(ctx, snapshots, Snapshot.isMissing, a.origin.supply)
	snapshots = batch.Update(ctx, snapshots, a.isInDoubt, a.compareWithOrigin)
	for i, s := range batch.Map(snapshots, checkUnpacking) {
		s = a.checkPolicy(s)
		a.remember(s)
		snapshots[i] = a.warnOfSupplier(ctx, s)
	}
	return snapshots
}

// remember notes what a source stood for, for listings and for offline runs.
func (a *Acquirer) remember(s Snapshot) {
	note := records.Note{Entry: s.Entry, Escaping: s.Escaping}
	switch {
	case s.Files == nil:
	case s.Task.IsLocked() || s.isFromIndex():
		a.records.AddSeen(s.Task, note)
	default:
		a.records.SetLast(s.Task, note)
	}
}

// isFromIndex reports whether s is what a mirror's index lists for its source.
func (s Snapshot) isFromIndex() bool {
	return s.Files != nil && s.ResolvedBy == resolve.FromMirror && s.Target.Package.IsZero()
}

// namesItsCommit reports whether the address has the pin as its ref, so that no origin could answer otherwise.
func (s Snapshot) namesItsCommit() bool {
	return s.Entry.Pin != "" && s.Task.Source.Param("ref") == string(s.Entry.Pin)
}

// warnOfSupplier says where s may not be what its user expects.
func (a *Acquirer) warnOfSupplier(ctx context.Context, s Snapshot) Snapshot {
	if s.MirrorErr != nil && !a.remotes.Env.Offline {
		s = s.withWarning(warning.MirrorFailed, s.MirrorErr.Error())
	}
	switch {
	case s.Files == nil:
	case s.isFromIndex():
		s = s.withWarning(warning.OriginNotAsked, "the origin was not asked: using what the mirror was seeded with, "+string(s.Entry.Pin))
	case s.ResolvedBy == resolve.FromCache && !s.namesItsCommit():
		s = s.withWarning(warning.OriginNotAsked, "offline and not locked: using the last resolution that the cache knows, "+string(s.Entry.Pin))
	case a.localFilesChanged(ctx, s):
		s = s.withWarning(warning.SourceChanged, "the directory has changed since it was locked, and the locked files are used; update its pin to take the changes")
	}
	return s
}
