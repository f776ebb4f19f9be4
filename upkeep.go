package modfetch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/store"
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
	// CacheProvider is the zip file of a provider. Its one source is ADDRESS VERSION OS_ARCH.
	CacheProvider CacheKind = "provider"
	// CacheUnpacked is the files of a provider, which a run can make again from the zip file.
	CacheUnpacked CacheKind = "unpacked"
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
	part   *cache.ProviderPart
}

// ListCache returns what the cache holds, most recently used first.
func (c *Client) ListCache(ctx context.Context) ([]CacheItem, error) {
	open, items, err := c.openCache(ctx)
	if open == nil {
		return nil, err
	}
	defer open.Close()
	return withoutEmpty(items), nil
}

// VerifyCache reads every snapshot and provider, and returns them all. A damaged one has Err
// set, and is removed, so that the next run fetches it again.
func (c *Client) VerifyCache(ctx context.Context) ([]CacheItem, error) {
	open, items, err := c.openCache(ctx)
	if open == nil {
		return nil, err
	}
	defer open.Close()
	items = slices.DeleteFunc(items, func(item CacheItem) bool { return item.Kind == CacheRemote || isEmpty(item) })
	items = parallel.Map(runtime.GOMAXPROCS(0), items, func(item CacheItem) CacheItem {
		if item.part == nil {
			item.Err = c.store.Audit(ctx, item.Digest)
		} else if item.Err = item.part.Audit(ctx); item.Err != nil {
			_, err := open.DeleteProviderPart(*item.part, func() bool { return false })
			item.Err = errors.Join(item.Err, err)
		}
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
	// KeepProviders is the same for the zip files of providers.
	KeepProviders []LockedProvider
	// DryRun removes nothing.
	DryRun bool
}

// A LockedProvider is one that the .terraform.lock.hcl in Root names.
type LockedProvider struct{ Root, Address, Version string }

// PruneCache removes items, and returns them. It waits for no run, and fails none: a
// run keeps what it has opened. It leaves an item that is being written, and a provider
// to which a root has had to make a symbolic link within the last hour, unless that root is
// among those of [PruneOptions.KeepProviders].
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
		return withoutEmpty(selected), nil
	}
	if err := open.Writable(); err != nil {
		return nil, err
	}
	removed, err := c.remove(ctx, open, slices.Values(selected), opts.roots())
	return withoutEmpty(removed), err
}

// limitCache keeps the cache within [Options.CacheMaxSize]. A failure is no failure of
// the run.
func (c *Client) limitCache(open *cache.Cache) {
	if c.opts.CacheMaxSize == 0 || open.Writable() != nil {
		return
	}
	items, err := c.cacheItems(open)
	if err == nil {
		err = c.shrink(open, items)
	}
	if err != nil {
		c.opts.Logger.Warn("the cache could not be kept within its size", "error", err)
	}
}

// shrink removes the items that do not fit, but none that a job may have links to.
func (c *Client) shrink(open *cache.Cache, items []CacheItem) error {
	snapshots := store.Store(cache.Dir(c.opts.CacheDir))
	mayBeLinkedTo := func(item CacheItem) bool {
		if item.Kind != CacheSnapshot || !open.IsUnpacked(item.Digest.Hex()) {
			return false
		}
		since := time.Now().Add(-cache.LinkedGrace)
		return item.LastUse.After(since) || snapshots.WasUsedAfter(store.Digest(item.Digest), since)
	}
	selected := slices.DeleteFunc(PruneOptions{MaxSize: c.opts.CacheMaxSize}.choose(items, time.Now()), mayBeLinkedTo)
	if !slices.ContainsFunc(selected, func(item CacheItem) bool { return !isEmpty(item) }) {
		return nil
	}
	// Removing takes time, in which a job may link to a snapshot whose turn is yet to come.
	stillUnused := func(yield func(CacheItem) bool) {
		for _, item := range selected {
			if !mayBeLinkedTo(item) && !yield(item) {
				return
			}
		}
	}
	_, err := c.remove(context.Background(), open, stillUnused, nil)
	return err
}

// remove removes the items that it can, and the records of snapshots that are gone. The
// links of ownRoots protect nothing.
func (c *Client) remove(ctx context.Context, open *cache.Cache, items iter.Seq[CacheItem], ownRoots []string) (removed []CacheItem, err error) {
	var errs []error
	for item := range items {
		if ctx.Err() != nil {
			return removed, ctx.Err()
		}
		isGone, err := c.removeItem(open, item, ownRoots)
		if isGone {
			removed = append(removed, item)
		}
		errs = append(errs, err)
	}
	errs = append(errs, open.KeepRecords(func(record cache.Record) bool {
		digest, err := dedup.ParseDigest(record.Digest)
		return err == nil && open.HasSnapshot(store.Digest(digest).FileName()) && !records.MayHoldCredential(record)
	}))
	return removed, fault.Disk(cmp.Or(errs...))
}

func (c *Client) removeItem(open *cache.Cache, item CacheItem, ownRoots []string) (isGone bool, err error) {
	if item.part != nil {
		return open.DeleteProviderPart(*item.part, func() bool { return item.part.IsLent(ownRoots) })
	}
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
	ownRoots := o.roots()
	var size int64
	for _, item := range items {
		old := o.OlderThan > 0 && now.Sub(item.LastUse) > o.OlderThan
		// An item that could never fit must not push out all that is older.
		tooLarge := o.MaxSize > 0 && item.Size > o.MaxSize
		if !old && !tooLarge {
			size += item.Size
		}
		overSize := o.MaxSize > 0 && size > o.MaxSize
		unwanted := len(o.Keep)+len(o.KeepProviders) > 0 || old || tooLarge || overSize || isEmpty(item)
		isLent := item.part != nil && item.part.IsLent(ownRoots)
		if unwanted && !pinned[item.Digest] && !o.keepsProvider(item) && !isLent {
			selected = append(selected, item)
		}
	}
	return selected
}

func (o PruneOptions) keepsProvider(item CacheItem) bool {
	return item.Kind == CacheProvider && !isEmpty(item) && slices.ContainsFunc(o.KeepProviders, func(p LockedProvider) bool {
		return strings.HasPrefix(item.Sources[0], p.Address+" "+p.Version+" ")
	})
}

// roots returns the absolute paths of the roots whose providers are kept.
func (o PruneOptions) roots() (roots []string) {
	for _, p := range o.KeepProviders {
		if root, err := disk.Abs(p.Root); err == nil {
			roots = append(roots, root)
		}
	}
	return slices.Compact(roots)
}

// isEmpty reports a directory in which nothing was stored. It is not listed, and always pruned.
func isEmpty(item CacheItem) bool { return item.Kind != CacheSnapshot && item.Size == 0 }

func withoutEmpty(items []CacheItem) []CacheItem { return slices.DeleteFunc(items, isEmpty) }

// openCache opens the cache and lists its items. It makes no cache: if there is none,
// or on an error, the cache that it returns is nil.
func (c *Client) openCache(ctx context.Context) (*cache.Cache, []CacheItem, error) {
	_, err := os.Stat(cache.Dir(c.opts.CacheDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	open, err := cache.Open(c.remotes.WaitingContext(ctx), c.opts.CacheDir)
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
	parts, providerErr := open.ProviderParts()
	if err := errors.Join(snapshotErr, remoteErr, providerErr); err != nil {
		return nil, err
	}
	var items []CacheItem
	for _, s := range snapshots {
		items = append(items, CacheItem{Kind: CacheSnapshot, Digest: s.Digest, Size: s.Size, LastUse: s.LastUse})
	}
	for _, r := range remotes {
		items = append(items, CacheItem{Kind: CacheRemote, Sources: []string{r.Label}, Size: r.Size, LastUse: r.LastUse, remote: &r})
	}
	// A zip file stays ahead of its files, so a limit on the size takes those first.
	kinds := map[string]CacheKind{cache.ProviderZip: CacheProvider, cache.ProviderFiles: CacheUnpacked}
	for _, p := range parts {
		items = append(items, CacheItem{Kind: kinds[p.Name], Sources: []string{p.Label}, Size: p.Size, LastUse: p.LastUse, part: &p})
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
