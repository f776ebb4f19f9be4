package modfetch

import (
	"context"
	"fmt"

	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/lock"
)

// checkUnbound compares entries of a version 1 lock file with what their addresses
// name now. Such an entry may have been made for another address and then edited,
// and only its origin can tell.
//
// A tag that has moved looks the same, so the lock still wins, with a warning. Only
// other files under the very same pin prove the entry wrong.
func (r *Run) checkUnbound(ctx context.Context, wants []*want) {
	var doubted, fresh []*want
	for _, w := range wants {
		if r.isInDoubt(w) {
			doubted = append(doubted, w)
			fresh = append(fresh, &want{
				asked: w.asked, mode: w.mode, whole: w.whole, tool: w.tool, dests: w.dests,
				locked: lock.Entry{Version: w.locked.Version},
			})
		}
	}
	r.fromOrigins(ctx, fresh)
	for i, w := range doubted {
		switch now := fresh[i].entry; {
		case fresh[i].err != nil || now.Digest == w.locked.Digest:
		case now.Pin == w.locked.Pin:
			w.snapshot, w.err = nil, errChanged(w.locked, now)
		default:
			w.warnings = append(w.warnings, fmt.Sprintf(
				"the address now names %s, but the locked %s is used; if the address was edited in %s too, run with --update",
				now.Pin, w.locked.Pin, lock.FileName))
		}
	}
}

// isInDoubt reports whether w is worth a request to its origin: the origin is being
// asked anyway, or the cache knows the files only by another address.
func (r *Run) isInDoubt(w *want) bool {
	if !w.unbound || !w.isLocked() || w.snapshot == nil || w.locked.Branch != "" || w.asked.Getter() == "file" || r.client.opts.Offline {
		return false
	}
	if w.from == FromOrigin {
		// Only a repository's pin is fetched without a look at what its address names.
		_, hasLocation := remoteLocation(w.locked)
		return w.outage == nil && (hasLocation || location.IsRepository(w.asked))
	}
	_, seen := r.cache.Recall(w.lastKey())
	return w.from == FromCache && !seen
}
