package dedup

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	random "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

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
)

// moduleCopies is the state directory that holds the shared copies of Terraform
// packages. Scanners take each directory of .tf files for a root, unless its path
// has ".terraform/modules" in it.
const (
	moduleCopiesTop = ".terraform"
	moduleCopies    = stateName + separator + moduleCopiesTop + separator + "modules"
)

// maxVanished is how often a state directory may be gone before that is an error.
const maxVanished = 20

// A state is a .modfetch directory, or the moduleCopies in one, locked. Nothing
// is written to a subdirectory of a fixed name, so a link planted in it leads no
// write elsewhere.
type state struct {
	dir  string
	info fs.FileInfo
	lock *flock.Flock
	// made is the outermost directory that had to be made for it, if any.
	made string
	err  error

	ignoreOnce sync.Once
	ignoreErr  error
	// aliases has those that this run has set.
	aliases map[string]bool
	// unlinked are the state directories whose copies have lost an alias in this one.
	unlinked []string
}

func holdsModuleCopies(dir string) bool { return strings.HasSuffix(dir, separator+moduleCopies) }

// workspace returns the directory that holds the state's .modfetch.
func (s *state) workspace() string {
	if holdsModuleCopies(s.dir) {
		return filepath.Clean(strings.TrimSuffix(s.dir, moduleCopies))
	}
	return filepath.Dir(s.dir)
}

// ownDirs returns the state's directory and those above it, up to its .modfetch.
func (s *state) ownDirs() []string {
	if !holdsModuleCopies(s.dir) {
		return []string{s.dir}
	}
	top := filepath.Dir(s.dir)
	return []string{s.dir, top, filepath.Dir(top)}
}

// ignoreInGit keeps the directory out of "git status" and "git clean".
func (s *state) ignoreInGit() error {
	s.ignoreOnce.Do(func() {
		const everything = "*\n"
		// The size tells a file that a killed run left empty.
		if info, err := os.Lstat(s.path(ignoreName)); err != nil || info.Size() == 0 {
			s.ignoreErr = disk.WriteAnew(s.path(ignoreName), []byte(everything))
		}
	})
	return s.ignoreErr
}

// stateOf returns the state directory that holds the record of dest.
func stateOf(dest string) string { return filepath.Join(filepath.Dir(dest), stateName) }

// recordName returns the name of the record of dest, and recordOf its path.
func recordName(dest string) string { return filepath.Base(dest) + placedSuffix }

func recordOf(dest string) string { return filepath.Join(stateOf(dest), recordName(dest)) }

func (s *state) path(name string) string { return below(s.dir, name) }

func (s *state) tempPath() string { return s.path(tempPrefix + rand.Text() + tempSuffix) }

func (s *state) write(name string, r record) error {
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

// states maps each spelling of a directory to its one state.
type states map[string]*state

// lockStates makes and locks directories. Two runs may spell them differently,
// so no order of locking is common to both: it takes all, or none and waits.
func lockStates(ctx context.Context, dirs []string) (states, error) {
	made := map[string]string{}
	for vanished := 0; ; {
		held, busy := states{}, false
		var distinct []*state
		for _, dir := range dirs {
			if held[dir] != nil || busy {
				continue
			}
			s := &state{dir: dir, made: made[dir], aliases: map[string]bool{}}
			s.err = fault.Disk(s.make())
			made[dir] = s.made
			if i := slices.IndexFunc(distinct, func(o *state) bool { return os.SameFile(o.info, s.info) }); i >= 0 {
				s = distinct[i]
			} else if s.err == nil {
				distinct = append(distinct, s)
				busy = !s.tryLock()
			}
			// Another run removes a state directory that it leaves empty. But a drive
			// that does not exist gives the same error.
			if errors.Is(s.err, fs.ErrNotExist) && vanished < maxVanished {
				vanished, busy = vanished+1, true
			}
			held[dir] = s
		}
		if !busy {
			for _, s := range distinct {
				s.recover()
			}
			return held, nil
		}
		for _, s := range distinct {
			_ = s.lock.Close() // The lock is given up either way.
		}
		if err := parallel.Sleep(ctx, 5*time.Millisecond+random.N(20*time.Millisecond)); err != nil { // Only jitter.
			return nil, err
		}
	}
}

func (s *state) make() (err error) {
	for _, dir := range s.ownDirs()[1:] {
		if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
			return errNotState(dir)
		}
	}
	if s.info, err = os.Lstat(s.dir); errors.Is(err, fs.ErrNotExist) {
		for dir := s.dir; missing(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			s.made = dir
		}
		if err = os.MkdirAll(s.dir, 0o777); err == nil {
			s.info, err = os.Lstat(s.dir)
		}
	}
	if err != nil {
		return err
	}
	if lock, err := os.Lstat(s.path(lockName)); !s.info.IsDir() || err == nil && !lock.Mode().IsRegular() {
		return errNotState(s.dir)
	}
	return nil
}

func errNotState(dir string) error {
	return fault.WithHint(fault.Errorf(ErrRefused, "%s is not a directory that modfetch made", dir), "move it away")
}

// tryLock reports false if it is worth trying again.
func (s *state) tryLock() bool {
	s.lock = disk.NewLock(s.path(lockName))
	locked, err := s.lock.TryLock()
	if s.err = fault.Disk(err); !locked {
		return err != nil
	}
	held, _ := s.lock.Stat()
	named, _ := os.Stat(s.lock.Path())
	return os.SameFile(held, named)
}

// recover clears what a run that died has left. A destination that it had moved
// aside goes back, unless the new one has arrived.
func (s *state) recover() {
	if s.err != nil {
		return
	}
	entries, _ := os.ReadDir(s.dir) // What stays is tried again by the next run.
	for _, entry := range entries {
		name, aside := strings.CutSuffix(entry.Name(), oldSuffix)
		if dest := filepath.Join(filepath.Dir(s.dir), name); aside && missing(dest) {
			_ = disk.Rename(s.path(entry.Name()), dest)
		} else if aside || strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, tempSuffix) {
			_ = os.RemoveAll(s.path(entry.Name()))
		}
	}
}

// release removes the shared copies that nothing links to, and unlocks. A run
// that placed nothing leaves no directory behind. It returns the state directories
// whose copies have lost an alias.
func (held states) release() (unlinked []string) {
	var locked, made []*state
	for dir, s := range held {
		if s.err == nil && s.dir == dir {
			locked = append(locked, s)
			s.collectAliases()
			unlinked = append(unlinked, s.unlinked...)
		}
	}
	// One state may lie in another, which is empty only after it has gone.
	slices.SortFunc(locked, func(a, b *state) int { return len(b.dir) - len(a.dir) })
	for _, s := range locked {
		s.collect()
		if removed := s.unlock(); removed && s.made != "" {
			made = append(made, s)
		}
	}
	// The deepest go first, since one may have made another's parent.
	slices.SortFunc(made, func(a, b *state) int { return len(b.made) - len(a.made) })
	for _, s := range made {
		for dir := s.workspace(); len(dir) >= len(s.made) && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	return unlinked
}

// unlock gives up the lock, and removes the directory if nothing is kept in it.
func (s *state) unlock() (removed bool) {
	entries, err := os.ReadDir(s.dir)
	isKept := func(entry fs.DirEntry) bool {
		return entry.Name() != lockName && entry.Name() != ignoreName && entry.Name() != moduleCopiesTop
	}
	unused := err == nil && !slices.ContainsFunc(entries, isKept)
	if unused {
		_ = os.Remove(s.path(ignoreName))
		_ = os.Remove(s.lock.Path()) // Windows refuses, and keeps the directory.
	}
	_ = s.lock.Close()
	for _, dir := range s.ownDirs() {
		if !unused || os.Remove(dir) != nil {
			return false
		}
	}
	return true
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
