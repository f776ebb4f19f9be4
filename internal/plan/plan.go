package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A Planner makes tasks.
type Planner struct {
	Getters remote.Getters
	// Frozen fails a request whose lock has no entry for it.
	Frozen bool
}

// Plan returns a task for each request, in order.
func (p Planner) Plan(requests []Request) []Task {
	tasks := make([]Task, len(requests))
	copies := map[dedup.Digest][]string{}
	for i, request := range requests {
		tasks[i] = p.planOne(request)
		if task := tasks[i]; task.IsLocked() && task.Request.Dest != "" {
			copies[task.Locked.Digest] = append(copies[task.Locked.Digest], task.Request.Dest)
		}
	}
	for i, task := range tasks {
		tasks[i].Copies = copies[task.Locked.Digest]
	}
	return tasks
}

func (p Planner) planOne(request Request) Task {
	task := Parse(request)
	if task.Err == nil {
		task.Err = p.checkAddress(task)
	}
	if task.Err == nil {
		task.Locked, task.Err = p.findEntry(task)
		task.key.locked = task.Locked
	}
	return task
}

// Parse returns the task of a request, without its lock entry.
func Parse(request Request) Task {
	dir, err := disk.Abs(request.Dir)
	if err != nil {
		return Task{Request: request, Err: err}
	}
	request.Dir, request.Dest, request.Workspace = dir, absolute(dir, request.Dest), absolute(dir, request.Workspace)

	task := Task{Request: request}
	task.Source, task.Warnings, task.Err = parseAddress(request)
	if task.Err != nil {
		return task
	}
	task.Wanted = task.Source
	if request.Package {
		task.Wanted = PackageOf(task.Source)
	}
	task.key = Key{
		source: Identify(task.Wanted, request.Mode), isPackage: request.Package,
		update: request.Update, unbound: request.Lock.Repairs().OldFormat,
	}
	if kind.IsRegistry(task.Source) {
		task.key.tool = request.Tool
	}
	return task
}

func absolute(dir, name string) string {
	if name == "" {
		return ""
	}
	return disk.Join(dir, name)
}

// checkAddress finds what the task's getter would refuse without any I/O.
func (p Planner) checkAddress(task Task) error {
	g, err := p.Getters.For(task.Source)
	if err != nil {
		return err
	}
	if task.Request.Package && task.Request.Mode == getter.ModeFile {
		return getter.Errorf(getter.ErrInvalid, "a request cannot be for both one file and a whole package")
	}
	if checker, ok := g.(getter.Checker); ok {
		return checker.Check(PackageOf(task.Source), task.Mode())
	}
	return nil
}

// findEntry returns the lock entry that the task must keep to, if any.
func (p Planner) findEntry(task Task) (lock.Entry, error) {
	request := task.Request
	if request.Update && p.Frozen {
		return lock.Entry{}, hint.With(getter.Errorf(getter.ErrInvalid, "a frozen lock file cannot be updated"), "drop {} or {}", hint.Frozen, hint.Update)
	}
	if request.Update {
		return lock.Entry{}, nil
	}
	if p.Frozen {
		if _, err := task.ExactEntry(); err != nil {
			return lock.Entry{}, err
		}
	}
	entry := Lookup(p.Getters, request.Lock, task)
	if _, err := dedup.ParseDigest(string(entry.Digest)); err != nil && entry.Digest != "" {
		return lock.Entry{}, hint.With(getter.Errorf(getter.ErrInvalid, "the locked digest %.80q is of a kind that this modfetch cannot check", entry.Digest),
			"upgrade modfetch")
	}
	return entry, nil
}

// ExactEntry returns the entry that the task's lock has for its very address, or an
// error that matches fault.ErrFrozen.
func (t Task) ExactEntry() (lock.Entry, error) {
	const advice = "install it once without {}, and commit " + lock.FileName
	if entry, _ := t.Request.Lock.Find(t.LockKey()); entry.Digest != "" {
		return entry, nil
	}
	if slices.Contains(t.Request.Lock.Repairs().Stale, t.LockKey()) {
		return lock.Entry{}, hint.With(
			getter.Errorf(fault.ErrFrozen, "the entry for this source in %s was made for another address, and then edited", lock.FileName),
			advice+"; leave that file out of a search and replace", hint.Frozen)
	}
	return lock.Entry{}, hint.With(getter.Errorf(fault.ErrFrozen, "%s has no entry for this source", lock.FileName), advice, hint.Frozen)
}

// Lookup returns the entry of file that serves a task, or the zero entry.
//
// For a registry module, that may be an entry that was made for another constraint,
// if the task's admits its version. So loosening a constraint moves no module.
func Lookup(getters remote.Getters, file *lock.File, task Task) lock.Entry {
	entry, found := file.Find(task.LockKey())
	if registry, ok := getters[task.Wanted.Getter()].(getter.Registry); ok && !found {
		entry, found = bestAdmitted(registry, file, task.Wanted, task.Request.Package)
	}
	if !found {
		return lock.Entry{}
	}
	entry.Source = task.LockKey().Source
	entry.Environments = "" // They are the business of whoever keeps the lock file.
	return entry
}

func bestAdmitted(registry getter.Registry, file *lock.File, src source.Source, isPackage bool) (lock.Entry, bool) {
	module := src.WithParam("version", "").String()
	byVersion := map[string]lock.Entry{}
	for _, entry := range file.Entries() {
		sameModule := entry.Source == module || strings.HasPrefix(entry.Source, module+"?version=")
		if sameModule && entry.Package == isPackage && entry.Version != "" {
			byVersion[entry.Version] = entry
		}
	}
	if len(byVersion) == 0 {
		return lock.Entry{}, false
	}
	entry, found := byVersion[registry.Best(src, slices.Sorted(maps.Keys(byVersion)))]
	return entry, found
}
