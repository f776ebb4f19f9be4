package acquire

import (
	"context"
	"errors"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/internal/warnkind"
	"github.com/modfetch/modfetch/warning"
)

// An openStore is the store as one run sees it. It opens and checks each snapshot
// once.
type openStore struct {
	store  *store.Keeper
	cache  *cache.Cache
	limits getter.Limits

	mu    sync.Mutex
	files map[store.Digest]*openFile
}

type openFile struct {
	mu sync.Mutex
	// from stays with a snapshot that the run has restored, so that what a task is told
	// does not depend on whether another task was quicker.
	from resolve.From
	// damaged keeps a bad snapshot from being read again.
	damaged bool
}

func newOpenStore(snapshots store.Store, shared *cache.Cache, limits getter.Limits) *openStore {
	return &openStore{store: store.NewKeeper(snapshots), cache: shared, limits: limits, files: map[store.Digest]*openFile{}}
}

// lock returns the place for a digest's snapshot, locked.
func (s *openStore) lock(digest store.Digest) *openFile {
	s.mu.Lock()
	if s.files[digest] == nil {
		s.files[digest] = &openFile{from: resolve.FromCache}
	}
	file := s.files[digest]
	s.mu.Unlock()
	file.mu.Lock()
	return file
}

// find returns a snapshot that the store already has, or nil. It reads all of it, so
// that damage is found while the files can still be fetched again. An error says that
// open files have run out, and so nothing is known of the snapshot.
func (s *openStore) find(ctx context.Context, digest store.Digest) (snapshot *store.Snapshot, from resolve.From, warnings []warning.Warning, err error) {
	if digest == "" {
		return nil, "", nil, nil
	}
	file := s.lock(digest)
	defer file.mu.Unlock()
	snapshot = s.store.Kept(digest)
	if snapshot != nil || file.damaged {
		return snapshot, file.from, nil, nil
	}
	snapshot, err = s.store.Keep(ctx, digest)
	switch {
	case errors.Is(err, getter.ErrIntegrity):
		file.damaged, warnings = true, warnkind.One(warning.CacheDamaged, err.Error())
	case fault.IsOutOfFiles(err):
		return nil, "", nil, fault.Disk(err)
	}
	return snapshot, file.from, warnings, nil
}

// openNew returns a snapshot that this run has just published.
func (s *openStore) openNew(digest store.Digest) (*store.Snapshot, error) {
	snapshot := s.store.Kept(digest)
	if snapshot == nil {
		return nil, errors.New("the run was closed while it was fetching")
	}
	return snapshot, nil
}

// stage starts an empty package, which the caller must close.
func (s *openStore) stage() (*store.Staging, error) {
	dir, err := s.cache.TempDir()
	if err != nil {
		return nil, err
	}
	return s.store.Stage(dir, s.limits.MaxSize, s.limits.MaxEntries)
}

// restore stores what fill writes, which must be the snapshot of digest.
func (s *openStore) restore(ctx context.Context, digest store.Digest, from resolve.From, fill func(unpack.Tree) error) (*store.Snapshot, error) {
	staging, err := s.stage()
	if err != nil {
		return nil, err
	}
	defer staging.Close()
	selector := unpack.Verbatim(digest.IsDetailed())
	staging.Serve(selector)
	if err := fill(staging); err != nil {
		return nil, err
	}
	file := s.lock(digest)
	defer file.mu.Unlock()
	part := &store.Part{Selector: selector, Want: digest}
	staging.Publish(ctx, part)
	if part.Err != nil {
		return nil, part.Err
	}
	file.from = from
	return s.openNew(digest)
}

func (s *openStore) close() error { return s.store.Close() }
