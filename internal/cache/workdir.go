package cache

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/partial"
)

// A Workdir is one run's private copy of what the cache keeps of a remote. A getter works
// in the copy, which then takes the place of the original. No lock is needed for that
// work. The remote's lock only lets runs take turns at downloading, so that the second
// finds what the first has fetched.
//
// Only Advance and Unlock are safe for concurrent use.
type Workdir struct {
	// Dir is the copy, and TempDir is for what is not to be kept.
	Dir, TempDir string

	turn
	mayLink bool
	// isLoaded says that Dir exists. original describes what it was copied from, and is
	// nil if there was nothing.
	isLoaded bool
	original fs.FileInfo
}

// Workdir returns a workdir for the remote with the given key, which listings show under
// label. With no key, nothing is kept. mayLink allows a copy made of hard links, for a
// getter that changes no file in place. The caller must close it.
func (c *Cache) Workdir(key, label string, mayLink bool) (*Workdir, error) {
	temp, err := c.newDir()
	if err != nil {
		return nil, err
	}
	w := &Workdir{Dir: temp + "-" + dataName, TempDir: temp, mayLink: mayLink}
	w.remote = remoteDir{cache: c, label: label}
	if key != "" {
		w.remote.path = c.path("remotes", hashed(key))
	}
	return w, nil
}

// WithPartials returns a context in which unfinished downloads are kept beside the original,
// where they outlast a kill. Without an original, only those with a known hash are kept.
func (w *Workdir) WithPartials(ctx context.Context) context.Context {
	if w.remote.path != "" {
		return partial.WithPlace(ctx, partial.Place{Dir: w.remote.path, Prepare: w.remote.writeLabel})
	}
	named := w.remote.cache.partialsOnly("downloads that servers named")
	if removeUnlessType(named.path, fs.ModeDir) != nil {
		return ctx
	}
	return partial.WithPlace(ctx, partial.Place{Dir: named.path, Prepare: named.writeLabel, IsByHash: true})
}

// partialsOnly returns a remote that belongs to no getter, and holds only unfinished downloads.
func (c *Cache) partialsOnly(label string) remoteDir {
	return remoteDir{cache: c, label: label, path: c.path("remotes", hashed("unfinished: "+label))}
}

// IsLost reports whether somebody has deleted the workdir, as with the whole cache.
func (w *Workdir) IsLost() bool {
	// A getter may have made its directories again, but not the run's lock.
	return !exists(w.TempDir) || !exists(filepath.Dir(w.TempDir)+lockSuffix)
}

// Load makes Dir a copy of what the cache keeps now. A copy that Save could not publish
// stays while the original is the same, so that a broken download can still be resumed.
func (w *Workdir) Load() error {
	if w.isLoaded && (w.remote.path == "" || w.isOriginalCurrent()) {
		return nil
	}
	if err := os.RemoveAll(w.Dir); err != nil {
		return w.remote.cache.explain(err)
	}
	// Another run may replace the original while it is being copied.
	const maxTries = 3
	for try := 0; try < maxTries && w.remote.path != ""; try++ {
		if err := removeUnlessType(w.remote.path, fs.ModeDir); err != nil {
			return w.remote.cache.explain(err)
		}
		w.original, _ = os.Lstat(w.remote.join(dataName))
		if w.original == nil || !w.original.IsDir() {
			break
		}
		if copyTree(w.remote.join(dataName), w.Dir, w.mayLink) == nil && w.isOriginalCurrent() {
			w.isLoaded = true
			return nil
		}
		if err := os.RemoveAll(w.Dir); err != nil {
			return w.remote.cache.explain(err)
		}
	}
	if err := os.Mkdir(w.Dir, 0o777); err != nil {
		return w.remote.cache.explain(err)
	}
	w.isLoaded = true
	return nil
}

func (w *Workdir) isOriginalCurrent() bool {
	current, _ := os.Lstat(w.remote.join(dataName))
	return isSameVersion(current, w.original)
}

// isSameVersion reports whether a and b describe one unchanged file, or are both nil.
func isSameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	// A file system soon gives the identity of a removed file to a new one.
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime())
}

// Save puts the copy in the place of the original. It does not if another run has
// replaced that meanwhile, or is about to. That, like a failure, only costs a later
// download.
func (w *Workdir) Save() error {
	if !w.isLoaded || w.remote.path == "" || w.IsLost() {
		return nil
	}
	if entries, _ := os.ReadDir(w.Dir); len(entries) == 0 && w.original == nil {
		w.isLoaded = false
		return os.Remove(w.Dir)
	}
	shareWithGroup(w.Dir)
	// The old data goes here, so that the lock is not held while it is removed.
	old := w.Dir + "-old"
	defer os.RemoveAll(old)

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lock == nil {
		lock, err := tryLockRemote(w.remote.path)
		if lock == nil {
			return err
		}
		defer lock.Close()
	}
	if !w.isOriginalCurrent() {
		return nil
	}
	if w.original != nil {
		if err := disk.Rename(w.remote.join(dataName), old); err != nil {
			return err
		}
	}
	if err := disk.Rename(w.Dir, w.remote.join(dataName)); err != nil {
		return err
	}
	w.isLoaded = false
	return w.remote.writeLabel()
}

// Close gives up the lock, and removes what was not saved. What cannot be removed goes
// with the run's directory.
func (w *Workdir) Close() {
	w.Unlock()
	_ = os.RemoveAll(w.TempDir)
	_ = os.RemoveAll(w.Dir)
}
