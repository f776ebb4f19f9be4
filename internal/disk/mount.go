package disk

import (
	"os"
	"path/filepath"
)

// startsDevice reports whether dir lies on another device than its parent.
func startsDevice(dir string) bool {
	own, ownErr := os.Lstat(dir)
	parent, parentErr := os.Stat(filepath.Dir(dir))
	return ownErr == nil && parentErr == nil && idOf(own).device != idOf(parent).device
}
