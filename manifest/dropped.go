package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/flathcl"
)

// A merged module's files cannot be told from the others by hand, so Sync removes them when
// the module is dropped. The lock file has no destinations, so another file lists them.
const (
	mergedListName    = ".modfetch/merged-modules.json"
	mergedListVersion = 1
)

type mergedList struct {
	Version int            `json:"version"`
	Modules []mergedModule `json:"modules"`
}

type mergedModule struct {
	Name string `json:"name"`
	Dest string `json:"dest"`
}

func (w *workspace) mergedListPath() string {
	return filepath.Join(w.manifest.Dir, filepath.FromSlash(mergedListName))
}

// mergedNow returns the modules that the manifest merges.
func (w *workspace) mergedNow() (modules []mergedModule) {
	for i, module := range w.manifest.Modules {
		if w.requests[i].Merge {
			modules = append(modules, mergedModule{module.Name, module.Dest})
		}
	}
	return modules
}

// mergedBefore returns those that earlier runs have merged. Like a manifest, the list can
// name nothing outside its directory.
func (w *workspace) mergedBefore() []mergedModule {
	var list mergedList
	data, err := flathcl.ReadFile(w.mergedListPath())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil || json.Unmarshal(data, &list) != nil || list.Version != mergedListVersion {
		const warning = mergedListName + " cannot be read, so a merged module that the manifest has dropped is not removed"
		if !slices.Contains(w.report.Warnings, warning) {
			w.report.Warnings = append(w.report.Warnings, warning)
		}
		return nil
	}
	return slices.DeleteFunc(list.Modules, func(module mergedModule) bool {
		_, err := destOf(modfetch.Request{Dest: module.Dest, Merge: true})
		return err != nil || checkName(module.Name) != nil
	})
}

// changesMerged reports whether a merged module was added, moved or dropped.
func (w *workspace) changesMerged() bool {
	return w.report.Err == nil && !slices.Equal(w.mergedBefore(), w.mergedNow())
}

// removeDropped uninstalls the merged modules that the manifest no longer has, and lists
// those that are about to be placed. A renamed module is removed too, so nothing is
// removed until every source has been fetched.
func (w *workspace) removeDropped(ctx context.Context, client *modfetch.Client) {
	if !w.changesMerged() {
		return
	}
	listed := w.mergedNow()
	allFetched := modfetch.Failures(w.report.Results) == nil
	for _, module := range w.mergedBefore() {
		if !slices.Contains(listed, module) && (!allFetched || !w.remove(ctx, client, module)) {
			listed = append(listed, module)
		}
	}
	if err := w.writeMerged(ctx, listed); err != nil {
		w.report.Results, w.report.Err = nil, err
	}
}

// remove reports whether the module is gone.
func (w *workspace) remove(ctx context.Context, client *modfetch.Client, module mergedModule) bool {
	results, _ := client.Remove(ctx, modfetch.Request{Name: module.Name, Dest: filepath.FromSlash(module.Dest), Dir: w.manifest.Dir, Merge: true})
	result := results[0]
	if errors.Is(result.Err, fs.ErrNotExist) {
		return true
	}
	if result.Err != nil {
		result.Err = fmt.Errorf("the manifest no longer merges %q there, but it cannot be removed: %w", module.Name, result.Err)
	}
	w.report.Removed = append(w.report.Removed, result)
	return result.Err == nil
}

func (w *workspace) writeMerged(ctx context.Context, modules []mergedModule) error {
	path := w.mergedListPath()
	if info, err := os.Lstat(filepath.Dir(path)); err == nil && !info.IsDir() {
		return hint.With(getter.Errorf(dedup.ErrRefused, "%s is not a directory that modfetch made", filepath.Dir(path)), "move it away")
	}
	if len(modules) == 0 {
		err := os.RemoveAll(path)
		if dir, absErr := disk.Abs(w.manifest.Dir); absErr == nil {
			dedup.Tidy(ctx, dir) // The list may have been all that its directory held.
		}
		return err
	}
	data, err := json.Marshal(mergedList{mergedListVersion, modules})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	turn, err := atomicfile.Wait(ctx, path)
	if err != nil {
		return err
	}
	defer turn.End()
	return turn.Put(data)
}
