//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"syscall"
)

// noBlock is an open flag that keeps a pipe from blocking. For a regular file it
// spares the four system calls with which Go would set and clear it.
const noBlock = syscall.O_NONBLOCK

// Busy reports whether err says that a file is in use.
func Busy(err error) bool { return errors.Is(err, syscall.EBUSY) }

// Owner returns the user and the group that a file belongs to.
func Owner(info fs.FileInfo) (user, group int) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return -1, -1
	}
	return int(stat.Uid), int(stat.Gid)
}
