package inventory

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/flathcl"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/terraform"
)

// readManifests needs no package that is locked, since a manifest's modules lead to no others.
// To lock, it gets them all the same: only then is an edited entry of version 1 found out.
func readManifests(ctx context.Context, run *modfetch.Run, options terraform.Options, dirs []*Dir, s *survey.Survey) {
	var locked, unlocked []*Call
	for _, dir := range dirs {
		if s.ToLock {
			markUpdates(dir, options)
		}
		for _, call := range dir.Calls {
			key, _ := call.Request.LockKey() // The pipeline reports an invalid address.
			if _, found := dir.Lock.Find(key); found && !s.ToLock {
				locked = append(locked, call)
			} else {
				unlocked = append(unlocked, call)
			}
		}
		s.Unplaced = append(s.Unplaced, missingDests(dir)...)
	}
	setResults(locked, run.Resolve(ctx, requestsOf(locked)...))
	setResults(unlocked, run.Acquire(ctx, requestsOf(unlocked)...))
	for _, dir := range dirs {
		if s.ToLock && dir.Err == nil {
			setNextLock(dir)
		}
	}
	s.Dirs = append(s.Dirs, dirs...)
}

func openManifest(path string) *Dir {
	dir := &Dir{Path: path, Kind: survey.Manifest}
	if dir.Lock, dir.Err = relock.Load(path); dir.Err != nil {
		return dir
	}
	loaded, err := manifest.Load(path)
	if err != nil {
		dir.Err = err
		return dir
	}
	for i, request := range loaded.Requests(dir.Lock) {
		module := loaded.Modules[i]
		dir.Calls = append(dir.Calls, &Call{
			Name: module.Name, Key: module.Name, File: manifest.FileName, Line: module.Line,
			Address: module.Source.String(), Request: &request,
		})
	}
	return dir
}

// checkManifests fails the directories that sync would refuse as they are written, as for
// destinations that collide.
func checkManifests(client *modfetch.Client, dirs []*Dir) {
	var requests []modfetch.Request
	for _, dir := range dirs {
		requests = append(requests, requestsOf(dir.Calls)...)
	}
	results := client.Check(requests...)
	for _, dir := range dirs {
		for i, call := range dir.Calls {
			// A violation of the policy fails only its own module, when that is fetched.
			if err := results[i].Err; err != nil && !errors.Is(err, getter.ErrPolicy) {
				pos := flathcl.Pos{File: filepath.Join(dir.Path, call.File), Line: call.Line}
				dir.Err = errors.Join(dir.Err, pos.Errorf("module %q: %w", call.Name, err))
			}
		}
		results = results[len(dir.Calls):]
		if dir.Err != nil {
			dir.Calls = nil
		}
	}
}

func markUpdates(dir *Dir, options terraform.Options) {
	if !options.Update && len(options.Only) == 0 {
		return
	}
	only, _ := pick.Parse(options.Only...) // PlanLocks has checked them.
	requests := requestsOf(dir.Calls)
	relock.MarkUpdates(requests, only)
	for i, call := range dir.Calls {
		call.Request = &requests[i]
	}
}

func missingDests(dir *Dir) (dests []string) {
	for _, call := range dir.Calls {
		dest, _ := disk.Abs(filepath.Join(dir.Path, call.Request.Dest)) // The pipeline reports that it cannot.
		if _, err := os.Stat(dest); errors.Is(err, fs.ErrNotExist) {
			dests = append(dests, dest)
		}
	}
	return dests
}

func setNextLock(dir *Dir) {
	results := batch.Map(dir.Calls, func(call *Call) modfetch.Result { return modfetch.Result{Entry: call.Entry, Err: call.Err} })
	next := relock.AfterManifest(dir.Lock, results)
	if dir.Err = relock.Check(dir.Lock, next); dir.Err == nil {
		dir.Next = next
	}
}

func requestsOf(calls []*Call) []modfetch.Request {
	return batch.Map(calls, func(call *Call) modfetch.Request { return *call.Request })
}

func setResults(calls []*Call, results []modfetch.Result) {
	for i, call := range calls {
		call.SetResult(call.Request, results[i])
	}
}
