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
	var parser tfconfig.Parser
	parallel.Each(2*disk.Workers(), found, func(c *candidate) { c.examine(&parser) })
	callers := map[string]string{}
	for _, c := range slices.Backward(found) {
		for _, name := range c.calls {
			callers[name] = c.path
		}
	}
	for _, c := range found {
		switch library := c.library(); {
		case !c.isModule || !s.admits(c.directory):
		case c.isSurelyRoot || c.isNamed || library == "" && callers[c.name] == "":
			roots = append(roots, c.path)
		case callers[c.name] != "":
			s.pass(c.directory, Called, callers[c.name])
		default:
			s.pass(c.directory, Library, filepath.Join(top, library))
		}
	}
	slices.Sort(roots)
	return roots, nil
}

// A candidate is a directory that may be a root.
type candidate struct {
	*directory
	dir                    tfconfig.Dir
	isModule, isSurelyRoot bool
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

// examine ignores mistakes, which an install will report in their context.
func (c *candidate) examine(parser *tfconfig.Parser) {
	files, err := tfconfig.List(c.dir)
	c.isModule = err == nil && files.IsModule()
	if !c.isModule {
		return
	}
	module, err := files.Load(parser, true)
	if err != nil {
		return
	}
	dir := filepath.Join(c.dir.Root, c.dir.Path)
	backend, _ := module.Backend()
	c.isSurelyRoot = backend != nil || exists(filepath.Join(dir, ".terraform.lock.hcl"))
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
