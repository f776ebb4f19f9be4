package dedup

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/modfetch/modfetch/internal/listing"
)

// This file is details.go for a site, where not every directory is the source's.

func (v *survey) tree() placedTree {
	return placedTree{top: v.dest, followed: v.branches.links(), isOurs: v.setsModeOf}
}

// setsModeOf reports whether the source decides the attributes of a path. It leaves alone
// what is kept, what it shares with another source, and a directory that is not its own.
func (v *survey) setsModeOf(path string) bool {
	if v.isSharedFile(path) || v.keep.cover(path) {
		return false
	}
	return !v.dirs[path] || v.ownsDir(path)
}

func (v *survey) hasDetails() bool {
	var recorded *version
	if len(v.placed.versions) > 0 {
		recorded = &v.placed.versions[0]
	}
	return v.tree().hasDetails(v.want, recorded)
}

// wasSealed reports whether a version of the source may have made dir read-only.
func (v *survey) wasSealed(dir string) bool {
	wasMade := !v.isMerged() || v.placed.hasMade(dir)
	return v.dirs[dir] && wasMade && !v.keep.cover(dir) && slices.ContainsFunc(v.placed.versions, func(placed version) bool {
		detail := placed.details.Find(dir)
		return detail.IsDir && detail.HasMode && detail.Mode&0o700 != 0o700
	})
}

// unsealDirs lets their owner change the directories that earlier versions made read-only.
func (v *survey) unsealDirs() error {
	unseal := func(root *os.Root, name string) error {
		info, err := root.Lstat(name)
		if err != nil || !info.IsDir() {
			return err
		}
		return root.Chmod(name, info.Mode()|0o700)
	}
	tree := v.tree()
	for dir := range v.dirs {
		if !v.wasSealed(dir) {
			continue
		}
		if err := tree.at(dir, unseal); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// addEmptyDirs makes the wanted directories that moving the files in has not brought.
func (u *update) addEmptyDirs() error {
	tree, isReached := u.tree(), map[string]bool{"": true}
	for _, detail := range u.want.details {
		if !detail.IsDir || !isReached[listing.Parent(detail.Path)] {
			continue
		}
		perm := fs.ModePerm
		if detail.HasMode {
			perm = 0o700 // It gets its own mode later.
		}
		err := tree.at(detail.Path, func(root *os.Root, name string) error { return root.Mkdir(name, perm) })
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		isReached[detail.Path] = tree.hasDir(detail.Path)
	}
	return nil
}

// sealDirs also gives a kept directory its attributes, when it is first made.
func (u *update) sealDirs() error {
	tree := u.tree()
	tree.isOurs = func(dir string) bool { return !u.dirs[dir] || u.setsModeOf(dir) }
	return tree.sealDirs(u.want.details)
}
