package workdir

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// providerLock is the one hidden file that Terragrunt copies unasked. init changes it too.
const providerLock = ".terraform.lock.hcl"

// View returns what the package's directory will hold when Terragrunt runs the tool: the
// package, and in its working directory the unit's files and the generated ones. The
// package is nil for a local source.
func (u *Unit) View(l Location, pkg fs.FS) fs.FS {
	own := copied{u.Files, u.Excluded}
	if l.LocalDir != "" {
		pkg = copied{u.localFiles(l), u.Excluded}
	}
	always, ifAbsent := fstest.MapFS{}, fstest.MapFS{}
	for _, file := range u.Generated {
		files := ifAbsent
		if file.Overwrites {
			files = always
		}
		if name := path.Join(l.Subdir, file.Path); fs.ValidPath(name) {
			files[name] = &fstest.MapFile{Data: []byte(file.Contents)}
		}
	}
	return overlay{{always, "."}, {own, l.Subdir}, {pkg, "."}, {ifAbsent, "."}}
}

// Overwritten returns the paths at which Terragrunt or init may change a package's files.
func (u *Unit) Overwritten(l Location, pkg fs.FS) []string {
	names := []string{path.Join(l.Subdir, providerLock)}
	for _, file := range u.Generated {
		if !file.Overwrites {
			continue
		}
		name := path.Join(l.Subdir, file.Path)
		names = append(names, name)
		// Some versions write through a link of the package's own.
		if reached, err := (tfconfig.Dir{Package: pkg, Path: "."}).Follow(name); err == nil {
			names = append(names, reached.Path)
		}
	}
	names = appendCommon(names, copied{u.Files, u.Excluded}, ".", pkg, l.Subdir)
	slices.Sort(names)
	return slices.Compact(names)
}

// appendCommon appends the files of the unit's directory dir that the package has in pkgDir.
func appendCommon(names []string, own fs.FS, dir string, pkg fs.FS, pkgDir string) []string {
	entries, _ := fs.ReadDir(own, dir) // Terragrunt cannot copy what cannot be listed.
	for _, entry := range entries {
		name := path.Join(pkgDir, entry.Name())
		switch info, err := fs.Stat(pkg, name); {
		case err != nil || entry.Name() == ".terraform":
		case info.IsDir():
			names = appendCommon(names, own, path.Join(dir, entry.Name()), pkg, name)
		default:
			names = append(names, name)
		}
	}
	return names
}

// copied is a directory as Terragrunt copies it: without links, and without what is
// excluded. It has hidden files too, which the tools read only if they are named, and
// then include_in_copy must name them as well.
type copied struct {
	files    fs.FS
	excluded []string
}

func (c copied) isExcluded(name string) bool {
	return slices.ContainsFunc(c.excluded, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return name != "." && (doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name))
	})
}

func (c copied) Open(name string) (fs.File, error) {
	if c.isExcluded(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return c.files.Open(name)
}

func (c copied) Stat(name string) (fs.FileInfo, error) {
	if c.isExcluded(name) {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return fs.Stat(c.files, name)
}

func (c copied) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(c.files, dir)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return c.isExcluded(path.Join(dir, entry.Name())) }), err
}

// An overlay has the files of all its layers. Of two with one name, it has the earlier layer's.
type overlay []layer

// A layer has files for the directory at.
type layer struct {
	files fs.FS
	at    string
}

func (l layer) nameOf(name string) (string, bool) {
	switch l.at {
	case ".":
		return name, true
	case name:
		return ".", true
	}
	return strings.CutPrefix(name, l.at+"/")
}

// first returns the answer of the first layer that has name.
func first[T any](o overlay, name string, ask func(fs.FS, string) (T, error)) (T, error) {
	for _, l := range o {
		if inside, ok := l.nameOf(name); ok {
			if answer, err := ask(l.files, inside); !errors.Is(err, fs.ErrNotExist) {
				return answer, err
			}
		}
	}
	var none T
	return none, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (o overlay) Stat(name string) (fs.FileInfo, error)  { return first(o, name, fs.Stat) }
func (o overlay) Lstat(name string) (fs.FileInfo, error) { return first(o, name, fs.Lstat) }

func (o overlay) ReadLink(name string) (string, error) {
	return first(o, name, func(files fs.FS, name string) (string, error) {
		if _, err := fs.Lstat(files, name); err != nil {
			return "", err
		}
		return fs.ReadLink(files, name)
	})
}

func (o overlay) Open(name string) (fs.File, error) {
	file, err := first(o, name, fs.FS.Open)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return file, nil
	}
	_ = file.Close() // It was only read.
	entries, err := o.ReadDir(name)
	merged := fstest.MapFS{}
	for _, entry := range entries {
		merged[entry.Name()] = &fstest.MapFile{Mode: entry.Type() & fs.ModeDir}
	}
	if err != nil {
		return nil, err
	}
	return merged.Open(".")
}

func (o overlay) ReadDir(dir string) ([]fs.DirEntry, error) {
	var all []fs.DirEntry
	for _, l := range o {
		if inside, ok := l.nameOf(dir); ok {
			entries, err := fs.ReadDir(l.files, inside)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			all = append(all, entries...)
		}
	}
	slices.SortStableFunc(all, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	_, err := o.Stat(dir)
	return slices.CompactFunc(all, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() }), err
}
