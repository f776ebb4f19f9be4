package dedup

import (
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// ancestors yields path and then each directory above it, as it is spelled.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) && path != filepath.Dir(path) {
			path = filepath.Dir(path)
		}
	}
}

// commonParent returns the deepest directory that a and b are both spelled
// under, or "" if they are on different volumes.
func commonParent(a, b string) string {
	for dir := range ancestors(a) {
		if rest, err := filepath.Rel(dir, b); err == nil && filepath.IsLocal(rest) {
			return dir
		}
	}
	return ""
}

// A location identifies a path however it is spelled: by a directory that exists,
// and the rest of the path below it.
type location struct {
	dir  int // its number in locator.dirs
	rest string
}

// A locator finds the locations of paths, and caches what it reads from the disk.
type locator struct {
	dirs    disk.FileMap[int]
	count   int
	targets map[string]location
	// parents maps each directory to the one that it really lies in.
	parents map[int]int
	needed  map[string][]location
}

func newLocator() *locator {
	return &locator{targets: map[string]location{}, parents: map[int]int{}, needed: map[string][]location{}}
}

// addDir returns the index of the directory that path leads to, or -1 if there is none.
// It also adds the directories above it.
func (l *locator) addDir(path string) int {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return -1
	}
	index, found := l.dirs.Get(info)
	if !found {
		index = l.count
		l.count++
		l.dirs.Add(info, index)
		l.parents[index] = l.addDir(joinUncleaned(path, ".."))
	}
	return index
}

// entry returns the location of path's last name, even if that is a link.
func (l *locator) entry(path string) location {
	if path == filepath.Dir(path) {
		return location{-1, path}
	}
	parent, name := l.target(filepath.Dir(path)), filepath.Base(path)
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		name = listing.Fold(name)
	}
	return location{parent.dir, parent.rest + "/" + name}
}

// target returns the location that path leads to.
func (l *locator) target(path string) location {
	found, ok := l.targets[path]
	if !ok {
		found = location{dir: l.addDir(path)}
		if found.dir < 0 {
			found = l.entry(path)
		}
		l.targets[path] = found
	}
	return found
}

// neededFor returns every location that must stay for path to lead where it does now,
// including its own. The empty path needs none.
func (l *locator) neededFor(path string) []location {
	if path == "" || l.needed[path] != nil {
		return l.needed[path]
	}
	var needed []location
	if parent := filepath.Dir(path); parent != path {
		needed = slices.Clone(l.neededFor(parent))
	}
	target := l.target(path)
	// The top directory is its own parent, so the loop ends there at the latest.
	for dir := target.dir; dir >= 0 && !slices.Contains(needed, location{dir: dir}); dir = l.parents[dir] {
		needed = append(needed, location{dir: dir})
	}
	l.needed[path] = append(needed, l.entry(path), target)
	return l.needed[path]
}

// replacedBy returns the locations that go away when dest is replaced: its name, and
// the directory itself unless dest only links to it.
func (l *locator) replacedBy(dest string) []location {
	if info, err := os.Lstat(dest); err == nil && info.IsDir() {
		return []location{l.entry(dest), l.target(dest)}
	}
	return []location{l.entry(dest)}
}
