package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/waiting"
	"github.com/modfetch/modfetch/source"
)

// A Visit is one piece of work on a remote, over all its attempts. Between attempts it
// holds nothing that others need.
type Visit struct {
	Getter getter.Getter

	visitor  *Visitor
	src      source.Source
	retry    retry.Policy
	progress *Progress
	hasBegun bool
	// workdir is made by the first attempt.
	workdir *cache.Workdir
}

// Visit begins work on the remote of src. The caller must end it.
func (v *Visitor) Visit(src source.Source) (*Visit, error) {
	g, err := v.Getters.For(src)
	if err != nil {
		return nil, err
	}
	if !v.CanReach(src) { // A local source has redirected to it.
		return nil, ErrorOffline("the source leads to " + src.String())
	}
	progress := v.Events.Track(src.Remote())
	return &Visit{Getter: g, progress: progress, visitor: v, src: src, retry: progress.policy(v.Retry, src.Scrub)}, nil
}

// Begin reports EventResolve or EventFetch, in the first attempt that calls it.
func (v *Visit) Begin(kind string) {
	if !v.hasBegun {
		v.progress.Begin(kind)
	}
	v.hasBegun = true
}

// End ends the visit.
func (v *Visit) End() {
	v.progress.Release()
	if v.workdir != nil {
		v.workdir.Close()
	}
}

// Each makes attempts at count items, as [retry.Policy.Each] does. The visit's other
// methods are for use within try, with the context that it gets.
func (v *Visit) Each(ctx context.Context, count int, try func(ctx context.Context, indexes []int) []error) []error {
	ctx = v.retry.Context(ctx)
	return v.retry.Each(ctx, count, func(indexes []int) []error {
		// A getter's calls for one remote never overlap within a run.
		for _, limit := range []*semaphore.Weighted{v.visitor.slotOf(v.src), v.visitor.slots} {
			if err := limit.Acquire(ctx, 1); err != nil {
				return slices.Repeat([]error{err}, len(indexes))
			}
			defer limit.Release(1)
		}
		if err := v.makeWorkdir(); err != nil {
			return slices.Repeat([]error{err}, len(indexes))
		}
		defer v.EndTurn()
		return v.retryIfLost(try(waiting.WithUnlock(v.workdir.WithPartials(ctx), v.workdir.Unlock), indexes))
	})
}

// retryIfLost makes the failures of an attempt transient if its files were deleted meanwhile.
func (v *Visit) retryIfLost(errs []error) []error {
	for i, err := range errs {
		if err != nil && v.workdir.IsLost() {
			errs[i] = &getter.TransientError{Err: fmt.Errorf("the cache was deleted while it was in use: %w", err)}
		}
	}
	return errs
}

// Do is Each for one item.
func (v *Visit) Do(ctx context.Context, try func(ctx context.Context) error) error {
	return v.Each(ctx, 1, func(ctx context.Context, _ []int) []error { return []error{try(ctx)} })[0]
}

func (v *Visit) makeWorkdir() (err error) {
	if v.workdir != nil {
		if !v.workdir.IsLost() {
			return nil
		}
		v.workdir.Close()
	}
	key := keyOf(v.src)
	if v.src.IsConcealed() {
		key = "" // Nothing of a URL for one download may stay.
	}
	_, mayLink := v.Getter.(getter.FileReplacer)
	v.workdir, err = v.visitor.cache.Workdir(key, Label(v.src.WithParam("ref", ""), v.src.Remote()), mayLink)
	return err
}

// Env returns what a call of the getter gets.
func (v *Visit) Env() (getter.Env, error) {
	env := v.visitor.Env
	env.Dir, env.TempDir = v.workdir.Dir, v.workdir.TempDir
	env.Logger = env.Logger.Named(v.src.Getter()).With("remote", v.src.Remote())
	env.Progress = v.reportTo(v.progress.Add)
	hidden.Set(&env, func(src source.Source, start, total int64) func(int64) {
		// Concealed sources differ only in their credentials.
		return v.reportTo(v.progress.Transfer(src.String()+" "+src.Credentials(), start, total))
	})
	return env, v.workdir.Load()
}

// reportTo returns an [getter.Env.Progress] that passes the bytes on to add.
func (v *Visit) reportTo(add func(n int64)) func(n int64) {
	return func(n int64) {
		if n > 0 {
			add(n)
		}
		v.workdir.Advance()
	}
}

// TakeTurn waits until no other run is downloading from the remote, or until the one
// that is has stalled. It reports whether there was such a run, which may have fetched
// what this one wants. The turn ends with the attempt.
func (v *Visit) TakeTurn(ctx context.Context) (waited bool, err error) {
	waited, err = v.workdir.Lock(ctx, v.src.Remote())
	return waited, v.visitor.IgnoreStall(err)
}

// IgnoreStall turns the error of a wait for a run that has stalled into a line of the log.
// It returns any other error.
func (v *Visitor) IgnoreStall(err error) error {
	if _, isStalled := errors.AsType[*waiting.StalledError](err); isStalled {
		v.Env.Logger.Warn("no longer waiting: " + err.Error())
		return nil
	}
	return err
}

// EndTurn keeps what the getter has stored, and lets the next run download.
func (v *Visit) EndTurn() {
	if err := v.workdir.Save(); err != nil {
		v.visitor.Env.Logger.Debug("the cache does not keep what was fetched", "remote", v.src.Remote(), "error", err)
	}
	v.workdir.Unlock()
}
