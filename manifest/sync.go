package manifest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/lock"
)

// Options configure [Sync].
type Options struct {
	// Update resolves locked sources again.
	Update bool
	// Only limits the update to the modules with these names, and implies
	// Update. Modules that share a lock entry with one of them move with it.
	Only []string
}

// A Report tells what became of one directory.
type Report struct {
	Dir string
	// Results are in the order of the manifest. There are none if Err kept the
	// directory from being attempted.
	Results []modfetch.Result
	// Changes are those that were made to the lock file.
	Changes     []lock.Change
	LockWritten bool
	// Warnings are about the directory as a whole, apart from any in Results.
	Warnings []string
	// Err is a failure of the directory as a whole, apart from any in Results.
	Err error
}

// A workspace is one directory on its way through a run.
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
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "a frozen lock file cannot be updated"), "drop --frozen or --update")
	}
	spaces, err := prepare(client, dirs)
	if err != nil {
		return nil, err
	}
	if err := checkNames(spaces, options.Only); err != nil {
		return nil, err
	}
	for _, space := range spaces {
		if update {
			space.markUpdates(options.Only)
		}
		if client.Frozen() {
			space.report.Err = errors.Join(relock.Missing(space.locked, space.keys), relock.Unused(space.locked, lock.KindSource, space.keys))
		}
	}
	place(ctx, client, spaces)
	for _, space := range spaces {
		space.writeLock(client.Frozen())
	}
	return reports(spaces), nil
}

// place fetches and places the modules of the directories that have not failed.
func place(ctx context.Context, client *modfetch.Client, spaces []*workspace) {
	if !slices.ContainsFunc(spaces, (*workspace).mayChangeLock) {
		results, _ := client.Fetch(ctx, batch(spaces)...) // The error repeats those of the results.
		distribute(spaces, results)
		return
	}
	run, err := client.Begin(ctx)
	if err != nil {
		for _, space := range spaces {
			space.report.Err = errors.Join(space.report.Err, err)
		}
		return
	}
	defer run.Close()
	// Nothing is placed that the lock file could not record.
	distribute(spaces, run.Acquire(ctx, batch(spaces)...))
	for _, space := range spaces {
		if err := relock.Check(space.locked, space.nextLock()); err != nil && space.report.Err == nil {
			space.report.Results, space.report.Err = nil, err
		}
	}
	distribute(spaces, run.Place(ctx, batch(spaces)...))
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
	return modfetch.Reconcile(w.locked, lock.KindSource, w.report.Results)
}

func (w *workspace) writeLock(frozen bool) {
	if frozen || w.report.Err != nil {
		w.report.Warnings = relock.Unrepaired(w.locked)
		return
	}
	outcome, err := relock.Write(w.report.Dir, w.locked, w.nextLock())
	w.report.Changes, w.report.LockWritten, w.report.Warnings, w.report.Err = outcome.Changes, outcome.Written, outcome.Warnings, err
}

// Verify compares each directory's destinations with its lock file. It uses no
// network and changes nothing there. Directories and errors are as for [Sync].
func Verify(ctx context.Context, client *modfetch.Client, dirs ...string) ([]Report, error) {
	spaces, err := prepare(client, dirs)
	if err != nil {
		return nil, err
	}
	distribute(spaces, client.Verify(ctx, batch(spaces)...))
	return reports(spaces), nil
}

// prepare reads every directory, and reports all the bad input that it finds.
func prepare(client *modfetch.Client, dirs []string) ([]*workspace, error) {
	var spaces []*workspace
	var problems []error
	for _, dir := range distinct(dirs) {
		space, err := open(dir)
		spaces, problems = append(spaces, space), append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	checked := client.Check(batch(spaces)...)
	for _, space := range spaces {
		for i, module := range space.manifest.Modules {
			space.keys = append(space.keys, lock.Key{Source: checked[i].Source.String()})
			// A lock file that is out of date fails only its own directory.
			if err := checked[i].Err; err != nil && !errors.Is(err, modfetch.ErrFrozen) {
				pos := flathcl.Pos{File: space.manifest.path(), Line: module.Line}
				problems = append(problems, pos.Errorf("module %q: %w", module.Name, err))
			}
		}
		checked = checked[len(space.requests):]
	}
	return spaces, errors.Join(problems...)
}

func distinct(dirs []string) []string {
	if len(dirs) == 0 {
		return []string{"."}
	}
	var kept []string
	var seen []os.FileInfo
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil {
			if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				continue
			}
			seen = append(seen, info)
		}
		kept = append(kept, dir)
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

func checkNames(spaces []*workspace, only []string) error {
	var names []string
	for _, space := range spaces {
		for _, module := range space.manifest.Modules {
			names = append(names, module.Name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	var problems []error
	for _, name := range only {
		if _, found := slices.BinarySearch(names, name); !found {
			problems = append(problems, getter.Errorf(getter.ErrInvalid, "there is no module named %q to update", name))
		}
	}
	const shown = 30
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	if len(names) == 0 {
		return errors.Join(problems...)
	}
	return getter.WithHint(errors.Join(problems...), "the modules are "+strings.Join(names, ", "))
}

// markUpdates updates by lock entry rather than by name: otherwise a module
// could be left with files that the new lock file does not describe.
func (w *workspace) markUpdates(only []string) {
	moving := map[lock.Key]bool{}
	for i, request := range w.requests {
		if len(only) == 0 || slices.Contains(only, request.Name) {
			moving[w.keys[i]] = true
		}
	}
	for i, key := range w.keys {
		w.requests[i].Update = moving[key]
	}
}

// batch returns the requests of the directories that have not failed.
func batch(spaces []*workspace) (requests []modfetch.Request) {
	for _, space := range spaces {
		if space.report.Err == nil {
			requests = append(requests, space.requests...)
		}
	}
	return requests
}

// distribute is the inverse of batch.
func distribute(spaces []*workspace, results []modfetch.Result) {
	for _, space := range spaces {
		if n := len(space.requests); space.report.Err == nil {
			space.report.Results, results = results[:n:n], results[n:]
		}
	}
}

func reports(spaces []*workspace) []Report {
	all := make([]Report, len(spaces))
	for i, space := range spaces {
		all[i] = space.report
	}
	return all
}
