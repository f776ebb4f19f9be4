// Package modfetch turns module source addresses into directories.
//
// A source resolves to a pin, a pin yields an immutable snapshot, and a snapshot
// is placed. This package is the pipeline that takes a batch of requests through
// those steps: it asks each remote once for everything wanted from it, works on
// different remotes in parallel, and retries what may pass. A destination is
// always the whole old version or the whole new one.
//
// No getter is built in, so a program links only the protocols that it
// registers. The package has no global state, and never prints or exits.
package modfetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/stage"
)

// A Client fetches sources. It is safe for concurrent use, and any number of
// clients and processes may share one cache.
type Client struct {
	opts  Options
	store *dedup.Store
	// reporting keeps calls of OnEvent apart.
	reporting sync.Mutex
}

// New checks the options and returns a client. It writes nothing.
func New(opts Options) (*Client, error) {
	var err error
	if opts.Link, err = dedup.ParseLinkMode(string(opts.Link)); err != nil {
		return nil, err
	}
	if min(int64(opts.Jobs), int64(opts.Attempts), int64(opts.StallTimeout), opts.Limits.MaxSize, int64(opts.Limits.MaxEntries), opts.Limits.MaxWindow) < 0 {
		return nil, getter.Errorf(getter.ErrInvalid, "jobs, attempts, timeouts and limits cannot be negative")
	}
	if opts.CacheDir, err = cacheDir(opts.CacheDir); err != nil {
		return nil, err
	}
	opts.Getters = maps.Clone(opts.Getters)
	opts.Jobs = cmp.Or(opts.Jobs, 8)
	opts.Attempts = cmp.Or(opts.Attempts, 4)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, getter.DefaultStallTimeout)
	opts.Limits = getter.Limits(stage.LimitsOf(opts.Limits))
	if opts.Logger == nil {
		opts.Logger = hclog.NewNullLogger()
	}
	return &Client{opts: opts, store: dedup.NewStore(cache.Dir(opts.CacheDir))}, nil
}

func cacheDir(chosen string) (string, error) {
	if dir := cmp.Or(chosen, os.Getenv("MODFETCH_CACHE_DIR")); dir != "" {
		return disk.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", getter.WithHint(getter.Errorf(getter.ErrInvalid, "there is no cache directory: %w", err),
			"name one with --cache-dir or MODFETCH_CACHE_DIR")
	}
	return disk.Abs(filepath.Join(dir, "modfetch"))
}

// CacheDir returns the absolute path of the cache.
func (c *Client) CacheDir() string { return c.opts.CacheDir }

// Frozen reports [Options.Frozen], for callers that keep lock files.
func (c *Client) Frozen() bool { return c.opts.Frozen }

// Fetch places each request's source in its destination, and returns a result
// for each, in order. One failure does not stop the others. The error is that of
// [Failures].
func (c *Client) Fetch(ctx context.Context, requests ...Request) ([]Result, error) {
	tasks := c.plan(requests)
	c.checkDestinations(tasks)
	if len(pendingTasks(tasks)) > 0 {
		run, err := c.Begin(ctx)
		if err == nil {
			run.acquire(ctx, tasks)
			run.place(ctx, tasks)
			err = run.Close()
		}
		for _, t := range tasks {
			t.snapshot = nil
			if t.Err == nil && t.Placed == "" {
				t.Err = err
			}
		}
	}
	results := resultsOf(tasks)
	return results, Failures(results)
}

// Check finds what is wrong with requests as they are written: a bad address, an
// unknown getter, destinations that collide or nest, an entry that a frozen lock
// lacks. It makes no request and writes nothing.
func (c *Client) Check(requests ...Request) []Result {
	tasks := c.plan(requests)
	c.checkDestinations(tasks)
	return resultsOf(tasks)
}

// Failures joins the errors of results, each with its source in front. It returns
// nil if there are none.
func Failures(results []Result) error {
	var errs []error
	for _, result := range results {
		if result.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", cmp.Or(result.Source.String(), result.Name, result.Dest), result.Err))
		}
	}
	return errors.Join(errs...)
}
