package acquire

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/warning"
)

// isInDoubt reports whether s is locked by an entry that may have been made for
// another address, and is worth a request: its origin is being asked anyway, or the
// cache has never seen these files under this address.
func (a *Acquirer) isInDoubt(s Snapshot) bool {
	task := s.Task
	if s.Files == nil || !task.HasOldFormatLock() || task.Locked.Branch != "" || kind.IsLocalFiles(task.Wanted) || a.remotes.Env.Offline {
		return false
	}
	if s.From == resolve.FromOrigin {
		// Only a repository's pin is fetched without a look at what its address names.
		return s.Target.Outage == nil && kind.IsRepository(s.Target.Package)
	}
	// Where a mirror serves, the origin is often out of reach.
	return s.From != resolve.FromMirror && !a.records.HasSeen(task)
}

// compareWithOrigin compares locked snapshots with what their addresses name now. An
// entry that proves to be another address's is stale. Otherwise the lock wins.
func (a *Acquirer) compareWithOrigin(ctx context.Context, doubted []Snapshot) []Snapshot {
	unlocked := make([]Snapshot, len(doubted))
	for i, s := range doubted {
		unlocked[i].Task = s.Task
		unlocked[i].Task.Locked = lock.Entry{Version: s.Task.Locked.Version}
	}
	for i, now := range a.origin.downloadCurrent(ctx, unlocked) {
		s := doubted[i]
		if now.Err != nil || now.Entry.Digest == s.Entry.Digest {
			continue
		}
		stillHasPin := kind.IsRepository(now.Target.Package) && now.Entry.Location == s.Entry.Location
		stale := now.Entry.Pin == s.Entry.Pin || stillHasPin && a.hasEarlierTag(ctx, s.Entry.Pin, now)
		switch {
		case stale && s.Task.Frozen:
			s.Files, s.Err = nil, plan.ErrorStale()
		case stale:
			s = now.withWarning(warning.StaleLockEntry, "the entry in "+lock.FileName+" was made for another address, and then edited; its pin was not used")
		case !stillHasPin && s.From == resolve.FromCache:
			// Only another address has ever given these files.
			s.Files, s.Err = nil, errChanged(s.Entry, now.Entry)
		default:
			s = s.withWarning(warning.SourceChanged, fmt.Sprintf("the address now names %s, but the locked %s is used; if the address was edited in %s too, update its pin",
				now.Entry.Pin, s.Entry.Pin, lock.FileName))
		}
		doubted[i] = s
	}
	return doubted
}

// hasEarlierTag tells an entry whose address was edited from one whose tag has moved.
// now is what the address names now.
//
// A moved tag leaves its old commit behind. After a search and replace, the locked pin
// still has the earlier tag, which differs from the new one only in its numbers.
func (a *Acquirer) hasEarlierTag(ctx context.Context, locked getter.Pin, now Snapshot) bool {
	repository := now.Target.Package
	task := now.Task
	task.Source = repository
	tags, _ := a.origin.resolver.Versions(ctx, task) // Without them nothing is proved.
	return slices.ContainsFunc(tags, func(tag getter.Version) bool {
		return tag.Pin == locked && withoutNumbers(tag.Name) == withoutNumbers(repository.Param("ref"))
	})
}

func withoutNumbers(tag string) string {
	return regexp.MustCompile(`[0-9]+`).ReplaceAllString(strings.TrimPrefix(tag, "refs/tags/"), "#")
}

// localFilesChanged reports whether a local directory no longer holds what its lock
// pins. The lock wins, as for any source, but who edits a directory expects to see it.
func (a *Acquirer) localFilesChanged(ctx context.Context, s Snapshot) bool {
	task, limits := s.Task, a.remotes.Env.Limits
	if !task.IsLocked() || s.From == resolve.FromOrigin || !kind.IsLocalFiles(task.Wanted) || task.Request.Mode == getter.ModeFile {
		return false
	}
	tree, selector := stage.New(nil, stage.LimitsOf(limits)), unpack.NewSelector(task.Unpack, task.Wanted.Subdir())
	tree.Serve(selector)
	if getter.AddFS(ctx, tree, os.DirFS(task.Wanted.LocalPath())) != nil {
		return false // It is an archive, or it is not on this machine.
	}
	now, err := selector.Select(tree.Package(), false, limits.MaxEntries)
	return err != nil || now.Files.Digest() != s.Files.Listing().Digest()
}
