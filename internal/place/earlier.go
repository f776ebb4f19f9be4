package place

import (
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/source"
)

// earlierVersions returns requests for what a task's destination may have been given
// before: whatever its lock pins and the batch no longer wants. They ask only the host
// that the task itself names. Their failure needs no report: the destination is then
// refused.
func earlierVersions(task plan.Task, wanted map[dedup.Digest]bool) []plan.Request {
	var requests []plan.Request
	for _, entry := range task.Request.Lock.Entries() {
		if wanted[entry.Digest] {
			continue
		}
		src, err := source.Parse(entry.Source)
		if err == nil && sameServer(src.In(task.Source.Dir()), task.Source) {
			request := task.Request.WithAddressOf(plan.Request{Source: entry.Source})
			request.Update, request.Hook = false, nil      // A hook is for the version that is wanted.
			request.Unpack, _ = unpack.Parse(entry.Unpack) // These are only compared, and never placed.
			requests = append(requests, request)
		}
	}
	return requests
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
