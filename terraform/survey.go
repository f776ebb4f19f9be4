package terraform

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/source"
)

// survey returns nil unless package inventory is the caller.
func (o Options) survey() *survey.Survey {
	if batch := o.batch(); batch != nil {
		return batch.Survey
	}
	return nil
}

// surveyGroup is how many lock files' roots a survey walks at once. Their syntax trees are
// most of its memory.
const surveyGroup = 128

// takeSurvey walks the roots a group at a time. The units of a stack stay with it.
func (w *walker) takeSurvey(ctx context.Context, run *modfetch.Run, frozen bool, s *survey.Survey) {
	for owners := range slices.Chunk(batch.Filter(w.roots, func(r *root) bool { return r.stack == nil }), surveyGroup) {
		w.roots, w.ownModules = nil, new(moduleCache)
		for _, r := range owners {
			w.roots = append(append(w.roots, r), r.members...)
		}
		w.walkIn(ctx, run, frozen)
		w.fill(s)
		clear(owners)
	}
}

// fill adds the roots to a survey, once they have been walked.
func (w *walker) fill(s *survey.Survey) {
	if s.ToLock {
		w.checkLocks()
	}
	dirs := map[*root]*survey.Dir{}
	for _, r := range w.roots {
		dirs[r] = &survey.Dir{}
		s.Dirs = append(s.Dirs, dirs[r])
	}
	each(w.roots, func(r *root) { *dirs[r] = r.surveyed(s) })
	for _, r := range batch.Filter(w.roots, func(r *root) bool { return r.stack != nil }) {
		dirs[r].Stack = dirs[r.stack]
		dirs[r].From = callAbove(dirs[r.stack].Calls, r.unit.Block+".")
	}
}

func (r *root) surveyed(s *survey.Survey) survey.Dir {
	dir := survey.Dir{Path: r.report.Dir, Kind: survey.Root, Lock: r.locked, Warnings: r.report.Warnings, Err: r.err()}
	switch {
	case r.isStack():
		dir.Kind, dir.Calls = survey.Stack, r.surveyDefinitions()
	case r.origin() != nil:
		top := r.surveySource()
		dir.Kind, dir.Calls = survey.Unit, appendSurveyed([]*survey.Call{top}, r.top, top)
	case r.unit != nil:
		dir.Kind, dir.Calls = survey.Unit, appendSurveyed(nil, r.top, nil)
	default:
		dir.Calls = appendSurveyed(nil, r.top, nil)
	}
	if s.ToLock && r.stack == nil && r.hasLockToWrite() {
		dir.Next = r.nextLock()
	}
	for _, c := range r.callsWhere(func(c *moduleCall) bool { return c.unplaced }) {
		dir.Warnings = append(dir.Warnings, fmt.Sprintf("%s: a manifest has yet to place %s, so the calls in it are left out", c.position(), c.dir))
		if dir.Next != nil {
			dir.Next = relock.KeepDropped(r.locked, dir.Next)
		}
	}
	if s.Providers && !r.isStack() && r.dir != "" {
		var err error
		if dir.Providers, err = r.providerLock(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			dir.Err = errors.Join(dir.Err, err)
		}
	}
	return dir
}

func appendSurveyed(calls []*survey.Call, from *moduleCall, parent *survey.Call) []*survey.Call {
	for _, c := range from.children {
		call := &survey.Call{Name: c.block.Name, Key: c.key, Parent: parent, Unread: c.unplaced}
		call.SetPosition(c.position())
		c.surveyPackage(call)
		if call.Address = call.Source.String(); call.Address == "" {
			call.Address = c.shownAddress()
		}
		calls = appendSurveyed(append(calls, call), c, call)
	}
	return calls
}

// shownAddress has no secrets.
func (c *moduleCall) shownAddress() string {
	if c.address.Kind == address.Remote {
		return source.Redact(c.address.Fetch)
	}
	return c.address.Recorded
}

func (c *moduleCall) surveyPackage(call *survey.Call) {
	if c.request == nil {
		return
	}
	call.SetResult(c.request, c.result)
	if call.Err != nil {
		call.Err = c.wrap(call.Err)
	}
}

func (r *root) surveySource() *survey.Call {
	call := &survey.Call{Name: workdir.SourceKey, Key: workdir.SourceKey, Address: source.Redact(r.unit.Source)}
	call.SetPosition(r.unit.Position)
	if c := r.source(); c != nil {
		c.surveyPackage(call)
		call.Source, _ = call.Source.WithSubdir(r.requestAsWritten(c).Subdir) // It lies inside the package.
	}
	return call
}

func (r *root) surveyDefinitions() (calls []*survey.Call) {
	stackDir, _ := disk.Abs(r.report.Dir) // It has been read.
	for _, d := range r.definitions() {
		key := d.Request.Name
		call := &survey.Call{Name: key, Key: key, Parent: callAbove(calls, key), Address: source.Redact(d.Request.Source)}
		if call.Parent != nil {
			call.Name = strings.TrimPrefix(key, call.Parent.Key+".")
		}
		position, _ := disk.Abs(d.Position)
		call.SetPosition(workdir.Location{UnitDir: stackDir}.FromUnit(position))
		call.SetResult(&d.Request, d.Result)
		calls = append(calls, call)
	}
	return calls
}

// callAbove returns the nearest of a stack's calls that leads to key, or nil.
func callAbove(calls []*survey.Call, key string) (nearest *survey.Call) {
	for _, call := range calls {
		if len(key) > len(call.Key) && key[len(call.Key)] == '.' && strings.HasPrefix(key, call.Key) {
			nearest = call // A deeper one comes later.
		}
	}
	return nearest
}
