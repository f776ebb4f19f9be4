package dedup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/listing"
)

// This file is details.go for a site, where not every directory is the source's.

// setsModeOf reports whether the source decides the attributes of a path. It leaves alone
// what is kept, what it shares with another source, and a directory that it has found in a
// merged site.
func (v *survey) setsModeOf(path string) bool {
	if neighbour, _ := v.neighbourAt(path); neighbour != "" || v.keep.cover(path) {
		return false
	}
	if !v.isMerged() || !v.dirs[path] {
		return true
	}
	isShared := slices.ContainsFunc(v.neighbours, func(r record) bool { return slices.Contains(r.dirs, path) })
	return v.ownsDir(path) && !isShared
}

// hasDetails is the function of that name for a site.
func (v *survey) hasDetails() bool {
	var recorded *version
	if len(v.placed.versions) > 0 {
		recorded = &v.placed.versions[0]
	}
	return hasDetails(v.dest, version{digest: v.digest, details: v.details}, recorded, v.setsModeOf)
}

// wasSealed reports whether an earlier version may have made dir read-only.
func (v *survey) wasSealed(dir string) bool {
	return v.dirs[dir] && v.ownsDir(dir) && slices.ContainsFunc(v.placed.versions, func(placed version) bool {
		detail := placed.details.Find(dir)
		return detail.IsDir && detail.HasMode && detail.Mode&0o700 != 0o700
	})
}

// unsealDirs lets their owner change the directories that earlier versions made read-only.
func (v *survey) unsealDirs(root *os.Root) error {
	for dir := range v.dirs {
		if !v.wasSealed(dir) {
			continue
		}
		info, err := root.Lstat(filepath.FromSlash(dir))
		if err == nil && info.IsDir() {
			err = root.Chmod(filepath.FromSlash(dir), info.Mode()|0o700)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// addEmptyDirs makes the wanted directories that moving the files in has not brought.
func (u *update) addEmptyDirs(root *os.Root) error {
	isReached := map[string]bool{"": true}
	for _, detail := range u.details {
		if !detail.IsDir || !isReached[listing.Parent(detail.Path)] {
			continue
		}
		perm := fs.ModePerm
		if detail.HasMode {
			perm = 0o700 // It gets its own mode later.
		}
		if err := root.Mkdir(filepath.FromSlash(detail.Path), perm); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		isReached[detail.Path] = isDir(u.path(detail.Path))
	}
	return nil
}

// sealDirs also gives a kept directory its attributes, when it is first made.
func (u *update) sealDirs() error {
	return sealDirs(u.dest, u.details, func(dir string) bool { return !u.dirs[dir] || u.setsModeOf(dir) })
}
