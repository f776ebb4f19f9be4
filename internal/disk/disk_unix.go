//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"math"
	"syscall"
)

// noBlock is an open flag that keeps a pipe from blocking. For a regular file it
// spares the four system calls with which Go would set and clear it.
const noBlock = syscall.O_NONBLOCK

// HasModes says that files have the modes of Unix.
const HasModes = true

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

func idOf(info fs.FileInfo) fileID {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return fileID{}
	}
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // The type differs between systems.
}

// HasOtherNames reports whether a file has hard links.
func HasOtherNames(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}

// openFileLimit returns how many files the process may have open.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
