// Package cache owns the cache directory's layout and locks. The snapshots in it
// belong to package store.
//
// Nothing in the cache is changed in place, apart from unfinished downloads. A run
// works in a directory of its own, and publishes by renaming. So no run, dead or alive, can
// disturb another, and anything may be removed at any time. Nothing here holds an absolute
// path or a secret, and any file may be missing or damaged.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/waiting"
)

// maxFileSize bounds a label or a record.
const maxFileSize = 1 << 20

// Dir returns the directory under root that holds this format of the cache.
func Dir(root string) string { return filepath.Join(root, "v1") }

// A Cache is a cache directory that one run has opened.
type Cache struct {
	dir string
	// lock is shared by all runs. The first release empties tmp/ and prunes only while
	// it has this lock to itself, and may be running on the same cache.
	lock *flock.Flock
	// wasIdle says that no other run had the cache open when this one opened it.
	wasIdle bool
	// unwritable says why nothing can be added, or is nil.
	unwritable error
	// stalled has the directories of the remotes that the run no longer waits for.
	stalled sync.Map

	mu sync.Mutex
	// runLock is held once the run has a temporary directory.
	runLock *flock.Flock
}

// Open makes the cache if need be, and removes what dead runs have left in it. A cache
// that cannot be written to opens too, for what it holds.
func Open(ctx context.Context, root string) (*Cache, error) {
	c := &Cache{dir: Dir(root)}
	c.lock = disk.NewLock(c.path("lock"))
	c.unwritable = c.makeLayout()

	// What is listed before the cache is seen to be idle belongs to no living run.
	temporary, _ := os.ReadDir(c.path("tmp"))
	c.wasIdle, _ = c.lock.TryLock()
	_ = c.lock.Unlock()

	err := waiting.For(ctx, func() (*waiting.Lock, error) {
		if locked, err := c.lock.TryRLock(); locked || err != nil {
			return nil, err
		}
		return &waiting.Lock{Subject: "the cache " + root}, nil
	})
	if ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), c.Close())
	}
	if _, isStalled := errors.AsType[*waiting.StalledError](err); !isStalled && c.unwritable == nil {
		c.unwritable = err
	}
	c.sweep(temporary)
	return c, nil
}

func (c *Cache) makeLayout() error {
	if err := os.MkdirAll(c.dir, 0o777); err != nil {
		return err
	}
	err := removeUnlessType(c.lock.Path(), 0)
	for _, name := range []string{"tmp", "snapshots", "trees", "records", "remotes", "providers"} {
		err = errors.Join(err, removeUnlessType(c.path(name), fs.ModeDir))
	}
	return err
}

// removeUnlessType removes what is at path unless it is of the given type. A restored
// cache is somebody else's files, and a link in it would lead writes elsewhere.
func removeUnlessType(path string, kind fs.FileMode) error {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() == kind {
		return nil // Whoever uses the path meets the error.
	}
	return os.RemoveAll(path)
}

func (c *Cache) path(names ...string) string {
	return filepath.Join(append([]string{c.dir}, names...)...)
}

// Close removes the run's temporary directory, and gives up its locks.
func (c *Cache) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runLock != nil {
		removeRun(c.runLock)
		c.runLock = nil
	}
	return c.lock.Close()
}

// Writable returns why nothing can be added to the cache, if that is known.
func (c *Cache) Writable() error { return c.explain(c.unwritable) }

func (c *Cache) explain(err error) error {
	if err == nil {
		return nil
	}
	return fault.Disk(fmt.Errorf("the cache %s cannot be written to: %w", filepath.Dir(c.dir), err))
}

// HasSnapshot reports whether the snapshot with the given name is there now.
func (c *Cache) HasSnapshot(hex string) bool { return exists(c.path("snapshots", hex)) }

// IsUnpacked reports whether a snapshot has been unpacked for links into the cache.
func (c *Cache) IsUnpacked(hex string) bool { return exists(c.path("trees", hex)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func read(path string) ([]byte, fs.FileInfo, error) {
	file, info, err := disk.OpenRegular(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	return data, info, err
}

func (c *Cache) write(path string, data []byte) error {
	dir, err := c.TempDir()
	if err != nil {
		return err
	}
	file, err := disk.CreateTemp(dir, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Close(), removeUnlessType(path, 0), os.MkdirAll(filepath.Dir(path), 0o777))
	if err == nil {
		err = disk.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
