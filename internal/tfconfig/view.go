package tfconfig

import (
	"io/fs"
	"path/filepath"
)

// A View stands for a directory at or above a root, whose files are not on the disk yet.
type View struct {
	// Dir is absolute.
	Dir   string
	Files fs.FS
}

// InView returns the path in the view of a name like Path, if it lies there.
func (d Dir) InView(name string) (inside string, found bool) {
	if d.View == nil || d.Mount != "" {
		return "", false
	}
	inside, err := filepath.Rel(d.View.Dir, d.Absolute(name))
	return filepath.ToSlash(inside), err == nil && filepath.IsLocal(inside)
}

// filesAt returns the file system that has a name like Path, and its path there. That is
// nil for a name on the disk.
func (d Dir) filesAt(name string) (fs.FS, string) {
	if inside, found := d.InView(name); found {
		return d.View.Files, inside
	}
	return d.Package, name
}
