package inventory

import (
	"context"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/manifest"
)

// readManifests needs no package that is locked, since a manifest's modules lead to no others.
func readManifests(ctx context.Context, run *modfetch.Run, paths []string, s *survey.Survey) {
	var locked, unlocked []*Call
	for _, dir := range batch.Map(paths, openManifest) {
		s.Dirs = append(s.Dirs, dir)
		for _, call := range dir.Calls {
			key, _ := call.Request.LockKey() // The pipeline reports an invalid address.
			if _, found := dir.Lock.Find(key); found {
				locked = append(locked, call)
			} else {
				unlocked = append(unlocked, call)
			}
		}
	}
	setResults(locked, run.Resolve(ctx, requestsOf(locked)...))
	setResults(unlocked, run.Acquire(ctx, requestsOf(unlocked)...))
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

func requestsOf(calls []*Call) []modfetch.Request {
	return batch.Map(calls, func(call *Call) modfetch.Request { return *call.Request })
}

func setResults(calls []*Call, results []modfetch.Result) {
	for i, call := range calls {
		call.SetResult(call.Request, results[i])
	}
}
