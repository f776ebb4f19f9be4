package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// maxRedirects is how many times one source may lead to another.
const maxRedirects = 10

// A search follows one task to its target.
type search struct {
	task    plan.Task
	purpose Purpose
	// forLockedPin says that the locked pin is wanted, whatever the address names now.
	forLockedPin bool
	// stopsAtGit ends the search before a git repository is asked.
	stopsAtGit bool
	target     Target
}

// Current asks the origins what the tasks' addresses name now. A source with a
// version constraint stays at its locked version.
func (r *Resolver) Current(ctx context.Context, tasks []plan.Task, purpose Purpose) []Target {
	searches := make([]search, len(tasks))
	for i, task := range tasks {
		searches[i] = search{task: task, purpose: purpose, target: ownTarget(task)}
	}
	return r.follow(ctx, searches)
}

// Locked finds where the tasks' locked pins are. A server that redirected is asked
// again, so that an edited lock file cannot put other code under its name.
func (r *Resolver) Locked(ctx context.Context, tasks []plan.Task) []Target {
	searches := make([]search, len(tasks))
	for i, task := range tasks {
		target := ownTarget(task)
		wasRedirected := kind.IsRegistry(task.Wanted) && task.Locked.Version != "" || task.Locked.Location != ""
		if !wasRedirected && task.Locked.Pin != "" {
			target.Pin, target.Branch, target.found = task.Locked.Pin, task.Locked.Branch, true
		}
		searches[i] = search{task: task, purpose: ToFetch, forLockedPin: true, target: target}
	}
	return r.follow(ctx, searches)
}

func ownTarget(task plan.Task) Target {
	return Target{Package: plan.PackageOf(task.Wanted), Mode: task.Mode(), Version: task.Locked.Version}
}

// follow asks one server after another, until each search has ended.
func (r *Resolver) follow(ctx context.Context, searches []search) []Target {
	for slices.ContainsFunc(searches, search.isOpen) {
		searches = batch.Update(ctx, searches, search.isOpen, r.askNextServer)
	}
	return batch.Map(searches, func(s search) Target { return s.target })
}

func (s search) isOpen() bool {
	hasStopped := s.stopsAtGit && kind.IsGit(s.target.Package)
	return !s.target.found && s.target.Err == nil && !hasStopped
}

func (r *Resolver) askNextServer(ctx context.Context, searches []search) []search {
	for _, s := range searches {
		defer r.remotes.Events.Track(s.target.Package.Remote(), s.task.For).Release()
	}
	for i, answer := range r.answers.Do(ctx, batch.Map(searches, search.question)) {
		answer.Err = cmp.Or(answer.Err, r.checkPolicy(searches[i].task, answer.Redirect))
		searches[i].target = searches[i].after(answer)
	}
	return searches
}

// checkPolicy judges the source that a server has named, if it has named one.
func (r *Resolver) checkPolicy(task plan.Task, next source.Source) error {
	if task.Policy == nil || next.IsZero() {
		return nil
	}
	if kind.IsDownload(next) {
		next = next.Concealed()
	}
	registry := r.remotes.Getters.RegistryHost(r.remotes.Env.Environ, next)
	return cmp.Or(task.Policy.CheckAddress(plan.TheLocation, next, registry), task.Policy.CheckBranch(plan.TheLocation, next, ""))
}

func (s search) question() question {
	query := getter.Query{Source: s.target.Package, Mode: s.target.Mode, Dest: s.task.Request.Dest}
	query.Version = s.target.OwnVersion()
	if s.isAtRegistry() {
		query.Tool = s.task.Request.Tool
	}
	return question{query, s.purpose, s.task.Policy}
}

func (s search) isAtRegistry() bool {
	return len(s.target.Redirects) == 0 && kind.IsRegistry(s.target.Package)
}

// after returns the target that an answer leads to.
func (s search) after(answer getter.Query) Target {
	target := s.target
	target.Warnings = slices.Concat(target.Warnings, answer.TypedWarnings())
	if answer.Err != nil {
		return s.afterFailure(target, answer.Err)
	}
	if len(target.Redirects) == 0 && kind.HasVersions(target.Package) {
		target.Version = answer.Version
	}
	if answer.Redirect.IsZero() {
		target.Pin, target.Branch, target.found = answer.Pin, answer.Branch, true
	} else {
		target = s.redirect(target, answer.Redirect)
	}

	// A repository need not be asked for a pin that is known, and its ref may be
	// gone. A download must be, since it may redirect again.
	atLockedLocation := s.forLockedPin && len(target.Redirects) > 0 && target.storedLocation() == s.task.Locked.Location
	if atLockedLocation && s.task.Locked.Pin != "" && (target.found || !target.Package.IsConcealed()) {
		target.Pin, target.found = s.task.Locked.Pin, true
	}
	return target
}

func (s search) redirect(target Target, next source.Source) Target {
	if kind.IsDownload(next) {
		next = next.Concealed()
	}
	target.Err = checkRedirect(next)
	if target.Err != nil {
		return target
	}
	if len(target.Redirects) == maxRedirects {
		target.Err = getter.Errorf(getter.ErrLimit, "the source leads to another more often than the limit of %d times; the last was %s", maxRedirects, next)
		return target
	}
	if s.isAtRegistry() && s.task.Request.Package {
		target.moduleDir = next.Subdir()
	} else {
		target.prefix = listing.Join(next.Subdir(), target.prefix)
	}
	return moveTo(target, next)
}

func moveTo(target Target, next source.Source) Target {
	target.Package = plan.PackageOf(next)
	target.Redirects = append(slices.Clip(target.Redirects), next)
	// What a redirect names is a directory, as in go-getter.
	if target.Mode == getter.ModeAny || target.prefix != "" {
		target.Mode = getter.ModeDir
	}
	return target
}

// afterFailure turns to the lock's location if the server that names the location
// is down. One that answered, if only with a refusal, is not down.
func (s search) afterFailure(target Target, err error) Target {
	stored, canFollow := StoredLocation(s.task.Locked)
	namesLocations := len(target.Redirects) == 0 || target.Package.IsConcealed()
	answered := slices.ContainsFunc(
		[]error{getter.ErrNotFound, getter.ErrAuth, getter.ErrInvalid, getter.ErrIntegrity, getter.ErrLimit, getter.ErrPolicy},
		func(kind error) bool { return errors.Is(err, kind) })
	if !s.forLockedPin || !canFollow || !namesLocations || answered {
		target.Err = err
		return target
	}
	target.prefix, target.moduleDir = stored.Subdir(), s.task.Locked.Subdir
	target = moveTo(target, stored)
	target.Pin, target.Outage, target.found = s.task.Locked.Pin, err, true
	text := fmt.Sprintf("using the location in the lock file, %s, since its server cannot be asked: %v", stored, err)
	target.Warnings = append(target.Warnings, warning.Warning{Kind: warning.LockedLocationUsed, Text: text})
	return target
}
