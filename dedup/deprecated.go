package dedup

import (
	"context"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/store"
)

// A Staging collects the files of one package, as a getter.Tree, until parts of it
// are published as snapshots.
//
// Deprecated: Write a getter.Getter, and let modfetch.Client store its files.
type Staging struct {
	tree
	staging *store.Staging
}

// tree gives Staging the methods of getter.Tree without an exported field.
type tree = getter.Tree

// Stage starts an empty package of at most maxSize bytes and maxEntries
// entries. Zero is no limit. The caller must close it.
//
// Deprecated: See [Staging].
func (s *Store) Stage(maxSize int64, maxEntries int) (*Staging, error) {
	staging, err := s.snapshots.Stage(s.snapshots.TempDir(), maxSize, maxEntries)
	if err != nil {
		return nil, err
	}
	return &Staging{staging, staging}, nil
}

// Close discards what was not published.
func (s *Staging) Close() error { return s.staging.Close() }

// A Part is a part of a package that is to become a snapshot.
//
// Deprecated: See [Staging].
type Part struct {
	Subdir string // a slash path that may hold globs, or empty for everything
	File   bool   // whether Subdir names one file, or the package is one
	Want   Digest // the only digest that the part may have, unless empty

	Digest   Digest   // the name of the snapshot
	Escaping []string // the links that were left out because they lead out of the package
	Err      error
}

// Publish stores each part as a snapshot. It may be called once.
func (s *Staging) Publish(ctx context.Context, parts ...*Part) {
	stored := make([]*store.Part, len(parts))
	for i, part := range parts {
		stored[i] = &store.Part{Subdir: part.Subdir, File: part.File, Want: store.Digest(part.Want)}
	}
	s.staging.Publish(ctx, stored...)
	for i, part := range parts {
		part.Digest, part.Escaping, part.Err = Digest(stored[i].Digest), stored[i].Escaping, stored[i].Err
	}
}

// Touch records that a snapshot was used now, if the store can be written to.
//
// Deprecated: modfetch.Client does that for each snapshot that it uses.
func (s *Store) Touch(digest Digest) { s.snapshots.Touch(store.Digest(digest)) }
