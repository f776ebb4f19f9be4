//go:build !windows

package dedup

import (
	"errors"
	"os"
	"syscall"
)

func symlinkDir(target, path string) error { return os.Symlink(target, path) }

func makeJunction(_, _ string) error { return errors.ErrUnsupported }

// isLinkUnsupported reports whether err says that symbolic links cannot be made.
func isLinkUnsupported(err error) bool {
	return errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported)
}
