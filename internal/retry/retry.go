// Package retry holds the one policy for trying again after a transient failure.
//
// An ordinary failure gets a few attempts, so that a host which is not there fails within
// seconds. A host that throttles gets a time instead, and a transfer that advances starts
// its count afresh.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/waiting"
)

// A Policy says how often to try. The zero value is a sound default.
type Policy struct {
	// Attempts, if set, also bounds the attempts at a host that throttles.
	Attempts int
	// Timeout is how long a host that throttles is tried. The default is a minute, or no
	// limit if Attempts is set.
	Timeout time.Duration
	// Hosts paces the calls that are made with [Policy.Context].
	Hosts *pace.Hosts
	// OnRetry, if set, is told of a failure and of the pause that follows it.
	OnRetry func(err error, pause time.Duration)
}

type policyKey struct{}

// Context returns the context for the calls of a getter or mirror, in which their
// requests are paced. OnRetry is also told when they wait long for their turn. Give the
// same context to Do or Each, which learn from it which host has refused.
func (p Policy) Context(ctx context.Context) context.Context {
	ctx = context.WithValue(ctx, policyKey{}, p)
	return pace.WithRules(ctx, pace.Rules{Hosts: p.Hosts, Patient: p.Attempts == 0, Report: p.OnRetry})
}

// Do calls try until it works, fails for good, or has used up its attempts or its time.
// Only a getter.TransientError is worth another attempt.
func (p Policy) Do(ctx context.Context, try func() error) error {
	return p.Each(ctx, 1, func([]int) []error { return []error{try()} })[0]
}

// Each is Do for count items that are tried together. try gets the indexes of the
// items that are left, and returns an error or nil for each of those.
func (p Policy) Each(ctx context.Context, count int, try func(indexes []int) []error) []error {
	errs := make([]error, count)
	histories := make([]history, count)
	left := make([]int, count)
	for i := range left {
		left[i] = i
	}
	var wasHeldBack bool
	for len(left) > 0 {
		if ctx.Err() != nil {
			for _, i := range left {
				errs[i] = ctx.Err()
			}
			break
		}
		var again []int
		var longest time.Duration
		for n, err := range try(left) {
			i := left[n]
			pause, final := histories[i].next(ctx, p, err)
			errs[i] = final
			if err != nil && final == nil {
				errs[i], again, longest = err, append(again, i), max(longest, pause)
			}
		}
		left = again
		if len(left) == 0 {
			break
		}
		// Hundreds of sources may be held back every few seconds, so each says that once.
		heldBack := errors.Is(errs[left[0]], pace.ErrHeldBack)
		isRepeat := heldBack && wasHeldBack
		wasHeldBack = wasHeldBack || heldBack
		if p.OnRetry != nil && !isRepeat {
			p.OnRetry(errs[left[0]], longest)
		}
		_ = parallel.Sleep(ctx, longest) // The next attempt sees that ctx has ended.
	}
	return errs
}

// WhileThrottled repeats one request for as long as its host throttles and the policy of
// ctx allows. It is for a getter that makes thousands of requests in one attempt, which
// would never end if each refusal began it again.
func WhileThrottled[T any](ctx context.Context, request func() (T, error)) (T, error) {
	policy, hasPolicy := ctx.Value(policyKey{}).(Policy)
	var h history
	for {
		result, err := request()
		if err == nil {
			pace.Succeeded(ctx)
		}
		if !hasPolicy || policy.Attempts > 0 || !errors.Is(err, pace.ErrThrottled) {
			return result, err
		}
		pause, final := h.next(ctx, policy, err)
		if final != nil {
			return result, err // The host is given up, so the attempt is the last, and says why.
		}
		pace.Report(ctx, err, pause)
		waiting.Unlock(ctx)
		if err := parallel.Sleep(ctx, pause); err != nil {
			return result, err
		}
	}
}
