package dedup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// This file writes and compares what a detailed snapshot has beyond its files: directories,
// hard links, modes and times. Such a snapshot is never shared, since a shared copy is
// read-only and lies elsewhere than its links expect.

func (s *Snapshot) details() listing.Details { return s.stored().Contents().Details }

func (v version) contents() listing.Contents {
	return listing.Contents{Files: v.files, Details: v.details}
}

// asFile returns the version of a destination that is the first of v's files.
func (v version) asFile() version {
	if v.details != nil {
		v.details = listing.Details{{Path: singleFilePath, Attributes: v.details.AttributesOf(v.files[0].Path)}}
	}
	v.files = asFile(v.files)
	return v
}

// paths returns the version's files and links, and the directories that its details name.
func (v version) paths() []string {
	paths := dirsOf(v.details)
	for i := range v.files {
		paths = append(paths, v.files[i].Path)
	}
	return paths
}

// dirsOf returns the directories among details.
func dirsOf(details listing.Details) (dirs []string) {
	for _, detail := range details {
		if detail.IsDir {
			dirs = append(dirs, detail.Path)
		}
	}
	return dirs
}

// modeToSet lets an owner who is not root read all that is placed, which could otherwise be
// neither verified nor replaced.
func modeToSet(detail listing.Detail) fs.FileMode {
	switch {
	case os.Geteuid() == 0:
		return detail.Mode
	case detail.IsDir:
		return detail.Mode | 0o500
	default:
		return detail.Mode | 0o400
	}
}

// whilePrivate calls build while nobody else can enter the new directory root, whose files
// do not have their modes yet.
func whilePrivate(root *os.Root, build func() error) error {
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	if err := root.Chmod(".", info.Mode()&^0o077); err != nil {
		return err
	}
	return errors.Join(build(), root.Chmod(".", info.Mode()))
}

// detailedTree is tree for a detailed snapshot. Its directories stay open to their owner,
// until [sealDirs].
func (w writer) detailedTree(ctx context.Context, path string, files listing.Listing) error {
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	details := w.snapshot.details()
	isHardLink := func(name string) bool { return details.Find(name).SameAs != "" }
	return whilePrivate(root, func() error {
		firstNames := without(files, isHardLink)
		if err := w.files(ctx, path, firstNames); err != nil {
			return err
		}
		for _, detail := range details {
			var err error
			if detail.IsDir && len(firstNames.Under(detail.Path)) == 0 {
				err = root.Mkdir(filepath.FromSlash(detail.Path), 0o777)
			} else if detail.SameAs != "" {
				err = w.hardLink(ctx, root, detail, files.Find(detail.Path))
			}
			if err != nil {
				return nameError(detail.Path, err)
			}
		}
		if err := w.links(path, w.ownLinks(files)); err != nil {
			return err
		}
		return setAll(ctx, root, files, details)
	})
}

// hardLink makes a copy where the file system can make no hard link.
func (w writer) hardLink(ctx context.Context, root *os.Root, detail listing.Detail, entry *listing.Entry) error {
	name := filepath.FromSlash(detail.Path)
	err := root.Link(filepath.FromSlash(detail.SameAs), name)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, w.permOf(entry))
	if err != nil {
		return err
	}
	return errors.Join(w.snapshot.stored().CopyTo(ctx, file, entry), file.Close())
}

// setAll gives a new tree its attributes, but leaves its directories open to their owner.
func setAll(ctx context.Context, root *os.Root, files listing.Listing, details listing.Details) error {
	// Most paths have the parent of the one before.
	parent, parentPath := root, ""
	closeParent := func() {
		if parent != root {
			_ = parent.Close() // It was only read.
		}
	}
	defer closeParent()
	for _, detail := range details {
		entry := files.Find(detail.Path)
		if entry == nil && !detail.IsDir {
			continue // It is a link, and links cannot be made here.
		}
		if dir := listing.Parent(detail.Path); dir != parentPath {
			next, err := root.OpenRoot(filepath.FromSlash("./" + dir))
			if err != nil {
				return err
			}
			closeParent()
			parent, parentPath = next, dir
		}
		detail.Attributes = details.AttributesOf(detail.Path)
		if detail.IsDir {
			detail.Mode, detail.HasTime = detail.Mode|0o700, false
		}
		isLink := entry != nil && entry.Kind == listing.Link
		if err := errors.Join(ctx.Err(), setAttributes(parent, listing.Relative(parentPath, detail.Path), detail, isLink)); err != nil {
			return err
		}
	}
	return nil
}

func setAttributes(dir *os.Root, name string, detail listing.Detail, isLink bool) error {
	var err error
	if detail.HasTime && isLink {
		err = disk.SetLinkTime(dir, name, detail.Time)
	} else if detail.HasTime {
		err = dir.Chtimes(name, time.Time{}, time.Unix(0, detail.Time))
	}
	if detail.HasMode && disk.HasModes {
		err = errors.Join(err, dir.Chmod(name, modeToSet(detail)))
	}
	return err
}

// setFileAttributes is for a destination that is one file.
func setFileAttributes(path string, details listing.Details) error {
	if details == nil {
		return nil
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return setAttributes(dir, filepath.Base(path), details[0], false)
}

// sealDirs gives those directories under path that isOurs picks their modes and times. It is
// the last step, since every change in a directory needs its mode and moves its time.
func sealDirs(path string, details listing.Details, isOurs func(dir string) bool) error {
	if details == nil {
		return nil
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	var dirs listing.Details
	isReached := map[string]bool{"": true}
	for _, detail := range details {
		if detail.IsDir && isReached[listing.Parent(detail.Path)] && isDir(joinUncleaned(path, filepath.FromSlash(detail.Path))) {
			isReached[detail.Path] = true
			dirs = append(dirs, detail)
		}
	}
	for _, dir := range slices.Backward(dirs) {
		if !isOurs(dir.Path) {
			continue
		}
		if err := setAttributes(root, filepath.FromSlash(dir.Path), dir, false); err != nil {
			return err
		}
	}
	return nil
}

func everywhere(string) bool { return true }

// addDetails adds the modes that differ under dest, and the directories that are missing,
// among the paths that isOurs picks. Times and hard links are not compared: backups, copies
// and the use of a directory change them, and no file is any different for it.
func (d *difference) addDetails(dest string, details listing.Details, isOurs func(path string) bool) {
	isReached := map[string]bool{"": true}
	for _, detail := range details {
		if !isReached[listing.Parent(detail.Path)] {
			continue
		}
		stat, path := os.Lstat, joinUncleaned(dest, filepath.FromSlash(detail.Path))
		if detail.Path == singleFilePath {
			stat, path = os.Stat, dest
		}
		info, err := stat(path)
		exists := err == nil && info.IsDir() == detail.IsDir
		isReached[detail.Path] = exists && detail.IsDir
		detail.Attributes = details.AttributesOf(detail.Path)
		switch {
		case !isOurs(detail.Path) || isLitter(detail.Path):
		case !exists && detail.IsDir:
			d.missing = append(d.missing, detail.Path)
		case exists && !hasMode(info, detail):
			d.modes = append(d.modes, detail.Path)
		}
	}
	slices.Sort(d.missing)
	slices.Sort(d.modes)
	d.modes = slices.Compact(d.modes)
}

func hasMode(info fs.FileInfo, detail listing.Detail) bool {
	mode := info.Mode() & listing.ModeBits
	return !detail.HasMode || !disk.HasModes || mode == detail.Mode || mode == modeToSet(detail)
}

// hasDetails reports whether dest, which has the files of want, has its details too and no
// others. Only the record can tell that of times. recorded is nil if there is none.
func hasDetails(dest string, want version, recorded *version, isOurs func(path string) bool) bool {
	if want.details == nil {
		return recorded == nil || !recorded.digest.isDetailed()
	}
	if recorded == nil || recorded.digest != want.digest {
		return false
	}
	var diff difference
	diff.addDetails(dest, want.details, isOurs)
	return diff.none()
}
