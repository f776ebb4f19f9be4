package terraform

import (
	"github.com/modfetch/modfetch/internal/discover"
	"github.com/modfetch/modfetch/internal/tfconfig"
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
	return new(discover.Search).Roots(dir)
}
