// Package disk holds the file operations that the store, the cache and placement
// share,
// made safe for directories that other processes use or that were restored from
// elsewhere.
package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/fault"
)

// OpenRegular opens a file to read. It refuses a pipe or a device, which might
// never end.
func OpenRegular(path string) (*os.File, fs.FileInfo, error) {
	return regular(os.OpenFile(path, os.O_RDONLY|noBlock, 0))
}

// OpenRegularIn is OpenRegular for a name in root.
func OpenRegularIn(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	return regular(root.OpenFile(name, os.O_RDONLY|noBlock, 0))
}

// OpenMovable is OpenRegular for a file that is renamed or removed while it is open.
// Windows allows that only for a file that was opened through an [os.Root].
func OpenMovable(path string) (*os.File, fs.FileInfo, error) {
	return regular(os.OpenInRoot(filepath.Dir(path), filepath.Base(path)))
}

func regular(file *os.File, err error) (*os.File, fs.FileInfo, error) {
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fault.Errorf(fault.ErrIntegrity, "%s is not a regular file", file.Name())
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// CreateTemp makes a new file in dir, and dir too. Unlike os.CreateTemp it leaves
// the permissions to the umask, so that users can share a cache.
func CreateTemp(dir string, perm fs.FileMode) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fault.Disk(err)
	}
	file, err := os.OpenFile(filepath.Join(dir, rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	return file, fault.Disk(err)
}

// CreateUnnamed makes a file on the file system of dir that is gone once it is closed.
// It makes dir too.
func CreateUnnamed(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir) // See OpenMovable.
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name := rand.Text()
	file, err := root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = root.Remove(name) // A sweep of the directory may have been quicker.
	}
	return file, err
}

// MkdirTemp makes a new directory in dir, and dir too. Its name starts with prefix. Unlike
// os.MkdirTemp it leaves the permissions to the umask, so that users can share a cache.
func MkdirTemp(dir, prefix string) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", fault.Disk(err)
	}
	path := filepath.Join(dir, prefix+rand.Text())
	if err := os.Mkdir(path, 0o777); err != nil {
		return "", fault.Disk(err)
	}
	return path, nil
}

// WriteAnew replaces a file without writing through the link that a restored
// cache may have in its place.
func WriteAnew(path string, data []byte) error {
	_ = os.Remove(path) // Creating it fails if it stays.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// NewLock returns the lock at path, which any user who can read it can take.
func NewLock(path string) *flock.Flock { return flock.New(path, flock.SetPermissions(0o666)) }

// TryLock takes the lock at path. It returns nil if another process holds it, or has
// just removed it with [RemoveLock].
func TryLock(path string) (*flock.Flock, error) {
	lock := NewLock(path)
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	held, heldErr := lock.Stat()
	named, namedErr := os.Lstat(path)
	if heldErr != nil || namedErr != nil || !os.SameFile(held, named) {
		return nil, errors.Join(heldErr, lock.Unlock())
	}
	return lock, nil
}

// RemoveLock releases a lock and removes its file.
func RemoveLock(lock *flock.Flock) { removeLock(lock, lock.Path()) }

func removeLock(lock *flock.Flock, path string) {
	err := os.Remove(path)
	_ = lock.Unlock()
	if err != nil && runtime.GOOS == "windows" {
		// Windows cannot remove an open file. So this also fails if it is locked again.
		_ = os.Remove(path)
	}
}

// Rename is os.Rename. On Windows it retries for two seconds, since a virus
// scanner holds new files open.
func Rename(from, to string) error {
	err := os.Rename(from, to)
	for wait := time.Millisecond; runtime.GOOS == "windows" && Busy(err) && wait < 2*time.Second; wait *= 2 {
		time.Sleep(wait)
		err = os.Rename(from, to)
	}
	return err
}

// DiscardedPrefix starts the name of a tree that [Discard] is removing. Anyone may finish that.
const DiscardedPrefix = "discarded-"

// Discard removes a tree. It moves it into tempDir first, so that a half-removed tree
// is never found under its name.
func Discard(path, tempDir string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(tempDir, 0o777); err != nil {
		return err
	}
	temp := filepath.Join(tempDir, DiscardedPrefix+rand.Text())
	if err := Rename(path, temp); err != nil {
		return err
	}
	return os.RemoveAll(temp)
}

// Usage adds up the sizes of the files at and under path that can be read.
func Usage(path string) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
