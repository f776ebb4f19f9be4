package outdated

import (
	"context"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/lock"
)

// A lockedAt names one entry of one lock file.
type lockedAt struct {
	dir string
	key lock.Key
}

// usesIn returns the calls of packages in an inventory, apart from those that failed. Where a
// package was not read, the lock file's other entries stand for the calls in it. So do the
// entries of other environments. The failures are the entries that a policy forbids.
func usesIn(ctx context.Context, client *modfetch.Client, dirs []*inventory.Dir) ([]usage, []Failure) {
	var uses []usage
	covered, hasUnread := map[lockedAt]bool{}, map[string]bool{}
	for _, dir := range dirs {
		for _, call := range dir.Calls {
			hasUnread[dir.LockDir()] = hasUnread[dir.LockDir()] || call.Unread
			if call.Request == nil {
				continue
			}
			use := usage{Dir: dir.Path, Request: *call.Request}
			if call.Locked {
				use.Entry = call.Entry
				covered[lockedAt{dir.LockDir(), call.Entry.Key()}] = true
			}
			if call.Err == nil {
				uses = append(uses, use)
			}
		}
	}

	var rest []modfetch.Request
	for _, dir := range dirs {
		for _, entry := range dir.Lock.Entries() {
			at := lockedAt{dir.LockDir(), entry.Key()}
			if covered[at] || !hasUnread[at.dir] && entry.Environments == "" || entry.Unpack != "" {
				continue
			}
			covered[at] = true
			rest = append(rest, modfetch.Request{Source: entry.Source, Package: entry.Package, Dir: at.dir, Lock: dir.Lock})
		}
	}

	// The lock answers, so this only applies each directory's policy.
	results, _ := client.WithOffline(true).Resolve(ctx, rest...) // The error repeats those of the results.
	var failures []Failure
	for i, result := range results {
		if result.Err != nil {
			failures = append(failures, Failure{rest[i].Source, result.Err})
			continue
		}
		uses = append(uses, usage{Dir: rest[i].Dir, Request: rest[i], Entry: result.Entry, FromLock: true})
	}
	return uses, failures
}
