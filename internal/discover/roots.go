package discover

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// Roots returns the root modules, sorted, by the rules that terraform.FindRoots states.
func (s *Search) Roots(top string) (roots []string, err error) {
	dataDir := os.Getenv("TF_DATA_DIR")
	w := walk{Search: s, skips: func(d *directory) bool {
		isModulesDir := dataDir != "" && strings.HasSuffix("/"+d.name, "/"+path.Join(filepath.ToSlash(dataDir), "modules"))
		return isModulesDir || path.Base(d.name) == "node_modules"
	}}
	if err := w.from(top); err != nil {
		return nil, err
	}
	// What is excluded is read too, since the modules that it calls are still no roots.
	found := batch.Map(w.dirs, func(d *directory) *candidate {
		return &candidate{directory: d, dir: tfconfig.Dir{Root: top, Path: d.name}}
	})
	parallel.Each(2*disk.Workers(), found, func(c *candidate) { c.findCalls() })
	callers := map[string]string{}
	for _, c := range slices.Backward(found) {
		for _, name := range c.calls {
			callers[name] = c.path
		}
	}
	found = batch.Filter(found, func(c *candidate) bool { return c.isModule && s.admits(c.directory) })
	parallel.Each(2*disk.Workers(), found, func(c *candidate) {
		c.isRoot = c.isNamed || c.library() == "" && callers[c.name] == "" || c.hasState()
	})
	for _, c := range found {
		switch {
		case c.isRoot:
			roots = append(roots, c.path)
		case callers[c.name] != "":
			s.pass(c.directory, Called, callers[c.name])
		default:
			s.pass(c.directory, Library, filepath.Join(top, c.library()))
		}
	}
	slices.Sort(roots)
	return roots, nil
}

// A candidate is a directory that may be a root.
type candidate struct {
	*directory
	dir              tfconfig.Dir
	files            tfconfig.Listing
	isModule, isRoot bool
	// calls are the other directories that it calls.
	calls []string
}

// library returns the first directory above c that is named "modules" or "tests", or "".
// One at or above an included directory does not count.
func (c *candidate) library() string {
	names := strings.Split(c.name, "/")
	first := 0
	if c.rule != nil {
		first = max(0, len(names)-c.depth)
	}
	for i := first; i < len(names)-1; i++ {
		if names[i] == "modules" || names[i] == "tests" {
			return path.Join(names[:i+1]...)
		}
	}
	return ""
}

// findCalls ignores mistakes, which an install will report in their context.
func (c *candidate) findCalls() {
	var err error
	c.files, err = tfconfig.List(c.dir)
	c.isModule = err == nil && c.files.IsModule()
	if !c.isModule || !c.files.MayCallByPath() {
		return
	}
	module, err := c.files.Load(new(tfconfig.Parser), true)
	if err != nil {
		return
	}
	dir := filepath.Join(c.dir.Root, c.dir.Path)
	scope := eval.NewRoot(module, eval.Root{Dir: dir, DataDir: filepath.Join(dir, ".terraform"), IsModulesDir: func(string) bool { return false }})
	for _, call := range module.Calls {
		text, _ := scope.String(call.Source)
		if relative, ok := address.CleanLocal(text); ok {
			if target, err := c.dir.Follow(relative); err == nil && target.Path != c.dir.Path {
				c.calls = append(c.calls, target.Path)
			}
		}
	}
}

// hasState reports whether c is a root wherever it lies, and whoever calls it.
func (c *candidate) hasState() bool {
	module, err := c.files.Load(new(tfconfig.Parser), true)
	if err != nil {
		return false
	}
	backend, _ := module.Backend()
	return backend != nil || exists(filepath.Join(c.path, ".terraform.lock.hcl"))
}
