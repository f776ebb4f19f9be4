package store

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/modfetch/modfetch/internal/disk"
)

// maxInMemory is how many snapshots may add content to a run's memory. A run that has more
// needs its memory for other things.
const maxInMemory = 16

// A Keeper is a store as one run uses it. It keeps each snapshot that it has checked or
// published readable until it is closed, although a prune may remove the pack at any
// moment. It is safe for concurrent use.
//
// However many snapshots there are, it needs few open files. The first packs stay open,
// and the rest are copied into one spill file.
type Keeper struct {
	Store
	// working holds a value for each snapshot that is being checked or published.
	working chan struct{}
	memory  memory

	mu        sync.Mutex
	snapshots map[Digest]*Snapshot
	// These say how many more may be in memory, or stay open.
	freeInMemory, freePacks, freeStagings int
	spill                                 *os.File
	spillEnd                              int64
}

// NewKeeper returns a keeper, which the caller must close.
func NewKeeper(s Store) *Keeper {
	files := disk.KeptOpen()
	return &Keeper{
		Store: s, working: make(chan struct{}, disk.Workers()), snapshots: map[Digest]*Snapshot{},
		freeInMemory: maxInMemory, freePacks: files, freeStagings: files,
	}
}

// Kept returns a snapshot that the keeper has checked or published, or else nil.
func (k *Keeper) Kept(digest Digest) *Snapshot {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.snapshots[digest]
}

// Keep returns a snapshot of the store, all of which it has checked. The error matches
// [os.ErrNotExist] if the store does not have it.
func (k *Keeper) Keep(ctx context.Context, digest Digest) (*Snapshot, error) {
	k.working <- struct{}{}
	defer func() { <-k.working }()
	snapshot, err := k.Open(digest)
	if err != nil {
		return nil, err
	}
	var into *memory
	if k.take(&k.freeInMemory) {
		into = &k.memory
	}
	if err := snapshot.verify(ctx, into); err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	k.Touch(digest)
	return k.add(snapshot), nil
}

// keepNew keeps the finished pack at path, which is about to be moved into the store.
func (k *Keeper) keepNew(path string, digest Digest) error {
	if k.Kept(digest) != nil {
		return nil
	}
	file, info, err := disk.OpenMovable(path)
	if err != nil {
		return err
	}
	snapshot, err := readSnapshot(file, info.Size(), digest)
	if err != nil {
		return err
	}
	k.add(snapshot)
	return nil
}

// add takes a snapshot over. It returns the one that is kept, which another task may have
// added first.
func (k *Keeper) add(snapshot *Snapshot) *Snapshot {
	snapshot.keeper = k
	if !k.take(&k.freePacks) {
		k.moveToSpill(snapshot)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if first := k.snapshots[snapshot.digest]; first != nil {
		_ = snapshot.Close() // It was only read.
		return first
	}
	k.snapshots[snapshot.digest] = snapshot
	return snapshot
}

// take counts down what is free, and reports false if nothing is.
func (k *Keeper) take(free *int) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if *free == 0 {
		return false
	}
	*free--
	return true
}

// moveToSpill copies a pack to the spill file, and closes it. Where there is no room for
// the copy, the pack stays open.
func (k *Keeper) moveToSpill(snapshot *Snapshot) {
	spill, offset, err := k.reserveSpill(snapshot.packSize)
	if err != nil {
		return
	}
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	copied, err := io.CopyBuffer(io.NewOffsetWriter(spill, offset), io.NewSectionReader(snapshot.pack, 0, snapshot.packSize), buf[:])
	if err != nil {
		return
	}
	_ = snapshot.pack.Close() // It was only read.
	snapshot.pack = spilledPack{io.NewSectionReader(spill, offset, copied)}
}

func (k *Keeper) reserveSpill(size int64) (spill *os.File, offset int64, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.spill == nil {
		k.spill, err = disk.CreateUnnamed(k.TempDir())
	}
	if err != nil {
		k.spill, err = disk.CreateUnnamed(os.TempDir()) // The cache may be read-only.
	}
	offset = k.spillEnd
	k.spillEnd += size
	return k.spill, offset, err
}

// A spilledPack is a part of the spill file, which its keeper closes.
type spilledPack struct{ *io.SectionReader }

func (spilledPack) Close() error { return nil }

// Stage is [Store.Stage] for a package whose snapshots are to be kept.
func (k *Keeper) Stage(tempDir string, maxSize int64, maxEntries int) (*Staging, error) {
	staging, err := k.Store.Stage(tempDir, maxSize, maxEntries)
	if err != nil {
		return nil, err
	}
	staging.keeper = k
	staging.isCounted = k.take(&k.freeStagings)
	if !staging.isCounted {
		_ = staging.pack.Close() // Nothing was written yet.
	}
	return staging, nil
}

func (k *Keeper) returnStaging() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.freeStagings++
}

// Close releases all snapshots.
func (k *Keeper) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	var errs []error
	for _, snapshot := range k.snapshots {
		errs = append(errs, snapshot.Close())
	}
	clear(k.snapshots)
	k.memory.clear()
	if k.spill != nil {
		errs = append(errs, k.spill.Close())
		k.spill = nil
	}
	return errors.Join(errs...)
}
