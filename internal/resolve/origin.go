package resolve

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
)

// origins puts queries to getters. It asks each once in a run, and all that wait
// for one remote in one call.
type origins struct {
	remotes *remote.Visitor
	queue   batch.Queue[questionKey, question, getter.Query]

	mu sync.Mutex
	// latePins are the pins that came only with a download.
	latePins map[plan.Identity]latePin
}

type question struct {
	query   getter.Query
	purpose Purpose
}

type questionKey struct {
	source        plan.Identity
	version, tool string
}

type latePin struct {
	pin    getter.Pin
	branch string
}

func newOrigins(remotes *remote.Visitor) *origins {
	o := &origins{remotes: remotes, latePins: map[plan.Identity]latePin{}}
	o.queue.Key = func(q question) questionKey {
		return questionKey{plan.Identify(q.query.Source, q.query.Mode), q.query.Version, q.query.Tool}
	}
	o.queue.Lane = func(q question) string { return remote.Name(q.query.Source) }
	o.queue.Work = o.askRemote
	o.queue.Cancelled = func(_ question, err error) getter.Query { return getter.Query{Err: err} }
	return o
}

// ask returns each query as its getter has filled it in.
func (o *origins) ask(ctx context.Context, questions []question) []getter.Query {
	return o.queue.Do(ctx, questions)
}

// askRemote takes the questions for one remote.
func (o *origins) askRemote(ctx context.Context, questions []question) []getter.Query {
	visit, err := o.remotes.Visit(ctx, questions[0].query.Source)
	if err != nil {
		return slices.Repeat([]getter.Query{{Err: err}}, len(questions))
	}
	defer visit.End()
	visit.Begin(remote.EventResolve)
	env := visit.Env
	env.ResolveOnly = slices.ContainsFunc(questions, func(q question) bool { return q.purpose == ToReport })

	answers := batch.Map(questions, func(q question) getter.Query { return q.query })
	errs := visit.Retry.Each(ctx, len(answers), func(indexes []int) []error {
		queries := batch.Map(indexes, func(i int) *getter.Query {
			answers[i] = questions[i].query
			return &answers[i]
		})
		callErr := visit.Getter.Resolve(ctx, env, queries)
		return batch.Map(queries, func(query *getter.Query) error { return cmp.Or(query.Err, callErr) })
	})
	for i, err := range errs {
		answers[i].Err = err
	}
	return answers
}

func (o *origins) firstPin(target Target) (getter.Pin, string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	late := o.latePins[plan.Identify(target.Package, target.Mode)]
	return late.pin, late.branch
}

func (o *origins) notePin(target Target, pin getter.Pin, branch string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latePins[plan.Identify(target.Package, target.Mode)] = latePin{pin, branch}
}
