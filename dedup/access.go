package dedup

import (
	"errors"
	"io/fs"
	"os"

	"github.com/modfetch/modfetch/internal/disk"
)

// accessBits are the bits of a mode that say who may do what.
const accessBits = fs.ModePerm | fs.ModeSetgid | fs.ModeSticky

// copyAccess gives path the owner and mode of old, which it is about to replace.
// It does nothing if old is nil or of another type. Whether a file is executable
// still comes from its source, and with hasOwnMode all of its mode does.
func copyAccess(old fs.FileInfo, path string, hasOwnMode bool) error {
	if old == nil {
		return nil
	}
	created, err := os.Lstat(path)
	if err != nil || created.Mode().Type() != old.Mode().Type() {
		return err
	}
	mode := old.Mode() & accessBits
	if created.IsDir() {
		mode |= 0o700 // Without these it could be neither filled nor replaced.
	} else {
		mode = mode&0o666 | 0o400
		if created.Mode()&0o100 != 0 {
			mode |= mode & 0o444 >> 2 // Add an execute bit for each read bit.
		}
	}
	err = copyOwner(old, created, path)
	if mode != created.Mode()&accessBits && !hasOwnMode {
		err = errors.Join(err, os.Chmod(path, mode))
	}
	return err
}

// copyOwner gives path, which created describes, the owner of old.
func copyOwner(old, created fs.FileInfo, path string) error {
	// The group is set by itself, since that needs no privilege.
	user, group := disk.Owner(old)
	createdUser, createdGroup := disk.Owner(created)
	var errs []error
	if group != createdGroup {
		errs = append(errs, os.Lchown(path, -1, group))
	}
	if user != createdUser {
		errs = append(errs, os.Lchown(path, user, -1))
	}
	return errors.Join(errs...)
}

// hasCustomAccess reports whether old is a directory whose owner or mode differs from
// those of usual, a directory that modfetch created beside it.
func hasCustomAccess(old, usual fs.FileInfo) bool {
	if old == nil || !old.IsDir() {
		return false
	}
	user, group := disk.Owner(old)
	usualUser, usualGroup := disk.Owner(usual)
	return user != usualUser || group != usualGroup || old.Mode().Perm() != usual.Mode().Perm()
}
