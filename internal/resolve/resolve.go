// Package resolve is the second stage of the pipeline. It finds the version, the
// location and the pin that each task stands for.
//
// It asks the task's lock, then the mirrors' indexes, then the cache if the run is
// offline, and only then the origin. Within a run, each source is resolved once.
package resolve

import (
	"context"
	"errors"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
)

// From names who gave an answer or supplied a snapshot, as modfetch.From does.
type From string

// Those who answer or supply.
const (
	FromLock   From = "lock"
	FromMirror From = "mirror"
	FromCache  From = "cache"
	FromDest   From = "destination"
	FromOrigin From = "origin"
)

// A Resolution says what a task stands for.
type Resolution struct {
	Task plan.Task
	From From
	// Entry has a digest unless only a download can tell it. For some origins the
	// same goes for the pin.
	Entry lock.Entry
	// Target is where to fetch from. It is set if the origin was asked.
	Target Target
	// Escaping names the links that the snapshot lacks, if the cache knows them.
	Escaping []string
	// MirrorErr says why the index of a mirror could not be asked.
	MirrorErr error
	Err       error
}

// A Resolver resolves the tasks of one run. It is safe for concurrent use.
type Resolver struct {
	remotes *remote.Visitor
	records records.Book
	indexes *indexes
	origins *origins
}

// New returns a resolver.
func New(remotes *remote.Visitor, book records.Book) *Resolver {
	return &Resolver{remotes: remotes, records: book, indexes: newIndexes(remotes), origins: newOrigins(remotes)}
}

// A Purpose says what the caller does with a resolution.
type Purpose int

const (
	// ToFetch lets a getter leave the pin to the download, if that is quicker.
	ToFetch Purpose = iota
	// ToReport asks for the pin, with as little transfer as can be.
	ToReport
)

// Resolve returns a resolution for each task, in order.
func (r *Resolver) Resolve(ctx context.Context, tasks []plan.Task, purpose Purpose) []Resolution {
	resolutions := batch.Map(tasks, func(task plan.Task) Resolution { return r.withoutOrigin(ctx, task) })
	isOpen := func(resolution Resolution) bool { return resolution.From == "" && resolution.Err == nil }
	return batch.Update(resolutions, isOpen, func(open []Resolution) []Resolution {
		open = slices.Clone(open)
		for i, target := range r.Current(ctx, batch.Map(open, func(r Resolution) plan.Task { return r.Task }), purpose) {
			open[i].From, open[i].Target, open[i].Err = FromOrigin, target, target.Err
			open[i].Entry = target.Entry(open[i].Task)
		}
		return open
	})
}

// withoutOrigin leaves From empty if the origin must be asked.
func (r *Resolver) withoutOrigin(ctx context.Context, task plan.Task) Resolution {
	if task.Err != nil {
		return Resolution{Task: task, Err: task.Err}
	}
	if task.IsLocked() {
		return Resolution{Task: task, From: FromLock, Entry: task.Locked}
	}
	entry, mirrorErr := r.indexes.find(ctx, task)
	switch {
	case entry.Digest != "":
		return Resolution{Task: task, From: FromMirror, Entry: entry}
	case !r.remotes.CanReach(task.Wanted):
		return r.offline(task, mirrorErr)
	case task.Locked.Pin != "":
		return Resolution{Task: task, From: FromLock, Entry: task.Locked, MirrorErr: mirrorErr}
	default:
		return Resolution{Task: task, MirrorErr: mirrorErr}
	}
}

// offline returns the last resolution that the cache knows.
func (r *Resolver) offline(task plan.Task, mirrorErr error) Resolution {
	if last, found := r.records.Last(task); found {
		return Resolution{Task: task, From: FromCache, Entry: last.Entry, Escaping: last.Escaping, MirrorErr: mirrorErr}
	}
	if mirrorErr != nil {
		return Resolution{Task: task, Err: mirrorErr}
	}
	return Resolution{Task: task, Err: remote.ErrorOffline("neither the cache nor a mirror knows this source")}
}

// Versions asks the origin of a task's source which versions it has.
func (r *Resolver) Versions(ctx context.Context, task plan.Task) (versions []getter.Version, err error) {
	g, err := r.remotes.Getters.For(task.Source)
	if err != nil {
		return nil, err
	}
	lister, ok := g.(getter.VersionLister)
	if !ok {
		return nil, getter.Errorf(errors.ErrUnsupported, "%q sources have no versions to list", task.Source.Getter())
	}
	if !r.remotes.CanReach(task.Source) {
		return nil, hint.With(getter.Errorf(fault.ErrOffline, "only its origin knows the versions of a source"), "try again without {}", hint.Offline)
	}
	visit, err := r.remotes.Visit(ctx, task.Source)
	if err != nil {
		return nil, err
	}
	defer visit.End()
	visit.Begin(remote.EventResolve)
	query := getter.Query{Source: plan.PackageOf(task.Source), Dest: task.Request.Dest, Tool: task.Request.Tool}
	err = visit.Retry.Do(ctx, func() (err error) {
		versions, err = lister.ListVersions(ctx, visit.Env, query)
		return err
	})
	return versions, err
}

// FirstPin returns the pin that the run has already seen for a target that has
// none. A getter may have left it to an earlier download.
func (r *Resolver) FirstPin(target Target) (pin getter.Pin, branch string) {
	return r.origins.firstPin(target)
}

// NotePin keeps the pin that the download of such a target gave.
func (r *Resolver) NotePin(target Target, pin getter.Pin, branch string) {
	r.origins.notePin(target, pin, branch)
}
