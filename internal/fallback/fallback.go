// Package fallback turns to a request's other addresses when its source has failed.
//
// Each fallback is a task of its own, with its own credentials, and locked to the digest
// of its source. What it supplies gets the lock entry of the source.
package fallback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/warning"
)

// Each returns what get returns for the tasks. Where that is a failure, it tries the
// task's fallbacks in order, all first ones in one batch.
func Each(ctx context.Context, tasks []plan.Task, get func(context.Context, []plan.Task) []acquire.Snapshot) []acquire.Snapshot {
	snapshots := get(ctx, tasks)
	for round := 0; !batch.HasEnded(ctx); round++ {
		var failed []int
		var fallbacks []plan.Task
		for i, task := range tasks {
			// A violation fails a request whether or not the cache has its files.
			if snapshots[i].Err != nil && !errors.Is(snapshots[i].Err, getter.ErrPolicy) && round < len(task.Fallbacks) {
				failed, fallbacks = append(failed, i), append(fallbacks, task.Fallbacks[round])
			}
		}
		if len(failed) == 0 {
			break
		}
		for n, got := range get(ctx, fallbacks) {
			i := failed[n]
			got.Task = fallbacks[n] // Another task may have asked first.
			snapshots[i] = after(tasks[i], snapshots[i], got)
		}
	}
	return snapshots
}

// after returns what has become of a task whose attempts so far have failed, and whose
// next fallback gave got.
func after(task plan.Task, failed, got acquire.Snapshot) acquire.Snapshot {
	address := plan.PackageOf(got.Task.Source)
	if got.Err != nil {
		failed.Err = fmt.Errorf("%w\nthe fallback %s failed too: %w", failed.Err, address, fault.Rewrite(got.Err, got.Scrub))
		return failed
	}
	cause, _, _ := strings.Cut(failed.Scrub(failed.Err.Error()), "\n")
	used := warning.Warning{Kind: warning.FallbackUsed, Text: fmt.Sprintf("using the fallback %s, since the source failed: %s", address, cause)}
	got.Warnings = slices.Concat(got.Task.Warnings, got.Warnings, []warning.Warning{used})
	if task.IsLocked() {
		got.Entry = task.Locked
	} else {
		got.Entry = task.Adopt(got.Entry, address)
	}
	got.Task, got.Fallback = task, got.Task.Wanted
	return got
}
