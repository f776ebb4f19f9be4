//go:build !linux

package disk

// IsMountPoint reports whether something is mounted on dir. On Windows it reports false.
func IsMountPoint(dir string) bool { return startsDevice(dir) }
