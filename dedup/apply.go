package dedup

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// removeStale removes the stale files, and then the source's directories that are empty.
func (u *update) removeStale(root *os.Root) error {
	for _, name := range u.stale {
		if err := root.Remove(filepath.FromSlash(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(u.dirs))) {
		if dir != "" && !u.wantDirs[dir] && u.ownsDir(dir) && isDir(u.path(dir)) {
			_ = root.Remove(filepath.FromSlash(dir)) // It stays if something else is in it.
		}
	}
	return nil
}

// apply makes the update, from the whole new version in the directory staged.
func (u *update) apply(ctx context.Context, staged string) error {
	root, err := os.OpenRoot(u.dest)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := u.unsealDirs(root); err != nil {
		return err
	}
	if err := u.removeStale(root); err != nil {
		return err
	}
	if err := u.moveIn(ctx, staged, "", u.want); err != nil {
		return err
	}
	return u.addEmptyDirs(root)
}

// moveIn renames files, which are all under dir, from staged into the site. A directory
// that the site lacks is renamed whole. It descends only into real directories, and a
// rename replaces a link, so nothing is written through one.
func (u *update) moveIn(ctx context.Context, staged, dir string, files listing.Listing) error {
	for name, part := range files.ByChild(dir) {
		wantsDir := u.wantDirs[name]
		info, err := os.Lstat(u.path(name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = disk.Rename(joinUncleaned(staged, filepath.FromSlash(name)), u.path(name))
		case err != nil:
		case wantsDir && info.IsDir():
			err = u.moveIn(ctx, staged, name, part)
		case u.keep.cover(name):
		case !wantsDir && (u.files.Find(name) != nil || u.holds(ctx, &part[0])):
			err = disk.Rename(joinUncleaned(staged, filepath.FromSlash(name)), u.path(name))
		default:
			err = hint.With(fault.Errorf(ErrRefused, "%s appeared while the source was being placed", u.path(name)), "move it away, and run again")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether the site has that very entry now. Another source of the batch may
// have placed it since the survey.
func (u *update) holds(ctx context.Context, wanted *listing.Entry) bool {
	root, err := os.OpenRoot(u.path(listing.Parent(wanted.Path)))
	if err != nil {
		return false
	}
	defer root.Close()
	info, err := root.Lstat(filepath.Base(u.path(wanted.Path)))
	if err != nil {
		return false
	}
	found, err := new(lister).entry(ctx, root, fs.FileInfoToDirEntry(info), wanted.Path)
	return err == nil && differenceOf(&found, wanted).edits() == 0
}
