// Package store keeps snapshots in the cache directory.
//
// A snapshot is an immutable set of files, and its digest is its name. On disk it
// is one file, called a pack. New files are collected in a [Staging], and become a
// snapshot when it is published.
//
// Any number of processes may use a store at once. Nothing in it is trusted: a pack's
// index is checked when it is opened, and its content when it is copied.
package store

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
)

// A Store is the absolute path of the directory that holds the snapshots. The
// directory is created by the first write.
type Store string

// PackDir returns the directory of the packs, each of which is named by [Digest.Hex].
func (s Store) PackDir() string { return filepath.Join(string(s), "snapshots") }

// PackPath returns the path of a snapshot's pack.
func (s Store) PackPath(digest Digest) string { return filepath.Join(s.PackDir(), digest.Hex()) }

// TempDir holds the files that are being written. It may be emptied while no process
// uses the store.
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
	files, err := readIndex(file, info.Size(), digest)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Snapshot{digest: digest, files: files, pack: file}, nil
}

// Touch records that a snapshot was used now. A store may be read-only, so a failure
// is ignored.
func (s Store) Touch(digest Digest) { _ = os.Chtimes(s.PackPath(digest), time.Time{}, time.Now()) }
