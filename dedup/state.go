package dedup

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/parallel"
)

// The names in a state directory. A shared copy is named by its digest alone.
const (
	stateName    = ".modfetch"
	lockName     = "lock"
	ignoreName   = ".gitignore"
	tempPrefix   = "tmp-"
	tempSuffix   = ".tmp"
	placedSuffix = ".placed" // the record of the destination of that name
	oldSuffix    = ".old"    // that destination, between two renames
	filesSuffix  = ".files"  // the record of a shared copy's content
	linksSuffix  = ".links"  // the record of what links to it
	// noteName says who holds the lock. It is named as a temporary file, so that every
	// release removes that of a killed run.
	noteName = tempPrefix + "holder" + tempSuffix
)

// moduleCopies is the state directory that holds the shared copies of Terraform
// packages. Scanners take each directory of .tf files for a root, unless its path
// has ".terraform/modules" in it.
const (
	moduleCopiesTop = ".terraform"
	moduleCopies    = stateName + separator + moduleCopiesTop + separator + "modules"
)

// A stateDir is a locked .modfetch directory, or the moduleCopies in one. Its
// subdirectories are written under random names and then renamed, so a link that is
// planted in it cannot redirect a write.
type stateDir struct {
	dir  string
	info fs.FileInfo
	lock *disk.HeldLock
	// created is the outermost directory that had to be created for it, if any.
	created string
	err     error

	ignoreOnce sync.Once
	ignoreErr  error
	// aliases has the names of the aliases that this run has set.
	aliases map[string]bool
	// unlinked are the state directories of the shared copies that have lost a link.
	unlinked []string
}

func holdsModuleCopies(dir string) bool { return strings.HasSuffix(dir, separator+moduleCopies) }

// workspace returns the directory that holds the state's .modfetch.
func (s *stateDir) workspace() string {
	if holdsModuleCopies(s.dir) {
		return filepath.Clean(strings.TrimSuffix(s.dir, moduleCopies))
	}
	return filepath.Dir(s.dir)
}

// ownDirs returns the state's directory and those above it, up to its .modfetch.
func (s *stateDir) ownDirs() []string {
	if !holdsModuleCopies(s.dir) {
		return []string{s.dir}
	}
	top := filepath.Dir(s.dir)
	return []string{s.dir, top, filepath.Dir(top)}
}

// ignoreInGit keeps the directory out of "git status" and "git clean".
func (s *stateDir) ignoreInGit() error {
	s.ignoreOnce.Do(func() {
		const everything = "*\n"
		// A killed run may have left the file empty.
		if info, err := os.Lstat(s.path(ignoreName)); err != nil || info.Size() == 0 {
			s.ignoreErr = disk.WriteAnew(s.path(ignoreName), []byte(everything))
		}
	})
	return s.ignoreErr
}

// stateDirOf returns the state directory that holds the record of dest.
func stateDirOf(dest string) string { return filepath.Join(filepath.Dir(dest), stateName) }

// recordName returns the name of the record of dest, and recordOf its path.
func recordName(dest string) string { return filepath.Base(dest) + placedSuffix }

func recordOf(dest string) string { return filepath.Join(stateDirOf(dest), recordName(dest)) }

func (s *stateDir) path(name string) string { return joinUncleaned(s.dir, name) }

func (s *stateDir) tempPath() string { return s.path(tempPrefix + rand.Text() + tempSuffix) }

func (s *stateDir) write(name string, r record) error {
	temp := s.tempPath()
	err := os.WriteFile(temp, r.encode(), 0o666)
	if err == nil {
		err = disk.Rename(temp, s.path(name))
	}
	if err != nil {
		_ = os.Remove(temp) // The next run tries again.
	}
	return err
}

// create creates the directory if it is missing, and refuses a link in its place.
func (s *stateDir) create() (err error) {
	for _, dir := range s.ownDirs()[1:] {
		if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
			return errNotState(dir)
		}
	}
	s.info, err = os.Lstat(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		for dir := s.dir; isMissing(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			s.created = dir
		}
		if err = os.MkdirAll(s.dir, 0o777); err == nil {
			s.info, err = os.Lstat(s.dir)
		}
	}
	if err != nil {
		return err
	}
	lock, err := os.Lstat(s.path(lockName))
	hasOddLock := err == nil && !lock.Mode().IsRegular()
	if !s.info.IsDir() || hasOddLock {
		return errNotState(s.dir)
	}
	return nil
}

func errNotState(dir string) error {
	return hint.With(fault.Errorf(ErrRefused, "%s is not a directory that modfetch made", dir), "move it away")
}

// recoverLeftovers removes what a killed run has left. A destination that it had moved
// aside is moved back, unless the new one is in place.
func (s *stateDir) recoverLeftovers() {
	entries, _ := os.ReadDir(s.dir) // After an error, the next run tries again.
	for _, entry := range entries {
		name, isOld := strings.CutSuffix(entry.Name(), oldSuffix)
		isTemp := strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, tempSuffix)
		dest := filepath.Join(filepath.Dir(s.dir), name)
		if isOld && isMissing(dest) {
			_ = disk.Rename(s.path(entry.Name()), dest)
		} else if isOld || isTemp {
			_ = disk.RemoveAll(s.path(entry.Name()))
		}
	}
}

// release removes the shared copies that nothing links to, and unlocks. A run
// that placed nothing leaves no directory behind. It returns the state directories
// whose copies have lost a link.
func (held lockedDirs) release() (unlinked []string) {
	parallel.Each(disk.Workers(), held.locked, (*stateDir).removeUnusedAliases)
	for _, s := range held.locked {
		unlinked = append(unlinked, s.unlinked...)
	}
	parallel.Each(disk.Workers(), held.locked, (*stateDir).removeUnusedCopies)
	if held.stopNotes != nil {
		held.stopNotes()
	}
	// One state may lie in another, which is empty only after it has gone.
	slices.SortFunc(held.locked, func(a, b *stateDir) int { return len(b.dir) - len(a.dir) })
	var created []*stateDir
	for _, s := range held.locked {
		if removed := s.unlock(); removed && s.created != "" {
			created = append(created, s)
		}
	}
	// The deepest go first, since one may have created another's parent.
	slices.SortFunc(created, func(a, b *stateDir) int { return len(b.created) - len(a.created) })
	for _, s := range created {
		for dir := s.workspace(); len(dir) >= len(s.created) && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	return unlinked
}

// unlock gives up the lock, and removes the directory if nothing is kept in it.
func (s *stateDir) unlock() (removed bool) {
	entries, err := os.ReadDir(s.dir)
	isKept := func(entry fs.DirEntry) bool {
		return entry.Name() != lockName && entry.Name() != ignoreName && entry.Name() != moduleCopiesTop
	}
	if err != nil || slices.ContainsFunc(entries, isKept) {
		s.lock.Release()
		return false
	}
	_ = os.Remove(s.path(ignoreName))
	s.lock.Remove()
	for _, dir := range s.ownDirs() {
		if os.Remove(dir) != nil {
			return false
		}
	}
	return true
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
