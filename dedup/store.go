// Package dedup places snapshots in destinations, and replaces repeats by links.
//
// It promises that a destination is always the whole old version or the whole
// new one, that one which it did not make or which was edited is replaced only by
// force, and that every byte is checked as it is placed.
//
// Three terms are used throughout. A shared copy is the one copy of a snapshot that
// several destinations link to. A record is a file that lists what was placed, so that
// edits can be detected. Both lie in a state directory, named .modfetch.
//
// Directories are compared by identity ([os.SameFile]) and no write follows a link.
// On Windows no path is resolved to another spelling, which cannot be done on volumes
// without a drive letter.
package dedup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/store"
)

// treesName is the directory of a store that [LinkStore] links into.
const treesName = "trees"

// A Store places the snapshots of one cache directory. Any number of processes may
// use it at once, and nothing in it is trusted.
type Store struct {
	snapshots store.Store
	// Tests replace these to simulate file systems that lack them.
	symlink    func(root *os.Root, target, name string) error
	symlinkDir func(target, path string) error
	junction   func(target, path string) error
	exchange   func(a, b string) error
}

// NewStore returns the store in dir, an absolute path. The directory is made
// when something is first written to it.
func NewStore(dir string) *Store {
	return &Store{snapshots: store.Store(dir), symlink: (*os.Root).Symlink, symlinkDir: symlinkDir, junction: makeJunction, exchange: exchange}
}

func (s *Store) dir() string      { return string(s.snapshots) }
func (s *Store) treesDir() string { return filepath.Join(s.dir(), treesName) }

// Open returns a snapshot, whose listing it has checked against the digest. The
// error matches [fs.ErrNotExist] if the store has none.
func (s *Store) Open(digest Digest) (*Snapshot, error) {
	snapshot, err := s.snapshots.Open(store.Digest(digest))
	return (*Snapshot)(snapshot), err
}

// An Item describes one snapshot of a store.
type Item struct {
	Digest Digest
	// Size counts its bytes, with those of a copy unpacked for [LinkStore].
	Size    int64
	LastUse time.Time
}

// List returns what the store holds.
func (s *Store) List() ([]Item, error) {
	var items []Item
	indexOf := map[Digest]int{}
	for _, dir := range []string{s.snapshots.PackDir(), s.treesDir()} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			digest, ok := parseHex(entry.Name())
			info, err := entry.Info()
			if !ok || err != nil {
				continue
			}
			if _, listed := indexOf[digest]; !listed {
				indexOf[digest] = len(items)
				items = append(items, Item{Digest: digest, LastUse: info.ModTime()})
			}
			items[indexOf[digest]].Size += disk.Usage(filepath.Join(dir, entry.Name()))
		}
	}
	return items, nil
}

// Audit reads all that the store holds of a snapshot. If that is damaged, it removes
// it and returns an error.
func (s *Store) Audit(ctx context.Context, digest Digest) error {
	snapshot, err := s.Open(digest)
	if errors.Is(err, fs.ErrNotExist) {
		err = store.Damaged(store.Digest(digest), "its file is missing")
	} else if err == nil {
		err = errors.Join(snapshot.Verify(ctx), snapshot.Close())
	}
	if errors.Is(err, fault.ErrIntegrity) {
		return errors.Join(err, s.Delete(digest))
	}
	tree := filepath.Join(s.treesDir(), digest.Hex())
	if err != nil || isMissing(tree) {
		return err
	}
	found, err := new(inspector).inspectShared(ctx, tree, filepath.Dir(tree), digest, version{digest: digest, files: snapshot.entries()})
	if err == nil && !found.upToDate {
		return errors.Join(store.Damaged(store.Digest(digest), "its unpacked copy has changed"), disk.Discard(tree, s.snapshots.TempDir()))
	}
	return err
}

// Delete removes a snapshot, and with it what [LinkStore] links lead to.
func (s *Store) Delete(digest Digest) error {
	if _, err := ParseDigest(string(digest)); err != nil {
		return err
	}
	tree := filepath.Join(s.treesDir(), digest.Hex())
	return errors.Join(disk.Discard(tree, s.snapshots.TempDir()), os.RemoveAll(tree+filesSuffix), os.RemoveAll(s.snapshots.PackPath(store.Digest(digest))))
}
