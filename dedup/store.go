// Package dedup stores snapshots by their digests, and places them.
//
// It promises that a destination is always the whole old version or the whole
// new one, that one which it did not make or which was edited is never replaced
// unasked, and that no byte is placed unchecked. Content that a batch wants
// several times is copied once, and each destination is a relative link to it.
//
// Places are compared by identity ([os.SameFile]) and no write follows a link.
// On Windows no path is resolved to another spelling, which cannot be
// done on volumes without a drive letter.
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
)

// treesName is the directory of a store that [LinkStore] links into.
const treesName = "trees"

// A Store keeps each snapshot as one file in a directory. Any number of
// processes may use it at once, and nothing in it is trusted.
type Store struct {
	dir string
	// Tests replace these to stand for file systems that lack them.
	symlink    func(root *os.Root, target, name string) error
	symlinkDir func(target, path string) error
	junction   func(target, path string) error
	exchange   func(a, b string) error
}

// NewStore returns the store in dir, an absolute path. The directory is made
// when something is first written to it.
func NewStore(dir string) *Store {
	return &Store{dir: dir, symlink: (*os.Root).Symlink, symlinkDir: symlinkDir, junction: makeJunction, exchange: exchange}
}

func (s *Store) packPath(digest Digest) string {
	return filepath.Join(s.dir, "snapshots", digest.Hex())
}

func (s *Store) treePath(digest Digest) string {
	return filepath.Join(s.dir, treesName, digest.Hex())
}

// Open returns a snapshot, whose listing it has checked against the digest. The
// error matches [fs.ErrNotExist] if the store has none.
func (s *Store) Open(digest Digest) (*Snapshot, error) {
	if _, err := ParseDigest(string(digest)); err != nil {
		return nil, err
	}
	path := s.packPath(digest)
	file, info, err := disk.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	files, err := readIndex(file, info.Size(), digest)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Snapshot{digest: digest, files: files, pack: file}, nil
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
	at := map[Digest]int{}
	for _, dir := range []string{"snapshots", treesName} {
		entries, err := os.ReadDir(filepath.Join(s.dir, dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			digest, ok := digestNamed(entry.Name())
			info, err := entry.Info()
			if !ok || err != nil {
				continue
			}
			if _, listed := at[digest]; !listed {
				at[digest] = len(items)
				items = append(items, Item{Digest: digest, LastUse: info.ModTime()})
			}
			items[at[digest]].Size += disk.Usage(filepath.Join(s.dir, dir, entry.Name()))
		}
	}
	return items, nil
}

// Audit reads all that the store holds of a snapshot. What is damaged it removes,
// and reports.
func (s *Store) Audit(ctx context.Context, digest Digest) error {
	snapshot, err := s.Open(digest)
	if errors.Is(err, fs.ErrNotExist) {
		err = damaged(digest, "its file is missing")
	} else if err == nil {
		err = errors.Join(snapshot.Verify(ctx), snapshot.Close())
	}
	if errors.Is(err, fault.ErrIntegrity) {
		return errors.Join(err, s.Delete(digest))
	}
	tree := s.treePath(digest)
	if err != nil || missing(tree) {
		return err
	}
	found, err := new(examiner).sharedCopy(ctx, tree, filepath.Dir(tree), digest, version{digest: digest, files: snapshot.files})
	if err == nil && !found.right {
		return errors.Join(damaged(digest, "its unpacked copy has changed"), disk.Discard(tree, s.tempDir()))
	}
	return err
}

// Touch notes that a snapshot was used now, if the store can be written to.
func (s *Store) Touch(digest Digest) { disk.Touch(s.packPath(digest)) }

// Delete removes a snapshot, and with it what [LinkStore] links lead to.
func (s *Store) Delete(digest Digest) error {
	if _, err := ParseDigest(string(digest)); err != nil {
		return err
	}
	tree := s.treePath(digest)
	return errors.Join(disk.Discard(tree, s.tempDir()), os.RemoveAll(tree+filesSuffix), os.RemoveAll(s.packPath(digest)))
}

// tempDir holds what is being written. Whoever knows that the store is idle may
// empty it.
func (s *Store) tempDir() string { return filepath.Join(s.dir, "tmp") }
