package terraform

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/provider"
)

// A Provider tells what became of one provider of a root's .terraform.lock.hcl.
type Provider struct {
	// Address is HOST/NAMESPACE/TYPE, and Platform is OS_ARCH.
	Address, Version, Platform string
	// Dest is its directory or zip file in the root.
	Dest string
	// Hash is the one in the lock file that it matches.
	Hash string
	// From and Placed are set by [Install].
	From     modfetch.From
	Placed   dedup.Outcome
	Warnings []string
	Err      error
}

func describeProvider(p *provider.Placement) Provider {
	return Provider{
		Address: p.Address(), Version: p.Version, Platform: p.Platform.String(), Dest: p.Dest(),
		Hash: p.Hash, From: p.From, Placed: p.Placed, Warnings: p.Warnings, Err: p.Err,
	}
}

// A providerRun gets the providers of all roots, while their modules are being fetched.
type providerRun struct {
	fetcher *provider.Fetcher
	frozen  bool
	roots   []*rootProviders
	cancel  context.CancelFunc
	working sync.WaitGroup
}

// rootProviders are those of one root.
type rootProviders struct {
	*root
	// lockErr is the failure to read its lock file.
	lockErr    error
	requests   []provider.Request
	placements []*provider.Placement
}

func readProviders(r *root) *rootProviders {
	locks, err := r.providerLock()
	request := func(locked provider.Locked) provider.Request {
		return provider.Request{Locked: locked, Platform: provider.CurrentPlatform(), Tool: cliconfig.Tool(r.tool), Root: r.dir, Owner: r.ownDir()}
	}
	return &rootProviders{root: r, lockErr: err, requests: batch.Map(locks, request), placements: make([]*provider.Placement, len(locks))}
}

func (r *rootProviders) lacksLock() bool { return errors.Is(r.lockErr, fs.ErrNotExist) }

func (r *rootProviders) hasBadLock() bool { return r.lockErr != nil && !r.lacksLock() }

// whyNone says why the root locks no provider. It returns "" if it locks any, or if that is not known.
func (r *rootProviders) whyNone() string {
	switch {
	case r.lacksLock():
		return "there is no " + provider.LockName
	case r.lockErr == nil && len(r.requests) == 0:
		return provider.LockName + " names nothing"
	}
	return ""
}

func (r *rootProviders) stale() []string {
	locks := batch.Map(r.requests, func(request provider.Request) provider.Locked { return request.Locked })
	return batch.Map(provider.Stale(r.dir, locks), provider.Release.String)
}

// walkAndStartProviders does both at once, except for units: only its source tells where a
// unit's providers go, and it may bring their lock file.
func (w *walker) walkAndStartProviders(ctx context.Context, run *modfetch.Run, frozen bool) *providerRun {
	if w.batch() != nil {
		w.walkIn(ctx, run, frozen)
		return w.startProviders(ctx, run, frozen)
	}
	providers := w.startProviders(ctx, run, frozen)
	w.walkIn(ctx, run, frozen)
	return providers
}

// startProviders begins to get the providers, if the options ask for them. It changes nothing
// in a root. The caller must close the result before the run.
func (w *walker) startProviders(ctx context.Context, run *modfetch.Run, frozen bool) *providerRun {
	p := &providerRun{frozen: frozen}
	ctx, p.cancel = context.WithCancel(ctx)
	if !w.Providers {
		each(w.workingRoots(), warnOfStaleProviders)
		return p
	}
	p.fetcher = provider.NewFetcher(run)
	p.roots = batch.Map(w.workingRoots(), readProviders)
	// The roots that want one release take turns, since all but the first find its files checked.
	byRelease := map[provider.Release][]func(){}
	for _, r := range p.roots {
		for i, request := range r.requests {
			byRelease[request.Release] = append(byRelease[request.Release], func() { r.placements[i] = p.fetcher.Prepare(ctx, request) })
		}
	}
	const maxReleases = 16
	p.working.Go(func() {
		parallel.Each(maxReleases, slices.Collect(maps.Values(byRelease)), func(steps []func()) {
			for _, step := range steps {
				step()
			}
		})
	})
	return p
}

func (p *providerRun) close() {
	p.cancel()
	p.working.Wait()
	if p.fetcher != nil {
		p.fetcher.Close()
	}
}

// install waits for the providers, and places them in the roots whose modules were placed.
func (p *providerRun) install(ctx context.Context) {
	p.working.Wait()
	each(p.roots, func(r *rootProviders) {
		switch {
		case r.hasBadLock():
			r.fail(r.lockErr)
		case !r.failed() && ctx.Err() == nil:
			if len(r.placements) > 0 {
				_ = os.MkdirAll(r.dir, 0o777) // A unit may have no working directory yet. Install reports a failure.
			}
			removed, err := p.fetcher.Install(ctx, r.dir, r.dataDir, r.placements)
			r.report.RemovedProviders = batch.Map(removed, provider.Release.String)
			r.fail(err)
			p.linkForInit(ctx, r)
		}
		r.reportInstalled(p.frozen, ctx.Err())
	})
	p.warnOfSettings(ctx)
}

// linkForInit does nothing if the root's providers are OpenTofu's plugin cache, since it is
// then quicker without the links.
func (p *providerRun) linkForInit(ctx context.Context, r *rootProviders) {
	config, err := p.fetcher.Config(ctx, cliconfig.Tool(r.tool))
	if err != nil { // The providers have failed with it.
		return
	}
	pluginCache := cmp.Or(os.Getenv("TF_PLUGIN_CACHE_DIR"), config.PluginCacheDir)
	for _, placement := range r.placements {
		if r.tool != OpenTofu || !placement.IsPluginsDir(pluginCache) {
			p.fetcher.LinkForInit(placement, r.dataDir)
		}
	}
}

func (r *rootProviders) reportInstalled(frozen bool, stopped error) {
	if why := r.whyNone(); why != "" {
		r.warnf("%s, so no provider is installed; if the root needs any, run %s there and commit the file",
			why, provider.LockCommand(cliconfig.Tool(r.tool), provider.CurrentPlatform()))
	}
	r.warnOfOtherTool()
	for _, p := range r.placements {
		if errors.Is(p.Err, provider.ErrNoHash) && !frozen {
			r.warnf("%s is not installed: %v; %s", p.Release, p.Err, strings.Join(getter.Hints(p.Err), "; "))
			continue
		}
		if p.Err == nil && p.Placed == "" {
			p.Err = cmp.Or(stopped, dedup.ErrSkipped)
		}
		r.report.Providers = append(r.report.Providers, describeProvider(p))
	}
}

// warnOfStaleProviders is for a run without providers, which leaves them as they are.
func warnOfStaleProviders(r *root) {
	if !provider.IsInstalled(r.dir) {
		return
	}
	providers := readProviders(r)
	if stale := providers.stale(); len(stale) > 0 && !providers.hasBadLock() {
		r.warnf("%s still has %s, which is no longer locked and keeps init from looking for other versions; a run that installs providers removes it",
			provider.PluginsDir, pick.ListSome(stale, 3))
	}
}

// verifyProviders compares the providers of each root with its lock file.
func verifyProviders(ctx context.Context, roots []*root) {
	verifier := provider.NewVerifier()
	each(roots, func(root *root) {
		r := readProviders(root)
		if r.hasBadLock() {
			r.fail(r.lockErr)
			return
		}
		if why := r.whyNone(); why != "" {
			r.warnf("%s, so no provider is checked", why)
		}
		for _, request := range r.requests {
			p := verifier.Verify(ctx, request)
			if errors.Is(p.Err, provider.ErrNoHash) {
				r.warnf("%s is not checked: %v; %s", p.Release, p.Err, strings.Join(getter.Hints(p.Err), "; "))
				continue
			}
			r.report.Providers = append(r.report.Providers, describeProvider(p))
		}
		if stale := r.stale(); len(stale) > 0 {
			r.fail(hint.With(getter.Errorf(getter.ErrIntegrity, "%s has %s, which %s does not name", provider.PluginsDir, pick.ListSome(stale, 3), provider.LockName),
				"{} {} removes it", r.installer(), hint.Providers))
		}
	})
}
