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
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/lock"
)

// linkedGrace is how long after its last use a snapshot that [dedup.LinkStore] links to is
// safe from [Options.CacheMaxSize].
const linkedGrace = time.Hour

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
	open, items, err := c.openCache(ctx)
	if open == nil {
		return nil, err
	}
	defer open.Close()
	return withoutEmptyRemotes(items), nil
}

// VerifyCache reads every snapshot, and returns them all. A damaged one has Err
// set, and is removed, so that the next run fetches it again.
func (c *Client) VerifyCache(ctx context.Context) ([]CacheItem, error) {
	open, items, err := c.openCache(ctx)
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

// PruneCache removes items, and returns them. It waits for no run, and fails none: a
// run keeps what it has opened. It leaves an item that is being written.
func (c *Client) PruneCache(ctx context.Context, opts PruneOptions) ([]CacheItem, error) {
	if opts.OlderThan < 0 || opts.MaxSize < 0 {
		return nil, getter.Errorf(getter.ErrInvalid, "an age or a size cannot be negative")
	}
	open, items, err := c.openCache(ctx)
	if open == nil {
		return nil, err
	}
	defer open.Close()
	selected := opts.choose(items, time.Now())
	if opts.DryRun {
		return withoutEmptyRemotes(selected), nil
	}
	if err := open.Writable(); err != nil {
		return nil, err
	}
	removed, err := c.remove(ctx, open, selected)
	return withoutEmptyRemotes(removed), err
}

// limitCache keeps the cache within [Options.CacheMaxSize]. A failure is no failure of
// the run.
func (c *Client) limitCache(open *cache.Cache) {
	if c.opts.CacheMaxSize == 0 || open.Writable() != nil {
		return
	}
	items, err := c.cacheItems(open)
	// A job may still be working in a workspace whose links lead into the cache.
	mayBeLinkedTo := func(item CacheItem) bool {
		return item.Kind == CacheSnapshot && time.Since(item.LastUse) < linkedGrace && open.IsUnpacked(item.Digest.Hex())
	}
	selected := slices.DeleteFunc(PruneOptions{MaxSize: c.opts.CacheMaxSize}.choose(items, time.Now()), mayBeLinkedTo)
	if slices.ContainsFunc(selected, func(item CacheItem) bool { return !emptyRemote(item) }) {
		_, err = c.remove(context.Background(), open, selected)
	}
	if err != nil {
		c.opts.Logger.Warn("the cache could not be kept within its size", "error", err)
	}
}

// remove removes the items that it can, and the records of snapshots that are gone.
func (c *Client) remove(ctx context.Context, open *cache.Cache, items []CacheItem) (removed []CacheItem, err error) {
	var errs []error
	for _, item := range items {
		if ctx.Err() != nil {
			return removed, ctx.Err()
		}
		isGone, err := c.removeItem(open, item)
		if isGone {
			removed = append(removed, item)
		}
		errs = append(errs, err)
	}
	errs = append(errs, open.KeepRecords(func(record cache.Record) bool {
		digest, err := dedup.ParseDigest(record.Digest)
		return err == nil && open.HasSnapshot(digest.Hex()) && !records.MayHoldCredential(record)
	}))
	return removed, fault.Disk(cmp.Or(errs...))
}

func (c *Client) removeItem(open *cache.Cache, item CacheItem) (isGone bool, err error) {
	if item.remote != nil {
		return open.DeleteRemote(*item.remote)
	}
	err = c.store.Delete(item.Digest)
	if errors.Is(err, store.ErrInUse) {
		return false, nil
	}
	return err == nil, err
}

// choose returns the items to remove. It takes the most recently used first.
func (o PruneOptions) choose(items []CacheItem, now time.Time) (selected []CacheItem) {
	pinned := map[dedup.Digest]bool{}
	for _, file := range o.Keep {
		for _, entry := range file.Entries() {
			pinned[entry.Digest] = true
		}
	}
	var size int64
	for _, item := range items {
		old := o.OlderThan > 0 && now.Sub(item.LastUse) > o.OlderThan
		// An item that could never fit must not push out all that is older.
		tooLarge := o.MaxSize > 0 && item.Size > o.MaxSize
		if !old && !tooLarge {
			size += item.Size
		}
		overSize := o.MaxSize > 0 && size > o.MaxSize
		unwanted := len(o.Keep) > 0 || old || tooLarge || overSize || emptyRemote(item)
		if unwanted && !pinned[item.Digest] {
			selected = append(selected, item)
		}
	}
	return selected
}

func emptyRemote(item CacheItem) bool { return item.Kind == CacheRemote && item.Size == 0 }

func withoutEmptyRemotes(items []CacheItem) []CacheItem { return slices.DeleteFunc(items, emptyRemote) }

// openCache opens the cache and lists its items. It makes no cache: if there is none,
// or on an error, the cache that it returns is nil.
func (c *Client) openCache(ctx context.Context) (*cache.Cache, []CacheItem, error) {
	_, err := os.Stat(cache.Dir(c.opts.CacheDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	open, err := cache.Open(c.waitingContext(ctx), c.opts.CacheDir)
	if err != nil {
		return nil, nil, err
	}
	items, err := c.cacheItems(open)
	if err == nil {
		err = nameSnapshots(open, items)
	}
	if err != nil {
		return nil, nil, errors.Join(err, open.Close())
	}
	return open, items, nil
}

// cacheItems returns the items with the most recently used first.
func (c *Client) cacheItems(open *cache.Cache) ([]CacheItem, error) {
	snapshots, snapshotErr := c.store.List()
	remotes, remoteErr := open.Remotes()
	if err := errors.Join(snapshotErr, remoteErr); err != nil {
		return nil, err
	}
	var items []CacheItem
	for _, s := range snapshots {
		items = append(items, CacheItem{Kind: CacheSnapshot, Digest: s.Digest, Size: s.Size, LastUse: s.LastUse})
	}
	for _, r := range remotes {
		items = append(items, CacheItem{Kind: CacheRemote, Sources: []string{r.Label}, Size: r.Size, LastUse: r.LastUse, remote: &r})
	}
	slices.SortStableFunc(items, func(a, b CacheItem) int { return cmp.Or(b.LastUse.Compare(a.LastUse), cmp.Compare(a.Digest, b.Digest)) })
	return items, nil
}

// nameSnapshots sets the sources of the snapshots among items.
func nameSnapshots(open *cache.Cache, items []CacheItem) error {
	notes, err := open.Records()
	sources := map[string][]string{}
	for _, record := range notes {
		sources[record.Digest] = append(sources[record.Digest], record.Source)
	}
	for i, item := range items {
		if item.Kind == CacheSnapshot {
			items[i].Sources = slices.Compact(slices.Sorted(slices.Values(sources[string(item.Digest)])))
		}
	}
	return err
}
