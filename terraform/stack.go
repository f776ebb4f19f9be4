package terraform

import (
	"context"
	"path/filepath"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/tfconfig"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/source"
)

// generateStacks writes the units of the stacks whose lock files can describe them.
func (w *walker) generateStacks(ctx context.Context) {
	each(w.roots, func(r *root) {
		if !r.isStack() || r.unit.Generate == nil || !r.hasLockToWrite() {
			return
		}
		roots := map[*workdir.Unit]*root{r.unit.Unit: r}
		for _, member := range r.members {
			roots[member.unit.Unit] = member
		}
		warned := len(r.unit.Warnings)
		r.unit.Generate(ctx, func(u *workdir.Unit) bool { return roots[u].failed() }, func(u *workdir.Unit, err error) { roots[u].fail(err) })
		r.report.Warnings = append(r.report.Warnings, r.unit.Warnings[warned:]...)
	})
}

// providerLock reads the root's lock file of providers. That of a unit may not be on the disk
// yet, and is its source's if it has none of its own.
func (r *root) providerLock() ([]provider.Locked, error) {
	if r.unit == nil {
		return provider.ReadLock(r.dir)
	}
	dir := r.here()
	if r.unit.view == nil { // The source has failed.
		dir = tfconfig.Dir{Package: r.unit.Files}
	}
	text, err := tfconfig.ReadAll(dir, provider.LockName)
	if err != nil {
		return nil, err
	}
	return provider.ParseLock(text)
}

func (r *root) describeDefinition(d workdir.Definition) Call {
	call := Call{Name: d.Request.Name, Key: d.Request.Name, Position: d.Position, Source: source.Redact(d.Request.Source)}
	(&moduleCall{request: &d.Request, result: d.Result}).describePackage(&call)
	if stackDir, err := disk.Abs(r.unit.Dir); err == nil && d.Result.Err == nil {
		call.Dir = workdir.Location{UnitDir: stackDir}.FromUnit(filepath.Join(d.Request.Dest, d.Result.Subdir))
	}
	return call
}
