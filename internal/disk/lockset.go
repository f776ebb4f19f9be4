package disk

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// A LockSet takes any number of locks with few open files. It is for one goroutine, which
// takes all its locks before it releases any.
//
// The first locks are ordinary ones. Each further one is taken as usual, and then its
// file is replaced by a hard link to a file that the set has locked already. Whoever calls
// [TryLock] still finds it locked, and it still dies with the process.
type LockSet struct {
	// MaxOpen is how many files stay open. There are more where links cannot be made.
	MaxOpen int

	open  int
	files FileMap[*lockedFile]
	// newest has the file that was opened last on each device.
	newest map[uint64]*lockedFile
}

// A lockedFile is an open file, which stays locked while any lock depends on it.
type lockedFile struct {
	lock  *flock.Flock
	users int
}

// A HeldLock is one lock of a [LockSet].
type HeldLock struct {
	path string
	file *lockedFile
	// isLinked says that other locks may have the same file.
	isLinked bool
}

// Try takes the lock at path, or returns nil if another holds it. Temp is an unused name
// beside path.
func (s *LockSet) Try(path, temp string) (*HeldLock, error) {
	lock, err := TryLock(path)
	if err != nil {
		return nil, err
	}
	if lock == nil {
		return s.findOwn(path), nil
	}
	info, err := lock.Stat()
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	if s.open >= s.MaxOpen {
		if file := s.newest[idOf(info).device]; file != nil && replaceByLink(path, file.lock.Path(), temp) {
			_ = lock.Unlock() // Nobody can reach that file any more.
			return file.use(path, true), nil
		}
	}
	return s.add(lock, info).use(path, HasOtherNames(info)), nil
}

// findOwn returns the lock at path if it is busy only because the set has its file under
// another name. A process that was killed leaves such names.
func (s *LockSet) findOwn(path string) *HeldLock {
	info, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	file, found := s.files.Get(info)
	if !found {
		return nil
	}
	return file.use(path, true)
}

func replaceByLink(path, target, temp string) bool {
	if os.Link(target, temp) != nil {
		return false
	}
	if os.Rename(temp, path) != nil {
		_ = os.Remove(temp)
		return false
	}
	return true
}

func (s *LockSet) add(lock *flock.Flock, info fs.FileInfo) *lockedFile {
	if s.newest == nil {
		s.newest = map[uint64]*lockedFile{}
	}
	file := &lockedFile{lock: lock}
	s.open++
	s.files.Add(info, file)
	s.newest[idOf(info).device] = file
	return file
}

func (f *lockedFile) use(path string, isLinked bool) *HeldLock {
	f.users++
	return &HeldLock{path, f, isLinked}
}

// Release gives up the lock. A name that shares its file is removed, so that unrelated
// locks do not stay tied together.
func (l *HeldLock) Release() {
	if l.isLinked {
		l.Remove()
		return
	}
	l.file.users--
	if l.file.users == 0 {
		_ = l.file.lock.Unlock() // The lock dies with the process at the latest.
	}
}

// Remove gives up the lock and removes its name.
func (l *HeldLock) Remove() {
	l.file.users--
	if l.file.users > 0 {
		_ = os.Remove(l.path)
		return
	}
	removeLock(l.file.lock, l.path)
}
