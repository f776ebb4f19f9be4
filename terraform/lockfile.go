package terraform

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/lock"
)

// checkLock fails if the root, once placed, could not have the lock file it needs.
func (r *root) checkLock(frozen bool) error {
	if !frozen {
		return relock.Check(r.locked, r.nextLock())
	}
	var used []lock.Key
	for _, entry := range r.nextLock().Entries() {
		used = append(used, entry.Key(), r.pins.copiedFrom[entry.Key()])
	}
	for _, c := range r.linkedCalls() {
		used = append(used, c.link.lockKey)
	}
	return relock.Unused(r.locked, lock.KindPackage, used)
}

// writeLock records what was placed. A root that failed keeps its lock file,
// which goes on describing the previous tree.
func (r *root) writeLock(ctx context.Context, frozen bool) error {
	if frozen || r.failed() {
		r.report.Warnings = append(r.report.Warnings, relock.Unrepaired(r.locked)...)
		return nil
	}
	outcome, err := relock.Write(ctx, r.report.Dir, r.locked, r.nextLock())
	r.report.Changes, r.report.LockWritten = outcome.Changes, outcome.Written
	r.report.Warnings = append(r.report.Warnings, outcome.Warnings...)
	return err
}

// nextLock returns what the lock file should be once the root is placed.
func (r *root) nextLock() *lock.File {
	results := batch.Map(r.packages(), func(c *moduleCall) modfetch.Result { return c.result })
	next := modfetch.Reconcile(r.locked, lock.KindPackage, results)

	tracer := eval.NewInputTracer()
	usesInputs := map[*moduleCall]bool{}
	chosen := map[lock.Key]bool{}
	for _, c := range r.calls() {
		bySource := tracer.Trace(c.parent.scope, c.block.Source)
		byVersion := tracer.Trace(c.parent.scope, c.block.Version)
		if bySource || byVersion || usesInputs[c.parent] {
			usesInputs[c] = true
			chosen[c.result.Entry.Key()] = c.request != nil
		}
	}
	// A local call counts too, since in another environment it may name a package.
	if len(usesInputs) == 0 {
		return next
	}
	return relock.Environment{Name: r.environmentName(tracer), Chosen: chosen}.KeepOthers(r.locked, next)
}

// environmentName is made of the names of the variable files that chose packages.
// Values cannot name an environment: they change with each new version, and may be
// secret. Nor can terraform.tfvars, which many jobs write for each environment.
func (r *root) environmentName(tracer *eval.InputTracer) string {
	if tracer.HasOtherInputs {
		return relock.Unnamed
	}
	var names []string
	for file := range tracer.Files {
		name, ok := r.portableName(file)
		if !ok {
			return relock.Unnamed
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return "default"
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), "+")
}

// portableName returns a file's path from the root, without spaces. It reports
// false for one that may have another path on the next machine.
func (r *root) portableName(file eval.VarFile) (string, bool) {
	name := file.Name
	if !filepath.IsAbs(name) {
		name = filepath.Join(file.Dir, name)
	}
	absolute, err := disk.Abs(name)
	if err != nil {
		return "", false
	}
	relative, err := filepath.Rel(r.dir, absolute)
	if err != nil || filepath.IsAbs(file.Name) && !filepath.IsLocal(relative) {
		return "", false
	}
	return (&url.URL{Path: filepath.ToSlash(relative)}).EscapedPath(), true
}
