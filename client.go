// Package modfetch turns module source addresses into directories.
//
// A source resolves to a pin, a pin yields an immutable snapshot, and a snapshot
// is placed. This package takes a batch of requests through those steps: it asks
// each remote once for everything wanted from it, works on different remotes in
// parallel, and tries again after transient failures. A destination is always the
// whole old version or the whole new one.
//
// No getter is built in, so a program links only the protocols that it
// registers. The package has no global state, and never prints or exits.
package modfetch

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/place"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/stage"
)

// A Client fetches sources. It is safe for concurrent use, and any number of
// clients and processes may share one cache.
type Client struct {
	opts    Options
	store   *dedup.Store
	planner plan.Planner
	remotes remote.Config
}

// Fetch places each request's source in its destination, and returns a result
// for each, in order. One failure does not stop the others. The error is that of
// [Failures].
func (c *Client) Fetch(ctx context.Context, requests ...Request) ([]Result, error) {
	tasks := c.planPlacing(c.planner.ForRun(), requests)
	return c.inRun(ctx, tasks, func(run *Run) []Result { return run.place(ctx, tasks) })
}

// Resolve is [Run.Resolve] in a run of its own. The error is that of [Failures].
func (c *Client) Resolve(ctx context.Context, requests ...Request) ([]Result, error) {
	tasks := tasksOf(c.planner.ForRun(), requests)
	return c.inRun(ctx, tasks, func(run *Run) []Result { return run.resolve(ctx, tasks) })
}

// inRun calls do in a new run. If every task has failed already, it makes no cache.
func (c *Client) inRun(ctx context.Context, tasks []plan.Task, do func(*Run) []Result) ([]Result, error) {
	var run *Run
	var err error
	if slices.ContainsFunc(tasks, isValid) {
		run, err = c.Begin(ctx)
	}
	if run == nil {
		results := batch.Map(tasks, func(task plan.Task) Result { return plannedResult(task, cmp.Or(task.Err, err)) })
		return results, Failures(results)
	}
	defer run.Close()
	results := do(run)
	for i := range results {
		results[i].snapshot = nil // It cannot be read after the run.
	}
	return results, Failures(results)
}

func isValid(task plan.Task) bool { return task.Err == nil }

func tasksOf(planner plan.Planner, requests []Request) []plan.Task {
	return planner.Plan(batch.Map(requests, func(request Request) plan.Request { return plan.Request(request) }))
}

// planPlacing also fails the tasks whose destinations are invalid, collide or nest.
func (c *Client) planPlacing(planner plan.Planner, requests []Request) []plan.Task {
	return place.Check(c.store, tasksOf(planner, requests))
}

// Check finds what is wrong with requests as they are written: a bad address, an
// unknown getter, destinations that collide or nest, an entry that a frozen lock
// lacks, an address or an entry that the policy forbids. It makes no request and writes nothing.
func (c *Client) Check(requests ...Request) []Result {
	return batch.Map(c.planPlacing(c.planner.ForRun(), requests), func(task plan.Task) Result { return plannedResult(task, task.Err) })
}

// Verify compares each destination with the digest that its request's lock has.
// It makes no request and writes nothing. A destination that differs has an error
// that matches [getter.ErrIntegrity] and holds a [*dedup.Drift].
func (c *Client) Verify(ctx context.Context, requests ...Request) []Result {
	planner := c.planner
	planner.Policies = nil // Nothing is fetched.
	return batch.Map(place.Verify(ctx, c.store, tasksOf(planner, requests)), func(verdict place.Verdict) Result {
		result := plannedResult(verdict.Task, verdict.Err)
		result.Entry, result.Shared = verdict.Entry, verdict.Shared
		return result
	})
}

// Remove uninstalls what each request has placed, and nothing else. It needs only Dest,
// and for one of several merged sources, Merge with the Name or Source. What
// [Request.Keep] named at the install stays. Edits are refused unless forced.
//
// A Dest that does not exist is no failure. For one that modfetch has no record of, the
// error matches [dedup.ErrRefused] and [io/fs.ErrNotExist]. The error is that of [Failures].
func (c *Client) Remove(ctx context.Context, requests ...Request) ([]Result, error) {
	results := batch.Map(requests, func(request Request) Result {
		request.Force = request.Force || c.opts.Force
		return removedResult(place.Remove(c.remotes.WaitingContext(ctx), c.store, plan.Request(request)))
	})
	return results, Failures(results)
}

// Versions asks the origin of a request's source which versions it has, whatever
// version the request names. It downloads no package. It fails with
// [errors.ErrUnsupported] unless the getter is a [getter.VersionLister].
func (c *Client) Versions(ctx context.Context, request Request) ([]getter.Version, error) {
	task := c.planner.ForRun().WithPolicy(plan.Parse(plan.Request(request)), plan.Request(request))
	if task.Err != nil {
		return nil, task.Err
	}
	run, err := c.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	task.For = &remote.Requests{Names: []string{task.Name()}}
	versions, err := run.resolver.Versions(ctx, task)
	return versions, plannedResult(task, err).Err
}

// New checks the options and returns a client. It writes nothing.
func New(opts Options) (*Client, error) {
	var err error
	opts.Link, err = dedup.ParseLinkMode(string(opts.Link))
	if err != nil {
		return nil, err
	}
	negativeLimit := opts.Limits.MaxSize < 0 || opts.Limits.MaxEntries < 0 || opts.Limits.MaxWindow < 0 || opts.CacheMaxSize < 0
	if opts.Jobs < 0 || opts.Attempts < 0 || opts.RetryTimeout < 0 || opts.StallTimeout < 0 || negativeLimit {
		return nil, getter.Errorf(getter.ErrInvalid, "jobs, attempts, timeouts and limits cannot be negative")
	}
	opts.CacheDir, err = cacheDir(opts.CacheDir)
	if err != nil {
		return nil, err
	}
	opts.Mirrors, err = opts.adaptedMirrors()
	if err != nil {
		return nil, err
	}
	policies, err := opts.Policy.finder()
	if err != nil {
		return nil, err
	}
	opts.Getters = maps.Clone(opts.Getters)
	opts.Jobs = cmp.Or(opts.Jobs, 8)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, getter.DefaultStallTimeout)
	opts.Limits = getter.Limits(stage.LimitsOf(opts.Limits))
	if opts.Logger == nil {
		opts.Logger = hclog.NewNullLogger()
	}
	return &Client{
		opts: opts, store: dedup.NewStore(cache.Dir(opts.CacheDir)),
		planner: plan.Planner{Getters: opts.Getters, Frozen: opts.Frozen, Policies: policies, Environ: slices.Clone(opts.Environ)},
		remotes: opts.forRemotes(),
	}, nil
}

func cacheDir(chosen string) (string, error) {
	if dir := cmp.Or(chosen, os.Getenv("MODFETCH_CACHE_DIR")); dir != "" {
		return disk.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", hint.With(getter.Errorf(getter.ErrInvalid, "there is no cache directory: %w", err),
			"name one with {} or MODFETCH_CACHE_DIR", hint.CacheDir)
	}
	return disk.Abs(filepath.Join(dir, "modfetch"))
}

// WithOffline returns a client that differs from c only in [Options.Offline]. It costs
// next to nothing, so it may serve a single call. The two slow down together for a host
// that throttles, and their calls of [Options.OnEvent] never overlap.
func (c *Client) WithOffline(offline bool) *Client {
	changed := *c
	changed.opts.Offline, changed.remotes.Env.Offline = offline, offline
	return &changed
}

// WithFrozen is [Client.WithOffline] for [Options.Frozen].
func (c *Client) WithFrozen(frozen bool) *Client {
	changed := *c
	changed.opts.Frozen, changed.planner.Frozen = frozen, frozen
	return &changed
}

// WithLink is [Client.WithOffline] for [Options.Link]. If there is no such mode, the
// client's runs fail with [getter.ErrInvalid].
func (c *Client) WithLink(mode dedup.LinkMode) *Client {
	changed := *c
	changed.opts.Link = mode
	return &changed
}

// CacheDir returns the absolute path of the cache.
func (c *Client) CacheDir() string { return c.opts.CacheDir }

// Frozen reports [Options.Frozen], for callers that keep lock files.
func (c *Client) Frozen() bool { return c.opts.Frozen }
