package terraform

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/internal/provider"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// Verify compares each root's installed tree with its configuration and its
// lock file: every package's files, the records in modules.json, and with
// [Options.Providers] the providers. It needs neither the network nor the cache, and
// changes nothing.
//
// The calls of a package that fails are not followed. Roots and errors are as
// for [Install].
func Verify(ctx context.Context, client *modfetch.Client, options Options, roots ...string) ([]Report, error) {
	w, err := newWalker(options, roots, toInspect)
	if err != nil {
		return nil, err
	}
	opened := w.workingRoots()
	w.acquire = func(ctx context.Context, requests ...modfetch.Request) []modfetch.Result {
		// The directory of a unit's root may change when its source arrives.
		byDir, bySource := map[string]*root{}, map[string]*root{}
		for _, r := range opened {
			byDir[r.dir] = r
			if c := r.source(); c != nil {
				bySource[c.request.Dest] = r
			}
		}
		for i, request := range requests {
			requests[i].Downloaded = bySource[request.Dest] == nil && byDir[request.Dir].installed.isReplaceable(request.Name)
		}
		results := client.Verify(ctx, requests...)
		for i, request := range requests {
			if r := bySource[request.Dest]; r != nil {
				results[i].Err = r.explainSourceDrift(results[i])
			} else {
				results[i].Err = byDir[request.Dir].installed.explainDrift(results[i])
			}
		}
		return results
	}
	w.files = func(result modfetch.Result) fs.FS { return tfconfig.Installed(dedup.Files(result.Dest)) }
	w.walk(ctx, opened)
	each(w.workingRoots(), func(r *root) { r.fail(r.checkRecords()) })
	each(opened, func(r *root) { r.fail(r.checkUnit()) })
	// Only here is it known where a unit's providers would be.
	hasProviders := func(r *root) bool { return options.Providers || r.unit != nil && provider.IsInstalled(r.dir) }
	if roots := batch.Filter(opened, hasProviders); len(roots) > 0 {
		verifyProviders(ctx, roots)
	}
	return w.reports(), nil
}

// explainDrift returns the error of a result. To that of a package with other files
// it adds which version is installed and which is locked, if those differ.
func (t *installedTree) explainDrift(result modfetch.Result) error {
	drift, differs := errors.AsType[*dedup.Drift](result.Err)
	if !differs || drift.Absent {
		return result.Err
	}
	call, recorded := t.manifest.find(result.Name)
	var installed, locked string
	if call.Version != result.Entry.Version && call.Version != "" && result.Entry.Version != "" {
		installed, locked = call.Version, result.Entry.Version
	} else if recorded && call.Version == "" && packageAddress(call.Source) != result.Entry.Source {
		installed, locked = packageAddress(call.Source), result.Entry.Source
	} else if commit, _ := t.commitOf(call, ""); commit != "" {
		installed, locked = "commit "+string(commit), "commit "+string(result.Entry.Pin)
	}
	if installed == "" || installed == locked {
		return result.Err
	}
	return fmt.Errorf("%s is installed, but %s is locked: %w", installed, locked, result.Err)
}

// checkRecords compares modules.json and the links to directories with the calls. It
// allows further records, since the tools never drop one.
func (r *root) checkRecords() error {
	var wrong []string
	for _, want := range r.records()[1:] {
		got, _ := r.installed.manifest.find(want.Key)
		link := r.byKey[want.Key].link
		if got != want || link != nil && !linksTo(link.dest, link.target) {
			wrong = append(wrong, want.Key)
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	return hint.With(
		getter.Errorf(getter.ErrIntegrity, "%s/%s, or a link beside it, lacks or misstates the calls %s", r.mount, manifestName, pick.ListSome(wrong, 10)),
		"install the tree again with {}", r.installer())
}
