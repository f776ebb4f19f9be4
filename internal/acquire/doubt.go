package acquire

import (
	"context"
	"fmt"
	"os"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/lock"
)

// isInDoubt reports whether s is locked by an entry that may have been made for
// another address, and is worth a request: its origin is being asked anyway, or the
// cache knows the files only by another address.
func (a *Acquirer) isInDoubt(s Snapshot) bool {
	task := s.Task
	if s.Files == nil || !task.HasOldFormatLock() || task.Locked.Branch != "" || kind.IsLocalFiles(task.Wanted) || a.remotes.Env.Offline {
		return false
	}
	if s.From == resolve.FromOrigin {
		// Only a repository's pin is fetched without a look at what its address names.
		return s.Target.Outage == nil && kind.IsRepository(s.Target.Package)
	}
	_, known := a.records.Last(task)
	return s.From == resolve.FromCache && !known
}

// compareWithOrigin compares locked snapshots with what their addresses name now.
//
// An edited address looks like a tag that has moved, so the lock still wins, with a
// warning. Only other files under the very same pin prove the entry wrong.
func (a *Acquirer) compareWithOrigin(ctx context.Context, doubted []Snapshot) []Snapshot {
	unlocked := make([]Snapshot, len(doubted))
	for i, s := range doubted {
		unlocked[i].Task = s.Task
		unlocked[i].Task.Locked = lock.Entry{Version: s.Task.Locked.Version}
	}
	for i, now := range a.origin.downloadCurrent(ctx, unlocked) {
		locked := doubted[i].Entry
		switch {
		case now.Err != nil || now.Entry.Digest == locked.Digest:
		case now.Entry.Pin == locked.Pin:
			doubted[i].Files, doubted[i].Err = nil, errChanged(locked, now.Entry)
		default:
			doubted[i] = doubted[i].withWarnings(fmt.Sprintf(
				"the address now names %s, but the locked %s is used; if the address was edited in %s too, update its pin",
				now.Entry.Pin, locked.Pin, lock.FileName))
		}
	}
	return doubted
}

// localFilesChanged reports whether a local directory no longer holds what its lock
// pins. The lock wins, as for any source, but who edits a directory expects to see it.
func (a *Acquirer) localFilesChanged(ctx context.Context, s Snapshot) bool {
	task, limits := s.Task, a.remotes.Env.Limits
	if !task.IsLocked() || s.From == resolve.FromOrigin || !kind.IsLocalFiles(task.Wanted) || task.Request.Mode == getter.ModeFile {
		return false
	}
	tree := stage.New(nil, stage.LimitsOf(limits))
	if getter.AddFS(ctx, tree, os.DirFS(task.Wanted.LocalPath())) != nil {
		return false // It is an archive, or it is not on this machine.
	}
	now, err := tree.Package().Select(task.Wanted.Subdir(), limits.MaxEntries)
	return err != nil || now.Listing.Digest() != string(task.Locked.Digest)
}
