// Package store keeps snapshots in the cache directory.
//
// A snapshot is an immutable set of files, and its digest is its name. On disk it
// is one file, called a pack. New files are collected in a [Staging], and become a
// snapshot when it is published.
//
// Any number of processes may use a store at once. Nothing in it is trusted: a pack's
// index is checked when it is opened, and its content when it is read. A run reads
// through a [Keeper].
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
)

// UsedSuffix follows a pack's name in that of its marker. See [Store.Touch].
const UsedSuffix = ".used"

// ErrInUse marks a snapshot that cannot be removed now, but may be later.
var ErrInUse = errors.New("a run is using it")

// A Store is the absolute path of the directory that holds the snapshots. The
// directory is created by the first write.
type Store string

// PackDir returns the directory of the packs, each of which is named by [Digest.FileName].
func (s Store) PackDir() string { return filepath.Join(string(s), "snapshots") }

// PackPath returns the path of a snapshot's pack.
func (s Store) PackPath(digest Digest) string { return filepath.Join(s.PackDir(), digest.FileName()) }

// TempDir holds the files that are being written.
func (s Store) TempDir() string { return filepath.Join(string(s), "tmp") }

// Open returns a snapshot, whose listing it has checked against the digest. The
// error matches [os.ErrNotExist] if the store does not have it.
func (s Store) Open(digest Digest) (*Snapshot, error) {
	if _, err := ParseDigest(string(digest)); err != nil {
		return nil, err
	}
	file, info, err := disk.OpenRegular(s.PackPath(digest))
	if err != nil {
		return nil, err
	}
	return readSnapshot(file, info.Size(), digest)
}

// readSnapshot reads the index of a pack. After an error the pack is closed.
func readSnapshot(pack *os.File, size int64, digest Digest) (*Snapshot, error) {
	contents, err := readIndex(pack, size, digest)
	if err != nil {
		return nil, errors.Join(err, pack.Close())
	}
	return &Snapshot{digest: digest, files: contents.Files, details: contents.Details, pack: pack, packSize: size}, nil
}

// Touch records that a snapshot was used now: in the time of its pack, or else in that of
// a marker file, since only its owner may set a file's time. A store may be read-only, so
// a failure is ignored.
func (s Store) Touch(digest Digest) {
	err := os.Chtimes(s.PackPath(digest), time.Time{}, time.Now())
	if errors.Is(err, fs.ErrPermission) {
		_ = disk.WriteAnew(s.PackPath(digest)+UsedSuffix, nil)
	}
}

// WasUsedAfter reports whether a snapshot was published or touched after the given time.
func (s Store) WasUsedAfter(digest Digest, since time.Time) bool {
	for _, path := range []string{s.PackPath(digest), s.PackPath(digest) + UsedSuffix} {
		if info, err := os.Lstat(path); err == nil && info.ModTime().After(since) {
			return true
		}
	}
	return false
}

// Remove removes a snapshot's pack. Runs that use it go on reading it, except on Windows,
// where the error then matches [ErrInUse].
func (s Store) Remove(digest Digest) error {
	err := os.RemoveAll(s.PackPath(digest))
	if disk.Busy(err) {
		return fmt.Errorf("%w: %w", ErrInUse, err)
	}
	return errors.Join(err, os.RemoveAll(s.PackPath(digest)+UsedSuffix))
}
