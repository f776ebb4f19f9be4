package terraform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/relock"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform/internal/config"
)

// A root is one root module on its way through a run.
type root struct {
	// These paths are absolute.
	dir, dataDir, modulesDir string
	// realDir and realModulesDir are slash paths, with all links followed.
	realDir, realModulesDir string
	// mount is modulesDir as the tools spell it.
	mount  string
	tool   Tool
	locked *lock.File

	// top stands for the root module itself.
	top *node
	// keys has every call so far.
	keys map[string]*node
	// moving has the calls that share a lock entry with one that is updated.
	moving map[string]bool
	// pins is nil until a package is called.
	pins *pins

	installing bool
	problems   []error
	report     Report
}

// newRoots returns a root for each distinct directory.
func newRoots(s *settings, dirs []string) ([]*root, error) {
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	var roots []*root
	var seen []fs.FileInfo
next:
	for _, dir := range dirs {
		info, err := os.Stat(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, getter.Errorf(getter.ErrInvalid, "the directory %s does not exist", dir)
		case err != nil:
			return nil, err
		case !info.IsDir():
			return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s is not a directory", dir),
				"a root is a directory of .tf files; a pattern that ends in a slash, such as envs/*/, matches only directories")
		}
		for _, other := range seen {
			if os.SameFile(info, other) {
				continue next
			}
		}
		seen = append(seen, info)

		r := &root{top: &node{}, moving: map[string]bool{}, report: Report{Dir: dir}}
		if r.dir, err = disk.Abs(dir); err != nil {
			return nil, err
		}
		if r.dataDir = s.DataDir; !filepath.IsAbs(r.dataDir) {
			r.dataDir = disk.Join(r.dir, s.DataDir)
		}
		r.modulesDir, r.mount = filepath.Join(r.dataDir, "modules"), path.Join(filepath.ToSlash(s.DataDir), "modules")
		roots = append(roots, r)
	}
	return roots, checkDataDirs(roots)
}

func checkDataDirs(roots []*root) error {
	owners := map[string]*root{}
	for _, r := range roots {
		if other := owners[r.dataDir]; other != nil {
			return getter.WithHint(
				getter.Errorf(getter.ErrInvalid, "%s and %s would both be installed in %s", other.report.Dir, r.report.Dir, r.dataDir),
				"set TF_DATA_DIR to a path inside each root, such as .terraform")
		}
		owners[r.dataDir] = r
	}
	return nil
}

// open reads the lock file and settles the tool.
func (r *root) open(tool Tool, tools *detector) error {
	files, err := config.List(config.Dir{Root: r.dir, Path: "."})
	if err != nil {
		return err
	}
	if !files.IsModule() {
		// The tools accept this, and its tests may call modules. But it is more often a slip.
		r.report.Warnings = append(r.report.Warnings, "the directory has no .tf or .tofu file; --recursive finds the roots below it")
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
	if r.tool = tool; tool == "" {
		r.tool = tools.detect(r.dir, files, r.locked)
	}
	return nil
}

// followLinks returns where an absolute path leads, which need not exist yet.
func followLinks(name string) (string, error) {
	dir, err := config.Dir{}.Follow(filepath.ToSlash(name))
	return dir.Path, err
}

// maxProblems is how many problems of one root are told. A broken module has
// the same one in each of its calls.
const maxProblems = 20

func (r *root) fail(err error) {
	if err == nil {
		return
	}
	for _, earlier := range r.problems[:min(len(r.problems), maxProblems)] {
		if headlineOf(earlier) == headlineOf(err) || errors.Is(earlier, errUnknownTool) && errors.Is(err, errUnknownTool) {
			return
		}
	}
	r.problems = append(r.problems, err)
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
	for n := range r.top.below {
		if n.result.Err != nil {
			return true
		}
	}
	return len(r.problems) > 0
}

// packages returns the calls that are not local, in the order of the tree.
func (r *root) packages() []*node {
	var found []*node
	for n := range r.top.below {
		if n.request != nil {
			found = append(found, n)
		}
	}
	return found
}

// isLink is true for a Windows junction too.
func isLink(name string) bool {
	_, err := os.Readlink(name)
	return err == nil
}
