// Package remote calls getters for the stages of the pipeline. It bounds how many
// remotes are worked on at once, lends each call its directory of the cache, tries
// again after transient failures, and reports progress.
package remote

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/source"
)

// Getters maps the name of a getter to its implementation.
type Getters map[string]getter.Getter

// For returns the getter of src.
func (g Getters) For(src source.Source) (getter.Getter, error) {
	if found := g[src.Getter()]; found != nil {
		return found, nil
	}
	advice := "register one in Options.Getters"
	if len(g) > 0 {
		advice = "this program has getters for: " + strings.Join(slices.Sorted(maps.Keys(g)), ", ")
	}
	return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "there is no getter for %q sources", src.Getter()), advice)
}

// Config says how remotes are visited.
type Config struct {
	Getters Getters
	Mirrors []Mirror
	// Env is what every call gets. Its directories and its Progress are set for each.
	Env    getter.Env
	Jobs   int
	Retry  retry.Policy
	Events *Events
}

// A Visitor visits remotes for one run. It is safe for concurrent use.
type Visitor struct {
	Config
	cache *cache.Cache
	// slots bounds the visits that are under way.
	slots *semaphore.Weighted
}

// NewVisitor returns a visitor that keeps what getters store in the cache.
func NewVisitor(config Config, cache *cache.Cache) *Visitor {
	return &Visitor{Config: config, cache: cache, slots: semaphore.NewWeighted(int64(config.Jobs))}
}

// Name is equal for the sources that one call of a getter can serve.
func Name(src source.Source) string {
	return src.Getter() + " " + src.Remote() + " " + src.Credentials()
}

// CanReach reports whether src may be asked at all.
func (v *Visitor) CanReach(src source.Source) bool { return !v.Env.Offline || src.IsLocal() }

// A Visit is the exclusive use of one remote.
type Visit struct {
	Getter getter.Getter
	Env    getter.Env
	*Progress
	// Retry repeats the calls of Getter, which must get its Context.
	Retry retry.Policy
	// End lets the next visit in.
	End func()
}

// Visit waits for a free slot and for the remote of src. The caller must end it.
func (v *Visitor) Visit(ctx context.Context, src source.Source) (*Visit, error) {
	g, err := v.Getters.For(src)
	if err != nil {
		return nil, err
	}
	if !v.CanReach(src) { // A local source has redirected to it.
		return nil, ErrorOffline("the source leads to " + src.String())
	}
	if err := v.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	lease, err := v.lease(ctx, src)
	if err != nil {
		v.slots.Release(1)
		return nil, err
	}
	progress := v.Events.Track(src.Remote())

	env := v.Env
	env.Dir, env.TempDir = lease.Dir, lease.TempDir
	env.Logger = env.Logger.Named(src.Getter()).With("remote", src.Remote())
	env.Progress = progress.Add
	end := func() {
		progress.Release()
		lease.End()
		v.slots.Release(1)
	}
	return &Visit{Getter: g, Env: env, Progress: progress, Retry: progress.policy(v.Retry, src.Scrub), End: end}, nil
}

func (v *Visitor) lease(ctx context.Context, src source.Source) (*cache.Lease, error) {
	if src.IsConcealed() {
		return v.cache.ScratchLease() // Nothing of a URL for one download may stay.
	}
	return v.cache.Lease(ctx, src.Getter()+" "+src.Remote(), Label(src.WithParam("ref", ""), src.Remote()))
}

// Label returns what the cache may call src: name, unless that is a local path.
func Label(src source.Source, name string) string {
	if !src.IsLocal() {
		return name
	}
	name = "local " + filepath.Base(src.LocalPath())
	if src.Subdir() != "" {
		name += "//" + src.Subdir()
	}
	if src.Param("ref") != "" {
		name += "?ref=" + src.Param("ref")
	}
	return name
}

// ErrorOffline returns the error for a source whose origin may not be asked.
func ErrorOffline(lack string) error {
	return hint.With(getter.Errorf(fault.ErrOffline, "%s, and an offline run does not ask its origin", lack),
		"fetch it once without {}, or name a mirror that was seeded with it in {}", hint.Offline, hint.Mirrors)
}
