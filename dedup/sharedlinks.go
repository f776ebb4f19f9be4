package dedup

import (
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// madeLinks remembers where a batch has made shared links. The calls of one package
// need thousands of equal links, and a further name for one costs half the time of
// a new one, and no disk space. A symbolic link cannot be edited, so its names
// cannot affect each other.
type madeLinks struct {
	mu sync.Mutex
	// dirs maps a directory of a package to the first one that was written for it.
	dirs map[packageDir]writtenDir
}

type packageDir struct {
	digest Digest
	path   string
}

type writtenDir struct {
	path string
	// links has the paths of its shared links in the package.
	links map[string]bool
}

func (m *madeLinks) find(dir packageDir) writtenDir {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dirs[dir]
}

func (m *madeLinks) add(dir packageDir, path string, links []*listing.Entry) {
	written := writtenDir{path, map[string]bool{}}
	for _, link := range links {
		written.links[link.Path] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dirs[dir] = written
}

// isSharedLink reports whether entry is a link of a layout. No link of the package
// itself can name the alias, which is made from a hash of that link.
func (w writer) isSharedLink(entry *listing.Entry) bool {
	return entry.Kind == listing.Link && w.made != nil && strings.Contains(entry.Target, aliasName(w.snapshot.Digest()))
}

// sharedLinks makes the links of one directory that lead into the shared copy.
func (w writer) sharedLinks(to *disk.Dir, dir string, links []*listing.Entry) error {
	if len(links) == 0 {
		return nil
	}
	key := packageDir{w.snapshot.Digest(), dir}
	earlier := w.made.find(key)
	from, err := disk.OpenDir(earlier.path)
	isFirst := err != nil
	if !isFirst {
		defer from.Close()
	}
	for _, link := range links {
		name := listing.Relative(dir, link.Path)
		if !isFirst && earlier.links[link.Path] && to.LinkFrom(from, name) == nil {
			continue
		}
		if err := w.sharedLink(to, name, link); err != nil {
			return linkError(link.Path, err)
		}
	}
	if isFirst {
		w.made.add(key, to.Path(), links)
	}
	return nil
}

func (w writer) sharedLink(to *disk.Dir, name string, link *listing.Entry) error {
	target := filepath.FromSlash(link.Target)
	// Windows must be told that it leads to a directory, which may not be there yet.
	if runtime.GOOS == "windows" && w.snapshot.entries().Find(link.Path) == nil {
		return w.store.symlinkDir(target, below(to.Path(), name))
	}
	return to.Symlink(target, name)
}
