package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/flathcl"
)

// maxLinks is how many links to directories one search follows, as on Linux.
const maxLinks = 40

// A Finder finds the rules of directories. It looks at each directory once, so it serves
// one run. It is safe for concurrent use, and a nil *Finder finds none.
type Finder struct {
	named []string

	mu   sync.Mutex
	dirs map[string]search
	// files has each file that was read, by its path.
	files map[string]search
	// rules has one value for each list of files, so that equal rules are equal pointers.
	rules map[string]*Rules
}

// A search is the files that apply somewhere, the outermost first.
type search struct {
	files []*file
	err   error
}

func (s search) and(other search) search {
	if s.err != nil {
		return s
	}
	for _, f := range other.files {
		if !slices.Contains(s.files, f) {
			s.files = append(slices.Clip(s.files), f)
		}
	}
	return search{s.files, other.err}
}

// NewFinder returns a finder whose rules include the named files, wherever they are.
// Their paths are absolute.
func NewFinder(named []string) *Finder {
	return &Finder{named: named, dirs: map[string]search{}, files: map[string]search{}, rules: map[string]*Rules{}}
}

// Renewed returns a finder that names the same files, and has seen nothing yet.
func (f *Finder) Renewed() *Finder {
	if f == nil {
		return nil
	}
	return NewFinder(f.named)
}

// For returns the rules of the named files, and of those in and above the directories,
// which are absolute. It returns nil if there is no such file.
func (f *Finder) For(dirs ...string) (*Rules, error) {
	if f == nil {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var found search
	for _, path := range f.named {
		found = found.and(f.read(path))
	}
	for _, dir := range dirs {
		found = found.and(f.inAndAbove(dir, maxLinks))
	}
	if found.err != nil || len(found.files) == 0 {
		return nil, found.err
	}
	var id strings.Builder
	for _, file := range found.files {
		id.WriteString(file.path + "\x00")
	}
	if f.rules[id.String()] == nil {
		f.rules[id.String()] = newRules(id.String(), found.files)
	}
	return f.rules[id.String()], nil
}

func (f *Finder) inAndAbove(dir string, linksLeft int) search {
	found, seen := f.dirs[dir]
	if seen {
		return found
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		found = f.inAndAbove(parent, linksLeft)
	}
	// A directory that is entered through a link is still below its real parents.
	if target, err := os.Readlink(dir); err == nil && linksLeft > 0 {
		found = found.and(f.inAndAbove(disk.Join(parent, target), linksLeft-1))
	} else {
		found = found.and(f.in(dir))
	}
	f.dirs[dir] = found
	return found
}

// in returns the file of one directory, if it has one.
func (f *Finder) in(dir string) search {
	names, err := candidatesIn(dir)
	if err != nil {
		return search{err: unusable(fmt.Errorf("looking for %s: %w", FileName, err))}
	}
	if len(names) == 0 || isGenerated(dir) {
		return search{}
	}
	for _, name := range names {
		if name != FileName {
			err := flathcl.Pos{File: filepath.Join(dir, name), Line: 1}.Errorf("a policy is not read under this name")
			return search{err: unusable(hint.With(err, "rename the file to "+FileName+", or to something else if it is no policy"))}
		}
	}
	return f.read(filepath.Join(dir, FileName))
}

// candidatesIn returns the names in dir that seem to be meant as [FileName].
func candidatesIn(dir string) ([]string, error) {
	names, err := namesIn(dir)
	if errors.Is(err, fs.ErrPermission) { // A directory may be entered but not listed.
		_, err = os.Lstat(filepath.Join(dir, FileName))
		names = []string{FileName}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.EqualFold(name, FileName) && !strings.EqualFold(name, FileName+".txt") // As Notepad saves it.
	}), err
}

// namesIn is cheaper than os.ReadDir, which sorts.
func namesIn(dir string) ([]string, error) {
	// With the dot, opening fails at once for anything but a directory, even a named pipe.
	opened, err := os.Open(dir + string(filepath.Separator) + ".")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return opened.Readdirnames(-1)
}

// isGenerated reports whether dir lies where stacks generate their units. A file there came
// with a unit's package, and is not there before the first run.
//
// Only the path tells. If a marker or a record did, adding one would turn a policy off.
func isGenerated(dir string) bool {
	return slices.Contains(strings.Split(filepath.ToSlash(dir), "/"), ".terragrunt-stack")
}

func (f *Finder) read(path string) search {
	found, seen := f.files[path]
	if seen {
		return found
	}
	if parsed, err := load(path); err != nil {
		found.err = unusable(err)
	} else {
		found.files = []*file{parsed}
	}
	f.files[path] = found
	return found
}

func load(path string) (*file, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the policy %s is not a regular file", path)
	}
	data, err := flathcl.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the policy cannot be read: %w", err)
	}
	return parse(path, data)
}
