//go:build unix

package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// IsWritable reports false if the user may not create and remove names in dir.
func IsWritable(dir string) bool {
	err := unix.Faccessat(unix.AT_FDCWD, dir, unix.W_OK, unix.AT_EACCESS)
	return !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EROFS)
}
