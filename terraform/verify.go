package terraform

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// Verify compares each root's installed tree with its configuration and its
// lock file: every package's files, and the records in modules.json. It needs
// neither the network nor the cache, and changes nothing.
//
// The calls of a package that fails are not followed. Roots and errors are as
// for [Install].
func Verify(ctx context.Context, client *modfetch.Client, options Options, roots ...string) ([]Report, error) {
	options.Update, options.Only = false, nil
	w, err := newWalker(options, roots)
	if err != nil {
		return nil, err
	}
	trees := map[string]*tree{}
	for _, r := range w.sound() {
		trees[r.dir] = &tree{root: r, manifest: readManifest(r.modulesDir), marks: readMarks(r.modulesDir)}
	}
	w.acquire = func(ctx context.Context, requests ...modfetch.Request) []modfetch.Result {
		for i, request := range requests {
			requests[i].Downloaded = trees[request.Dir].installedByTool(request.Name)
		}
		results := client.Verify(ctx, requests...)
		for i, request := range requests {
			results[i].Err = trees[request.Dir].nameVersions(results[i])
		}
		return results
	}
	w.files = func(result modfetch.Result) fs.FS { return dedup.Files(result.Dest) }
	w.walk(ctx, w.sound())
	each(w.sound(), func(r *root) { r.fail(r.checkManifest()) })
	return w.reports(), nil
}

// nameVersions returns the error of a result. To that of a package with other files
// it adds which version is installed and which is locked, if those differ.
func (t *tree) nameVersions(result modfetch.Result) error {
	if drift, differs := errors.AsType[*dedup.Drift](result.Err); !differs || drift.Absent {
		return result.Err
	}
	record, recorded := t.manifest.find(result.Name)
	installed, locked := record.Version, result.Entry.Version
	switch {
	case installed != locked && installed != "" && locked != "":
	case recorded && installed == "" && packageAddress(record.Source) != result.Entry.Source:
		installed, locked = packageAddress(record.Source), result.Entry.Source
	default:
		installed, locked = t.installedCommit(record), "commit "+string(result.Entry.Pin)
	}
	if installed == "" || installed == locked {
		return result.Err
	}
	return fmt.Errorf("%s is installed, but %s is locked: %w", installed, locked, result.Err)
}

// installedCommit names the commit that the tool cloned for a call, or returns "".
// Only the first copy of a package has a .git.
func (t *tree) installedCommit(call record) string {
	for _, other := range append([]record{call}, t.manifest.Modules...) {
		clone := filepath.Join(t.modulesDir, other.Key)
		samePackage := other.Version == call.Version && packageAddress(other.Source) == packageAddress(call.Source)
		if !samePackage || !filepath.IsLocal(other.Key) || !exists(filepath.Join(clone, ".git")) {
			continue
		}
		if commit, _ := checkedOut(clone, source.Source{}); commit != "" {
			return "commit " + string(commit)
		}
	}
	return ""
}

// checkManifest allows further records, since the tools never drop one.
func (r *root) checkManifest() error {
	installed := readManifest(r.modulesDir)
	var wrong []string
	for _, want := range r.records()[1:] {
		if got, _ := installed.find(want.Key); got != want {
			wrong = append(wrong, want.Key)
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	const shown = 10
	if len(wrong) > shown {
		wrong = append(wrong[:shown], "…")
	}
	return getter.WithHint(
		getter.Errorf(getter.ErrIntegrity, "%s/%s lacks or misstates the calls %s", r.mount, manifestName, strings.Join(wrong, ", ")),
		"install the tree again with modfetch tf")
}
