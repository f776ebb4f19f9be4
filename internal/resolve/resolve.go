// Package resolve is the second stage of the pipeline. It finds the version, the
// location and the pin that each task stands for.
//
// It asks the task's lock, then the mirrors' indexes, then the cache if the run is
// offline, and only then the origin. Within a run, each source is resolved once.
package resolve

import (
	"context"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/records"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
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
	Task       plan.Task
	ResolvedBy From
	// Entry is what a lock file should record. It has a digest unless only a download
	// can tell it. For some origins the same goes for the pin.
	Entry lock.Entry
	// Target is where to fetch from. It is set if the origin was asked.
	Target Target
	// Fallback is the address that served in the place of the task's own, if one did.
	Fallback source.Source
	// Escaping names the links that the snapshot lacks because they lead out of the
	// package, if they are known.
	Escaping []string

	Warnings []warning.Warning
	// MirrorErr says why mirrors could not help. It is no failure of the task.
	MirrorErr error
	Err       error
}

// WithTarget returns r with what the search for its target has found.
func (r Resolution) WithTarget(target Target) Resolution {
	r.Target, r.Err = target, target.Err
	r.Warnings = slices.Concat(r.Warnings, target.Warnings)
	return r
}

// Scrub removes the secrets from text: the task's own, and those of every source on the
// way to its target.
func (r Resolution) Scrub(text string) string {
	text = r.Fallback.Scrub(r.Task.Source.Scrub(text))
	for _, src := range r.Target.Redirects {
		text = src.Scrub(text)
	}
	return text
}

// A Resolver resolves the tasks of one run. It is safe for concurrent use.
type Resolver struct {
	remotes *remote.Visitor
	records records.Book
	// index is the mirrors' indexes, merged. Those for tasks with options of unpacking are
	// under true.
	index batch.Once[bool, *plan.Index]
	// answers asks each question once in a run, and all that wait for one remote in
	// one call. An answer is the query as its getter has filled it in.
	answers batch.Queue[questionKey, question, getter.Query]
}

// New returns a resolver.
func New(remotes *remote.Visitor, book records.Book) *Resolver {
	r := &Resolver{remotes: remotes, records: book}
	r.answers.Key = question.key
	r.answers.Lane = func(q question) string { return remote.Name(q.query.Source) + q.policy.ID() }
	r.answers.Work = r.askRemote
	r.answers.Cancelled = func(_ question, err error) getter.Query { return getter.Query{Err: err} }
	return r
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
	resolutions := make([]Resolution, len(tasks))
	var forOrigin []int
	for i, task := range tasks {
		resolutions[i] = r.withoutOrigin(ctx, task)
		if resolutions[i].ResolvedBy == FromOrigin {
			forOrigin = append(forOrigin, i)
		}
	}
	targets := r.Current(ctx, batch.Pick(tasks, forOrigin), purpose)
	for n, i := range forOrigin {
		resolutions[i] = resolutions[i].WithTarget(targets[n])
		resolutions[i].Entry = targets[n].Entry(tasks[i])
	}
	for i, resolution := range resolutions {
		if resolution.Err == nil {
			resolutions[i].Err = tasks[i].CheckEntry(resolution.Entry)
		}
	}
	return resolutions
}

// withoutOrigin resolves a task, or says that its origin must.
func (r *Resolver) withoutOrigin(ctx context.Context, task plan.Task) Resolution {
	if task.Err != nil {
		return Resolution{Task: task, Err: task.Err}
	}
	if task.IsLocked() {
		return Resolution{Task: task, ResolvedBy: FromLock, Entry: task.Locked}
	}
	entry, mirrorErr := r.findInIndex(ctx, task)
	switch {
	case entry.Digest != "":
		return Resolution{Task: task, ResolvedBy: FromMirror, Entry: entry}
	case !r.remotes.CanReach(task.Wanted):
		return r.offline(task, mirrorErr)
	case task.Locked.Pin != "":
		return Resolution{Task: task, ResolvedBy: FromLock, Entry: task.Locked, MirrorErr: mirrorErr}
	default:
		return Resolution{Task: task, ResolvedBy: FromOrigin, MirrorErr: mirrorErr}
	}
}

// offline returns the last resolution that the cache knows.
func (r *Resolver) offline(task plan.Task, mirrorErr error) Resolution {
	if last, found := r.records.Last(task); found {
		return Resolution{Task: task, ResolvedBy: FromCache, Entry: last.Entry, Escaping: last.Escaping, MirrorErr: mirrorErr}
	}
	if mirrorErr != nil {
		return Resolution{Task: task, Err: mirrorErr}
	}
	return Resolution{Task: task, Err: remote.ErrorOffline("neither the cache nor a mirror knows this source")}
}
