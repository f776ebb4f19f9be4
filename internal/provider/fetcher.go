package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/stage"
)

// A Request is for a locked provider, on any platform.
type Request struct {
	Locked
	Platform Platform
	// Tool says whose CLI configuration is obeyed. The zero value reads that of both.
	Tool cliconfig.Tool
	// Root is the directory that a relative filesystem_mirror is in.
	Root string
	// Owner is the absolute directory by which a prune names the root. For the working
	// directory of a Terragrunt unit, that is the unit's own.
	Owner string

	// heldZip is the zip file that an earlier run installed in the root, if there is one.
	heldZip string
}

// Package names what is requested.
func (r Request) Package() Package { return Package{r.Release, r.Platform} }

// A Copy is a package that matches its lock. Its paths are good until the run is closed,
// and nothing may be written to them.
type Copy struct {
	// Zip is the zip file, if that was checked.
	Zip string
	// Files is the directory of unpacked files, if those were checked.
	Files string
	// Hashes has those that were computed in this run.
	Hashes Hashes
	From   modfetch.From
	// Warnings are the failures of suppliers that were asked first.
	Warnings []string
}

// A Fetcher gets packages for one run: from the cache, else from the client's mirrors, else
// from where the CLI configuration says. It is safe for concurrent use, and does the work
// for equal requests once.
type Fetcher struct {
	session    remote.Session
	registries cliconfig.Registries
	client     *http.Client
	checker
	// slots bounds the packages that are being read or downloaded.
	slots   *semaphore.Weighted
	configs batch.Once[cliconfig.Tool, *cliconfig.Config]
	copies  batch.Once[copyKey, Copy]
	// turns has a *semaphore.Weighted for each Package, which admits one request at a time.
	turns sync.Map
}

// A copyKey is equal for requests with one outcome.
type copyKey struct {
	pkg       Package
	hashes    string
	sources   string
	wantFiles bool
}

// NewFetcher returns the fetcher of a run. The caller must close it before the run.
func NewFetcher(run *modfetch.Run) *Fetcher {
	session, _ := hidden.Get[remote.Session](run)
	registries, found := hidden.Get[cliconfig.Registries](session.Getters["registry"])
	if !found {
		registries, _ = hidden.Get[cliconfig.Registries](registry.New(registry.Options{}))
	}
	return &Fetcher{
		session: session, registries: registries, checker: checker{limits: stage.LimitsOf(session.Env.Limits)},
		client: httpx.NewClient(session.Env), slots: semaphore.NewWeighted(int64(session.Jobs)),
	}
}

// Close releases the connections.
func (f *Fetcher) Close() { f.client.CloseIdleConnections() }

// Config returns the CLI configuration of a tool.
func (f *Fetcher) Config(ctx context.Context, tool cliconfig.Tool) (*cliconfig.Config, error) {
	return f.configs.Do(ctx, tool, func() (*cliconfig.Config, error) { return f.registries.Config(f.session.Env, tool) })
}

// Zip returns a copy that has Zip and all Hashes. It unpacks nothing to the disk.
func (f *Fetcher) Zip(ctx context.Context, request Request) (Copy, error) {
	return f.get(ctx, request, false)
}

// Unpacked returns a copy that has Files if the lock has their hash, and otherwise Zip.
func (f *Fetcher) Unpacked(ctx context.Context, request Request) (Copy, error) {
	return f.get(ctx, request, true)
}

func (f *Fetcher) get(ctx context.Context, request Request, wantFiles bool) (Copy, error) {
	if len(request.Hashes) == 0 {
		return Copy{}, request.noHash()
	}
	sources, err := f.sourcesOf(ctx, request)
	if err != nil {
		return Copy{}, err
	}
	names := batch.Map(sources, func(s source) string { return s.name })
	key := copyKey{request.Package(), strings.Join(request.Hashes, " "), strings.Join(names, "\n"), wantFiles}
	return f.copies.Do(ctx, key, func() (Copy, error) {
		stored, _ := f.turns.LoadOrStore(key.pkg, semaphore.NewWeighted(1))
		turn, _ := stored.(*semaphore.Weighted)
		if err := turn.Acquire(ctx, 1); err != nil {
			return Copy{}, err
		}
		defer turn.Release(1)
		j := &job{Fetcher: f, request: request, wantFiles: wantFiles, slot: f.slotOf(key.pkg)}
		return j.run(f.session.WaitingContext(ctx), sources)
	})
}

func (f *Fetcher) slotOf(pkg Package) *cache.ProviderSlot {
	return f.session.Cache.ProviderSlot(pkg.String())
}

// A job gets one package.
type job struct {
	*Fetcher
	request   Request
	wantFiles bool
	slot      *cache.ProviderSlot
}

func (j *job) run(ctx context.Context, sources []source) (Copy, error) {
	if err := j.slots.Acquire(ctx, 1); err != nil {
		return Copy{}, err
	}
	j.slot.HasChanged() // What it holds now is looked at here.
	found, ok := j.fromCache(ctx)
	j.slots.Release(1)
	if ok {
		return found, nil
	}
	if err := j.session.Cache.Writable(); err != nil {
		return Copy{}, err
	}
	var failures []error
	var missing error
	for _, s := range append([]source{j.cachedSource()}, sources...) {
		if s.isOrigin && j.session.Env.Offline {
			missing = remote.ErrorOffline("neither the cache nor a mirror has the package for " + j.request.Platform.String())
			continue
		}
		found, err := j.fromSource(ctx, s)
		switch {
		case err == nil:
			found.Warnings = batch.Map(failures, error.Error)
			return found, nil
		case ctx.Err() != nil:
			return Copy{}, ctx.Err()
		case errors.Is(err, ErrNoHash), isDiskFull(err):
			return Copy{}, err
		case !isMissing(err):
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		case s.isOrigin:
			missing = fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if len(failures) == 0 {
		return Copy{}, cmp.Or(missing, errNoSource(j.request))
	}
	return Copy{}, errors.Join(append(failures, missing)...)
}

// fromCache returns what the cache has, if that needs no unpacking to the disk.
func (j *job) fromCache(ctx context.Context) (Copy, bool) {
	said, ok := j.slot.Hashes()
	if !ok || !j.request.Matches(said) {
		return Copy{}, false
	}
	j.hasher.Expect(j.slot.Checkpoints())
	dir := j.slot.Borrow()
	found := Copy{From: modfetch.FromCache}
	var err error
	if j.wantFiles && j.request.Has(said.Files) {
		found.Files = filepath.Join(dir, cache.ProviderFiles)
		found.Hashes.Files, err = j.hashProgram(ctx, found.Files, j.request.Release)
	} else {
		found.Zip = filepath.Join(dir, cache.ProviderZip)
		found.Hashes, err = j.hashZip(ctx, found.Zip, j.request.Locked, !j.wantFiles)
	}
	if err != nil || !j.request.Matches(found.Hashes) {
		return Copy{}, false
	}
	j.slot.RecordUse()
	return found, true
}
