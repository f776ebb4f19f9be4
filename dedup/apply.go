package dedup

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// removeStale removes the stale files, and then the source's directories that are empty.
func (u *update) removeStale() error {
	tree := u.tree()
	for _, name := range u.stale {
		err := tree.at(name, (*os.Root).Remove)
		// A neighbour of the same batch may have removed it, and put something else on its path.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !isDir(u.path(name)) {
			return err
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(u.dirs))) {
		if dir != "" && !u.wantDirs[dir] && u.ownsDir(dir) && isDir(u.path(dir)) {
			_ = tree.at(dir, (*os.Root).Remove) // It stays if something else is in it.
		}
	}
	return nil
}

// apply makes the update. staged has the directory in which each of its parts was built.
func (u *update) apply(ctx context.Context, staged map[string]string) error {
	if err := u.unsealDirs(); err != nil {
		return err
	}
	if err := u.removeStale(); err != nil {
		return err
	}
	if err := u.moveIn(ctx, staged, "", u.want.files); err != nil {
		return err
	}
	return u.addEmptyDirs()
}

// moveIn renames files, which are all under dir, from staged into the site. A directory
// that the site lacks is renamed whole. It descends only into real directories and
// branches, and a rename replaces a link, so nothing is written through any other.
func (u *update) moveIn(ctx context.Context, staged map[string]string, dir string, files listing.Listing) error {
	for name, part := range files.ByChild(dir) {
		wantsDir := u.wantDirs[name]
		built, isBuilt := staged[u.branches.above(name)]
		move := func() error { return disk.Rename(joinUncleaned(built, filepath.FromSlash(name)), u.path(name)) }
		info, err := os.Lstat(u.path(name))
		switch {
		case errors.Is(err, fs.ErrNotExist) && isBuilt:
			err = move()
		case err != nil:
		case wantsDir && (info.IsDir() || u.branches.has(name)):
			err = u.moveIn(ctx, staged, name, part)
		case u.keep.cover(name):
		case !wantsDir && (u.files.Find(name) != nil || u.holds(ctx, &part[0])):
			err = move()
		default:
			err = errAppeared(u.path(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func errAppeared(path string) error {
	return hint.With(fault.Errorf(ErrRefused, "%s appeared while the source was being placed", path), "run again")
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
