package acquire

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
)

// An openStore is the store as one run sees it. It opens and checks each snapshot
// once.
type openStore struct {
	store  store.Store
	cache  *cache.Cache
	limits getter.Limits
	// hashing holds a value for each snapshot that is being checked.
	hashing chan struct{}

	mu    sync.Mutex
	files map[store.Digest]*openFile
}

type openFile struct {
	mu       sync.Mutex
	snapshot *store.Snapshot
	// from stays with a snapshot that the run has restored, so that what a task is told
	// does not depend on whether another task was quicker.
	from resolve.From
	// damaged keeps a bad snapshot from being read again.
	damaged bool
}

func newOpenStore(snapshots store.Store, shared *cache.Cache, limits getter.Limits) *openStore {
	return &openStore{
		store: snapshots, cache: shared, limits: limits,
		hashing: make(chan struct{}, runtime.GOMAXPROCS(0)), files: map[store.Digest]*openFile{},
	}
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
// that damage is found while the files can still be fetched again.
func (s *openStore) find(ctx context.Context, digest store.Digest) (snapshot *store.Snapshot, from resolve.From, warnings []string) {
	if digest == "" {
		return nil, "", nil
	}
	file := s.lock(digest)
	defer file.mu.Unlock()
	if file.snapshot == nil && !file.damaged {
		var err error
		file.snapshot, err = s.openAndVerify(ctx, digest)
		if errors.Is(err, getter.ErrIntegrity) {
			file.damaged, warnings = true, []string{err.Error()}
		}
	}
	return file.snapshot, file.from, warnings
}

func (s *openStore) openAndVerify(ctx context.Context, digest store.Digest) (*store.Snapshot, error) {
	s.hashing <- struct{}{}
	defer func() { <-s.hashing }()
	snapshot, err := s.store.Open(digest)
	if err != nil {
		return nil, err
	}
	if err := snapshot.Verify(ctx); err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	s.store.Touch(digest)
	return snapshot, nil
}

// openNew returns a snapshot that this run has just published.
func (s *openStore) openNew(digest store.Digest) (*store.Snapshot, error) {
	file := s.lock(digest)
	defer file.mu.Unlock()
	return file.open(s.store, digest)
}

// open needs the file's lock.
func (f *openFile) open(snapshots store.Store, digest store.Digest) (*store.Snapshot, error) {
	var err error
	if f.snapshot == nil {
		f.snapshot, err = snapshots.Open(digest)
	}
	return f.snapshot, fault.Disk(err)
}

// stage starts an empty package, which the caller must close.
func (s *openStore) stage() (*store.Staging, error) {
	if err := s.cache.Writable(); err != nil {
		return nil, err
	}
	return s.store.Stage(s.store.TempDir(), s.limits.MaxSize, s.limits.MaxEntries)
}

// restore stores what fill writes, which must be the snapshot of digest.
func (s *openStore) restore(ctx context.Context, digest store.Digest, from resolve.From, fill func(getter.Tree) error) (*store.Snapshot, error) {
	staging, err := s.stage()
	if err != nil {
		return nil, err
	}
	defer staging.Close()
	if err := fill(staging); err != nil {
		return nil, err
	}
	file := s.lock(digest)
	defer file.mu.Unlock()
	part := &store.Part{Want: digest}
	staging.Publish(ctx, part)
	if part.Err != nil {
		return nil, part.Err
	}
	file.from = from
	return file.open(s.store, digest)
}

func (s *openStore) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, file := range s.files {
		if file.snapshot != nil {
			errs = append(errs, file.snapshot.Close())
		}
	}
	clear(s.files)
	return errors.Join(errs...)
}
