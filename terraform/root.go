package terraform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/internal/tfconfig"
	"github.com/modfetch/modfetch/lock"
)

// maxProblems is how many problems of one root are reported.
const maxProblems = 20

// A root is one root module, with all that a run has learned about it.
type root struct {
	// These paths are absolute.
	dir, dataDir, modulesDir string
	// realDir and realModulesDir are slash paths, with all links followed.
	realDir, realModulesDir string
	// mount is modulesDir as the tools spell it.
	mount string

	tool      Tool
	locked    *lock.File
	relockErr error // why locked cannot be brought up to date
	pins      pins
	installed *installedTree

	// top stands for the root module itself, and byKey has the calls below it.
	top   *moduleCall
	byKey map[string]*moduleCall

	// unit is nil unless this is a Terragrunt unit or stack. The members of a stack
	// have its lock file.
	unit    *unit
	stack   *root
	members []*root

	problems []error
	report   Report
}

// newRoots returns a root for each distinct directory.
func newRoots(dirs []string, dataDir string) ([]*root, error) {
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	var roots []*root
	var seen disk.FileMap[string]
	for _, dir := range dirs {
		info, err := os.Stat(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, getter.Errorf(getter.ErrInvalid, "the directory %s does not exist", dir)
		case err != nil:
			return nil, err
		case !info.IsDir():
			return nil, hint.With(getter.Errorf(getter.ErrInvalid, "%s is not a directory", dir),
				"a root is a directory of .tf files; a pattern that ends in a slash, such as envs/*/, matches only directories")
		}
		if isNew := seen.Add(info, dir); !isNew {
			continue
		}

		absolute, err := disk.Abs(dir)
		if err != nil {
			return nil, err
		}
		r := &root{top: &moduleCall{}, report: Report{Dir: dir}}
		r.setDirs(absolute, dataDir)
		roots = append(roots, r)
	}
	return roots, nil
}

func (r *root) setDirs(dir, dataDir string) {
	r.dir, r.dataDir, r.mount = dir, dataDir, path.Join(filepath.ToSlash(dataDir), "modules")
	if !filepath.IsAbs(dataDir) {
		r.dataDir = disk.Join(dir, dataDir)
	}
	r.modulesDir = filepath.Join(r.dataDir, "modules")
}

// checkModulesDirs refuses roots that have one modules directory, by name or through
// a link. Each would remove the other's packages.
func checkModulesDirs(roots []*root) error {
	owners := map[string]*root{}
	for _, r := range roots {
		if other := owners[r.realModulesDir]; other != nil {
			return hint.With(
				getter.Errorf(getter.ErrInvalid, "%s and %s would both be installed in %s", other.report.Dir, r.report.Dir, r.realModulesDir),
				"set TF_DATA_DIR to a path inside each root, such as .terraform, and link no two of them to one directory")
		}
		owners[r.realModulesDir] = r
	}
	return nil
}

// open reads the lock file and the installed tree, and detects the tool if none is given.
func (r *root) open(tool Tool, tools *detector) error {
	files, err := tfconfig.List(r.here())
	if err != nil {
		return err
	}
	if !files.IsModule() {
		// The tools accept this, and its tests may call modules. But it is more often a mistake.
		r.warnf("the directory has no .tf or .tofu file; a recursive run finds the roots below it")
	}
	if r.realDir, err = followLinks(r.dir); err != nil {
		return err
	}
	if r.realModulesDir, err = followLinks(r.modulesDir); err != nil {
		return err
	}
	if r.locked, err = relock.Load(r.report.Dir); err != nil {
		return err
	}
	r.tool, r.pins, r.installed = tool, newPins(r.locked), readInstalledTree(r.modulesDir)
	if tool == "" {
		r.tool = tools.detect(r.dir, files, r.locked)
	}
	return nil
}

// followLinks returns where an absolute path leads, which need not exist yet.
func followLinks(name string) (string, error) {
	dir, err := tfconfig.Dir{}.Follow(filepath.ToSlash(name))
	return dir.Path, err
}

// isModulesDir takes a path from the root that has no links in it.
func (r *root) isModulesDir(name string) bool {
	if !filepath.IsAbs(name) {
		name = path.Join(r.realDir, name)
	}
	return name == r.realModulesDir
}

func (r *root) warnf(format string, args ...any) {
	r.report.Warnings = append(r.report.Warnings, fmt.Sprintf(format, args...))
}

// fail adds a problem, unless it is nil or a repeat: a broken module has the same
// one in each of its calls.
func (r *root) fail(err error) {
	isRepeat := func(earlier error) bool {
		bothNeedTool := errors.Is(earlier, errUnknownTool) && errors.Is(err, errUnknownTool)
		return bothNeedTool || headlineOf(earlier) == headlineOf(err)
	}
	if err != nil && !slices.ContainsFunc(r.problems[:min(len(r.problems), maxProblems)], isRepeat) {
		r.problems = append(r.problems, err)
	}
}

func (r *root) err() error {
	if more := len(r.problems) - maxProblems; more > 0 {
		return errors.Join(append(r.problems[:maxProblems:maxProblems], fmt.Errorf("and %d more problems", more))...)
	}
	if len(r.problems) == 1 {
		return r.problems[0]
	}
	return errors.Join(r.problems...)
}

func (r *root) failed() bool {
	return len(r.problems) > 0 || slices.ContainsFunc(r.pinnedCalls(), func(c *moduleCall) bool { return c.result.Err != nil })
}

// calls returns all the root's calls, each before those of its own module.
func (r *root) calls() []*moduleCall { return r.top.appendDescendants(nil) }

func (r *root) callsWhere(wanted func(*moduleCall) bool) []*moduleCall {
	return slices.DeleteFunc(r.calls(), func(c *moduleCall) bool { return !wanted(c) })
}

// packages returns the calls that have a package of their own.
func (r *root) packages() []*moduleCall {
	return r.callsWhere(func(c *moduleCall) bool { return c.request != nil })
}

// pinnedCalls returns all that needs a lock entry: a unit's source, and the packages.
func (r *root) pinnedCalls() []*moduleCall {
	if c := r.source(); c != nil {
		return append([]*moduleCall{c}, r.packages()...)
	}
	return r.packages()
}
