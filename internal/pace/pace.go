// Package pace keeps a client from asking more of a host than the host admits.
//
// Every request, and every program that connects, first takes a [Turn] at its host and
// then says how it ended. A host that has never refused makes nobody wait, apart from the
// limit on ssh connections. After a refusal it gets fewer requests a second and fewer
// connections, and while it only refuses, one request at a time finds out whether it is
// back. Each answer raises the limits again.
//
// Package retry decides whether and when a source is tried again.
package pace

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modfetch/modfetch/getter"
)

const (
	// silentTime is how long a wait may last before it is reported.
	silentTime = time.Second
	// longestWait is how long a request waits for a host that refuses. After that it fails,
	// so that the caller waits between attempts, where it holds no lock.
	longestWait = 2 * time.Second
)

var (
	// ErrThrottled marks a host's way of saying "not now": a 429, a 503, or an ssh
	// handshake that it cut short.
	ErrThrottled = errors.New("the host throttles")
	// ErrHeldBack marks a request that was not sent because its host throttles. Such an
	// error matches ErrThrottled too.
	ErrHeldBack = errors.New("the request was held back")
)

// Throttled returns the transient error for a refusal. retryAfter may be zero.
func Throttled(err error, retryAfter time.Duration) error {
	return &getter.TransientError{Err: getter.Errorf(ErrThrottled, "%w", err), RetryAfter: retryAfter}
}

// A pacer gives out the turns at one host.
type pacer struct {
	host Host
	// Each of these holds a value while somebody is first in that line. A channel serves
	// those who wait to send in order.
	requestLine, connectionLine chan struct{}
	successes                   atomic.Int64

	mu sync.Mutex
	limits
	// round counts the slowdowns, and limitsRound is the first of the last series of
	// them. What was under way at a slowdown must not cause another, or undo it.
	round, limitsRound int
	open               int
	startedAt          time.Time
	// changed is closed, and replaced, when a wait may have become shorter.
	changed chan struct{}
}

func newPacer(host Host) *pacer {
	return &pacer{host: host, requestLine: make(chan struct{}, 1), connectionLine: make(chan struct{}, 1), changed: make(chan struct{})}
}

// A Turn is the right to one request or connection. Its holder must end it.
type Turn struct {
	// pacer is nil if nothing is paced.
	pacer        *pacer
	caller       *caller
	isConnection bool
	round        int
}

// Request waits for a turn to send one HTTP request. It fails with [ErrHeldBack] rather
// than wait long for a host that refuses.
func Request(ctx context.Context, host Host) (*Turn, error) { return take(ctx, host, false) }

// Connect is [Request] for a program that holds a connection until it ends. The number of
// those is limited too.
func Connect(ctx context.Context, host Host) (*Turn, error) { return take(ctx, host, true) }

// IsSlowed reports whether host has refused lately, so that it should be spared any
// connection that is not needed.
func IsSlowed(ctx context.Context, host Host) bool {
	p := callerOf(ctx).Hosts.pacerOf(host)
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forgetIfOld()
	return p.connections > 0
}

func take(ctx context.Context, host Host, isConnection bool) (*Turn, error) {
	caller := callerOf(ctx)
	t := &Turn{pacer: caller.Hosts.pacerOf(host), caller: caller, isConnection: isConnection}
	if t.pacer == nil {
		return t, nil
	}
	line := t.pacer.requestLine
	if isConnection {
		line = t.pacer.connectionLine
	}
	deadline := time.Now().Add(longestWait)
	reportTimer := time.NewTimer(silentTime)
	defer reportTimer.Stop()

	// Until the turn is first in line it waits for that, and from then on for the host.
	join := line
	var changed <-chan struct{}
	var due <-chan time.Time
	defer func() {
		if join == nil {
			<-line
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-reportTimer.C:
			Report(ctx, t.pacer.reasonToWait(), 0)
			continue
		case join <- struct{}{}:
			join = nil
		case <-changed:
		case <-due:
		}
		wait, err := t.tryToStart(deadline)
		switch {
		case err != nil:
			caller.setRefusedBy(t.pacer)
			return nil, err
		case wait == nil:
			return t, nil
		}
		changed, due = wait.changed, wait.due
	}
}

// A wait ends with either of its channels. due is nil if only a change can end it.
type wait struct {
	changed <-chan struct{}
	due     <-chan time.Time
}

// tryToStart returns nil if the turn has started, and otherwise what to wait for.
func (t *Turn) tryToStart(deadline time.Time) (*wait, error) {
	p := t.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forgetIfOld()

	var held time.Duration
	if t.caller.Patient {
		held = p.timeHeld()
	}
	// The answer to the request that is finding out whether the host is back may end the hold.
	isProbing := p.startedAt.After(p.refusedAt) && !p.givenUp
	if left := time.Until(deadline); isProbing && left > 0 && held > left {
		return &wait{p.changed, time.After(left)}, nil
	}
	if held > 0 && (p.givenUp || held > time.Until(deadline)) {
		return nil, Throttled(getter.Errorf(ErrHeldBack, "%s has refused other requests, so this one was not sent", p.host.Address), held)
	}
	if pause := max(held, time.Until(p.startedAt.Add(p.gap()))); pause > 0 {
		return &wait{p.changed, time.After(pause)}, nil
	}
	if t.isConnection {
		if p.open >= p.maxConnections(p.host) {
			return &wait{changed: p.changed}, nil
		}
		p.open++
	}
	t.round, p.startedAt = p.round, time.Now()
	return nil, nil
}

// timeHeld returns how much longer a host that refuses is to be left alone. It needs the lock.
func (p *pacer) timeHeld() time.Duration {
	held := time.Until(p.retryAt)
	// Once the host is given up, each source that is left gets its one attempt soon.
	if p.hold > 0 && !p.givenUp {
		held = max(held, p.hold-time.Since(p.refusedAt), p.hold-time.Since(p.startedAt))
	}
	return held
}

func (p *pacer) reasonToWait() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rate == 0 && p.connections == 0 {
		return fmt.Errorf("waiting for a turn at %s, which gets %d connections at a time", p.host.Address, sshConnections)
	}
	return fmt.Errorf("waiting for a turn at %s, which has asked for fewer requests", p.host.Address)
}

// wake needs the lock.
func (p *pacer) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// End gives the turn back with its outcome. Any error that is not transient, such as
// "not found", is an answer of the host.
func (t *Turn) End(err error) {
	p := t.pacer
	if p == nil {
		return
	}
	transient, isTransient := errors.AsType[*getter.TransientError](err)
	refused := isTransient && errors.Is(err, ErrThrottled)
	answered := !isTransient && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
	if refused {
		t.caller.setRefusedBy(p)
	} else if answered {
		t.caller.addAnsweredBy(p)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.wake()
	if t.isConnection {
		p.open--
	}
	if refused && transient.RetryAfter > max(time.Until(p.retryAt), 0) {
		p.retryAt = time.Now().Add(transient.RetryAfter)
	}
	switch {
	case refused && t.round == p.round:
		p.round++
		if p.hold == 0 {
			p.limitsRound = p.round
		}
		p.slowDown(p.host)
	case answered && t.round >= p.limitsRound:
		p.speedUp(p.host)
	}
}
