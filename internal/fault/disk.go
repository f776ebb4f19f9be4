package fault

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/modfetch/modfetch/hint"
)

// Disk attaches the next step to an error from writing a file.
func Disk(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return hint.With(err, "the disk is full; free some space, for instance with `{}`", hint.Prune)
	case IsOutOfFiles(err):
		return hint.With(err, "raise the limit on open files (ulimit -n), or run fewer jobs at once")
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return hint.With(err, "this user cannot write there; change its permissions, or choose another destination or {}", hint.CacheDir)
	}
	return err
}

// IsOutOfFiles reports whether err says that the process or the system can open no more files.
func IsOutOfFiles(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
