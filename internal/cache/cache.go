// Package cache owns the cache directory's layout and locks. The snapshots in it
// belong to package dedup.
//
// Every run holds a shared lock on the whole cache, and clean-up an exclusive
// one. The locks die with their holders. Nothing here holds an absolute path or
// a secret, and any file may be missing or damaged.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// lockPoll is how often a busy lock is tried.
const lockPoll = 10 * time.Millisecond

// Dir returns the directory under root that holds this format of the cache.
func Dir(root string) string { return filepath.Join(root, "v1") }

// A Cache is an open cache directory.
type Cache struct {
	dir  string
	lock *flock.Flock
	// unwritable says why nothing can be added, or is nil.
	unwritable error
}

// Open makes the cache if need be, and takes its shared lock. A cache that
// cannot be written to opens too, for what it holds.
func Open(ctx context.Context, root string) (*Cache, error) {
	c := prepare(root)
	if leftovers, _ := os.ReadDir(c.path("tmp")); len(leftovers) > 0 {
		if alone, _ := c.lock.TryLock(); alone { // Otherwise they may be in use.
			_ = c.Sweep() // A later run tries again.
			_ = c.lock.Unlock()
		}
	}
	if _, err := c.lock.TryRLockContext(ctx, lockPoll); ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), c.Close())
	} else if err != nil && c.unwritable == nil {
		c.unwritable = err
	}
	return c, nil
}

// OpenAlone waits until no run uses the cache, and keeps new ones waiting. It
// calls waiting if that takes any time.
func OpenAlone(ctx context.Context, root string, waiting func()) (*Cache, error) {
	c := prepare(root)
	if err := c.Writable(); err != nil {
		return nil, err
	}
	alone, err := c.lock.TryLock()
	if err == nil && !alone {
		waiting()
		_, err = c.lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return nil, fault.Disk(err)
	}
	return c, nil
}

func prepare(root string) *Cache {
	c := &Cache{dir: Dir(root)}
	c.lock = disk.NewLock(c.path("lock"))
	c.unwritable = os.MkdirAll(c.dir, 0o777)
	if c.unwritable != nil {
		return c
	}
	for _, name := range []string{"tmp", "snapshots", "trees", "records", "remotes"} {
		c.unwritable = errors.Join(c.unwritable, removeUnlessType(c.path(name), fs.ModeDir))
	}
	c.unwritable = errors.Join(c.unwritable, removeUnlessType(c.lock.Path(), 0))
	return c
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

// Close gives up the lock.
func (c *Cache) Close() error { return c.lock.Close() }

// Writable returns why nothing can be added to the cache, if that is known.
func (c *Cache) Writable() error { return c.explain(c.unwritable) }

func (c *Cache) explain(err error) error {
	if err == nil {
		return nil
	}
	return fault.Disk(fmt.Errorf("the cache %s cannot be written to: %w", filepath.Dir(c.dir), err))
}

// Sweep removes what runs that died have left. The cache must be open alone.
func (c *Cache) Sweep() error { return os.RemoveAll(c.path("tmp")) }
