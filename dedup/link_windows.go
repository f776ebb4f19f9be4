package dedup

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// symlinkDir makes a link to a directory. os.Symlink would look at the target to
// choose the kind of link, and the target is not yet there.
func symlinkDir(target, path string) error {
	target16, targetErr := windows.UTF16PtrFromString(target)
	path16, pathErr := windows.UTF16PtrFromString(path)
	if err := errors.Join(targetErr, pathErr); err != nil {
		return err
	}
	const allowUnprivileged = 0x2
	return windows.CreateSymbolicLink(path16, target16, windows.SYMBOLIC_LINK_FLAG_DIRECTORY|allowUnprivileged)
}

// makeJunction makes path a junction, which unlike a symbolic link needs no
// privilege, but is absolute.
func makeJunction(target, path string) error {
	data, err := junctionData(target)
	if err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	dir, err := os.OpenFile(path, os.O_WRONLY|windows.O_FILE_FLAG_BACKUP_SEMANTICS|windows.O_FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err != nil {
		return err
	}
	var returned uint32
	err = windows.DeviceIoControl(windows.Handle(dir.Fd()), windows.FSCTL_SET_REPARSE_POINT, &data[0], uint32(len(data)), nil, 0, &returned, nil)
	return errors.Join(err, dir.Close())
}

// isLinkUnsupported reports whether err says that symbolic links cannot be made.
func isLinkUnsupported(err error) bool {
	return errors.Is(err, windows.ERROR_PRIVILEGE_NOT_HELD) || errors.Is(err, windows.ERROR_INVALID_FUNCTION) ||
		errors.Is(err, errors.ErrUnsupported) || errors.Is(err, os.ErrPermission)
}
