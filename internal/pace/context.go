package pace

import (
	"context"
	"slices"
	"sync"
	"time"
)

// reportInterval is the least time between two reports to one caller, which may have
// dozens of requests waiting.
const reportInterval = 5 * time.Second

// Rules say how the requests of one call to a getter or mirror are paced. They travel
// in its context, since requests are made far below the code that knows the client.
type Rules struct {
	// Hosts may be nil, in which case nothing is paced.
	Hosts *Hosts
	// Patient is set if the caller keeps trying a host that throttles. Only then are its
	// requests held back while the host refuses those of others.
	Patient bool
	// Report, if set, is told of a wait that has lasted a second. pause is how much
	// longer it is known to last.
	Report func(reason error, pause time.Duration)
}

// A caller is the state of one call.
type caller struct {
	Rules

	mu         sync.Mutex
	reportedAt time.Time
	// refusedBy is the host that last refused a request or held one back.
	refusedBy  *pacer
	answeredBy []*pacer
}

type callerKey struct{}

// WithRules returns a context whose requests are paced by rules.
func WithRules(ctx context.Context, rules Rules) context.Context {
	return context.WithValue(ctx, callerKey{}, &caller{Rules: rules})
}

// IsPaced reports whether ctx comes from [WithRules].
func IsPaced(ctx context.Context) bool { return ctx.Value(callerKey{}) != nil }

func callerOf(ctx context.Context) *caller {
	if c, ok := ctx.Value(callerKey{}).(*caller); ok {
		return c
	}
	return &caller{}
}

// Report tells the caller of a wait, unless it has just been told of another.
func Report(ctx context.Context, reason error, pause time.Duration) {
	c := callerOf(ctx)
	c.mu.Lock()
	isDue := time.Since(c.reportedAt) >= reportInterval
	if isDue {
		c.reportedAt = time.Now()
	}
	c.mu.Unlock()
	if isDue && c.Report != nil {
		c.Report(reason, pause)
	}
}

// GiveUp records that the host which last refused the caller has been tried for long
// enough. Otherwise each of hundreds of sources would wait as long again.
func GiveUp(ctx context.Context) {
	if p := callerOf(ctx).lastRefusedBy(); p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.givenUp = true
		p.wake()
	}
}

// HasGivenUp reports whether any caller has given up on the host that last refused this
// one, and the host has not recovered since.
func HasGivenUp(ctx context.Context) bool {
	p := callerOf(ctx).lastRefusedBy()
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.givenUp
}

// Succeeded records that the hosts which have answered the caller gave it all that it wanted.
func Succeeded(ctx context.Context) {
	c := callerOf(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.answeredBy {
		p.successes.Add(1)
	}
}

// Successes counts the calls of [Succeeded] for the host that last refused the caller.
func Successes(ctx context.Context) int64 {
	p := callerOf(ctx).lastRefusedBy()
	if p == nil {
		return 0
	}
	return p.successes.Load()
}

func (c *caller) lastRefusedBy() *pacer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusedBy
}

func (c *caller) addAnsweredBy(p *pacer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.answeredBy, p) {
		c.answeredBy = append(c.answeredBy, p)
	}
}

func (c *caller) setRefusedBy(p *pacer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusedBy = p
}
