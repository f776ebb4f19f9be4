// Package place is the last stage of the pipeline. It has package dedup build the
// destinations from their snapshots and swap them in, and can compare destinations
// with their locks.
package place

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/warning"
)

// A Placer places the snapshots of one run.
type Placer struct {
	Store   *dedup.Store
	Link    dedup.LinkMode
	Force   bool
	KeepGit bool
	Remotes *remote.Visitor
	// Acquire brings further snapshots into the store.
	Acquire func(context.Context, []plan.Request)
}

// Check returns the tasks, with an error for each whose destination cannot be used.
// It is for before anything is fetched.
func Check(store *dedup.Store, tasks []plan.Task) []plan.Task {
	placements := batch.Map(tasks, placementOf)
	store.Check(placements...)
	checked := slices.Clone(tasks)
	for i, placement := range placements {
		checked[i].Err = placement.Err
	}
	return checked
}

// Place returns what became of each snapshot's destination, in order. A snapshot that
// has failed is not placed, and nor is the rest of its group. It may add to the
// snapshots' warnings.
func (p Placer) Place(ctx context.Context, snapshots []acquire.Snapshot) []*dedup.Placement {
	wanted := map[dedup.Digest]bool{}
	locked := map[*lock.File][]dedup.Digest{}
	placements := make([]*dedup.Placement, len(snapshots))
	for i, s := range snapshots {
		placement := placementOf(s.Task)
		placement.Snapshot, placement.Err = (*dedup.Snapshot)(s.Files), s.Err
		placement.Force = placement.Force || p.Force

		// A workspace that was copied may have lost its records. A destination with
		// exactly the files that its lock pins is still modfetch's own.
		file := s.Task.Request.Lock
		if locked[file] == nil {
			locked[file] = batch.Map(file.Entries(), func(entry lock.Entry) dedup.Digest { return entry.Digest })
		}
		wanted[s.Entry.Digest] = true
		placement.Previous = locked[file]
		placement.FetchPrevious = func(ctx context.Context) { p.Acquire(ctx, earlierVersions(s.Task, wanted)) }

		if s.Err == nil && p.KeepGit {
			var warnings []warning.Warning
			placement.Clone, warnings = p.cloneOf(s)
			snapshots[i].Warnings = slices.Concat(s.Warnings, warnings)
			placement.CloneName = string(s.Entry.Pin) + " " + s.Entry.Source
		}
		placements[i] = placement
	}
	p.Store.Place(ctx, p.Link, placements...)
	return placements
}

func placementOf(task plan.Task) *dedup.Placement {
	request := task.Request
	placement := &dedup.Placement{
		Dest: request.Dest, Workspace: request.Workspace, File: request.Mode == getter.ModeFile,
		Private: request.Private, Module: request.Module, Force: request.Force, Group: request.Group, Err: task.Err,
	}
	// In a Terraform tree, a link is the tool's own way to place a local module.
	placement.Keep, placement.FollowLink = request.Keep, !request.Package && request.Module == nil
	placement.Owner, placement.GuessedFrom = ownerOf(task)
	if task.Err == nil && request.Dest == "" {
		placement.Err = getter.Errorf(getter.ErrInvalid, "no destination is given")
	}
	if task.Err == nil && task.Source.IsLocal() {
		placement.Origin = localOrigin(task)
	}
	return placement
}

// localOrigin returns what the destination of a local source must not overlap.
func localOrigin(task plan.Task) string {
	dir := task.Source.LocalPath()
	if !kind.IsLocalFiles(task.Source) {
		// Only a repository's history is read, so its work tree may hold destinations.
		history := filepath.Join(dir, kind.HistoryDir(task.Source))
		if _, err := os.Lstat(history); err == nil {
			return history
		}
		return dir
	}
	subdir := task.Wanted.Subdir()
	matches, _ := fs.Glob(os.DirFS(dir), subdir)
	if len(matches) > 1 {
		matches = slices.DeleteFunc(matches, func(name string) bool { return slices.ContainsFunc(strings.Split(name, "/"), listing.IsMacMetadata) })
	}
	if len(matches) == 1 { // Any other count fails later.
		subdir = matches[0]
	}
	return filepath.Join(dir, filepath.FromSlash(subdir))
}
