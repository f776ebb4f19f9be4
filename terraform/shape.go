package terraform

import (
	"io/fs"
	"path"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/terraform/internal/config"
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
	reads := map[place]config.Reads{}
	// A path can reach any module of the tree, through arguments and outputs.
	anyClimbs := false
	namedKeys := map[string]bool{}
	for _, n := range modules {
		if _, done := reads[n.place]; done || n.scope == nil {
			continue
		}
		found, err := config.FindReads(n.dir)
		if err != nil {
			// In doubt, a copy costs only space.
			found = config.Reads{Paths: []string{"."}, Climbs: true}
		}
		reads[n.place] = found
		anyClimbs = anyClimbs || found.Climbs
		for _, key := range found.Packages {
			namedKeys[key] = true
		}
	}
	for _, n := range modules {
		if n.owner == nil || n.owner.request == nil {
			continue
		}
		use := n.owner.request.Module
		use.Called = append(use.Called, n.dir.Path)
		use.Read = append(use.Read, pathsRead(n.dir, reads[n.place], anyClimbs)...)
		if namedKeys[n.owner.key] || namedKeys[""] {
			use.Read = append(use.Read, wholePackage)
		}
	}
}

const wholePackage = "."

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
