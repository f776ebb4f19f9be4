package terraform

import (
	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/lock"
)

// nextLock returns what the lock file should be once the root is placed.
func (r *root) nextLock() *lock.File {
	var results []modfetch.Result
	for _, n := range r.packages() {
		results = append(results, n.result)
	}
	return r.environment().KeepOthers(r.locked, modfetch.Reconcile(r.locked, lock.KindPackage, results))
}

// checkLock fails if the root, once placed, could not have the lock file it needs.
func (r *root) checkLock(frozen bool) error {
	if !frozen {
		return relock.Check(r.locked, r.nextLock())
	}
	var used []lock.Key
	for _, entry := range r.nextLock().Entries() {
		used = append(used, entry.Key())
		if r.pins != nil {
			used = append(used, r.pins.twins[entry.Key()])
		}
	}
	return relock.Unused(r.locked, lock.KindPackage, used)
}

// writeLock records what was placed. A root that was not keeps its lock file,
// which goes on describing the previous tree.
func (r *root) writeLock(frozen bool) {
	if frozen || r.failed() {
		r.report.Warnings = append(r.report.Warnings, relock.Unrepaired(r.locked)...)
		return
	}
	outcome, err := relock.Write(r.report.Dir, r.locked, r.nextLock())
	r.report.Changes, r.report.LockWritten = outcome.Changes, outcome.Written
	r.report.Warnings = append(r.report.Warnings, outcome.Warnings...)
	r.fail(err)
}
