package cache

import (
	"os"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/partial"
)

const unfinishedZipName = "v1-zip" + partial.Extension

// An UnfinishedZip is a second name for a provider's zip file while that is downloaded. It
// outlasts a kill, and is listed and pruned as a remote.
//
// Unlike a file of package partial it has no header, since it becomes the cache's zip file
// without being copied. For the same reason only the run that holds its lock may write to it.
// A nil one keeps nothing. A failure only costs a later download, so none is reported.
type UnfinishedZip struct {
	remote remoteDir
	lock   *flock.Flock
}

// UnfinishedZip returns nil if another run has it. The caller must close it.
func (s *ProviderSlot) UnfinishedZip() *UnfinishedZip {
	remote := s.remote.cache.partialsOnly(s.remote.label)
	lock, _ := tryLockRemote(remote.path)
	if lock == nil {
		return nil
	}
	return &UnfinishedZip{remote, lock}
}

func (u *UnfinishedZip) path() string { return u.remote.join(unfinishedZipName) }

// Exists reports whether there is something to resume.
func (u *UnfinishedZip) Exists() bool { return u != nil && hasContent(u.path()) }

// hasContent is false for a link or a pipe, which a restored cache may have in a file's place.
func hasContent(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// LinkTo gives the file, which must exist, the name path too.
func (u *UnfinishedZip) LinkTo(path string) error {
	_ = u.remote.writeLabel()
	err := os.Link(u.path(), path)
	if err == nil && !hasContent(path) { // It has been replaced meanwhile.
		return os.ErrNotExist
	}
	return err
}

// Keep takes the file at path. What was kept before must have been cleared.
func (u *UnfinishedZip) Keep(path string) {
	if u != nil && u.remote.writeLabel() == nil {
		_ = os.Link(path, u.path())
	}
}

// Clear removes the second name.
func (u *UnfinishedZip) Clear() {
	if u != nil {
		_ = os.RemoveAll(u.path())
	}
}

// Close leaves the file to other runs.
func (u *UnfinishedZip) Close() {
	if u.Exists() {
		_ = u.lock.Close() // The lock is released even after an error.
	} else if u != nil {
		removeWithLock(u.remote.path, u.lock)
	}
}
