package dedup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
func (v version) paths() (paths []string) {
	for _, detail := range v.details {
		if detail.IsDir {
			paths = append(paths, detail.Path)
		}
	}
	for i := range v.files {
		paths = append(paths, v.files[i].Path)
	}
	return paths
}

// dirs returns the version's directories, apart from the top.
func (v version) dirs() map[string]bool {
	dirs := map[string]bool{}
	for _, detail := range v.details {
		if detail.IsDir {
			dirs[detail.Path] = true
		}
	}
	for i := range v.files {
		for dir := listing.Parent(v.files[i].Path); dir != "" && !dirs[dir]; dir = listing.Parent(dir) {
			dirs[dir] = true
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
			} else if entry := files.Find(detail.Path); entry != nil && detail.SameAs != "" {
				err = w.hardLink(ctx, root, detail, entry)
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

// hardLink makes a copy if the file system has no hard links, or the first name is on another branch.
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
			continue // It belongs to another branch, or is a link where none can be made.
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
