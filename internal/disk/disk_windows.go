package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"
)

// noBlock is an open flag that Windows does not need.
const noBlock = 0

// Busy reports whether err says that a file is in use.
func Busy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

// Owner returns the same for every file, since Windows has no numeric owners.
func Owner(fs.FileInfo) (user, group int) { return -1, -1 }
