package policy

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// A guard judges the addresses that a getter meets on its way. It travels in the context of
// the call, since they turn up far below the code that knows the request.
type guard struct {
	rules *Rules
	trail *Trail
	job   *getter.Job
	// atService is set while the paths of URLs are those of a server's API.
	atService bool
}

type guardKey struct{}

func guardOf(ctx context.Context) guard {
	g, _ := ctx.Value(guardKey{}).(guard)
	return g
}

func (g guard) in(ctx context.Context) context.Context { return context.WithValue(ctx, guardKey{}, g) }

// Guard returns a context in which the checks of this package go by r. They add to trail,
// unless that is nil.
func (r *Rules) Guard(ctx context.Context, trail *Trail) context.Context {
	return guard{rules: r, trail: trail}.in(ctx)
}

// ForJob returns a context whose checks are noted as those of one job.
func ForJob(ctx context.Context, job *getter.Job) context.Context {
	g := guardOf(ctx)
	g.job = job
	return g.in(ctx)
}

// AtService returns a context for requests to the API of a registry. Their paths are not
// those of a package, so only their servers are judged.
func AtService(ctx context.Context) context.Context {
	g := guardOf(ctx)
	g.atService = true
	return g.in(ctx)
}

// LimitsServers is [Rules.LimitsServers] for the rules of ctx.
func LimitsServers(ctx context.Context) bool { return guardOf(ctx).rules.LimitsServers() }

// CheckURL judges a URL that a server has named, before it is requested.
func CheckURL(ctx context.Context, what string, u *url.URL) error {
	g := guardOf(ctx)
	c := urlContact(what, u)
	c.serverOnly = g.atService
	g.trail.add(g.job, c.address)
	return g.rules.check(c)
}

// CheckRepositoryURL judges a URL that hg is about to request. No trail notes it.
func CheckRepositoryURL(ctx context.Context, what string, u *url.URL) error {
	c := urlContact(what, u)
	c.place.isRepository = true
	return guardOf(ctx).rules.check(c)
}

// CheckRepository judges an address that git is about to be given, as a submodule's is.
func CheckRepository(ctx context.Context, what, location string) error {
	g := guardOf(ctx)
	src, err := source.Parse("git::" + location)
	// git reads "//", "?" and "#" as parts of the path, so the source would be another address.
	isMisread := src.Subdir() != "" || strings.ContainsAny(location, "?#") || src.IsLocal() != strings.HasPrefix(location, "file://")
	if err != nil || isMisread {
		return Unjudgeable(ctx, what, "has an address in a form that cannot be judged")
	}
	c, isRemote := contactOf(what, src, "")
	if !isRemote {
		return nil
	}
	g.trail.add(g.job, src.String())
	return g.rules.check(c)
}

// Unjudgeable refuses what may contact any server, if the rules of ctx limit those.
func Unjudgeable(ctx context.Context, what, problem string) error {
	for _, f := range guardOf(ctx).rules.all() {
		if setting := f.serverSetting(); setting != "" {
			return &getter.PolicyError{File: f.path, Line: f.lines[setting], Rule: setting, Problem: what + " " + problem}
		}
	}
	return nil
}

// A Trail notes where else a getter went for each job, so that files in the cache can be
// judged by later rules. A step is a git address, or the scheme and host of a URL, and holds
// no secret. The zero value is ready for use, and safe for concurrent use.
type Trail struct {
	mu    sync.Mutex
	steps map[*getter.Job][]string
}

func (t *Trail) add(job *getter.Job, step string) {
	if t == nil || job == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.steps == nil {
		t.steps = map[*getter.Job][]string{}
	}
	if !slices.Contains(t.steps[job], step) {
		t.steps[job] = append(t.steps[job], step)
	}
}

// Of returns the steps of a job. redirects are the sources that led to it.
func (t *Trail) Of(job *getter.Job, redirects []source.Source) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	steps := slices.Clone(t.steps[job])
	for _, src := range redirects {
		if src.IsConcealed() {
			steps = append(steps, urlContact("", src.URL()).address)
		}
	}
	return steps
}

// CheckTrail judges the steps of an earlier download.
func (r *Rules) CheckTrail(steps []string) error {
	const what = "the cached copy was fetched through"
	for _, step := range steps {
		src, err := source.Parse(step)
		if err != nil {
			continue // The cache is damaged, which is no worse than a note that is lost.
		}
		c, isRemote := contactOf(what, src, "")
		c.address = strings.TrimSuffix(c.address, "/") + ", which"
		c.serverOnly = !strings.HasPrefix(step, "git::")
		if err := r.check(c); isRemote && err != nil {
			return err
		}
	}
	return nil
}
