package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/pace"
)

const (
	defaultAttempts = 4
	defaultTimeout  = time.Minute
	// The pause between attempts doubles from firstPause up to longestPause. The pacer
	// spares a host that throttles, so its pauses stop at longestThrottledPause.
	firstPause            = 250 * time.Millisecond
	longestPause          = 8 * time.Second
	longestThrottledPause = 3 * time.Second
	// longestRetryAfter is the longest pause that a server may ask for, unless the policy
	// has a timeout.
	longestRetryAfter = 2 * time.Minute
	// leastAdvance is how many bytes further than ever a transfer must come to count as
	// advancing. A server that sends a few bytes a connection would take for ever.
	leastAdvance = 64 << 10
)

// Resumable adds to err that its transfer has kept that many bytes, counted from its very
// start, which the next attempt need not move again.
func Resumable(err error, kept int64) error { return &resumableError{err, kept} }

type resumableError struct {
	error
	kept int64
}

func (e *resumableError) Unwrap() error { return e.error }

// WrongResume marks the failure of a transfer that was resumed, and whose start has been
// thrown away. It is tried once more, whatever the attempts, and then err is final.
func WrongResume(err error) error { return &getter.TransientError{Err: &wrongResumeError{err}} }

type wrongResumeError struct{ error }

func (e *wrongResumeError) Unwrap() error { return e.error }

// A history is the failures of one item since it last advanced.
type history struct {
	// failures counts those that use up attempts.
	failures int
	backoff  time.Duration
	// spent is how much of the timeout it has used.
	spent time.Duration
	last  refusal
	// hadLastChance is set once it was let through to a host that is given up.
	hadLastChance bool
	// kept is how far the transfer had come when it last advanced.
	kept int64
	// hasRestarted is set once a wrong resume has sent it back to zero.
	hasRestarted bool
}

// A refusal is an attempt that ended because its host throttles.
type refusal struct {
	at time.Time
	// successes is the host's count at that time.
	successes int64
	// pause is zero for a request that was only held back.
	pause time.Duration
}

// next takes in the outcome of an attempt. It returns the pause before the next one, or
// the error to end with.
func (h *history) next(ctx context.Context, p Policy, err error) (pause time.Duration, final error) {
	if err == nil {
		pace.Succeeded(ctx)
	}
	transient, isTransient := errors.AsType[*getter.TransientError](err)
	if !isTransient || ctx.Err() != nil {
		return 0, err
	}
	if resumable, ok := errors.AsType[*resumableError](err); ok && resumable.kept >= h.kept+leastAdvance {
		*h = history{kept: resumable.kept, hasRestarted: h.hasRestarted}
	}
	if _, isWrong := errors.AsType[*wrongResumeError](err); isWrong && h.hasRestarted {
		return 0, transient.Err
	} else if isWrong {
		*h = history{hasRestarted: true}
		return 0, nil
	}
	throttled := errors.Is(err, pace.ErrThrottled)
	heldBack := errors.Is(err, pace.ErrHeldBack)

	longestWait := max(p.Timeout, longestRetryAfter)
	if throttled && !heldBack && p.Timeout > 0 {
		longestWait = p.Timeout
	}
	if transient.RetryAfter > longestWait {
		pace.GiveUp(ctx)
		advice := fmt.Sprintf("the server asks for a pause of %s; try again after it, or allow for it with {}", transient.RetryAfter.Round(time.Second))
		return 0, hint.With(err, advice, hint.RetryTimeout)
	}

	h.backoff = min(cmp.Or(2*h.backoff, firstPause), longestPause)
	if throttled && p.Attempts == 0 {
		h.backoff = min(h.backoff, longestThrottledPause)
	} else if final := h.useAttempt(p, err); final != nil {
		return 0, final
	}
	pause = h.backoff + rand.N(h.backoff/2)
	hasTimeout := throttled && (p.Attempts == 0 || p.Timeout > 0)
	if !hasTimeout {
		return max(pause, transient.RetryAfter), nil
	}

	timeout := cmp.Or(p.Timeout, defaultTimeout)
	h.spend(pace.Successes(ctx))
	left := timeout - h.spent
	hasTime := left > 0 && !pace.HasGivenUp(ctx)
	switch {
	case hasTime && heldBack:
		return transient.RetryAfter, nil
	case hasTime:
		h.last.pause = max(min(pause, left), transient.RetryAfter)
		return h.last.pause, nil
	}
	pace.GiveUp(ctx)
	if heldBack && !h.hadLastChance {
		// The host may refuse only others. Now that it is given up, the request goes out.
		h.hadLastChance = true
		return 0, nil
	}
	return 0, hint.With(fmt.Errorf("gave up, since the host throttles for more than %s: %w", timeout, err),
		"try again later, or wait longer with {}", hint.RetryTimeout)
}

// spend counts the time since the last refusal. If the host has served others meanwhile,
// only the item's own pause counts: a run of thousands of sources may stand in line at a
// slow host for longer than the timeout.
func (h *history) spend(successes int64) {
	switch {
	case h.last.at.IsZero():
	case successes == h.last.successes:
		h.spent += time.Since(h.last.at)
	default:
		h.spent += h.last.pause
	}
	h.last = refusal{at: time.Now(), successes: successes}
}

// useAttempt returns the error to end with if that was the last one.
func (h *history) useAttempt(p Policy, err error) error {
	h.failures++
	switch {
	case h.failures < cmp.Or(p.Attempts, defaultAttempts):
		return nil
	case h.failures > 1:
		return fmt.Errorf("gave up after %d attempts: %w", h.failures, err)
	}
	return err
}
