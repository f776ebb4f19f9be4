package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/partial"
	"github.com/modfetch/modfetch/internal/waiting"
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

	cache *Cache
	// remoteDir is empty if nothing is kept.
	remoteDir, label string
	mayLink          bool
	// isLoaded says that Dir exists. original describes what it was copied from, and is
	// nil if there was nothing.
	isLoaded bool
	original fs.FileInfo

	mu   sync.Mutex
	lock *flock.Flock
	note *waiting.Note
}

// Workdir returns a workdir for the remote with the given key, which listings show under
// label. With no key, nothing is kept. mayLink allows a copy made of hard links, for a
// getter that changes no file in place. The caller must close it.
func (c *Cache) Workdir(key, label string, mayLink bool) (*Workdir, error) {
	temp, err := c.newDir()
	if err != nil {
		return nil, err
	}
	w := &Workdir{Dir: temp + "-" + dataName, TempDir: temp, cache: c, label: label, mayLink: mayLink}
	if key != "" {
		w.remoteDir = c.path("remotes", hashed(key))
	}
	return w, nil
}

// WithPartials returns a context in which unfinished downloads are kept beside the original,
// where they outlast a kill. Without an original, only those with a known hash are kept.
func (w *Workdir) WithPartials(ctx context.Context) context.Context {
	if w.remoteDir != "" {
		return partial.WithPlace(ctx, partial.Place{Dir: w.remoteDir, Prepare: w.writeLabel})
	}
	named := w.cache.partialsOnly("downloads that servers named")
	if removeUnlessType(named.remoteDir, fs.ModeDir) != nil {
		return ctx
	}
	return partial.WithPlace(ctx, partial.Place{Dir: named.remoteDir, Prepare: named.writeLabel, IsByHash: true})
}

// partialsOnly returns a remote that belongs to no getter, and holds only unfinished downloads.
func (c *Cache) partialsOnly(label string) *Workdir {
	return &Workdir{cache: c, label: label, remoteDir: c.path("remotes", hashed("unfinished: "+label))}
}

func (w *Workdir) writeLabel() error { return w.cache.write(w.remotePath(labelName), []byte(w.label)) }

// IsLost reports whether somebody has deleted the workdir, as with the whole cache.
func (w *Workdir) IsLost() bool {
	// A getter may have made its directories again, but not the run's lock.
	return !exists(w.TempDir) || !exists(filepath.Dir(w.TempDir)+lockSuffix)
}

func (w *Workdir) remotePath(name string) string { return filepath.Join(w.remoteDir, name) }

// Lock waits for the remote's lock, and reports whether another run had it. If that run
// has stalled, the error is a [*waiting.StalledError], and the caller may go on without
// the lock. This run then waits for that remote no more.
func (w *Workdir) Lock(ctx context.Context, subject string) (wasBusy bool, err error) {
	if w.remoteDir == "" {
		return false, nil
	}
	_, hasStalled := w.cache.stalled.Load(w.remoteDir)
	err = waiting.For(ctx, func() (*waiting.Lock, error) {
		lock, err := tryLockRemote(w.remoteDir)
		if lock != nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.lock, w.note = lock, waiting.NewNote(w.remotePath(holderName))
		}
		if lock != nil || err != nil || hasStalled {
			return nil, w.cache.explain(err)
		}
		wasBusy = true
		return &waiting.Lock{Subject: subject, NotePath: w.remotePath(holderName)}, nil
	})
	if _, isStalled := errors.AsType[*waiting.StalledError](err); isStalled {
		w.cache.stalled.Store(w.remoteDir, true)
	}
	return wasBusy, err
}

// Advance tells the runs that wait for the lock that this one makes progress.
func (w *Workdir) Advance() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.note != nil {
		w.note.Advance()
	}
}

// Unlock gives up the lock, if it is held.
func (w *Workdir) Unlock() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lock != nil {
		w.note.Remove()
		_ = w.lock.Close() // The lock is released even after an error.
		w.lock, w.note = nil, nil
	}
}

// Load makes Dir a copy of what the cache keeps now. A copy that Save could not publish
// stays while the original is the same, so that a broken download can still be resumed.
func (w *Workdir) Load() error {
	if w.isLoaded && (w.remoteDir == "" || w.isOriginalCurrent()) {
		return nil
	}
	if err := os.RemoveAll(w.Dir); err != nil {
		return w.cache.explain(err)
	}
	// Another run may replace the original while it is being copied.
	const maxTries = 3
	for try := 0; try < maxTries && w.remoteDir != ""; try++ {
		if err := removeUnlessType(w.remoteDir, fs.ModeDir); err != nil {
			return w.cache.explain(err)
		}
		w.original, _ = os.Lstat(w.remotePath(dataName))
		if w.original == nil || !w.original.IsDir() {
			break
		}
		if copyTree(w.remotePath(dataName), w.Dir, w.mayLink) == nil && w.isOriginalCurrent() {
			w.isLoaded = true
			return nil
		}
		if err := os.RemoveAll(w.Dir); err != nil {
			return w.cache.explain(err)
		}
	}
	if err := os.Mkdir(w.Dir, 0o777); err != nil {
		return w.cache.explain(err)
	}
	w.isLoaded = true
	return nil
}

func (w *Workdir) isOriginalCurrent() bool {
	current, _ := os.Lstat(w.remotePath(dataName))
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
	if !w.isLoaded || w.remoteDir == "" || w.IsLost() {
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
		lock, err := tryLockRemote(w.remoteDir)
		if lock == nil {
			return err
		}
		defer lock.Close()
	}
	if !w.isOriginalCurrent() {
		return nil
	}
	if w.original != nil {
		if err := disk.Rename(w.remotePath(dataName), old); err != nil {
			return err
		}
	}
	if err := disk.Rename(w.Dir, w.remotePath(dataName)); err != nil {
		return err
	}
	w.isLoaded = false
	return w.writeLabel()
}

// Close gives up the lock, and removes what was not saved. What cannot be removed goes
// with the run's directory.
func (w *Workdir) Close() {
	w.Unlock()
	_ = os.RemoveAll(w.TempDir)
	_ = os.RemoveAll(w.Dir)
}
