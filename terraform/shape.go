package terraform

import (
	"io/fs"
	"path"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/terraform/internal/config"
	"github.com/modfetch/modfetch/terraform/internal/memo"
)

// shapePackages decides how each package is laid out on disk. It runs last: a
// module far below may write to a package's path, or read from it.
func (b *branch) shapePackages() {
	for _, n := range b.packages() {
		n.request.Module = &dedup.ModuleUse{}
	}
	for n := range b.top.below {
		if n.owner != nil && (n.scope != nil && n.scope.Written() || anyCovers(b.Private, n.key)) {
			n.owner.request.Private = true
		}
	}
	if !b.failed() {
		b.noteUses()
	}
}

// noteUses tells each package's request what is called and read in it.
func (b *branch) noteUses() {
	modules := append([]*node{b.top}, slices.Collect(b.top.below)...)
	var searched memo.Map[place, config.Reads]
	readsOf := func(n *node) config.Reads {
		return searched.Get(n.place, func() config.Reads { return findReads(n) })
	}
	each(modules, func(n *node) { readsOf(n) })

	// A path can reach any module of the tree, through arguments and outputs.
	anyClimbs := false
	namedKeys := map[string]bool{}
	for _, n := range modules {
		reads := readsOf(n)
		anyClimbs = anyClimbs || reads.Climbs
		for _, key := range reads.Packages {
			namedKeys[key] = true
		}
	}
	for _, n := range modules {
		if n.owner == nil || n.owner.request == nil {
			continue
		}
		use := n.owner.request.Module
		use.Called = append(use.Called, n.dir.Path)
		use.Read = append(use.Read, pathsRead(n.dir, readsOf(n), anyClimbs)...)
		if namedKeys[n.owner.key] || namedKeys[""] {
			use.Read = append(use.Read, wholePackage)
		}
	}
}

const wholePackage = "."

func findReads(n *node) config.Reads {
	if n.scope == nil {
		return config.Reads{} // The walk did not read this module.
	}
	reads, err := config.FindReads(n.dir)
	if err != nil {
		// In doubt, a copy costs only space.
		return config.Reads{Paths: []string{"."}, Climbs: true}
	}
	return reads
}

// pathsRead returns what the module in dir may read, from the top of its package.
func pathsRead(dir config.Dir, reads config.Reads, anyClimbs bool) []string {
	var paths []string
	for _, relative := range reads.Paths {
		name := dir.Path + "/" + relative
		// Other modules can build on the path of a directory, but hardly on a file's.
		if reads.Climbs || anyClimbs && !isFile(dir.Package, path.Clean(name)) {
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
