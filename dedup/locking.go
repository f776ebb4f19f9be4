package dedup

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/heartbeat"
	"github.com/modfetch/modfetch/internal/waiting"
)

const (
	// maxVanished is how often locking is retried because a state directory was removed.
	maxVanished = 20
	// briefWait is how long work that can be left to a later run waits for a lock. It ends
	// before a wait would be reported.
	briefWait = 900 * time.Millisecond
)

// lockedDirs are the state directories that one call holds. The zero value holds none.
type lockedDirs struct {
	// states maps each spelling of a directory to its one state.
	states map[string]*stateDir
	// locked are the distinct states that have no error.
	locked    []*stateDir
	stopNotes func()
}

// lockStateDirs creates and locks state directories. Two runs may spell them
// differently, so they cannot agree on an order that avoids deadlock. Instead each
// takes all of its locks, or else releases them, waits and starts again.
//
// If a holder stalls, the error says so, unless it holds only the trees of a store. Those
// then have the error, since destinations can do without them.
func lockStateDirs(ctx context.Context, dirs []string) (lockedDirs, error) {
	l := locker{dirs: slices.Clone(dirs), created: map[string]string{}}
	for {
		err := waiting.For(ctx, l.try)
		_, isStalled := errors.AsType[*waiting.StalledError](err)
		switch {
		case err == nil:
			l.held.begin()
			return l.held, nil
		case !isStalled:
			return lockedDirs{}, err
		case holdsTrees(l.dirs[0]) && l.treesErr == nil:
			l.treesErr = err
		default:
			return lockedDirs{}, hint.With(err, "resume or end that process, and run again; nothing was changed")
		}
	}
}

func holdsTrees(dir string) bool { return filepath.Base(dir) == treesName }

// A locker has what one call of lockStateDirs remembers between its tries.
type locker struct {
	// dirs has the one that was busy last at its front, so that a long wait takes no
	// other lock.
	dirs []string
	// created has the [stateDir.created] of each directory.
	created  map[string]string
	vanished int
	// treesErr says why the trees of a store are no longer waited for.
	treesErr error
	held     lockedDirs
}

// try takes all locks, or else none. It then returns the one that is busy.
func (l *locker) try() (*waiting.Lock, error) {
	l.held = lockedDirs{states: map[string]*stateDir{}}
	locks := disk.LockSet{MaxOpen: disk.KeptOpen()}
	var byIdentity disk.FileMap[*stateDir]
	for i, dir := range l.dirs {
		if l.held.states[dir] != nil || l.tryOne(dir, &locks, &byIdentity) {
			continue
		}
		for _, s := range l.held.locked {
			s.lock.Release()
		}
		if len(l.held.locked) > 0 {
			// Two runs that each had a lock of the other's must not meet again.
			time.Sleep(rand.N(20 * time.Millisecond))
		}
		l.dirs[0], l.dirs[i] = dir, l.dirs[0]
		return &waiting.Lock{Subject: dir, NotePath: joinUncleaned(dir, noteName)}, nil
	}
	return nil, nil
}

// tryOne adds a directory to those held, with its lock or with an error. It reports false
// if the directory must be tried again.
func (l *locker) tryOne(dir string, locks *disk.LockSet, byIdentity *disk.FileMap[*stateDir]) bool {
	s := &stateDir{dir: dir, created: l.created[dir], aliases: map[string]bool{}}
	l.held.states[dir] = s
	if holdsTrees(dir) && l.treesErr != nil {
		s.err = l.treesErr
		return true
	}
	err := s.create()
	l.created[dir] = s.created
	if err == nil {
		if same, found := byIdentity.Get(s.info); found {
			l.held.states[dir] = same
			return true
		}
		s.lock, err = locks.Try(s.path(lockName), s.tempPath())
	}
	switch {
	case s.lock != nil:
		byIdentity.Add(s.info, s)
		l.held.locked = append(l.held.locked, s)
		return true
	case err == nil:
		return false // Another run has the lock.
	case errors.Is(err, fs.ErrNotExist) && l.vanished < maxVanished:
		// Another run removes a state directory that it leaves empty. The retries
		// are limited, since a drive that does not exist gives the same error.
		l.vanished++
		return false
	default:
		s.err = fault.Disk(err)
		return true
	}
}

// begin clears up after killed runs, and starts the notes that tell waiters of this one.
func (held *lockedDirs) begin() {
	var notes []string
	for _, s := range held.locked {
		s.recoverLeftovers()
		notes = append(notes, s.path(noteName))
	}
	held.stopNotes = heartbeat.Start(notes...)
}
