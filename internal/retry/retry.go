// Package retry holds the one policy for trying again after a transient failure.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/parallel"
)

const (
	defaultAttempts = 4
	// The pause between attempts doubles from firstPause up to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 8 * time.Second
	// longestRetryAfter is the longest pause that a server may ask for.
	longestRetryAfter = 2 * time.Minute
)

// A Policy says how often to try. The zero value is a sound default.
type Policy struct {
	Attempts int
	// Timeout is how long a host that throttles is tried.
	Timeout time.Duration
	// Hosts paces the calls that are made with [Policy.Context].
	Hosts *pace.Hosts
	// OnRetry, if set, is told of a failure and of the pause that follows it.
	OnRetry func(err error, pause time.Duration)
}

// Context returns the context for the calls of a getter or mirror, in which their
// requests are paced. OnRetry is also told when they wait long for their turn.
func (p Policy) Context(ctx context.Context) context.Context {
	return pace.NewContext(ctx, p.Hosts, p.OnRetry)
}

// Do calls try until it works, fails for good, or has used up its attempts. Only a
// [getter.TransientError] is worth another attempt.
func (p Policy) Do(ctx context.Context, try func() error) error {
	return p.Each(ctx, 1, func([]int) []error { return []error{try()} })[0]
}

// Each is Do for count items that are tried together. try gets the indexes of the
// items that are left, and returns an error or nil for each of those.
func (p Policy) Each(ctx context.Context, count int, try func(indexes []int) []error) []error {
	errs := make([]error, count)
	left := make([]int, count)
	for i := range left {
		left[i] = i
	}
	backoff := firstPause
	for attempt := 1; len(left) > 0; attempt++ {
		if ctx.Err() != nil {
			for _, i := range left {
				errs[i] = ctx.Err()
			}
			break
		}
		var again []int
		pause := backoff + rand.N(backoff/2)
		for n, err := range try(left) {
			errs[left[n]] = err
			transient, isTransient := errors.AsType[*getter.TransientError](err)
			switch {
			case !isTransient || ctx.Err() != nil:
			case transient.RetryAfter > longestRetryAfter:
				errs[left[n]] = getter.WithHint(err, fmt.Sprintf("the server asks for a pause of %s; try again after it", transient.RetryAfter.Round(time.Second)))
			case attempt < cmp.Or(p.Attempts, defaultAttempts):
				again = append(again, left[n])
				pause = max(pause, transient.RetryAfter)
			case attempt > 1:
				errs[left[n]] = fmt.Errorf("gave up after %d attempts: %w", attempt, err)
			}
		}
		left = again
		if len(left) > 0 {
			p.wait(ctx, errs[left[0]], pause)
		}
		backoff = min(2*backoff, longestPause)
	}
	return errs
}

func (p Policy) wait(ctx context.Context, err error, pause time.Duration) {
	if p.OnRetry != nil {
		p.OnRetry(err, pause)
	}
	_ = parallel.Sleep(ctx, pause) // The next attempt sees that ctx has ended.
}
