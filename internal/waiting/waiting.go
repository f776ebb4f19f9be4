// Package waiting keeps a run from waiting for another process in silence, or for ever.
//
// Whoever holds a lock keeps a [Note] that says who it is and whether it advances.
// Whoever wants the lock calls [For], which reads that note.
package waiting

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/parallel"
)

const (
	// pollInterval is how often a busy lock is tried.
	pollInterval = 10 * time.Millisecond
	// silentTime is how long a wait may last before it is reported.
	silentTime = time.Second
)

// Rules say how a run waits. They travel in its context, since locks are taken far
// below the functions that know the run's options.
type Rules struct {
	// StallTimeout is how long a holder may make no progress. Zero is the default.
	StallTimeout time.Duration
	// Report, if set, is told once of each wait that has lasted a second.
	Report func(subject, holder string)
}

type rulesKey struct{}

// WithRules returns a context in which [For] obeys rules.
func WithRules(ctx context.Context, rules Rules) context.Context {
	return context.WithValue(ctx, rulesKey{}, rules)
}

// A Lock describes what is waited for.
type Lock struct {
	// Subject is what the lock protects, as a user would name it.
	Subject string
	// NotePath is where the holder keeps its note.
	NotePath string
}

// A StalledError says that the holder of a lock has stopped making progress.
type StalledError struct {
	Subject, Holder string
	Timeout         time.Duration
}

func (e *StalledError) Error() string {
	return fmt.Sprintf("%s is held by %s, which has made no progress for %s", e.Subject, e.Holder, e.Timeout)
}

// For calls try until it has taken its locks, which it says by returning no lock that
// is busy. It fails with a [*StalledError] once no holder has made progress for the
// stall timeout. A change of holder is no progress, or else runs behind a hung server
// would time out one after another.
func For(ctx context.Context, try func() (busy *Lock, err error)) error {
	rules, _ := ctx.Value(rulesKey{}).(Rules)
	timeout := cmp.Or(rules.StallTimeout, getter.DefaultStallTimeout)
	began := time.Now()
	var watch watcher
	reported := rules.Report == nil
	for {
		busy, err := try()
		if busy == nil || err != nil {
			return err
		}
		holder, idle := watch.look(busy.NotePath)
		if idle > timeout {
			return &StalledError{Subject: busy.Subject, Holder: holder, Timeout: timeout}
		}
		if !reported && time.Since(began) >= silentTime {
			rules.Report(busy.Subject, holder)
			reported = true
		}
		if err := parallel.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

type unlockKey struct{}

// WithUnlock returns a context in which [Unlock] calls unlock. It is for a lock that its
// holder can do without.
func WithUnlock(ctx context.Context, unlock func()) context.Context {
	return context.WithValue(ctx, unlockKey{}, unlock)
}

// Unlock gives up such a lock, if there is one, before a wait that may be long.
func Unlock(ctx context.Context) {
	if unlock, ok := ctx.Value(unlockKey{}).(func()); ok {
		unlock()
	}
}
