package disk

import (
	"errors"
	"io/fs"
	"math"

	"golang.org/x/sys/windows"
)

// noBlock is an open flag that Windows does not need.
const noBlock = 0

// HasModes says that files have the modes of Unix.
const HasModes = false

// Busy reports whether err says that a file is in use.
func Busy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

// Owner returns the same for every file, since Windows has no numeric owners.
func Owner(fs.FileInfo) (user, group int) { return -1, -1 }

// idOf returns the same for every file, since only os.SameFile can reach the real ids.
func idOf(fs.FileInfo) fileID { return fileID{} }

// HasOtherNames reports false, since no lock is replaced by a link on Windows.
func HasOtherNames(fs.FileInfo) bool { return false }

// openFileLimit returns a large number, since Windows has no limit to speak of.
func openFileLimit() int { return math.MaxInt32 }
