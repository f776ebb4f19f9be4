package plan

import (
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
)

// A Planner makes tasks.
type Planner struct {
	Getters remote.Getters
	// Frozen fails a request whose lock has no entry for it.
	Frozen bool
	// Policies is nil if no policy is obeyed. Environ is as in [getter.Env].
	Policies *policy.Finder
	Environ  []string
}

// Plan returns a task for each request, in order.
func (p Planner) Plan(requests []Request) []Task {
	tasks := make([]Task, len(requests))
	copies := map[dedup.Digest][]string{}
	indexes := map[*lock.File]*Index{}
	for i, request := range requests {
		if indexes[request.Lock] == nil {
			indexes[request.Lock] = NewIndex(request.Lock)
		}
		tasks[i] = p.planOne(request, indexes[request.Lock])
		if task := tasks[i]; task.IsLocked() && task.Request.Dest != "" {
			copies[task.Locked.Digest] = append(copies[task.Locked.Digest], task.Request.Dest)
		}
	}
	for i, task := range tasks {
		tasks[i].Copies = copies[task.Locked.Digest]
	}
	nameRequests(tasks)
	return tasks
}

// nameRequests gives each task the names of all the requests that share its work.
func nameRequests(tasks []Task) {
	groups := map[Key]*remote.Requests{}
	for i, task := range tasks {
		if task.Err != nil {
			continue
		}
		if groups[task.key] == nil {
			groups[task.key] = &remote.Requests{}
		}
		group := groups[task.key]
		group.Names = append(group.Names, task.Name())
		tasks[i].For = group
		for n := range task.Fallbacks {
			task.Fallbacks[n].For = group
		}
	}
}

func (p Planner) planOne(request Request, index *Index) Task {
	task := Parse(request)
	task.Frozen = p.Frozen
	if task.Err == nil {
		task.Err = p.checkAddress(task)
	}
	task = p.WithPolicy(task, request)
	if task.Err == nil {
		task.Err = task.CheckRevision()
	}
	if task.Err == nil {
		task.Locked, task.Err = p.findEntry(task, index)
		task.key.locked = task.Locked
	}
	task = index.withLockedPin(p.Getters, task)
	if task.Err == nil {
		task.Err = task.checkLockEntry()
	}
	if task.Err == nil {
		task.Fallbacks, task.Err = p.planFallbacks(task)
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
	if task.Err == nil {
		task.Unpack, task.Err = unpackingOf(request)
	}
	if task.Err != nil {
		return task
	}
	return withKey(task)
}

// withKey completes a task that has its request and its source.
func withKey(task Task) Task {
	request := task.Request
	task.Wanted = task.Source
	if request.Package {
		task.Wanted = PackageOf(task.Source)
	}
	task.key = Key{
		source: Identify(task.Wanted, request.Mode), isPackage: request.Package, unpack: task.Unpack.String(),
		update: request.Update, hook: request.Hook, oldFormat: request.Lock.Repairs().OldFormat,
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
	if hook := task.Request.Hook; hook != nil && hook.BeforeUnpack == nil {
		return getter.Errorf(getter.ErrInvalid, "the request's hook has no BeforeUnpack")
	}
	if _, choosesVersions := g.(getter.Registry); !choosesVersions && kind.HasVersionTags(task.Source) && task.Source.Param("version") != "" {
		return getter.Errorf(getter.ErrInvalid, "this program's getter for %q sources takes no version constraint", task.Source.Getter())
	}
	if checker, ok := g.(getter.Checker); ok {
		return checker.Check(PackageOf(task.Source), task.Mode())
	}
	return nil
}

// findEntry returns the lock entry that the task must keep to, if any.
func (p Planner) findEntry(task Task, index *Index) (lock.Entry, error) {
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
	entry := index.Lookup(p.Getters, task)
	if _, err := dedup.ParseDigest(string(entry.Digest)); err != nil && entry.Digest != "" {
		return lock.Entry{}, hint.With(getter.Errorf(getter.ErrInvalid, "the locked digest %.80q is of a kind that this modfetch cannot check", entry.Digest),
			"upgrade modfetch")
	}
	return entry, nil
}

// ExactEntry returns the entry that the task's lock has for its very address, or an
// error that matches fault.ErrFrozen.
func (t Task) ExactEntry() (lock.Entry, error) {
	if entry, _ := t.Request.Lock.Find(t.LockKey()); entry.Digest != "" {
		return entry, nil
	}
	if slices.Contains(t.Request.Lock.Repairs().Stale, t.LockKey()) {
		return lock.Entry{}, ErrorStale()
	}
	return lock.Entry{}, hint.With(getter.Errorf(fault.ErrFrozen, "%s has no entry for this source", lock.FileName), relockAdvice, hint.Frozen)
}

const relockAdvice = "install it once without {}, and commit " + lock.FileName

// ErrorStale returns the error for an entry that was made for another address.
func ErrorStale() error {
	return hint.With(getter.Errorf(fault.ErrFrozen, "the entry for this source in %s was made for another address, and then edited", lock.FileName),
		relockAdvice+"; leave that file out of a search and replace", hint.Frozen)
}
