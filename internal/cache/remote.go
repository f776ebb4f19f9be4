package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/partial"
)

// The names in the directory of a remote.
const (
	dataName   = "data"   // what its getter keeps
	labelName  = "label"  // its name in listings; the file's time is its last use
	lockName   = "lock"   // held to download from it, and to replace or remove its data
	holderName = "holder" // the note of whoever downloads
)

// A remoteDir is the directory of a remote, or of a provider.
type remoteDir struct {
	cache *Cache
	// path is empty if nothing is kept.
	path, label string
}

func (d remoteDir) join(name string) string { return filepath.Join(d.path, name) }

func (d remoteDir) writeLabel() error { return d.cache.write(d.join(labelName), []byte(d.label)) }

func hashed(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16])
}

// tryLockRemote takes the lock of a remote's directory, which it makes if need be. It
// returns nil if another holds the lock.
func tryLockRemote(dir string) (*flock.Flock, error) {
	path := filepath.Join(dir, lockName)
	if err := errors.Join(removeUnlessType(dir, fs.ModeDir), removeUnlessType(path, 0)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, ignoreIfPruned(err)
	}
	lock, err := disk.TryLock(path)
	return lock, ignoreIfPruned(err)
}

// ignoreIfPruned drops the errors that come of a directory being removed while it is made.
func ignoreIfPruned(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// A Remote describes what a getter keeps of one remote.
type Remote struct {
	Label   string
	Size    int64
	LastUse time.Time
	dir     string
}

// Remotes lists the remotes' directories.
func (c *Cache) Remotes() ([]Remote, error) { return c.list("remotes") }

func (c *Cache) list(area string) ([]Remote, error) {
	entries, err := os.ReadDir(c.path(area))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var remotes []Remote
	for _, entry := range entries {
		remote := Remote{dir: c.path(area, entry.Name())}
		remote.Size = disk.Usage(filepath.Join(remote.dir, dataName))
		for _, path := range partialsIn(remote.dir) {
			remote.Size += disk.Usage(path)
		}
		if label, info, err := read(filepath.Join(remote.dir, labelName)); err == nil {
			remote.Label, remote.LastUse = string(label), info.ModTime()
		}
		remotes = append(remotes, remote)
	}
	return remotes, nil
}

// partialsIn returns the paths of a remote's unfinished downloads.
func partialsIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // A prune may have taken it.
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == partial.Extension {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// DeleteRemote removes what is kept of a remote, unless a run is downloading from it.
func (c *Cache) DeleteRemote(remote Remote) (deleted bool, err error) {
	lock, err := tryLockRemote(remote.dir)
	if lock == nil {
		return false, err
	}
	err = disk.Discard(filepath.Join(remote.dir, dataName), c.path("tmp"))
	for _, path := range partialsIn(remote.dir) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	// A run of the first release fails if the directory goes while it waits for the lock.
	mayBeAwaited := !c.wasIdle && time.Since(remote.LastUse) < abandonedAfter
	if err != nil || mayBeAwaited {
		return err == nil, errors.Join(err, lock.Close())
	}
	removeWithLock(remote.dir, lock)
	return true, nil
}

// removeWithLock removes a directory, and last of all the lock in it.
func removeWithLock(dir string, lock *flock.Flock) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != lockName {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	disk.RemoveLock(lock)
	_ = os.Remove(dir) // A run may have come to use it again.
}
