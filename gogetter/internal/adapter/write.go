package adapter

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
)

// GetFile makes dst the package's file of that name, following links within the
// package. With no name it takes the only file. job has the Mode and Paths to fetch.
func (t Transfer) GetFile(ctx context.Context, g getter.Getter, job getter.Job, name, dst string) error {
	return t.fetchAndReplace(ctx, g, &job, dst, func(files listing.Package, pack io.ReaderAt, root *os.Root) error {
		selection, err := files.SelectFile(name)
		if err != nil {
			return err
		}
		return t.writeFile(root, newName, selection.Listing[0], pack)
	})
}

// GetDir makes dst a directory with the package's files, of which none may be a link.
func (t Transfer) GetDir(ctx context.Context, g getter.Getter, dst string) error {
	return t.fetchAndReplace(ctx, g, &getter.Job{Mode: getter.ModeDir}, dst, func(files listing.Package, pack io.ReaderAt, root *os.Root) error {
		for _, entry := range files.Listing {
			if err := t.writeFile(root, path.Join(newName, entry.Path), entry, pack); err != nil {
				return err
			}
		}
		return root.MkdirAll(newName, 0o755&^t.umask) // The package may be empty.
	})
}

// newName is what the next version of a destination is called until it is complete.
const newName = "new"

// fetchAndReplace fetches job, has write make newName from its files and from the pack
// that holds their content, and then puts that in the place of dst.
func (t Transfer) fetchAndReplace(ctx context.Context, g getter.Getter, job *getter.Job, dst string, write func(listing.Package, io.ReaderAt, *os.Root) error) error {
	pin, err := t.Resolve(ctx, g, job.Mode)
	if err != nil {
		return err
	}
	pack, err := os.CreateTemp(t.Env.TempDir, "pack")
	if err != nil {
		return err
	}
	defer os.Remove(pack.Name())
	defer pack.Close()
	tree := stage.New(pack, stage.LimitsOf(t.Env.Limits))
	job.Source, job.Dest, job.Pin, job.Tree = t.Source, t.Dest, pin, tree
	err = g.Fetch(ctx, t.Env, []*getter.Job{job})
	if err := cmp.Or(job.Err, err); err != nil {
		return err
	}
	return t.replace(dst, func(root *os.Root) error { return write(tree.Package(), pack, root) })
}

// replace has build make newName in a directory beside dst, and then swaps it in.
func (t Transfer) replace(dst string, build func(root *os.Root) error) error {
	dst, err := filepath.Abs(dst)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dst), 0o755&^t.umask); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dst), ".modfetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	if err := errors.Join(build(root), root.Close()); err != nil {
		return err
	}
	fresh, old := filepath.Join(scratch, newName), filepath.Join(scratch, "old")
	if info, err := os.Lstat(fresh); err != nil || !info.IsDir() {
		return cmp.Or(err, disk.Rename(fresh, dst)) // This fails if dst is a directory, as it should.
	}
	if err := disk.Rename(dst, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := disk.Rename(fresh, dst); err != nil {
		_ = disk.Rename(old, dst)
		return err
	}
	return nil
}

func (t Transfer) writeFile(root *os.Root, name string, entry listing.Entry, pack io.ReaderAt) error {
	mode := fs.FileMode(0o666)
	if entry.Kind == listing.Executable {
		mode = 0o777
	}
	if err := root.MkdirAll(path.Dir(name), 0o755&^t.umask); err != nil {
		return err
	}
	// O_EXCL catches two names that this file system takes for one.
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode&^t.umask)
	if err != nil {
		return err
	}
	for _, extent := range entry.Extents {
		if _, err = io.Copy(file, io.NewSectionReader(pack, extent.Offset, extent.Length)); err != nil {
			break
		}
	}
	return errors.Join(err, file.Close())
}
