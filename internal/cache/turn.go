package cache

import (
	"context"
	"errors"
	"sync"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/waiting"
)

// A turn lets runs download to one directory one after another.
type turn struct {
	remote remoteDir

	mu   sync.Mutex
	lock *flock.Flock
	note *waiting.Note
}

// Lock waits for the remote's lock, and reports whether another run had it. If that run
// has stalled, the error is a [*waiting.StalledError], and the caller may go on without
// the lock. This run then waits for that remote no more.
func (t *turn) Lock(ctx context.Context, subject string) (wasBusy bool, err error) {
	if t.remote.path == "" {
		return false, nil
	}
	_, hasStalled := t.remote.cache.stalled.Load(t.remote.path)
	err = waiting.For(ctx, func() (*waiting.Lock, error) {
		lock, err := tryLockRemote(t.remote.path)
		if lock != nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.lock, t.note = lock, waiting.NewNote(t.remote.join(holderName))
		}
		if lock != nil || err != nil || hasStalled {
			return nil, t.remote.cache.explain(err)
		}
		wasBusy = true
		return &waiting.Lock{Subject: subject, NotePath: t.remote.join(holderName)}, nil
	})
	if _, isStalled := errors.AsType[*waiting.StalledError](err); isStalled {
		t.remote.cache.stalled.Store(t.remote.path, true)
	}
	return wasBusy, err
}

// Advance tells the runs that wait for the lock that this one makes progress.
func (t *turn) Advance() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.note != nil {
		t.note.Advance()
	}
}

// Unlock gives up the lock, if it is held.
func (t *turn) Unlock() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lock != nil {
		t.note.Remove()
		_ = t.lock.Close() // The lock is released even after an error.
		t.lock, t.note = nil, nil
	}
}
