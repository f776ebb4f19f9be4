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

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/acquire"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/remote"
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

// An Outcome says what became of a snapshot's destination.
type Outcome struct {
	Placed   dedup.Outcome
	Shared   bool
	Warnings []string
	Err      error
}

// Check returns the tasks, with an error for each whose destination cannot be. It
// is for before anything is fetched.
func Check(store *dedup.Store, tasks []plan.Task) []plan.Task {
	placements := batch.Map(tasks, placementOf)
	store.Check(placements...)
	checked := slices.Clone(tasks)
	for i, placement := range placements {
		checked[i].Err = placement.Err
	}
	return checked
}

// Place returns an outcome for each snapshot, in order. One that has failed is not
// placed, and nor is the rest of its group.
func (p Placer) Place(ctx context.Context, snapshots []acquire.Snapshot) []Outcome {
	earlier := newEarlierVersions(p.Acquire, snapshots)
	placements := make([]*dedup.Placement, len(snapshots))
	outcomes := make([]Outcome, len(snapshots))
	for i, s := range snapshots {
		placement := placementOf(s.Task())
		placement.Snapshot, placement.Err = (*dedup.Snapshot)(s.Files), s.Err
		placement.Force = placement.Force || p.Force
		placement.Previous, placement.FetchPrevious = earlier.of(s.Task())
		if s.Err == nil && p.KeepGit {
			placement.Clone, outcomes[i].Warnings = p.cloneOf(s)
			placement.CloneName = string(s.Entry.Pin) + " " + s.Entry.Source
		}
		placements[i] = placement
	}
	p.Store.Place(ctx, p.Link, placements...)
	for i, placement := range placements {
		outcomes[i] = Outcome{placement.Outcome, placement.Shared, append(outcomes[i].Warnings, placement.Warnings...), placement.Err}
	}
	return outcomes
}

func placementOf(task plan.Task) *dedup.Placement {
	request := task.Request
	placement := &dedup.Placement{
		Dest: request.Dest, Workspace: request.Workspace, File: request.Mode == getter.ModeFile,
		Private: request.Private, Module: request.Module, Force: request.Force, Group: request.Group, Err: task.Err,
	}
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
	if matches, _ := fs.Glob(os.DirFS(dir), subdir); len(matches) == 1 { // Any other count fails later.
		subdir = matches[0]
	}
	return filepath.Join(dir, filepath.FromSlash(subdir))
}
