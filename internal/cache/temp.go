package cache

import (
	"crypto/rand"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/disk"
)

// Each run that writes has a directory tmp/run-NAME, and holds the lock tmp/run-NAME.lock.
// The lock dies with the run, which tells others that they may remove the directory.
const (
	runPrefix  = "run-"
	lockSuffix = ".lock"
)

// abandonedAfter is the age at which something that has no lock to tell is taken to be
// in nobody's use.
const abandonedAfter = 24 * time.Hour

// TempDir returns the run's own directory. It makes one at the first call, and another
// if the cache has been deleted since.
func (c *Cache) TempDir() (string, error) {
	if err := c.Writable(); err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runLock != nil && !exists(c.runLock.Path()) {
		_ = c.runLock.Close() // It no longer keeps a sweep from the directory.
		c.runLock = nil
	}
	// Another run's sweep may take a new lock before this run does.
	for c.runLock == nil {
		if err := os.MkdirAll(c.path("tmp"), 0o777); err != nil {
			return "", c.explain(err)
		}
		lock, err := disk.TryLock(c.path("tmp", runPrefix+rand.Text()+lockSuffix))
		if err != nil {
			return "", c.explain(err)
		}
		c.runLock = lock
	}
	dir := dirOfRun(c.runLock)
	return dir, c.explain(os.MkdirAll(dir, 0o777))
}

// newDir makes an empty directory that lasts as long as the run.
func (c *Cache) newDir() (string, error) {
	parent, err := c.TempDir()
	if err != nil {
		return "", err
	}
	dir, err := disk.MkdirTemp(parent, "")
	return dir, c.explain(err)
}

func dirOfRun(lock *flock.Flock) string { return strings.TrimSuffix(lock.Path(), lockSuffix) }

// removeRun removes a run's directory and lock. A child of a dead run may still be
// writing there, so whatever stays is left to a later sweep.
func removeRun(lock *flock.Flock) {
	_ = os.RemoveAll(dirOfRun(lock))
	disk.RemoveLock(lock)
}

// sweep removes those of the entries of tmp/ that no living run uses. After a failure, a
// later run tries again.
func (c *Cache) sweep(entries []fs.DirEntry) {
	for _, entry := range entries {
		path := c.path("tmp", entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), runPrefix):
			sweepRun(strings.TrimSuffix(path, lockSuffix) + lockSuffix)
		case strings.HasPrefix(entry.Name(), disk.DiscardedPrefix), c.wasIdle, isAbandoned(entry):
			_ = os.RemoveAll(path)
		}
	}
}

func sweepRun(lockPath string) {
	if removeUnlessType(lockPath, 0) != nil {
		return
	}
	if lock, _ := disk.TryLock(lockPath); lock != nil {
		removeRun(lock)
	}
}

func isAbandoned(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}
