package place

import (
	"context"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// earlierVersions tells what destinations may have been given before: whatever their
// locks pin. A workspace that was copied may have lost its records, and a destination
// with exactly such files is still modfetch's own.
type earlierVersions struct {
	acquire func(context.Context, []plan.Request)
	// wanted has the digests that the batch places now.
	wanted  map[dedup.Digest]bool
	digests map[*lock.File][]dedup.Digest
}

func newEarlierVersions(acquireMore func(context.Context, []plan.Request), snapshots []acquire.Snapshot) earlierVersions {
	e := earlierVersions{acquire: acquireMore, wanted: map[dedup.Digest]bool{}, digests: map[*lock.File][]dedup.Digest{}}
	for _, s := range snapshots {
		e.wanted[s.Entry.Digest] = true
		if file := s.Task().Request.Lock; e.digests[file] == nil {
			e.digests[file] = batch.Map(file.Entries(), func(entry lock.Entry) dedup.Digest { return entry.Digest })
		}
	}
	return e
}

// of returns the digests for a task's destination, and a function that acquires them.
// That asks only the host that the task itself names. A failure needs no report: the
// destination is then refused.
func (e earlierVersions) of(task plan.Task) ([]dedup.Digest, func(context.Context)) {
	return e.digests[task.Request.Lock], func(ctx context.Context) {
		var requests []plan.Request
		for _, entry := range task.Request.Lock.Entries() {
			src, err := source.Parse(entry.Source)
			if err != nil || e.wanted[entry.Digest] || !sameServer(src.In(task.Source.Dir()), task.Source) {
				continue
			}
			request := task.Request
			request.Source, request.Version, request.Update = entry.Source, "", false
			requests = append(requests, request)
		}
		e.acquire(ctx, requests)
	}
}

func sameServer(a, b source.Source) bool {
	if a.Getter() != b.Getter() {
		return false
	}
	if a.IsLocal() || b.IsLocal() {
		return a.Remote() == b.Remote()
	}
	return a.URL().Scheme == b.URL().Scheme && a.URL().Host == b.URL().Host
}
