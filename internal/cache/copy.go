package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
)

// copyTree copies the directory from to the new directory to. With mayLink, each file is
// a hard link where the system allows one. It follows no symbolic link, and leaves out
// pipes and devices.
func copyTree(from, to string, mayLink bool) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := to + path[len(from):]
		switch entry.Type() {
		case fs.ModeDir:
			return os.Mkdir(target, 0o777)
		case fs.ModeSymlink:
			text, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(text, target)
		case 0:
			if mayLink && os.Link(path, target) == nil {
				return nil
			}
			return copyWithTime(path, target)
		}
		return nil
	})
}

// copyWithTime keeps a file's time, by which a getter may tell how old its content is.
func copyWithTime(from, to string) error {
	info, err := os.Lstat(from)
	if err == nil {
		err = disk.CopyFile(from, to)
	}
	if err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

// shareWithGroup lets the group read and write every file below dir, if it may write to
// dir. Linux lets a user link only to files that they own or may write to, and git makes
// some files read-only and some private. After a failure, other users copy or fetch the
// file instead.
func shareWithGroup(dir string) {
	const readWrite fs.FileMode = 0o060
	if info, err := os.Stat(dir); err != nil || info.Mode()&readWrite != readWrite || runtime.GOOS == "windows" {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode()&readWrite != readWrite {
			_ = os.Chmod(path, info.Mode()|readWrite)
		}
		return nil
	})
}
