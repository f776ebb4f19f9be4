package modfetch

import (
	"context"
	"errors"
	"sync"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/lock"
)

// A Run is a series of batches that see the same world: within it each source is
// resolved once. It serves callers that learn what else they need from what they
// have fetched. It is safe for concurrent use, and keeps the cache from being
// pruned until it is closed.
type Run struct {
	client *Client
	cache  *cache.Cache
	// slots bounds the remotes that are worked on at once.
	slots chan struct{}

	indexOnce sync.Once
	index     *lock.File
	indexErr  error

	mu        sync.Mutex
	wants     map[wantKey]*want
	resolved  map[queryKey]getter.Query
	snapshots map[dedup.Digest]*opened
}

// Begin starts a run, which the caller must close.
func (c *Client) Begin(ctx context.Context) (*Run, error) {
	shared, err := cache.Open(ctx, c.opts.CacheDir)
	if err != nil {
		return nil, err
	}
	return &Run{
		client: c, cache: shared, slots: make(chan struct{}, c.opts.Jobs),
		wants: map[wantKey]*want{}, resolved: map[queryKey]getter.Query{}, snapshots: map[dedup.Digest]*opened{},
	}, nil
}

// Place is the whole pipeline. It returns a result for each request, in order.
// Content that the requests want several times is copied once.
func (r *Run) Place(ctx context.Context, requests ...Request) []Result {
	tasks := r.client.plan(requests)
	r.client.checkDestinations(tasks)
	r.acquire(ctx, tasks)
	r.place(ctx, tasks)
	return resultsOf(tasks)
}

// Acquire brings each request's snapshot into the cache, and places nothing.
// [Result.Files] reads it.
func (r *Run) Acquire(ctx context.Context, requests ...Request) []Result {
	tasks := r.client.plan(requests)
	r.acquire(ctx, tasks)
	return resultsOf(tasks)
}

// acquire finds each task's snapshot at the nearest supplier that has it.
func (r *Run) acquire(ctx context.Context, tasks []*task) {
	wants := r.claim(tasks)
	r.fromIndex(ctx, wants)
	r.fromCache(ctx, pending(wants))
	r.fromDestinations(ctx, pending(wants))
	r.fromMirrors(ctx, pending(wants))
	r.fromOrigins(ctx, pending(wants))
	r.checkUnbound(ctx, wants)
	for _, w := range wants {
		r.remember(w)
		r.compareLocal(ctx, w)
		close(w.done)
	}
	for _, t := range pendingTasks(tasks) {
		t.Err = r.client.conclude(ctx, t)
	}
}

// claim gives each task its want, and returns those that are new to the run.
// Others may still be in the works, in another call.
func (r *Run) claim(tasks []*task) (fresh []*want) {
	r.mu.Lock()
	defer r.mu.Unlock()
	mine := map[*want]bool{}
	for _, t := range pendingTasks(tasks) {
		key := t.want.key()
		if r.wants[key] == nil {
			r.wants[key], mine[t.want] = t.want, true
			fresh = append(fresh, t.want)
		}
		if t.want = r.wants[key]; mine[t.want] && t.Dest != "" {
			t.want.dests = append(t.want.dests, t.Dest)
		}
	}
	return fresh
}

// Close ends the run. The files of its results can no longer be read.
func (r *Run) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var errs []error
	for _, o := range r.snapshots {
		if o.snapshot != nil {
			errs = append(errs, o.snapshot.Close())
		}
	}
	clear(r.snapshots)
	return errors.Join(append(errs, r.cache.Close())...)
}
