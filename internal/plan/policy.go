package plan

import (
	"path/filepath"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/location"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// What violations call an address.
const (
	theSource   = "the source"
	theFallback = "the fallback"
	TheLocation = "the location"
)

// ForRun returns a planner that reads the policy files afresh, and then only once.
func (p Planner) ForRun() Planner {
	p.Policies = p.Policies.Renewed()
	return p
}

// WithPolicy gives the task of a request its policy, and fails it if that forbids the servers
// that its address names.
func (p Planner) WithPolicy(task Task, request Request) Task {
	if task.Err != nil || p.Policies == nil {
		return task
	}
	dirs := []string{task.Request.Dir}
	if request.Dir == "" && request.Dest != "" {
		// The working directory need have nothing to do with the project that gets the files.
		dirs = append(dirs, filepath.Dir(task.Request.Dest))
	}
	task.Policy, task.Err = p.Policies.For(dirs...)
	task.key.policy = task.Policy
	if task.Policy != nil {
		task.Err = p.checkServers(task, theSource)
	}
	return task
}

func (p Planner) checkServers(task Task, what string) error {
	return task.Policy.CheckAddress(what, task.Source, p.Getters.RegistryHost(p.Environ, task.Source))
}

// CheckRevision applies the task's policy to what its address says of the revision.
func (t Task) CheckRevision() error { return t.Policy.CheckRevision(theSource, t.Source) }

// CheckEntry applies the task's policy to the location and the branch of an entry, whoever
// has supplied it.
func (t Task) CheckEntry(entry lock.Entry) error {
	if t.Policy == nil {
		return nil
	}
	stated, err := source.Parse(location.Stated(entry.Location))
	if err != nil {
		return t.Policy.CheckBranch(theSource, t.Source, entry.Branch)
	}
	if err := t.Policy.CheckAddress(TheLocation, stated, ""); err != nil {
		return err
	}
	return t.Policy.CheckBranch(TheLocation, stated, entry.Branch)
}

func (t Task) checkLockEntry() error {
	return hint.With(t.CheckEntry(t.Locked), "that is what "+lock.FileName+" says; if it is no longer so, use {}", hint.Update)
}
