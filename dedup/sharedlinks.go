package dedup

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// The calls of one package need thousands of equal shared links. A hard link to an
// existing symbolic link takes half the time of a new one, and no disk space. That is
// safe, because a symbolic link cannot be edited.

// A packageDir names a directory of a package.
type packageDir struct {
	digest Digest
	path   string
}

// A writtenDir is a directory on disk whose shared links can be reused.
type writtenDir struct {
	path  string
	links []*listing.Entry // sorted
}

func (d writtenDir) has(path string) bool {
	_, found := slices.BinarySearchFunc(d.links, path, func(link *listing.Entry, path string) int { return strings.Compare(link.Path, path) })
	return found
}

// isSharedLink reports whether entry is a link of a layout. No link of the package
// itself can name the alias, which is made from a hash of that link.
func (w writer) isSharedLink(entry *listing.Entry) bool {
	return entry.Kind == listing.Link && w.firstDirs != nil && strings.Contains(entry.Target, aliasName(w.snapshot.Digest()))
}

// sharedLinks makes the links of one directory that lead into the shared copy.
func (w writer) sharedLinks(to *disk.Dir, dir string, links []*listing.Entry) error {
	if len(links) == 0 {
		return nil
	}
	key := packageDir{w.snapshot.Digest(), dir}
	stored, _ := w.firstDirs.Load(key)
	earlier, _ := stored.(writtenDir) // If there is none, its empty path fails to open.
	from, err := disk.OpenDir(earlier.path)
	isFirst := err != nil
	if !isFirst {
		defer from.Close()
	}
	for _, link := range links {
		name := listing.Relative(dir, link.Path)
		if !isFirst && earlier.has(link.Path) && to.LinkFrom(from, name) == nil {
			continue
		}
		if err := w.sharedLink(to, name, link); err != nil {
			return linkError(link.Path, err)
		}
	}
	if isFirst {
		w.firstDirs.Store(key, writtenDir{to.Path(), links})
	}
	return nil
}

func (w writer) sharedLink(to *disk.Dir, name string, link *listing.Entry) error {
	target := filepath.FromSlash(link.Target)
	// Windows must be told that it leads to a directory, which may not be there yet.
	if runtime.GOOS == "windows" && w.snapshot.entries().Find(link.Path) == nil {
		return w.store.symlinkDir(target, joinUncleaned(to.Path(), name))
	}
	return to.Symlink(target, name)
}
