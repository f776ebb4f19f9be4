package disk

import (
	"errors"
	"io/fs"
	"os"
)

// RemoveAll is os.RemoveAll, and also removes what lies in read-only directories.
func RemoveAll(path string) error {
	err := os.RemoveAll(path)
	if info, statErr := os.Lstat(path); !errors.Is(err, fs.ErrPermission) || statErr != nil || !info.IsDir() {
		return err
	}
	if root, err := os.OpenRoot(path); err == nil {
		openUp(root, ".")
		_ = root.Close() // It was only read.
	}
	return os.RemoveAll(path)
}

// openUp lets the owner into dir and all below it. A failure shows when they are removed.
func openUp(root *os.Root, dir string) {
	_ = root.Chmod(dir, 0o700)
	file, err := root.Open(dir)
	if err != nil {
		return
	}
	entries, _ := file.ReadDir(-1)
	_ = file.Close()
	for _, entry := range entries {
		if entry.IsDir() {
			openUp(root, dir+"/"+entry.Name())
		}
	}
}
