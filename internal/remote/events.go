package remote

import (
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/retry"
)

// The kinds of event, as modfetch.EventKind has them.
const (
	EventResolve  = "resolve"
	EventFetch    = "fetch"
	EventProgress = "progress"
	EventRetry    = "retry"
	EventDone     = "done"
	EventWait     = "wait"
)

// An Event is a modfetch.Event, which documents its fields.
type Event struct {
	Kind, Remote, Holder string
	Bytes, Total         int64
	Err                  error
	// Requests is nil if the work is for none. The list never changes.
	Requests *[]string
}

// Requests names the requests that one piece of work serves.
type Requests struct{ Names []string }

// progressInterval is the least time between two EventProgress of one remote.
const progressInterval = 50 * time.Millisecond

// Events reports the progress of one client's remotes and mirrors.
type Events struct {
	Logger hclog.Logger
	// Report may be nil. Its calls never overlap.
	Report func(Event)

	mu   sync.Mutex
	open map[string]*Progress
}

// Wait reports that the run has waited a second for subject, which holder has.
func (e *Events) Wait(subject, holder string) {
	e.Logger.Info("waiting", "for", subject, "holder", holder)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Report != nil {
		e.Report(Event{Kind: EventWait, Remote: subject, Holder: holder})
	}
}

// A Progress is the work on one remote, from its first event to EventDone.
type Progress struct {
	events *Events
	remote string

	// The lock of events guards these.
	holders    int
	begun      bool
	bytes      int64
	transfers  transfers
	reportedAt time.Time
	requests   map[*Requests]bool
	names      *[]string
}

// Track returns the progress of a remote, which the caller must release. The remote
// is done when all who track it have released it. Until then its events name the requests.
func (e *Events) Track(remote string, requests ...*Requests) *Progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		e.open = map[string]*Progress{}
	}
	if e.open[remote] == nil {
		e.open[remote] = &Progress{events: e, remote: remote, requests: map[*Requests]bool{}}
	}
	e.open[remote].holders++
	e.open[remote].addNames(requests)
	return e.open[remote]
}

// addNames needs the lock of events.
func (p *Progress) addNames(groups []*Requests) {
	for _, group := range groups {
		if group == nil || p.requests[group] {
			continue
		}
		p.requests[group] = true
		var names []string
		if p.names != nil {
			names = *p.names
		}
		names = append(names, group.Names...) // Earlier events keep their shorter list.
		p.names = &names
	}
}

// Release ends the caller's part in the work.
func (p *Progress) Release() {
	p.events.mu.Lock()
	defer p.events.mu.Unlock()
	p.holders--
	if p.holders > 0 {
		return
	}
	delete(p.events.open, p.remote)
	if p.begun {
		p.report(EventDone, nil)
	}
}

// Begin reports EventResolve or EventFetch.
func (p *Progress) Begin(kind string) {
	p.events.Logger.Debug(kind, "remote", p.remote)
	p.events.mu.Lock()
	defer p.events.mu.Unlock()
	p.report(kind, nil)
}

// Add reports that n more bytes have arrived.
func (p *Progress) Add(n int64) {
	if p.events.Report == nil {
		return
	}
	p.events.mu.Lock()
	defer p.events.mu.Unlock()
	p.bytes += n
	if time.Since(p.reportedAt) >= progressInterval {
		p.reportedAt = time.Now()
		p.report(EventProgress, nil)
	}
}

// policy returns a copy of base that reports its pauses. scrub removes the secrets
// from the text of a failure.
func (p *Progress) policy(base retry.Policy, scrub func(string) string) retry.Policy {
	base.OnRetry = func(err error, pause time.Duration) {
		err = fault.Rewrite(err, scrub)
		p.events.Logger.Info("trying again", "remote", p.remote, "after", pause.Round(time.Millisecond), "error", err)
		p.events.mu.Lock()
		defer p.events.mu.Unlock()
		p.report(EventRetry, err)
	}
	return base
}

// report needs the lock of events.
func (p *Progress) report(kind string, err error) {
	p.begun = true
	if p.events.Report != nil {
		p.events.Report(Event{Kind: kind, Remote: p.remote, Bytes: p.bytes, Total: p.transfers.total(), Err: err, Requests: p.names})
	}
}
