package modfetch

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/lock"
)

// Options configure a [Client]. Every zero value is a sound default.
type Options struct {
	// Getters maps the name of a getter, as in "git::", to its implementation.
	// None is built in, so that a program links only the protocols it wants.
	Getters map[string]getter.Getter
	// CacheDir defaults to $MODFETCH_CACHE_DIR, and then to "modfetch" under
	// the user's cache directory.
	CacheDir string
	// CacheMaxSize, unless zero, is how many bytes the cache may hold. Each run ends
	// by removing the least recently used items until the rest fit.
	CacheMaxSize int64
	// Mirrors are asked, in order, before the origin.
	Mirrors []Mirror

	// Link says when a destination is a link.
	Link dedup.LinkMode
	// Force sets [Request.Force] for every request.
	Force bool
	// KeepGit makes each destination of a whole repository a real clone.
	KeepGit bool
	// SkipEscapingLinks leaves out a link that leads out of its package, with a
	// warning, instead of failing the source.
	SkipEscapingLinks bool

	// Frozen fails a request whose Lock has no entry for it.
	Frozen bool
	// Offline never contacts an origin. Mirrors are still read.
	Offline bool
	// Policy, if set, has each request obey the modfetch.policy.hcl files in and above its Dir.
	// A request that they forbid fails with [getter.ErrPolicy].
	Policy *Policy
	// Insecure turns off the checking of TLS certificates.
	Insecure bool
	// Transport, if set, sends every HTTP request of the getters and mirrors, and of the
	// installer of providers. Proxies and certificates are then its business, whatever
	// Insecure and the environment say. git and hg are programs, and cannot use it.
	Transport http.RoundTripper
	// Environ, unless nil, takes the place of the process's environment for those, and
	// for git and hg. It has the form of [os.Environ].
	Environ []string

	// Jobs is the most remotes that are worked on at once. The default is 8.
	Jobs int
	// Attempts is how often a transient failure is tried. The default is 4, and for a
	// host that throttles as often as RetryTimeout allows.
	Attempts int
	// RetryTimeout is how long a host that throttles is tried, such as one that
	// answers 429 or 503. The default is a minute.
	RetryTimeout time.Duration
	// StallTimeout is how long a transfer may make no progress, and so may another
	// run that this one waits for.
	StallTimeout time.Duration
	// Limits bound each package.
	Limits getter.Limits

	// Logger receives diagnostics. The default discards them.
	Logger hclog.Logger
	// OnEvent receives progress. Calls never overlap, and the work waits for each, so it
	// must not use the client.
	OnEvent func(Event)
}

// A Policy says which policy files apply. The zero value takes those that are found. They
// are read again for each run.
type Policy struct {
	// Files apply to every request, besides those that are found.
	Files []string
}

// finder returns nil if there is no policy, and fails if a named file cannot be used.
func (p *Policy) finder() (*policy.Finder, error) {
	if p == nil {
		return nil, nil
	}
	paths := make([]string, len(p.Files))
	for i, name := range p.Files {
		var err error
		if paths[i], err = disk.Abs(name); err != nil {
			return nil, err
		}
	}
	finder := policy.NewFinder(paths)
	_, err := finder.For()
	return finder, err
}

// forRemotes returns the part of the options that says how remotes are asked.
func (o Options) forRemotes() remote.Config {
	config := remote.Config{
		Getters: o.Getters, Jobs: o.Jobs, Events: &remote.Events{Logger: o.Logger},
		Retry: retry.Policy{Attempts: o.Attempts, Timeout: o.RetryTimeout, Hosts: new(pace.Hosts)},
		Env: getter.Env{
			Logger: o.Logger, Limits: o.Limits, StallTimeout: o.StallTimeout,
			Transport: environ.Comparable(o.Transport), Environ: slices.Clone(o.Environ),
			Insecure: o.Insecure, Offline: o.Offline, WillClone: o.KeepGit,
		},
	}
	for i, mirror := range o.Mirrors {
		config.Mirrors = append(config.Mirrors, remote.NewMirror(i, mirror))
	}
	if o.OnEvent != nil {
		config.Events.Report = func(e remote.Event) {
			o.OnEvent(Event{Kind: EventKind(e.Kind), Remote: e.Remote, Bytes: e.Bytes, Total: e.Total, Err: e.Err, Holder: e.Holder, requests: e.Requests})
		}
	}
	return config
}

// A Mirror supplies snapshots in place of their origins. Package mirror
// implements it. The pipeline checks whatever it delivers against the digest,
// and retries a [getter.TransientError].
type Mirror interface {
	// Index returns the entries that the mirror was seeded with. Where several
	// have one source, the first is used.
	Index(ctx context.Context) ([]lock.Entry, error)
	// Fetch writes the snapshot with the given digest to tree. It fails with
	// getter.ErrNotFound if it has none.
	Fetch(ctx context.Context, digest dedup.Digest, tree getter.Tree) error
}

// adaptedMirrors returns the mirrors with the options' Transport and Environ.
func (o Options) adaptedMirrors() (mirrors []Mirror, err error) {
	mirrors = slices.Clone(o.Mirrors)
	for i, mirror := range mirrors {
		if adaptable, ok := hidden.As[adaptableMirror](mirror); ok && (o.Transport != nil || o.Environ != nil) {
			if mirrors[i], err = adaptable.Adapt(mirror, o.Transport, o.Environ); err != nil {
				return nil, err
			}
		}
	}
	return mirrors, nil
}

// An adaptableMirror was opened before its client, and takes the client's settings.
type adaptableMirror interface {
	Adapt(mirror Mirror, transport http.RoundTripper, environment []string) (Mirror, error)
}

// An Event reports progress on one remote or mirror.
type Event struct {
	Kind EventKind
	// Remote is the remote's address, without secrets. In an EventWait it may also
	// name a directory or a file.
	Remote string
	// Bytes is how much has arrived from it so far. A download that resumes goes on
	// from what it had.
	Bytes int64
	// Total is what Bytes will come to, or zero while that is unknown, as it always is
	// for git. It grows if another download from the remote begins.
	Total int64
	// Err is the failure that an EventRetry follows, or why a request waits for its turn.
	Err error
	// Holder names the process that an EventWait is for.
	Holder string

	requests *[]string
}

// Requests names the requests that the work is for: each by its Name, or else by its
// absolute Dest, or else by its address without secrets. There are none for an EventWait,
// a provider or the index of a mirror.
func (e Event) Requests() []string {
	if e.requests == nil {
		return nil
	}
	return slices.Clone(*e.requests)
}

// An EventKind says what an [Event] reports. More kinds may be added.
type EventKind string

// The kinds of event. Work on a remote begins with EventResolve or EventFetch,
// and ends with EventDone.
const (
	EventResolve  EventKind = "resolve"
	EventFetch    EventKind = "fetch"
	EventProgress EventKind = "progress"
	EventRetry    EventKind = "retry"
	EventDone     EventKind = "done"
	// EventWait says that the run has waited a second for another that uses the same
	// remote, workspace or file. It may come at any time.
	EventWait EventKind = "wait"
)
