//go:build unix

package disk

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// SetLinkTime sets the time, in Unix nanoseconds, of a symbolic link in dir, and not that
// of its target.
func SetLinkTime(dir *os.Root, name string, nanoseconds int64) error {
	file, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	time := unix.NsecToTimespec(nanoseconds)
	if err := unix.UtimesNanoAt(int(file.Fd()), name, []unix.Timespec{time, time}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "chtimes", Path: name, Err: err}
	}
	return nil
}
