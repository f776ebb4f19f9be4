package terraform

import (
	"io/fs"
	"path"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/memo"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// shapePackages decides how each package is laid out on disk. It runs last: a
// module far below may write to a package's path, or read from it.
func (w *rootWalk) shapePackages() {
	for _, c := range w.packages() {
		c.request.Module = &dedup.ModuleUse{}
	}
	for _, c := range w.calls() {
		isWrittenTo := c.scope != nil && c.scope.Written()
		if c.owner != nil && (isWrittenTo || anyCovers(w.Private, c.key)) {
			c.owner.request.Private = true
		}
	}
	if !w.failed() {
		w.recordUses()
	}
}

// recordUses tells each package's request what is called and read in it.
func (w *rootWalk) recordUses() {
	modules := append(w.calls(), w.top)
	var readsByModule memo.Map[moduleID, tfconfig.Reads]
	readsOf := func(c *moduleCall) tfconfig.Reads {
		return readsByModule.Get(c.moduleID(), func() tfconfig.Reads { return w.findReads(c) })
	}
	each(modules, func(c *moduleCall) { readsOf(c) })

	// A path can reach any module of the tree, through arguments and outputs.
	anyGoesUp := false
	namedKeys := map[string]bool{}
	for _, c := range modules {
		reads := readsOf(c)
		anyGoesUp = anyGoesUp || reads.GoesUp
		for _, key := range reads.Packages {
			namedKeys[key] = true
		}
	}
	if w.source() != nil {
		w.shapeSource(readsOf, anyGoesUp)
	}
	for _, c := range modules {
		if c.owner == nil || c.owner.request == nil {
			continue
		}
		use := c.owner.request.Module
		use.Called = append(use.Called, c.dir.Path)
		use.Read = append(use.Read, pathsRead(c.dir, readsOf(c), anyGoesUp)...)
		if namedKeys[c.owner.key] || namedKeys[""] {
			use.Read = append(use.Read, wholePackage)
		}
	}
}

const wholePackage = "."

func (w *walker) findReads(c *moduleCall) tfconfig.Reads {
	if c.scope == nil {
		return tfconfig.Reads{} // The walk did not read this module.
	}
	reads, err := tfconfig.FindReads(&w.cacheFor(c).parser, c.dir)
	if err != nil {
		// In doubt, a copy costs only space.
		return tfconfig.Reads{Paths: []string{"."}, GoesUp: true, RunsPrograms: true, Packages: []string{""}}
	}
	return reads
}

// pathsRead returns what the module in dir may read, from the top of its package.
func pathsRead(dir tfconfig.Dir, reads tfconfig.Reads, anyGoesUp bool) []string {
	var paths []string
	for _, relative := range reads.Paths {
		name := dir.Path + "/" + relative
		// Other modules can build on the path of a directory, but hardly on a file's.
		if reads.GoesUp || anyGoesUp && !isFile(dir.Package, path.Clean(name)) {
			return []string{wholePackage}
		}
		paths = append(paths, name)
	}
	return paths
}

func isFile(files fs.FS, name string) bool {
	info, err := fs.Stat(files, name)
	return err == nil && !info.IsDir()
}
