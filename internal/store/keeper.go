package store

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/modfetch/modfetch/internal/disk"
)

const (
	// maxLoaded bounds the bytes that one run keeps in memory, and maxLoadedPack those
	// of one pack.
	maxLoaded     = 36 << 20
	maxLoadedPack = maxLoaded / 2
)

// A Keeper is a store as one run uses it. It keeps each snapshot that it has checked or
// published readable until it is closed, although a prune may remove the pack at any
// moment. It is safe for concurrent use.
//
// However many snapshots there are, it needs few open files. The first small packs are
// read into memory, the next few stay open, and the rest are copied into one spill file.
type Keeper struct {
	Store
	// working holds a value for each snapshot that is being checked or published.
	working chan struct{}

	mu        sync.Mutex
	snapshots map[Digest]*Snapshot
	// These say what is left for further packs and stagings.
	freeMemory, freePacks, freeStagings int64
	spill                               *os.File
	spillEnd                            int64
}

// NewKeeper returns a keeper, which the caller must close.
func NewKeeper(s Store) *Keeper {
	files := int64(disk.KeptOpen())
	return &Keeper{
		Store: s, working: make(chan struct{}, disk.Workers()), snapshots: map[Digest]*Snapshot{},
		freeMemory: maxLoaded, freePacks: files, freeStagings: files,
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
	if k.takeMemory(snapshot.packSize) {
		err = snapshot.load(ctx)
	} else {
		err = snapshot.Verify(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	k.Touch(digest)
	return k.add(snapshot), nil
}

// keepNew keeps the finished pack at path, which is about to be moved into the store.
func (k *Keeper) keepNew(ctx context.Context, path string, digest Digest) error {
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
	if k.takeMemory(snapshot.packSize) {
		if err := snapshot.load(ctx); err != nil {
			return errors.Join(err, snapshot.Close())
		}
	}
	k.add(snapshot)
	return nil
}

// add takes a snapshot over. It returns the one that is kept, which another task may have
// added first.
func (k *Keeper) add(snapshot *Snapshot) *Snapshot {
	snapshot.keeper = k
	if !snapshot.isLoaded() && !k.take(&k.freePacks, 1) {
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

func (k *Keeper) takeMemory(size int64) bool {
	return size <= maxLoadedPack && k.take(&k.freeMemory, size)
}

// take subtracts an amount from what is free, if that is enough.
func (k *Keeper) take(free *int64, amount int64) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if amount > *free {
		return false
	}
	*free -= amount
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
	staging.isCounted = k.take(&k.freeStagings, 1)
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
	if k.spill != nil {
		errs = append(errs, k.spill.Close())
		k.spill = nil
	}
	return errors.Join(errs...)
}
