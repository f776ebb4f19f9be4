package dedup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// The permissions of placed files, before the umask.
const (
	writable fs.FileMode = 0o777
	readOnly fs.FileMode = 0o555
)

// maxFlatEntries limits the size of a snapshot whose links are replaced by copies.
const maxFlatEntries = 1_000_000

var errNoLinks = errors.New("symbolic links cannot be made here")

// A writer writes a snapshot's files to disk. It creates every name exclusively, and
// the package's own links last. So nothing is written through a link, and two names
// that the file system treats as equal give an error.
type writer struct {
	store    *Store
	snapshot *Snapshot
	perm     fs.FileMode
	// replaces describes what the new directory will replace, or is nil.
	replaces fs.FileInfo
	// firstDirs is that of the batch. It is nil unless a layout is written.
	firstDirs *sync.Map
}

// unpack writes files to the new directory path, and returns what it wrote. Where
// links cannot be made, it writes the whole snapshot with copies in their place.
func (w writer) unpack(ctx context.Context, path string, files listing.Listing) (listing.Listing, error) {
	err := w.tree(ctx, path, files)
	if !errors.Is(err, errNoLinks) {
		return files, err
	}
	flat, flatErr := w.snapshot.entries().WithoutLinks(maxFlatEntries)
	if flatErr != nil {
		return nil, fault.Errorf(fault.ErrLimit, "%w, and copies in their place would pass the limit of %d entries", err, maxFlatEntries)
	}
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	return flat, w.tree(ctx, path, flat)
}

// unpackFile writes the snapshot's only file to path.
func (w writer) unpackFile(ctx context.Context, path string) error {
	dir, err := disk.OpenDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	entry := &w.snapshot.entries()[0]
	if w.replaces != nil && w.replaces.Mode().IsRegular() || w.snapshot.details().AttributesOf(entry.Path).HasMode {
		w.perm = 0o700 // Nobody else reads it before it has the old file's mode, or its own.
	}
	return w.file(ctx, dir, filepath.Base(path), entry)
}

func (w writer) tree(ctx context.Context, path string, files listing.Listing) error {
	for i := 0; i < len(files) && runtime.GOOS == "windows"; i++ {
		if err := listing.CheckWindowsName(files[i].Path); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	// Done before the first file, so that a private directory is never open to others
	// and files get its group. A failure is reported when this is repeated at the end.
	_ = copyAccess(w.replaces, path, false)
	if w.snapshot.details() != nil {
		return w.detailedTree(ctx, path, files)
	}
	if err := w.files(ctx, path, files); err != nil {
		return err
	}
	return w.links(path, w.ownLinks(files))
}

// files writes all but the package's own links to the directory path.
func (w writer) files(ctx context.Context, path string, files listing.Listing) error {
	top, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	defer top.Close()
	return recurse(ctx, func(ctx context.Context, fork parallel.Fork) error {
		return w.dir(ctx, fork, top, "", files)
	})
}

// links makes the package's own links in the directory path.
func (w writer) links(path string, links []listing.Entry) error {
	if len(links) == 0 {
		return nil
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, link := range links {
		if err := w.store.symlink(root, filepath.FromSlash(link.Target), filepath.FromSlash(link.Path)); err != nil {
			return linkError(link.Path, err)
		}
	}
	return nil
}

// ownLinks returns the package's own links among files, each after the links that
// it leads through. Windows has one kind of link for files and one for
// directories, and Go chooses by looking at the target.
func (w writer) ownLinks(files listing.Listing) []listing.Entry {
	var links []listing.Entry
	hops := map[string]int{}
	for i := range files {
		if files[i].Kind == listing.Link && !w.isSharedLink(&files[i]) {
			links = append(links, files[i])
			hops[files[i].Path] = w.snapshot.entries().FollowLink(files[i].Path).Hops
		}
	}
	slices.SortStableFunc(links, func(a, b listing.Entry) int { return hops[a.Path] - hops[b.Path] })
	return links
}

func linkError(path string, err error) error {
	if isLinkUnsupported(err) {
		return errNoLinks
	}
	return nameError(path, err)
}

// dir writes files, which are all under the package's directory dir.
func (w writer) dir(ctx context.Context, fork parallel.Fork, to *disk.Dir, dir string, files listing.Listing) error {
	var shared []*listing.Entry
	for path, part := range files.ByChild(dir) {
		name := listing.Relative(dir, path)
		if entry := &part[0]; entry.Path == path {
			if w.isSharedLink(entry) {
				shared = append(shared, entry)
			} else if err := w.file(ctx, to, name, entry); err != nil {
				return err
			}
			continue
		}
		child, err := to.Mkdir(name)
		if err != nil {
			return nameError(path, err)
		}
		if err := fork(func() error {
			defer child.Close()
			return w.dir(ctx, fork, child, path, part)
		}); err != nil {
			return err
		}
	}
	return w.sharedLinks(to, dir, shared)
}

func (w writer) file(ctx context.Context, to *disk.Dir, name string, entry *listing.Entry) error {
	if entry.Kind == listing.Link {
		return nil
	}
	file, err := to.Create(name, w.permOf(entry))
	if err != nil {
		return nameError(entry.Path, err)
	}
	return errors.Join(w.snapshot.stored().CopyTo(ctx, file, entry), file.Close())
}

func (w writer) permOf(entry *listing.Entry) fs.FileMode {
	if entry.Kind == listing.Executable {
		return w.perm
	}
	return w.perm &^ 0o111
}

func nameError(path string, err error) error {
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return hint.With(fault.Errorf(fault.ErrInvalid, "%q cannot be placed: this file system takes it for another name in the package", path),
		"names that differ only in letter case need a case-sensitive file system; or choose a subdirectory without them")
}
