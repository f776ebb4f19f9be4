package modfetch

import (
	"context"
	"errors"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fallback"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/place"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/store"
)

// A Run is a series of batches that see the same world: within it each source is
// resolved once. It serves callers that learn what else they need from what they
// have fetched. What it has acquired stays readable until it is closed, even if
// the cache is pruned.
//
// It is safe for concurrent use. Callers share the work that they have in common,
// and one whose context ends fails no other.
type Run struct {
	forProviders
	client   *Client
	planner  plan.Planner
	cache    *cache.Cache
	resolver *resolve.Resolver
	acquirer *acquire.Acquirer
	placer   place.Placer
	// snapshots resolves and acquires each distinct task once. The tasks of one remote
	// go through both stages together, and wait for those of no other.
	snapshots batch.Queue[plan.Key, plan.Task, acquire.Snapshot]
}

// forProviders lends the cache and the remotes of a run to the installer of providers.
type forProviders = hidden.Field[remote.Session]

// Place is the whole pipeline. It returns a result for each request, in order.
// Content that the requests want several times is copied once.
func (r *Run) Place(ctx context.Context, requests ...Request) []Result {
	return r.place(ctx, r.client.planPlacing(r.planner, requests))
}

func (r *Run) place(ctx context.Context, tasks []plan.Task) []Result {
	snapshots := r.snapshotsOf(ctx, tasks)
	placements := r.placer.Place(r.client.remotes.WaitingContext(ctx), snapshots)
	results := make([]Result, len(tasks))
	for i := range tasks {
		results[i] = placedResult(snapshots[i], placements[i])
	}
	return results
}

// snapshotsOf returns a snapshot for each task, in order. The queue calls
// resolveAndAcquire for those that the run has not seen yet.
func (r *Run) snapshotsOf(ctx context.Context, tasks []plan.Task) []acquire.Snapshot {
	shared := fallback.Each(r.client.remotes.WaitingContext(ctx), batch.Filter(tasks, isValid), r.snapshots.Do)
	snapshots := make([]acquire.Snapshot, len(tasks))
	for i, task := range tasks {
		if task.Err != nil {
			snapshots[i] = acquire.Failed(task, task.Err)
			continue
		}
		snapshots[i] = shared[0].For(task, r.client.opts.SkipEscapingLinks)
		shared = shared[1:]
	}
	return snapshots
}

// resolveAndAcquire takes the tasks of one remote through the two middle stages.
func (r *Run) resolveAndAcquire(ctx context.Context, tasks []plan.Task) []acquire.Snapshot {
	progress := r.client.remotes.Events.Track(tasks[0].Wanted.Remote())
	defer progress.Release()

	resolutions := r.resolver.Resolve(ctx, tasks, resolve.ToFetch)
	return r.acquirer.Acquire(ctx, resolutions)
}

// Acquire brings each request's snapshot into the cache, and places nothing.
// [Result.Files] reads it.
func (r *Run) Acquire(ctx context.Context, requests ...Request) []Result {
	return batch.Map(r.snapshotsOf(ctx, tasksOf(r.planner, requests)), acquiredResult)
}

// Resolve says what each request stands for: the version, location and pin in
// [Result.Entry], and in [Result.From] who said so. It needs no destination, and a
// later call of this run gets the same pin.
//
// It downloads no package, unless the protocol has no other way to a pin, as with an
// HTTP archive without a checksum. So the entry has a digest only then, or if a lock,
// a mirror's index or the cache gave the answer.
func (r *Run) Resolve(ctx context.Context, requests ...Request) []Result {
	return r.resolve(ctx, tasksOf(r.planner, requests))
}

func (r *Run) resolve(ctx context.Context, tasks []plan.Task) []Result {
	resolved := fallback.Each(ctx, tasks, func(ctx context.Context, tasks []plan.Task) []acquire.Snapshot {
		return batch.Map(r.resolver.Resolve(ctx, tasks, resolve.ToReport), acquire.WithoutFiles)
	})
	results := batch.Map(resolved, func(s acquire.Snapshot) Result { return resolvedResult(s.Resolution) })

	var unpinned []int
	for i, result := range results {
		if result.Err == nil && result.Entry.Pin == "" && result.Entry.Digest == "" {
			unpinned = append(unpinned, i)
		}
	}
	for n, snapshot := range r.snapshotsOf(ctx, batch.Pick(tasks, unpinned)) {
		results[unpinned[n]] = acquiredResult(snapshot)
	}
	return results
}

// Begin starts a run, which the caller must close.
func (c *Client) Begin(ctx context.Context) (*Run, error) {
	link, err := dedup.ParseLinkMode(string(c.opts.Link)) // WithLink has not checked it.
	if err != nil {
		return nil, err
	}
	shared, err := cache.Open(c.remotes.WaitingContext(ctx), c.opts.CacheDir)
	if err != nil {
		return nil, err
	}
	remotes := remote.NewVisitor(c.remotes, shared)
	book := records.Book{Cache: shared, Logger: c.opts.Logger}

	r := &Run{client: c, planner: c.planner.ForRun(), cache: shared}
	r.forProviders = hidden.NewField(remote.Session{Visitor: remotes, Cache: shared, Link: link, Policies: r.planner.Policies})
	r.resolver = resolve.New(remotes, book)
	r.acquirer = acquire.New(store.Store(cache.Dir(c.opts.CacheDir)), shared, remotes, r.resolver, book)
	r.placer = place.Placer{
		Store: c.store, Link: link, Force: c.opts.Force, KeepGit: c.opts.KeepGit, Remotes: remotes,
		Acquire: func(ctx context.Context, requests []plan.Request) { r.snapshotsOf(ctx, r.planner.Plan(requests)) },
	}
	r.snapshots.Key = plan.Task.Key
	r.snapshots.Lane = func(task plan.Task) string { return remote.Name(task.Wanted) + task.Policy.ID() }
	r.snapshots.Work = r.resolveAndAcquire
	r.snapshots.Cancelled = acquire.Failed
	return r, nil
}

// Close ends the run. The files of its results can no longer be read.
func (r *Run) Close() error {
	err := r.acquirer.Close()
	r.client.limitCache(r.cache)
	return errors.Join(err, r.cache.Close())
}
