package terraform

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/lock"
)

// checkLocks fails the roots that could not have the lock file they need.
func (w *walker) checkLocks() {
	each(w.roots, func(r *root) {
		if r.stack != nil || !r.hasLockToWrite() {
			return
		}
		if r.relockErr = r.checkLock(w.frozen); r.relockErr != nil {
			r.fail(r.relockErr)
			for _, member := range batch.Filter(r.members, func(member *root) bool { return !member.failed() }) {
				member.fail(dedup.ErrSkipped)
			}
		}
	})
}

// hasLockToWrite is false for a root that failed. A stack locks what its other units use.
func (r *root) hasLockToWrite() bool {
	return r.isStack() && r.locked != nil && r.relockErr == nil || !r.failed()
}

// isIncomplete reports whether a part of a stack failed, which may use any entry.
func (r *root) isIncomplete() bool {
	hasFailed := func(definition workdir.Definition) bool { return definition.Result.Err != nil }
	return r.failed() || slices.ContainsFunc(r.members, (*root).failed) || slices.ContainsFunc(r.definitions(), hasFailed)
}

func (r *root) definitions() []workdir.Definition {
	if r.unit == nil {
		return nil
	}
	return r.unit.Definitions
}

// checkLock fails if the root, once placed, could not have the lock file it needs.
func (r *root) checkLock(frozen bool) error {
	if !frozen {
		return relock.Check(r.locked, r.nextLock())
	}
	if r.isIncomplete() {
		return nil
	}
	var used []lock.Key
	for _, entry := range r.nextLock().Entries() {
		used = append(used, entry.Key(), r.pins.copiedFrom[entry.Key()])
	}
	for _, user := range append([]*root{r}, r.members...) {
		for _, c := range user.linkedCalls() {
			used = append(used, c.link.lockKey)
		}
	}
	return relock.UnusedByUnits(r.locked, used)
}

// writeLocks writes the lock files of the stacks, and of those placed roots that are in none.
func (w *walker) writeLocks(ctx context.Context, placed []*root) {
	stacks := batch.Filter(w.roots, (*root).isStack)
	others := batch.Filter(placed, func(r *root) bool { return r.stack == nil })
	// Each mostly waits for the disk, which serves many such waits at once.
	atOnce := min(8*disk.Workers(), disk.KeptOpen())
	parallel.Each(atOnce, slices.Concat(stacks, others), func(r *root) { r.fail(r.writeLock(ctx, w.frozen)) })
}

// writeLock records what was placed. A root that failed keeps its lock file,
// which goes on describing the previous tree.
func (r *root) writeLock(ctx context.Context, frozen bool) error {
	if frozen || !r.hasLockToWrite() {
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
	old, oldSources := relock.SplitSources(r.locked)
	next := relock.AddSources(r.lockOfCalls(old), r.sourceEntries(oldSources))
	if !r.isStack() {
		return next
	}
	files := []*lock.File{next}
	if r.isIncomplete() {
		files = append(files, r.locked)
	}
	for _, member := range r.members {
		if !member.failed() {
			files = append(files, member.nextLock())
		}
	}
	return relock.Merge(r.locked, files)
}

// sourceEntries returns the entries for what Terragrunt would download itself. A run in
// one of its hooks has a copy of the unit's lock file, and keeps those that it finds.
func (r *root) sourceEntries(old []lock.Entry) (entries []lock.Entry) {
	if r.unit == nil && len(old) > 0 && (os.Getenv(hookToolVariable) != "" || exists(filepath.Join(r.dir, "terragrunt.hcl"))) {
		return old
	}
	if c := r.source(); c != nil {
		entries = append(entries, c.result.Entry)
	}
	for _, definition := range r.definitions() {
		if definition.Result.Err == nil {
			entries = append(entries, definition.Result.Entry)
		}
	}
	return entries
}

// lockOfCalls returns old, with the package entries that the root's calls need.
func (r *root) lockOfCalls(old *lock.File) *lock.File {
	results := batch.Map(r.packages(), func(c *moduleCall) modfetch.Result { return c.result })
	next := modfetch.Reconcile(old, lock.KindPackage, results)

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
	return relock.Environment{Name: r.environmentName(tracer), Chosen: chosen}.KeepOthers(old, next)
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
