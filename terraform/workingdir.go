package terraform

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/pick"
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
	withSources := func() []*root {
		return batch.Filter(w.workingRoots(), func(r *root) bool { return r.source() != nil })
	}
	w.tryPackages(ctx, run, batch.Filter(withSources(), (*root).sourceMayChange))
	each(withSources(), func(r *root) { r.fail(r.prepareSource(w.Force)) })
	sources := batch.Map(withSources(), (*root).source)
	if len(sources) == 0 {
		return
	}
	for i, result := range run.Place(ctx, requestsOf(sources)...) {
		sources[i].result = result
	}
}

// sourceMayChange reports whether the unit has installed modules, for anything but what it is to get now.
func (r *root) sourceMayChange() bool {
	return exists(r.modulesDir) && (r.unit.WasDownloaded() || !r.unit.WasPreparedFor(r.summarizeForInit()))
}

// tryPackages fails each root in which a package would be refused, so that it keeps its old source.
func (w *walker) tryPackages(ctx context.Context, run *modfetch.Run, roots []*root) {
	each(roots, func(r *root) { r.prepare(ctx, w.Force) })
	var packages []*moduleCall
	for _, r := range batch.Filter(roots, func(r *root) bool { return !r.failed() }) {
		packages = append(packages, r.packages()...)
	}
	if len(packages) == 0 {
		return
	}
	requests := requestsOf(packages)
	for i := range requests {
		requests[i].Module = &dedup.ModuleUse{Trial: true}
	}
	for i, result := range run.Place(ctx, requests...) {
		if result.Err != nil {
			packages[i].result = result
		}
	}
}

// prepareSource lets the source replace what Terragrunt downloaded, as Terragrunt would itself.
func (r *root) prepareSource(force bool) (err error) {
	u, c := r.unit, r.source()
	c.request.Force = force || u.WasDownloaded() || !dedup.Placed(u.PackageDir)
	if u.WasDownloaded() {
		if u.saved, err = u.SaveDownload(u.Location, c.dir.Package, r.dataDir); err != nil {
			return err
		}
	}
	return u.RemoveStaleOverwrites(u.Location, c.dir.Package)
}

// finishUnit tells Terragrunt what was installed. It runs last.
func (r *root) finishUnit(force bool) error {
	u := r.unit
	if u == nil || r.failed() || !exists(r.dir) {
		return nil
	}
	var files fs.FS
	var moduleDirs []string
	if c := u.source; c != nil {
		files, moduleDirs = c.dir.Package, slices.Compact(slices.Sorted(slices.Values(c.request.Module.Called)))
	}
	if err := r.removeLeftovers(); err != nil {
		return err
	}
	if err := u.MarkReady(files, moduleDirs, r.summarizeForInit(), r.changedForInit()); err != nil {
		return err
	}
	return r.dealWithStrays(force)
}

// removeLeftovers removes what may be left of another version that Terragrunt downloaded.
func (r *root) removeLeftovers() error {
	saved := r.unit.saved
	if names := slices.Concat(saved.Edited, saved.Leftovers); len(names) > 0 {
		r.warnf("files in Terragrunt's own download are not those of the locked source; in case they are yours, they were moved to %s: %s",
			saved.Dir, pick.ListSome(names, 10))
	}
	return r.unit.Remove(saved.Leftovers)
}

// summarizeForInit describes all that init looks at.
func (r *root) summarizeForInit() string {
	summary := r.unit.Subdir + "\n"
	for _, c := range r.calls() {
		summary += fmt.Sprintln(c.key, c.dir)
	}
	for _, c := range r.pinnedCalls() {
		summary += fmt.Sprintln(c.key, c.result.Entry.Digest)
	}
	// Terragrunt itself overlooks a change of this file.
	locked, _ := provider.ParseLock(r.unit.ProviderLock) // init reports a file that cannot be read.
	for _, p := range locked {
		summary += fmt.Sprintln(p.Release)
	}
	return summary
}

// changedForInit reports whether this run has placed or removed anything that init looks at.
func (r *root) changedForInit() bool {
	placedPackage := slices.ContainsFunc(r.pinnedCalls(), func(c *moduleCall) bool { return c.result.Placed != dedup.Kept })
	placedProvider := slices.ContainsFunc(r.report.Providers, func(p Provider) bool { return p.Err == nil && p.Placed != dedup.Kept })
	madeDataDir := !r.unit.hadDataDir && exists(r.dataDir)
	return placedPackage || placedProvider || madeDataDir || len(r.report.RemovedProviders) > 0
}

func (r *root) straysError(names []string) error {
	return getter.Errorf(getter.ErrIntegrity, "%s has %s, from neither the source nor the unit", r.unit.PackageDir, pick.ListSome(names, 10))
}

// dealWithStrays only warns without force, since a hook may have written the files.
func (r *root) dealWithStrays(force bool) error {
	names := r.unit.Strays(r.unit.Location)
	if len(names) > 0 && !force {
		r.warnf("%v; a forced run removes that", r.straysError(names))
		return nil
	}
	return r.unit.Remove(names)
}

// checkUnit fails if Terragrunt would run anything but what was installed.
func (r *root) checkUnit() error {
	u := r.unit
	if u == nil || u.source != nil && u.source.result.Err != nil {
		return nil
	}
	if err := u.Check(); err != nil || u.source == nil {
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
	// If Terragrunt did not use what was prepared, that explains any difference.
	if err := r.unit.Check(); err != nil && result.Err != nil {
		return err
	}
	drift, differs := errors.AsType[*dedup.Drift](result.Err)
	if differs && drift.Absent {
		return hint.With(getter.Errorf(getter.ErrIntegrity, "%s is not what the lock pins: %w", result.Dest, drift), "install the unit here with {}", r.installer())
	}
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
