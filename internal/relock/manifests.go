package relock

import (
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/lock"
)

// MarkUpdates sets Update in the requests of one manifest that the patterns pick, or in all
// if there are none. It goes by lock entry: otherwise a module could be left with files
// that the new lock file does not describe.
func MarkUpdates(requests []modfetch.Request, only pick.Patterns) {
	keys := make([]lock.Key, len(requests))
	updated := map[lock.Key]bool{}
	for i, request := range requests {
		keys[i], _ = request.LockKey() // The pipeline reports an invalid address.
		if len(only) == 0 || slices.ContainsFunc(only, func(p pick.Pattern) bool { return p.PicksModule(request) }) {
			updated[keys[i]] = true
		}
	}
	for i, key := range keys {
		requests[i].Update = updated[key]
	}
}

// AfterManifest returns what old becomes, given the results of its directory's manifest. A
// unit there has entries of the same kind, which stay.
func AfterManifest(old *lock.File, results []modfetch.Result) *lock.File {
	rest, sources := SplitSources(old)
	return AddSources(modfetch.Reconcile(rest, lock.KindSource, results), sources)
}

// UnusedByManifest is [Unused] for the entries that a manifest owns.
func UnusedByManifest(old *lock.File, used []lock.Key) error {
	_, sources := SplitSources(old)
	used = slices.Clone(used)
	for _, entry := range sources {
		used = append(used, entry.Key())
	}
	return Unused(old, lock.KindSource, used)
}
