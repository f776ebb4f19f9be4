package git

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/checkout"
	"github.com/modfetch/modfetch/getter/git/internal/endpoint"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/getter/git/internal/repos"
	"github.com/modfetch/modfetch/getter/git/internal/transport"
	"github.com/modfetch/modfetch/hint"
)

// A batch is the jobs of one call that can share their transfers. A call may have
// several: one remote may be spelled in several ways, or be wanted in directories for
// which the user has different git settings.
type batch struct {
	jobs     []*checkout.Job
	git      *gitcmd.Runner
	routes   *endpoint.RouteFinder
	terminal *transport.Terminal
}

// parseJobs sets Err in the jobs that are wrong as written, and returns the others.
func parseJobs(jobs []*getter.Job) []*checkout.Job {
	var parsed []*checkout.Job
	for _, job := range jobs {
		address, err := endpoint.ParseAddress(job.Source, job.Dest)
		if err == nil && job.Pin != "" && !refs.IsID(string(job.Pin)) {
			err = hint.With(getter.Errorf(getter.ErrInvalid, "the pin %.80q is not a full commit id", job.Pin),
				"the lock file was edited; resolve the source again with {}", hint.Update)
		}
		if err == nil && address.Versions != nil {
			address.Ref, err = refOfVersion(*address.Versions, job)
		}
		job.Err = err
		if err == nil {
			parsed = append(parsed, &checkout.Job{Job: job, Address: address})
		}
	}
	return parsed
}

// refOfVersion returns the ref of a job with a version constraint, or "" if its tag is
// still to be chosen.
func refOfVersion(versions refs.Range, job *getter.Job) (string, error) {
	switch {
	case job.Version == "":
		return string(job.Pin), nil
	case versions.Best([]string{job.Version}) == "" || !refs.IsValidName(refs.Tags+job.Version):
		return "", hint.With(getter.Errorf(getter.ErrInvalid, "the tag %.80q does not match the version %q", job.Version, versions.Constraint),
			"the lock file was edited; resolve the source again with {}", hint.Update)
	}
	return refs.Tags + job.Version, nil
}

// forEachBatch groups jobs by their routes, and calls do for each group. If there are
// several, an error of do fails only the jobs of its own group.
func (g *Getter) forEachBatch(ctx context.Context, env getter.Env, jobs []*checkout.Job, do func(batch) error) error {
	git, err := gitcmd.NewRunner(env)
	if err != nil {
		return err
	}
	defer git.Close()
	routes := endpoint.NewRouteFinder(git)
	var batches []batch
	for _, job := range jobs {
		git.Source = job.Source
		if job.Route, err = routes.Find(ctx, job.Endpoint); err != nil {
			return err
		}
		i := slices.IndexFunc(batches, func(b batch) bool { return b.jobs[0].URL == job.URL && b.jobs[0].Route.Equal(job.Route) })
		if i < 0 {
			i = len(batches)
			batches = append(batches, batch{git: git, routes: routes, terminal: g.terminal})
		}
		batches[i].jobs = append(batches[i].jobs, job)
	}
	for _, b := range batches {
		git.Source = b.jobs[0].Source
		err := do(b)
		if len(batches) == 1 {
			return err
		}
		for _, job := range b.jobs {
			job.Err = cmp.Or(job.Err, err)
		}
	}
	return nil
}

// forOneJob is forEachBatch for a single job, whose error it returns.
func (g *Getter) forOneJob(ctx context.Context, env getter.Env, job *getter.Job, do func(batch) error) error {
	err := g.forEachBatch(ctx, env, parseJobs([]*getter.Job{job}), do)
	return cmp.Or(job.Err, err)
}

func (b batch) openCache() *repos.Session { return repos.Open(b.git, b.terminal, b.jobs[0].Endpoint) }

// pinAll resolves the jobs that came without a pin, and returns all that have not failed.
func (b batch) pinAll(ctx context.Context) ([]*checkout.Job, error) {
	unpinned := slices.DeleteFunc(slices.Clone(b.jobs), func(job *checkout.Job) bool { return job.Pin != "" })
	if len(unpinned) == 0 {
		return b.jobs, nil
	}
	var prefetching sync.WaitGroup
	prefetchCtx, cancelPrefetch := context.WithCancel(ctx)
	defer cancelPrefetch()
	if shouldPrefetch(b.git.Env, unpinned) {
		prefetching.Go(func() { b.prefetch(prefetchCtx, unpinned) })
	}
	err := b.resolve(ctx, unpinned)
	if err != nil {
		cancelPrefetch()
	}
	prefetching.Wait()
	return slices.DeleteFunc(slices.Clone(b.jobs), func(job *checkout.Job) bool { return job.Err != nil }), err
}

// shouldPrefetch reports whether the jobs' files are best fetched by name, while their
// refs are being resolved. That saves the time of a whole transfer. It suits an empty
// cache, where every commit has to be fetched anyway.
func shouldPrefetch(env getter.Env, jobs []*checkout.Job) bool {
	isUnsuitable := func(job *checkout.Job) bool {
		return job.IsLocal() || job.Versions != nil || !refs.IsPlainName(job.Ref)
	}
	return repos.IsEmpty(env) && !env.WillClone && !slices.ContainsFunc(jobs, isUnsuitable)
}

func (b batch) prefetch(ctx context.Context, jobs []*checkout.Job) {
	var wholeRefs, partialRefs []string
	for _, job := range jobs {
		if job.WantsAllFiles() {
			wholeRefs = append(wholeRefs, job.Ref)
		} else {
			partialRefs = append(partialRefs, job.Ref)
		}
	}
	session := b.openCache()
	defer session.Close()
	session.Origin.Prefetch(ctx, wholeRefs, partialRefs)
}
