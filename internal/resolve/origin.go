package resolve

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
)

// A question is a query for a getter, and what the answer is needed for.
type question struct {
	query   getter.Query
	purpose Purpose
}

// A questionKey is equal for the questions that have one answer.
type questionKey struct {
	source        plan.Identity
	version, tool string
}

func (q question) key() questionKey {
	return questionKey{plan.Identify(q.query.Source, q.query.Mode), q.query.Version, q.query.Tool}
}

// askRemote puts the questions for one remote to its getter.
func (r *Resolver) askRemote(ctx context.Context, questions []question) []getter.Query {
	visit, err := r.remotes.Visit(ctx, questions[0].query.Source)
	if err != nil {
		return slices.Repeat([]getter.Query{{Err: err}}, len(questions))
	}
	defer visit.End()
	visit.Begin(remote.EventResolve)
	env := visit.Env
	env.ResolveOnly = slices.ContainsFunc(questions, func(q question) bool { return q.purpose == ToReport })

	answers := make([]getter.Query, len(questions))
	ctx = visit.Retry.Context(ctx)
	errs := visit.Retry.Each(ctx, len(answers), func(indexes []int) []error {
		queries := make([]*getter.Query, len(indexes))
		for n, i := range indexes {
			answers[i] = questions[i].query // Each attempt starts afresh.
			queries[n] = &answers[i]
		}
		callErr := visit.Getter.Resolve(ctx, env, queries)
		return batch.Map(queries, func(query *getter.Query) error { return cmp.Or(query.Err, callErr) })
	})
	for i, err := range errs {
		answers[i].Err = err
	}
	return answers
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
	ctx = visit.Retry.Context(ctx)
	err = visit.Retry.Do(ctx, func() (err error) {
		versions, err = lister.ListVersions(ctx, visit.Env, query)
		return err
	})
	return versions, err
}
