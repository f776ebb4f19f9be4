// Package parallel runs functions concurrently, with a limit, and waits for them.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Each calls do for every item, at most limit at a time, and waits for all.
func Each[T any](limit int, items []T, do func(T)) {
	Map(limit, items, func(item T) struct{} {
		do(item)
		return struct{}{}
	})
}

// Map is Each for a function with a result. Items start in order, and the results are in
// that order too.
func Map[In, Out any](limit int, items []In, convert func(In) Out) []Out {
	converted := make([]Out, len(items))
	// Most items take only microseconds, too little to start a goroutine for each.
	indexes := make(chan int, len(items))
	for i := range items {
		indexes <- i
	}
	close(indexes)
	var workers sync.WaitGroup
	for range min(max(limit, 1), len(items)) {
		workers.Go(func() {
			for i := range indexes {
				converted[i] = convert(items[i])
			}
		})
	}
	workers.Wait()
	return converted
}

// A Fork starts a task in a new goroutine if a processor is free. Otherwise it runs
// the task itself, and returns its error.
type Fork func(task func() error) error

// Recurse runs a task that forks further ones, as a walk of a tree does, and
// returns the first error. The tasks' context ends with that error.
func Recurse(ctx context.Context, task func(context.Context, Fork) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8) + 1)
	group.Go(func() error {
		return task(ctx, func(task func() error) error {
			if group.TryGo(task) {
				return nil
			}
			return task()
		})
	})
	return group.Wait()
}

// Sleep waits for a time, or until ctx ends.
func Sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}
