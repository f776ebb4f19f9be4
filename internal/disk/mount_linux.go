package disk

import "golang.org/x/sys/unix"

// IsMountPoint reports whether something is mounted on dir.
func IsMountPoint(dir string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	if err != nil || stat.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		return startsDevice(dir) // Linux tells only since 5.8.
	}
	return stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
