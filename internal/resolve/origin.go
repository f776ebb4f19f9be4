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
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/remote"
)

// A question is a query for a getter, and what the answer is needed for.
type question struct {
	query   getter.Query
	purpose Purpose
	policy  *policy.Rules
}

// A questionKey is equal for the questions that have one answer.
type questionKey struct {
	source        plan.Identity
	version, tool string
	policy        *policy.Rules
}

func (q question) key() questionKey {
	return questionKey{plan.Identify(q.query.Source, q.query.Mode), q.query.Version, q.query.Tool, q.policy}
}

// askRemote puts the questions for one remote to its getter.
func (r *Resolver) askRemote(ctx context.Context, questions []question) []getter.Query {
	visit, err := r.remotes.Visit(questions[0].query.Source)
	if err != nil {
		return slices.Repeat([]getter.Query{{Err: err}}, len(questions))
	}
	defer visit.End()

	ctx = questions[0].policy.Guard(ctx, nil) // A lane has one policy.
	answers := make([]getter.Query, len(questions))
	errs := visit.Each(ctx, len(answers), func(ctx context.Context, indexes []int) []error {
		visit.Begin(remote.EventResolve)
		queries := make([]*getter.Query, len(indexes))
		for n, i := range indexes {
			answers[i] = questions[i].query // Each attempt starts afresh.
			queries[n] = &answers[i]
		}
		env, err := visit.Env()
		if err == nil {
			env.ResolveOnly = slices.ContainsFunc(questions, func(q question) bool { return q.purpose == ToReport })
			err = visit.Getter.Resolve(ctx, env, queries)
		}
		return batch.Map(queries, func(query *getter.Query) error { return cmp.Or(query.Err, err) })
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
	defer r.remotes.Events.Track(task.Source.Remote(), task.For).Release()
	visit, err := r.remotes.Visit(task.Source)
	if err != nil {
		return nil, err
	}
	defer visit.End()
	query := getter.Query{Source: plan.PackageOf(task.Source), Dest: task.Request.Dest, Tool: task.Request.Tool}
	err = visit.Do(task.Policy.Guard(ctx, nil), func(ctx context.Context) error {
		visit.Begin(remote.EventResolve)
		env, err := visit.Env()
		if err == nil {
			versions, err = lister.ListVersions(ctx, env, query)
		}
		return err
	})
	return versions, err
}
