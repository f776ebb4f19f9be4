package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/internal/fault"
)

// CloneTree makes the new directory to like from, with each file made by clone, such as
// [os.Link] or [CopyFile]. It refuses anything but directories and regular files.
func CloneTree(from, to string, clone func(from, to string) error) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + path[len(from):]
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, 0o777)
		case entry.Type().IsRegular():
			return clone(path, target)
		}
		return fault.Errorf(fault.ErrIntegrity, "%s is not a regular file", path)
	})
}

// CopyFile copies a regular file, with its permissions, to the new file to.
func CopyFile(from, to string) error {
	in, info, err := OpenRegular(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
