// Package batch lets concurrent callers share work that is cheaper in batches.
package batch

import (
	"context"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/internal/parallel"
)

// maxLanes is how many lanes one caller works on at once. Each holds a stack of tens of
// kilobytes, even while it only waits for a job to be free.
const maxLanes = 256

// A Queue does each piece of work once, and remembers the outcome.
//
// Work is divided into lanes, such as one for each remote. Lanes run side by side.
// Within a lane callers take turns, and the one whose turn it is does all that is
// waiting there in one batch, for the others too. If its context ends meanwhile,
// the batch counts for nothing and the next caller does it again. So one caller's
// cancellation never becomes another's outcome.
//
// The exported fields must be set before the first call, and not changed after it.
type Queue[Key comparable, In, Out any] struct {
	// Key is equal for inputs that one outcome serves. Those are in one lane.
	Key  func(In) Key
	Lane func(In) string
	// Work returns an outcome for each input. The inputs are of one lane.
	Work func(context.Context, []In) []Out
	// Cancelled returns the outcome for a caller whose context has ended.
	Cancelled func(In, error) Out

	mu    sync.Mutex
	items map[Key]*item[In, Out]
	lanes map[string]*lane[In, Out]
}

type item[In, Out any] struct {
	in   In
	lane *lane[In, Out]
	// callers counts those who wait for the item. The queue's lock guards it.
	callers int
	// done is closed once out is set.
	done chan struct{}
	out  Out
}

func (i *item[In, Out]) isDone() bool {
	select {
	case <-i.done:
		return true
	default:
		return false
	}
}

type lane[In, Out any] struct {
	// turn holds a value while a caller works on the lane.
	turn chan struct{}
	// open are the items that are not done. The queue's lock guards it.
	open []*item[In, Out]
}

// Do returns the outcome of each input, in order.
func (q *Queue[Key, In, Out]) Do(ctx context.Context, ins []In) []Out {
	items := q.join(ins)
	defer q.leave(items)

	open := slices.DeleteFunc(slices.Clone(items), (*item[In, Out]).isDone)
	byLane := GroupBy(open, func(i *item[In, Out]) *lane[In, Out] { return i.lane })
	parallel.Each(maxLanes, byLane, func(sameLane []*item[In, Out]) {
		for _, i := range sameLane {
			q.await(ctx, i)
		}
	})

	outs := make([]Out, len(ins))
	for n, i := range items {
		if i.isDone() {
			outs[n] = i.out
		} else {
			outs[n] = q.Cancelled(ins[n], ctx.Err())
		}
	}
	return outs
}

// join returns the item of each input, and counts the caller as waiting for it.
func (q *Queue[Key, In, Out]) join(ins []In) []*item[In, Out] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.items == nil {
		q.items, q.lanes = map[Key]*item[In, Out]{}, map[string]*lane[In, Out]{}
	}
	items := make([]*item[In, Out], len(ins))
	for n, in := range ins {
		key := q.Key(in)
		if q.items[key] == nil {
			name := q.Lane(in)
			if q.lanes[name] == nil {
				q.lanes[name] = &lane[In, Out]{turn: make(chan struct{}, 1)}
			}
			q.items[key] = &item[In, Out]{in: in, lane: q.lanes[name], done: make(chan struct{})}
			q.lanes[name].open = append(q.lanes[name].open, q.items[key])
		}
		items[n] = q.items[key]
		items[n].callers++
	}
	return items
}

func (q *Queue[Key, In, Out]) leave(items []*item[In, Out]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, i := range items {
		i.callers--
	}
}

// await returns when the item is done, by this caller or another, or when ctx ends.
func (q *Queue[Key, In, Out]) await(ctx context.Context, i *item[In, Out]) {
	select {
	case <-i.done:
	case <-ctx.Done():
	case i.lane.turn <- struct{}{}:
		defer func() { <-i.lane.turn }()
		if !i.isDone() && ctx.Err() == nil {
			q.runBatch(ctx, i.lane)
		}
	}
}

// runBatch does all that somebody waits for in a lane.
func (q *Queue[Key, In, Out]) runBatch(ctx context.Context, l *lane[In, Out]) {
	q.mu.Lock()
	l.open = slices.DeleteFunc(l.open, (*item[In, Out]).isDone)
	wanted := Filter(l.open, func(i *item[In, Out]) bool { return i.callers > 0 })
	q.mu.Unlock()

	outs := q.Work(ctx, Map(wanted, func(i *item[In, Out]) In { return i.in }))
	if HasEnded(ctx) {
		return
	}
	for n, i := range wanted {
		i.out = outs[n]
		close(i.done)
	}
}
