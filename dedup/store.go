// Package dedup places snapshots in destinations, and replaces repeats by links.
//
// It promises that a destination is always the whole old version or the whole
// new one, that one which it did not make or which was edited is replaced only by
// force, and that every byte is checked as it is placed. A destination that holds other
// things too, or cannot be renamed, is updated in place: there, each file is whole.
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
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/waiting"
)

// treesName is the directory of a store that [LinkStore] links into.
const treesName = "trees"

// A Store places the snapshots of one cache directory. Any number of processes may
// use it at once, and nothing in it is trusted.
type Store struct {
	snapshots store.Store
	// treesBusyAt is when the lock of the trees last stayed busy, in Unix nanoseconds.
	treesBusyAt atomic.Int64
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

func (s *Store) treePath(digest Digest) string { return filepath.Join(s.treesDir(), digest.Hex()) }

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
		// They are sorted, so a pack comes before its marker.
		for _, entry := range entries {
			name, isMarker := strings.CutSuffix(entry.Name(), store.UsedSuffix)
			stored, ok := store.ParseFileName(name)
			digest := Digest(stored)
			info, err := entry.Info()
			if !ok || err != nil {
				continue // A prune may have just removed it.
			}
			index, listed := indexOf[digest]
			switch {
			case isMarker && listed && info.ModTime().After(items[index].LastUse):
				items[index].LastUse = info.ModTime()
			case isMarker:
			case listed:
				items[index].Size += disk.Usage(filepath.Join(dir, name))
			default:
				indexOf[digest] = len(items)
				items = append(items, Item{Digest: digest, Size: disk.Usage(filepath.Join(dir, name)), LastUse: info.ModTime()})
			}
		}
	}
	return items, nil
}

// Audit reads all that the store holds of a snapshot. If that is damaged, it removes
// it and returns an error. What is gone is not damaged, since a prune may run meanwhile.
func (s *Store) Audit(ctx context.Context, digest Digest) error {
	snapshot, err := s.Open(digest)
	if err == nil {
		err = errors.Join(snapshot.Verify(ctx), snapshot.Close())
	}
	if errors.Is(err, fault.ErrIntegrity) {
		return errors.Join(err, s.Delete(digest))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if s.auditTree(ctx, digest, snapshot) == nil {
		return nil
	}
	// Another process may have been replacing or removing the tree.
	held, lockErr := s.lockTrees(ctx)
	defer held.release()
	err = s.auditTree(ctx, digest, snapshot)
	switch {
	case !errors.Is(err, fault.ErrIntegrity):
		return err
	case lockErr != nil:
		return errors.Join(err, lockErr)
	default:
		return errors.Join(err, disk.Discard(s.treePath(digest), s.snapshots.TempDir()))
	}
}

// auditTree checks the copy that was unpacked for [LinkStore], if there is one. The
// snapshot is nil if its pack is gone.
func (s *Store) auditTree(ctx context.Context, digest Digest, snapshot *Snapshot) error {
	tree := s.treePath(digest)
	if isMissing(tree) {
		return nil
	}
	var want version
	if snapshot != nil {
		want = version{digest: digest, files: snapshot.entries()}
	}
	found, err := new(inspector).inspectShared(ctx, tree, s.treesDir(), digest, want)
	isSound := found.upToDate
	if snapshot == nil {
		// The tree's record is not trusted either.
		isSound = found.refusal == nil && (found.recorded == nil || hasDigest(found.recorded.files, digest))
	}
	if err == nil && !isSound {
		return store.Damaged(store.Digest(digest), "its unpacked copy has changed")
	}
	return err
}

// Delete removes a snapshot, and with it what [LinkStore] links lead to. While a run
// keeps placing such links it removes nothing, and fails.
func (s *Store) Delete(digest Digest) error {
	if _, err := ParseDigest(string(digest)); err != nil {
		return err
	}
	if err := s.deleteTree(digest); err != nil {
		return err
	}
	return s.snapshots.Remove(store.Digest(digest))
}

func (s *Store) deleteTree(digest Digest) error {
	tree := s.treePath(digest)
	if isMissing(tree) && isMissing(tree+filesSuffix) {
		return nil
	}
	held, err := s.lockTrees(context.Background())
	defer held.release()
	if err != nil {
		return err
	}
	return errors.Join(disk.Discard(tree, s.snapshots.TempDir()), os.RemoveAll(tree+filesSuffix))
}

// lockTrees waits briefly for the runs that are placing links to the trees. If they stay
// busy, the error matches [store.ErrInUse]. The result must be released in any case.
func (s *Store) lockTrees(ctx context.Context) (lockedDirs, error) {
	// A prune of many trees must not wait for one stopped run again and again.
	wait := briefWait
	wasJustBusy := time.Since(time.Unix(0, s.treesBusyAt.Load())) < 5*briefWait
	if wasJustBusy {
		wait = 0
	}
	brief, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	held, err := lockStateDirs(brief, []string{s.treesDir()})
	if err == nil {
		err = held.states[s.treesDir()].err
	}
	_, isStalled := errors.AsType[*waiting.StalledError](err)
	if !isStalled && !errors.Is(err, context.DeadlineExceeded) {
		return held, err
	}
	if !wasJustBusy {
		s.treesBusyAt.Store(time.Now().UnixNano())
	}
	return held, fmt.Errorf("%s cannot be changed now: %w", s.treesDir(), store.ErrInUse)
}
