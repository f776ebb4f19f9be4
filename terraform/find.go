package terraform

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/eval"
	"github.com/modfetch/modfetch/internal/tfconfig"
	"github.com/modfetch/modfetch/internal/workdir"
)

// IsModule reports whether dir has configuration files of either tool.
func IsModule(dir string) bool {
	files, err := tfconfig.List(tfconfig.Dir{Root: dir, Path: "."})
	return err == nil && files.IsModule()
}

// FindRoots returns the root modules at and below dir, sorted, as paths that
// start with dir. It follows no links, and skips hidden directories and
// installed packages.
//
// A directory of configuration files is a root if it has a backend, a cloud
// block or a .terraform.lock.hcl. Otherwise it is one unless another calls it by
// a local path, or it lies under a directory named "modules" or "tests".
func FindRoots(dir string) ([]string, error) {
	var found []*candidate
	dataDir := os.Getenv("TF_DATA_DIR")
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		isIgnored := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"
		isModulesDir := dataDir != "" && strings.HasSuffix("/"+name, "/"+path.Join(filepath.ToSlash(dataDir), "modules"))
		if name != "." && (isIgnored || isModulesDir || dedup.Placed(filepath.Join(dir, name)) || workdir.IsDownload(filepath.Join(dir, name))) {
			return fs.SkipDir
		}
		found = append(found, &candidate{dir: tfconfig.Dir{Root: dir, Path: name}})
		return nil
	})
	if err != nil {
		return nil, getter.Errorf(getter.ErrInvalid, "looking for roots in %s: %w", dir, err)
	}

	var parser tfconfig.Parser
	each(found, func(c *candidate) { c.examine(&parser) })
	called := map[string]bool{}
	for _, c := range found {
		for _, name := range c.calls {
			called[name] = true
		}
	}
	var roots []string
	for _, c := range found {
		parents := strings.Split(path.Dir(c.dir.Path), "/")
		isLibrary := called[c.dir.Path] || slices.Contains(parents, "modules") || slices.Contains(parents, "tests")
		if c.isSurelyRoot || c.isModule && !isLibrary {
			roots = append(roots, filepath.Join(dir, c.dir.Path))
		}
	}
	slices.Sort(roots)
	return roots, nil
}

// A candidate is a directory that may be a root.
type candidate struct {
	dir                    tfconfig.Dir
	isModule, isSurelyRoot bool
	// calls are the other directories that it calls.
	calls []string
}

// examine ignores mistakes, which Install will report in their context.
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
