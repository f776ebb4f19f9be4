package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// A Dir is an open directory in which names are created, each exclusively and none
// through a link. A name is one step of a path.
type Dir struct{ root *os.Root }

// OpenDir opens the directory at path.
func OpenDir(path string) (*Dir, error) { return asDir(os.OpenRoot(path)) }

func asDir(root *os.Root, err error) (*Dir, error) {
	if err != nil {
		return nil, err
	}
	return &Dir{root}, nil
}

// Path returns the path by which the directory was reached.
func (d *Dir) Path() string { return d.root.Name() }

// Close closes the directory.
func (d *Dir) Close() error { return d.root.Close() }

// Mkdir makes a directory and opens it.
func (d *Dir) Mkdir(name string) (*Dir, error) {
	if err := d.root.Mkdir(name, 0o777); err != nil {
		return nil, err
	}
	return asDir(d.root.OpenRoot(name))
}

// Create makes a file and opens it for writing.
func (d *Dir) Create(name string, perm fs.FileMode) (io.WriteCloser, error) {
	return d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
}

// Symlink makes a symbolic link, which is one to a file unless its target is a
// directory inside d.
func (d *Dir) Symlink(target, name string) error { return d.root.Symlink(target, name) }

// LinkFrom is not supported on Windows.
func (d *Dir) LinkFrom(*Dir, string) error { return errors.ErrUnsupported }
