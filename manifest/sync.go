package manifest

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/lock"
)

// Options configure [Sync].
type Options struct {
	// Update resolves locked sources again.
	Update bool
	// Only limits the update to the modules with these names or sources, and implies
	// Update. Either may hold "*". Modules that share a lock entry with one of them move with it.
	Only []string
}

// A Report is the outcome for one directory.
type Report struct {
	Dir string
	// Results are in the order of the manifest. There are none if Err kept the
	// directory from being attempted.
	Results []modfetch.Result
	// Removed are the merged modules that the manifest has dropped, each with its outcome.
	Removed []modfetch.Result
	// Changes are those that were made to the lock file.
	Changes     []lock.Change
	LockWritten bool
	// Warnings are about the directory as a whole, apart from any in Results.
	Warnings []string
	// Err is a failure of the directory as a whole, apart from any in Results.
	Err error
}

// A workspace is a directory with its manifest and lock file, and its report so far.
type workspace struct {
	manifest *Manifest
	locked   *lock.File
	requests []modfetch.Request
	// keys are those of the requests' lock entries.
	keys   []lock.Key
	report Report
}

// Sync places the modules that each directory's manifest lists, all in one
// batch, and brings the lock files up to date. The default is the working
// directory, and one that is named twice gets one report.
//
// An error means that the input was bad and nothing was attempted. Other
// failures are in the reports, and stop nothing else. With a frozen client, a
// directory whose lock file has missing or unused entries is left untouched.
func Sync(ctx context.Context, client *modfetch.Client, options Options, dirs ...string) ([]Report, error) {
	update := options.Update || len(options.Only) > 0
	if update && client.Frozen() {
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "a frozen lock file cannot be updated"), "drop {} or {}", hint.Frozen, hint.Update)
	}
	only, err := pick.Parse(options.Only...)
	if err != nil {
		return nil, err
	}
	workspaces, err := prepare(client, dirs)
	if err != nil {
		return nil, err
	}
	if err := checkPatterns(workspaces, only); err != nil {
		return nil, err
	}
	for _, w := range workspaces {
		if update {
			relock.MarkUpdates(w.requests, only)
		}
		if client.Frozen() {
			w.report.Err = errors.Join(relock.Missing(w.locked, w.keys), relock.UnusedByManifest(w.locked, w.keys))
		}
	}
	place(ctx, client, workspaces)
	for _, w := range workspaces {
		w.writeLock(ctx, client.Frozen())
	}
	return reports(workspaces), nil
}

// place fetches and places the modules of the directories that have not failed.
func place(ctx context.Context, client *modfetch.Client, workspaces []*workspace) {
	if !slices.ContainsFunc(workspaces, (*workspace).mayChangeLock) && !slices.ContainsFunc(workspaces, (*workspace).changesMerged) {
		results, _ := client.Fetch(ctx, pendingRequests(workspaces)...) // The error repeats those of the results.
		assignResults(workspaces, results)
		return
	}
	run, err := client.Begin(ctx)
	if err != nil {
		for _, w := range workspaces {
			w.report.Err = errors.Join(w.report.Err, err)
		}
		return
	}
	defer run.Close()
	// Fetch first, so that nothing is placed if the new lock file could not be written.
	assignResults(workspaces, run.Acquire(ctx, pendingRequests(workspaces)...))
	for _, w := range workspaces {
		err := relock.Check(w.locked, w.nextLock())
		if err != nil && w.report.Err == nil {
			w.report.Results, w.report.Err = nil, err
		}
		w.removeDropped(ctx, client)
	}
	assignResults(workspaces, run.Place(ctx, pendingRequests(workspaces)...))
}

// mayChangeLock reports whether an entry may be added or moved.
func (w *workspace) mayChangeLock() bool {
	for i, key := range w.keys {
		if _, locked := w.locked.Find(key); !locked || w.requests[i].Update {
			return w.report.Err == nil
		}
	}
	return false
}

func (w *workspace) nextLock() *lock.File {
	return relock.AfterManifest(w.locked, w.report.Results)
}

func (w *workspace) writeLock(ctx context.Context, frozen bool) {
	if frozen || w.report.Err != nil {
		w.report.Warnings = append(w.report.Warnings, relock.Unrepaired(w.locked)...)
		return
	}
	outcome, err := relock.Write(ctx, w.report.Dir, w.locked, w.nextLock())
	w.report.Changes, w.report.LockWritten = outcome.Changes, outcome.Written
	w.report.Warnings, w.report.Err = append(w.report.Warnings, outcome.Warnings...), err
}

// Verify compares each directory's destinations with its lock file. It uses no
// network and changes nothing there. Directories and errors are as for [Sync].
func Verify(ctx context.Context, client *modfetch.Client, dirs ...string) ([]Report, error) {
	workspaces, err := prepare(client, dirs)
	if err != nil {
		return nil, err
	}
	assignResults(workspaces, client.Verify(ctx, pendingRequests(workspaces)...))
	return reports(workspaces), nil
}

// prepare reads every directory, and reports all the bad input that it finds.
func prepare(client *modfetch.Client, dirs []string) ([]*workspace, error) {
	var workspaces []*workspace
	var problems []error
	for _, dir := range distinctDirs(dirs) {
		w, err := open(dir)
		workspaces = append(workspaces, w)
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	checked := client.Check(pendingRequests(workspaces)...)
	for _, w := range workspaces {
		for i, module := range w.manifest.Modules {
			key, _ := w.requests[i].LockKey() // Check reports an invalid address.
			w.keys = append(w.keys, key)
			if errors.Is(checked[i].Err, policy.ErrUnusable) {
				return nil, checked[i].Err
			}
			// A lock file that is out of date fails only its own directory, and a violation its module.
			if err := checked[i].Err; err != nil && !errors.Is(err, modfetch.ErrFrozen) && !errors.Is(err, getter.ErrPolicy) {
				pos := flathcl.Pos{File: w.manifest.path(), Line: module.Line}
				problems = append(problems, pos.Errorf("module %q: %w", module.Name, err))
			}
		}
		checked = checked[len(w.requests):]
	}
	return workspaces, errors.Join(problems...)
}

// distinctDirs drops repeats, however they are spelled. The default is the working directory.
func distinctDirs(dirs []string) []string {
	if len(dirs) == 0 {
		return []string{"."}
	}
	var kept []string
	var seen disk.FileMap[string]
	for _, dir := range dirs {
		info, err := os.Stat(dir)
		if err != nil || seen.Add(info, dir) {
			kept = append(kept, dir)
		}
	}
	return kept
}

func open(dir string) (*workspace, error) {
	manifest, err := Load(dir)
	if err != nil {
		return nil, err
	}
	locked, err := relock.Load(dir)
	if err != nil {
		return nil, err
	}
	return &workspace{manifest: manifest, locked: locked, requests: manifest.Requests(locked), report: Report{Dir: dir}}, nil
}

// checkPatterns fails if a pattern picks no module.
func checkPatterns(workspaces []*workspace, only pick.Patterns) (err error) {
	requests := pendingRequests(workspaces)
	for _, pattern := range only {
		if !slices.ContainsFunc(requests, pattern.PicksModule) {
			err = errors.Join(err, pattern.ErrUnmatched("there is no module named %q to update"))
		}
	}
	if err == nil || len(requests) == 0 {
		return err
	}
	names := batch.Map(requests, func(request modfetch.Request) string { return request.Name })
	slices.Sort(names)
	return hint.With(err, "the modules are "+pick.ListSome(slices.Compact(names), 30))
}

// pendingRequests returns the requests of the directories that have not failed.
func pendingRequests(workspaces []*workspace) (requests []modfetch.Request) {
	for _, w := range workspaces {
		if w.report.Err == nil {
			requests = append(requests, w.requests...)
		}
	}
	return requests
}

// assignResults gives each directory the results of its pendingRequests.
func assignResults(workspaces []*workspace, results []modfetch.Result) {
	for _, w := range workspaces {
		if w.report.Err == nil {
			n := len(w.requests)
			w.report.Results, results = results[:n:n], results[n:]
		}
	}
}

func reports(workspaces []*workspace) []Report {
	all := make([]Report, len(workspaces))
	for i, w := range workspaces {
		all[i] = w.report
	}
	return all
}
