package gitmirror

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/retry"
)

const (
	packsAtOnce = 4
	loadTimeout = 10 * time.Minute
	// damageMemory is how long a pack that was missing or damaged is not read again.
	damageMemory = 2 * time.Second
)

var errNoRoom = errors.New("the commits in use take more than the disk space that this server may use")

// A packCache keeps the packs that were used last on the local disk. Since a commit's id
// fixes its content, they never go out of date.
type packCache struct {
	// lifetime ends the loading of packs, which outlives the request that began it.
	lifetime context.Context
	options  Options
	dir      string
	slots    *semaphore.Weighted
	loading  sync.WaitGroup
	// making keeps two callers from both making dir again, which one of them would fail at.
	making sync.Mutex

	mu      sync.Mutex
	entries map[string]*cachedPack
	size    int64
}

type cachedPack struct {
	commit string
	// loaded is closed once pack or err is set.
	loaded chan struct{}
	pack
	err error

	// users counts the requests that need the pack, and its loader.
	users    int
	lastUse  time.Time
	failedAt time.Time
}

// isLacking reports whether err says that the mirror has no sound pack, as opposed to
// that it could not be asked.
func isLacking(err error) bool {
	return mirrorformat.MayBeMissing(err) || errors.Is(err, getter.ErrIntegrity) || errors.Is(err, getter.ErrLimit)
}

// acquire begins to load those of the commits that the cache lacks, and keeps all of
// them until they are released.
func (c *packCache) acquire(commits []string) []*cachedPack {
	c.mu.Lock()
	defer c.mu.Unlock()
	acquired := make([]*cachedPack, len(commits))
	for i, commit := range commits {
		entry := c.entries[commit]
		if entry != nil && entry.mustLoadAgain() {
			c.remove(entry)
			entry = nil
		}
		if entry == nil {
			entry = &cachedPack{commit: commit, loaded: make(chan struct{}), users: 1}
			c.entries[commit] = entry
			c.loading.Go(func() { c.load(entry) })
		}
		entry.users++
		acquired[i] = entry
	}
	return acquired
}

// mustLoadAgain reports whether a failure may have passed, or the pack's files are gone,
// as happens in a temporary directory under a server that runs for weeks.
func (p *cachedPack) mustLoadAgain() bool {
	if p.err != nil {
		return !isLacking(p.err) || time.Since(p.failedAt) > damageMemory
	}
	isMissing := func(ext string) bool {
		_, err := os.Stat(filepath.Join(p.dir, localPack+ext))
		return err != nil
	}
	return p.dir != "" && (isMissing(".pack") || isMissing(".idx"))
}

func (c *packCache) release(entries ...*cachedPack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range entries {
		entry.users--
		entry.lastUse = time.Now()
	}
}

func (c *packCache) remove(entry *cachedPack) {
	delete(c.entries, entry.commit)
	c.size -= entry.size
	_ = os.RemoveAll(entry.dir) // What stays is removed with the cache.
}

func (c *packCache) load(entry *cachedPack) {
	defer c.release(entry)
	defer close(entry.loaded)
	err := c.slots.Acquire(c.lifetime, 1)
	var loaded pack
	if err == nil {
		// The slot is kept until the pack is counted, so that few are ever uncounted.
		defer c.slots.Release(1)
		loaded, err = c.read(entry.commit)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && !c.makeRoom(loaded.size) {
		err = errors.Join(errNoRoom, os.RemoveAll(loaded.dir))
	}
	if err != nil {
		c.options.Logger.Warn("cannot serve a git commit", "commit", entry.commit, "error", err)
		entry.err, entry.failedAt = err, time.Now()
		return
	}
	entry.pack = loaded
	c.size += loaded.size
}

func (c *packCache) read(commit string) (loaded pack, err error) {
	ctx, cancel := context.WithTimeout(c.lifetime, loadTimeout)
	defer cancel()
	policy := retry.Policy{}
	err = policy.Do(ctx, func() error {
		return ReadPack(ctx, c.options.Store, commit, func(r io.Reader) error {
			dir, err := c.makeDir("commit-")
			if err != nil {
				return err
			}
			if loaded, err = loadPack(ctx, r, commit, dir, c.options.MaxDisk); err != nil {
				_ = os.RemoveAll(dir) // What stays is removed with the cache.
			}
			return err
		})
	})
	return loaded, err
}

// makeDir makes a directory beside those of the packs.
func (c *packCache) makeDir(prefix string) (string, error) {
	c.making.Lock()
	defer c.making.Unlock()
	dir, err := os.MkdirTemp(c.dir, prefix)
	if errors.Is(err, os.ErrNotExist) && os.Mkdir(c.dir, 0o700) == nil {
		dir, err = os.MkdirTemp(c.dir, prefix)
	}
	return dir, fault.Disk(err)
}

// makeRoom removes the packs that have been unused for longest until size more bytes fit,
// and reports whether they do.
func (c *packCache) makeRoom(size int64) bool {
	for c.size+size > c.options.MaxDisk {
		var oldest *cachedPack
		for _, entry := range c.entries {
			if entry.users == 0 && entry.err == nil && (oldest == nil || entry.lastUse.Before(oldest.lastUse)) {
				oldest = entry
			}
		}
		if oldest == nil {
			return false
		}
		c.remove(oldest)
	}
	return true
}
