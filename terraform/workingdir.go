package terraform

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/provider"
)

// installer names what installs the root, for a hint.
func (r *root) installer() hint.Setting {
	if r.unit != nil {
		return hint.InstallUnits
	}
	return hint.Install
}

// placeSources places the sources of units. They go first, since the modules lie in them.
func (w *walker) placeSources(ctx context.Context, run *modfetch.Run) {
	var sources []*moduleCall
	for _, r := range w.workingRoots() {
		if c := r.source(); c != nil {
			// Terragrunt replaces its own downloads without asking too.
			c.request.Force = w.Force || r.unit.WasDownloaded() || !dedup.Placed(c.request.Dest)
			sources = append(sources, c)
		}
	}
	if len(sources) == 0 {
		return
	}
	for i, result := range run.Place(ctx, requestsOf(sources)...) {
		sources[i].result = result
	}
}

// finishUnit tells Terragrunt what was installed. It runs last.
func (r *root) finishUnit(force bool) error {
	u := r.unit
	if u == nil || r.failed() || !exists(r.dir) {
		return nil
	}
	var files fs.FS
	if u.source != nil {
		files = u.source.dir.Package
	}
	if u.source != nil && u.source.result.Placed != dedup.Kept {
		if err := u.ProtectRestored(u.Location, files); err != nil {
			return err
		}
	}
	content, changed := r.summarizeForInit()
	if err := u.MarkReady(files, content, changed); err != nil {
		return err
	}
	return r.dealWithStrays(force)
}

// summarizeForInit describes all that init looks at, and reports whether this run changed any of it.
func (r *root) summarizeForInit() (content string, changed bool) {
	u := r.unit
	content = u.Subdir + "\n"
	changed = !u.hadDataDir && exists(r.dataDir) || len(r.report.RemovedProviders) > 0
	for _, c := range r.calls() {
		content += fmt.Sprintln(c.key, c.dir)
	}
	for _, c := range r.pinnedCalls() {
		content += fmt.Sprintln(c.key, c.result.Entry.Digest)
		changed = changed || c.result.Placed != dedup.Kept
	}
	// Terragrunt itself overlooks a change of this file.
	locked, _ := provider.ReadLock(u.UnitDir) // init reports a file that cannot be read.
	for _, p := range locked {
		content += fmt.Sprintln(p.Release)
	}
	for _, p := range r.report.Providers {
		changed = changed || p.Err == nil && p.Placed != dedup.Kept
	}
	return content, changed
}

func (r *root) straysError(names []string) error {
	return getter.Errorf(getter.ErrIntegrity, "%s has %s, from neither the source nor the unit", r.dir, listSome(names, 10))
}

// dealWithStrays only warns without force, since a hook may have written the files.
func (r *root) dealWithStrays(force bool) error {
	names := r.unit.Strays(r.unit.Location)
	if len(names) > 0 && !force {
		r.warnf("%v; a forced run removes that", r.straysError(names))
		return nil
	}
	for _, name := range names {
		if err := os.Remove(filepath.Join(r.dir, name)); err != nil {
			return fault.Disk(err)
		}
	}
	return nil
}

// checkUnit fails if Terragrunt would run anything but what was installed.
func (r *root) checkUnit() error {
	u := r.unit
	if u == nil {
		return nil
	}
	if err := u.Check(); err != nil || u.source == nil || u.source.result.Err != nil {
		return err
	}
	if u.IsForOtherSubdir() {
		err := getter.Errorf(getter.ErrIntegrity, "%s was prepared for another directory of the source than %s", u.PackageDir, u.Subdir)
		return hint.With(err, "install the unit again with {}", r.installer())
	}
	if names := u.Strays(u.Location); len(names) > 0 {
		return hint.With(r.straysError(names), "move that into the unit, or remove it with {} {}", r.installer(), hint.Force)
	}
	return nil
}

// explainSourceDrift returns the error of a unit's source, without what Terragrunt has overwritten.
func (r *root) explainSourceDrift(result modfetch.Result) error {
	drift, differs := errors.AsType[*dedup.Drift](result.Err)
	if !differs || len(drift.Changed)+len(drift.Missing) == 0 {
		return result.Err
	}
	overwritten := r.unit.Overwritten(r.unit.Location, os.DirFS(result.Dest))
	others := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(overwritten, name) })
	}
	rest := &dedup.Drift{Changed: others(drift.Changed), Missing: others(drift.Missing), Extra: drift.Extra}
	if len(rest.Changed)+len(rest.Missing)+len(rest.Extra) == 0 {
		return nil
	}
	return hint.With(getter.Errorf(getter.ErrIntegrity, "%s is not what the lock pins: %w", result.Dest, rest),
		"{} restores it; add {} to discard edits", r.installer(), hint.Force)
}
