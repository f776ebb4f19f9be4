// Package remote calls getters for the stages of the pipeline. It bounds how many
// remotes are worked on at once, lends each call a copy of its directory of the cache,
// tries again after transient failures, and reports progress.
package remote

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/waiting"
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

// RegistryHost returns the registry that serves src, or "" if its getter does not tell.
func (g Getters) RegistryHost(environ []string, src source.Source) string {
	type hostFinder interface {
		Host(environ []string, src source.Source) string
	}
	registry, tells := hidden.As[hostFinder](g[src.Getter()])
	if !tells {
		return ""
	}
	return registry.Host(environ, src)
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

// WaitingContext returns a context in which waits for other runs are reported and bounded.
func (c Config) WaitingContext(ctx context.Context) context.Context {
	return waiting.WithRules(ctx, waiting.Rules{StallTimeout: c.Env.StallTimeout, Report: c.Events.Wait})
}

// A Visitor visits remotes for one run. It is safe for concurrent use.
type Visitor struct {
	Config
	cache *cache.Cache
	// slots bounds the attempts that are under way.
	slots *semaphore.Weighted

	mu          sync.Mutex
	remoteSlots map[string]*semaphore.Weighted
}

// NewVisitor returns a visitor that keeps what getters store in the cache.
func NewVisitor(config Config, cache *cache.Cache) *Visitor {
	slots := semaphore.NewWeighted(int64(config.Jobs))
	return &Visitor{Config: config, cache: cache, slots: slots, remoteSlots: map[string]*semaphore.Weighted{}}
}

// Name is equal for the sources that one call of a getter can serve.
func Name(src source.Source) string {
	return src.Getter() + " " + src.Remote() + " " + src.Credentials()
}

// CanReach reports whether src may be asked at all.
func (v *Visitor) CanReach(src source.Source) bool { return !v.Env.Offline || src.IsLocal() }

// keyOf is equal for the sources that have one directory in the cache.
func keyOf(src source.Source) string { return src.Getter() + " " + src.Remote() }

// slotOf returns the semaphore that admits one attempt at a time to the remote of src.
func (v *Visitor) slotOf(src source.Source) *semaphore.Weighted {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.remoteSlots[keyOf(src)] == nil {
		v.remoteSlots[keyOf(src)] = semaphore.NewWeighted(1)
	}
	return v.remoteSlots[keyOf(src)]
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
