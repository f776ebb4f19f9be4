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
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/warning"
)

// maxRemotes is how many remotes are waited for at once.
const maxRemotes = 256

// A Get returns a snapshot for each task, in order. It is called concurrently.
type Get func(context.Context, []plan.Task) []acquire.Snapshot

// Each returns what get returns for the tasks. Where that is a failure, it tries the
// task's fallbacks in order. They wait for no other remote than that of their source.
func Each(ctx context.Context, tasks []plan.Task, get Get) []acquire.Snapshot {
	if !slices.ContainsFunc(tasks, func(task plan.Task) bool { return len(task.Fallbacks) > 0 }) {
		return get(ctx, tasks)
	}
	indexes := make([]int, len(tasks))
	for i := range indexes {
		indexes[i] = i
	}
	byRemote := batch.GroupBy(indexes, func(i int) string { return remote.Name(tasks[i].Wanted) })
	snapshots := make([]acquire.Snapshot, len(tasks))
	parallel.Each(maxRemotes, byRemote, func(sameRemote []int) {
		for n, snapshot := range inRounds(ctx, batch.Pick(tasks, sameRemote), get) {
			snapshots[sameRemote[n]] = snapshot
		}
	})
	return snapshots
}

// inRounds gets the tasks, then the first fallbacks of those that failed in one batch, and so on.
func inRounds(ctx context.Context, tasks []plan.Task, get Get) []acquire.Snapshot {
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
	// A fallback that takes its source's file name is not fetched in ModeFile.
	if task.Request.Mode != got.Task.Request.Mode && got.Files != nil && !isOneFile(got.Files.Listing()) {
		got.Err = getter.Errorf(getter.ErrInvalid, "it is a directory, and one file is wanted")
	}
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

func isOneFile(files listing.Listing) bool {
	return len(files) == 1 && files[0].Kind != listing.Link && !strings.Contains(files[0].Path, "/")
}
