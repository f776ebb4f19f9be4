package modfetch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/lock"
)

// A CacheKind says what a [CacheItem] is. More kinds may be added.
type CacheKind string

// The kinds of item.
const (
	// CacheSnapshot is the files of one digest.
	CacheSnapshot CacheKind = "snapshot"
	// CacheRemote is what a getter keeps to make the next fetch small, such as a
	// bare clone.
	CacheRemote CacheKind = "remote"
)

// A CacheItem is one thing that the cache holds.
type CacheItem struct {
	Kind CacheKind
	// Sources are the addresses that are known to have led to it, without secrets.
	Sources []string
	// Digest is set for a snapshot.
	Digest  dedup.Digest
	Size    int64
	LastUse time.Time
	// Err is set by [Client.VerifyCache] for a damaged item.
	Err error

	remote *cache.Remote
}

// ListCache returns what the cache holds, most recently used first.
func (c *Client) ListCache(ctx context.Context) ([]CacheItem, error) {
	open, items, err := c.openCache(ctx, cache.Open)
	if open == nil {
		return nil, err
	}
	defer open.Close()
	return withoutEmptyRemotes(items), nil
}

// VerifyCache reads every snapshot, and returns them all. A damaged one has Err
// set, and is removed, so that the next run fetches it again.
func (c *Client) VerifyCache(ctx context.Context) ([]CacheItem, error) {
	open, items, err := c.openCache(ctx, cache.Open)
	if open == nil {
		return nil, err
	}
	defer open.Close()
	items = slices.DeleteFunc(items, func(item CacheItem) bool { return item.Kind != CacheSnapshot })
	items = parallel.Map(runtime.GOMAXPROCS(0), items, func(item CacheItem) CacheItem {
		item.Err = c.store.Audit(ctx, item.Digest)
		return item
	})
	return items, ctx.Err()
}

// PruneOptions say what [Client.PruneCache] removes: whatever any of them selects.
// What runs that died have left is always removed.
type PruneOptions struct {
	// OlderThan, unless zero, selects what has not been used for that long.
	OlderThan time.Duration
	// MaxSize, unless zero, selects the least recently used items until the rest
	// fit in that many bytes.
	MaxSize int64
	// Keep, unless empty, selects everything but the snapshots that these locks
	// pin, and protects those from the other options.
	Keep []*lock.File
	// DryRun removes nothing.
	DryRun bool
}

// PruneCache removes items, and returns them. It waits until no run uses the
// cache, this process's own included, and new runs wait for it.
func (c *Client) PruneCache(ctx context.Context, opts PruneOptions) ([]CacheItem, error) {
	if opts.OlderThan < 0 || opts.MaxSize < 0 {
		return nil, getter.Errorf(getter.ErrInvalid, "an age or a size cannot be negative")
	}
	lockCache := cache.Open
	if !opts.DryRun {
		lockCache = c.lockCacheAlone
	}
	open, items, err := c.openCache(ctx, lockCache)
	if open == nil {
		return nil, err
	}
	defer open.Close()
	selected, kept := opts.choose(items, time.Now())
	if opts.DryRun {
		return withoutEmptyRemotes(selected), nil
	}
	for i, item := range selected {
		if err := c.remove(ctx, open, item); err != nil {
			return withoutEmptyRemotes(selected[:i]), fault.Disk(err)
		}
	}
	err = open.KeepRecords(func(record cache.Record) bool {
		return kept[dedup.Digest(record.Digest)] && !records.MayHoldCredential(record)
	})
	return withoutEmptyRemotes(selected), fault.Disk(errors.Join(err, open.Sweep()))
}

func (c *Client) lockCacheAlone(ctx context.Context, root string) (*cache.Cache, error) {
	return cache.OpenAlone(ctx, root, func() { c.opts.Logger.Warn("waiting for the runs that use the cache to end") })
}

func (c *Client) remove(ctx context.Context, open *cache.Cache, item CacheItem) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if item.remote != nil {
		return open.DeleteRemote(*item.remote)
	}
	return c.store.Delete(item.Digest)
}

// choose takes items with the most recently used first.
func (o PruneOptions) choose(items []CacheItem, now time.Time) (selected []CacheItem, kept map[dedup.Digest]bool) {
	pinned, kept := map[dedup.Digest]bool{}, map[dedup.Digest]bool{}
	for _, file := range o.Keep {
		for _, entry := range file.Entries() {
			pinned[entry.Digest] = true
		}
	}
	var size int64
	for _, item := range items {
		old := o.OlderThan > 0 && now.Sub(item.LastUse) > o.OlderThan
		if !old {
			size += item.Size
		}
		overSize := o.MaxSize > 0 && size > o.MaxSize
		unwanted := len(o.Keep) > 0 || old || overSize || emptyRemote(item)
		if unwanted && !pinned[item.Digest] {
			selected = append(selected, item)
		} else {
			kept[item.Digest] = true
		}
	}
	return selected, kept
}

func emptyRemote(item CacheItem) bool { return item.Kind == CacheRemote && item.Size == 0 }

func withoutEmptyRemotes(items []CacheItem) []CacheItem { return slices.DeleteFunc(items, emptyRemote) }

// openCache locks the cache and lists its items. It makes no cache: if there is none,
// or on an error, the cache that it returns is nil.
func (c *Client) openCache(ctx context.Context, lockCache func(context.Context, string) (*cache.Cache, error)) (*cache.Cache, []CacheItem, error) {
	_, err := os.Stat(cache.Dir(c.opts.CacheDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	open, err := lockCache(ctx, c.opts.CacheDir)
	if err != nil {
		return nil, nil, err
	}
	items, err := c.cacheItems(open)
	if err != nil {
		return nil, nil, errors.Join(err, open.Close())
	}
	return open, items, nil
}

func (c *Client) cacheItems(open *cache.Cache) ([]CacheItem, error) {
	snapshots, snapshotErr := c.store.List()
	remotes, remoteErr := open.Remotes()
	notes, recordErr := open.Records()
	if err := errors.Join(snapshotErr, remoteErr, recordErr); err != nil {
		return nil, err
	}
	sources := map[string][]string{}
	for _, record := range notes {
		sources[record.Digest] = append(sources[record.Digest], record.Source)
	}
	var items []CacheItem
	for _, s := range snapshots {
		names := slices.Compact(slices.Sorted(slices.Values(sources[string(s.Digest)])))
		items = append(items, CacheItem{Kind: CacheSnapshot, Sources: names, Digest: s.Digest, Size: s.Size, LastUse: s.LastUse})
	}
	for _, r := range remotes {
		items = append(items, CacheItem{Kind: CacheRemote, Sources: []string{r.Label}, Size: r.Size, LastUse: r.LastUse, remote: &r})
	}
	slices.SortStableFunc(items, func(a, b CacheItem) int { return cmp.Or(b.LastUse.Compare(a.LastUse), cmp.Compare(a.Digest, b.Digest)) })
	return items, nil
}
