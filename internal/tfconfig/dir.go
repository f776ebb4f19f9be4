package tfconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// maxLinks is how many symbolic links one path may lead through.
const maxLinks = 40

// A Dir is a directory of the user's own, or one in a package.
type Dir struct {
	// Root is the directory of the root module.
	Root string
	// Package holds the package's files. It is nil for the user's own.
	Package fs.FS
	// View, if set, has those of the user's own files that lie in it.
	View *View
	// LinkTarget is the user's directory that Mount is a link to, if it is one.
	LinkTarget string
	// Mount is where the package or the link is installed, as a slash path from Root.
	Mount string
	// Path is a slash path from Mount, or else from Root. Without a Mount it
	// may start with "..", or be absolute.
	Path string
}

// String is the directory as the tools spell it, in modules.json and in
// path.module.
func (d Dir) String() string { return path.Join(d.Mount, d.Path) }

// Locate returns what the tools would find at a path from the root. A module in
// a package is confined to that package.
func (d Dir) Locate(name string) (Dir, error) {
	inside, err := filepath.Rel(d.Absolute(d.Mount), d.Absolute(name))
	switch {
	case d.Mount != "" && err == nil && filepath.IsLocal(inside):
		d.Path = filepath.ToSlash(inside)
		return d, nil
	case d.Package != nil:
		return Dir{}, fault.Errorf(fault.ErrInvalid, "%s is outside the module's package", name)
	}
	return Dir{Root: d.Root, View: d.View, Path: path.Clean(filepath.ToSlash(name))}, nil
}

// Absolute returns a path from the root as an absolute slash path.
func (d Dir) Absolute(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(d.Root, name)
	}
	return filepath.ToSlash(filepath.Clean(name))
}

// Follow returns the directory that a local call leads to. As in the tools,
// ".." is applied to the text first and links are followed afterwards, so the
// next call starts from where the links led.
func (d Dir) Follow(relative string) (Dir, error) {
	dir, _, err := d.FollowUntil(relative, func(string) bool { return false })
	return dir, err
}

// FollowUntil is Follow, but does not enter the entries of a directory for whose
// Path stop is true. It returns that directory then, and the rest of the way.
func (d Dir) FollowUntil(relative string, stop func(string) bool) (dir Dir, rest string, err error) {
	walked, remaining := splitTop(path.Join(d.Path, relative))
	for links := 0; remaining != ""; {
		name, after, _ := strings.Cut(remaining, "/")
		isEntry := name != "" && name != "." && name != ".."
		if isEntry && stop(walked) {
			break
		}
		next := path.Join(walked, name)
		if d.Package != nil && !fs.ValidPath(next) {
			return Dir{}, "", LeadsOut(relative)
		}
		target, isLink := d.readLink(next)
		if !isLink {
			walked, remaining = next, after
			continue
		}
		links++
		if links > maxLinks {
			return Dir{}, "", fault.Errorf(fault.ErrInvalid, "%s leads through a loop of symbolic links", relative)
		}
		top, below := splitTop(target)
		if top != "." {
			walked = top
		}
		remaining = below + "/" + after
	}
	d.Path = walked
	return d, remaining, nil
}

// LeadsOut is the error for a local call that leaves its package.
func LeadsOut(relative string) error {
	return hint.With(
		fault.Errorf(fault.ErrInvalid, "%s leads out of the calling module's package", relative),
		"name the whole package, with the module's directory after a double slash: PACKAGE//DIR")
}

// splitTop splits the root of an absolute path, or else ".", from the rest.
func splitTop(name string) (top, rest string) {
	if !filepath.IsAbs(name) {
		return ".", name
	}
	volume := len(filepath.VolumeName(name))
	return name[:volume] + "/", strings.TrimPrefix(name[volume:], "/")
}

func (d Dir) readLink(name string) (target string, isLink bool) {
	var err error
	if files, inside := d.filesAt(name); files != nil {
		target, err = fs.ReadLink(files, inside)
	} else {
		target, err = os.Readlink(d.OSPath(name))
	}
	return filepath.ToSlash(target), err == nil
}

// OSPath turns a name like Path into one for the operating system. It does not clean
// it: if Root is a link, ".." must start from its target, as for a tool that runs there.
func (d Dir) OSPath(name string) string {
	if filepath.IsAbs(name) {
		return filepath.FromSlash(name)
	}
	if d.View != nil && d.LinkTarget == "" {
		return filepath.Join(d.Root, name) // Root may not exist yet.
	}
	return cmp.Or(d.LinkTarget, d.Root) + filepath.FromSlash("/"+name)
}

// Open opens a name in the directory, or with "." what Path names.
func (d Dir) Open(name string) (fs.File, error) {
	name = path.Join(d.Path, name)
	if files, inside := d.filesAt(name); files != nil {
		return files.Open(inside)
	}
	return os.Open(d.OSPath(name))
}

// Stat describes what Open would open. Unlike Open, it does not wait at a pipe.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	name = path.Join(d.Path, name)
	if files, inside := d.filesAt(name); files != nil {
		return fs.Stat(files, inside)
	}
	return os.Stat(d.OSPath(name))
}

// fileNames lists the directory, in order, without what the tools ignore.
func (d Dir) fileNames() ([]string, error) {
	var entries []fs.DirEntry
	var err error
	if files, inside := d.filesAt(d.Path); files != nil {
		entries, err = fs.ReadDir(files, inside)
	} else {
		entries, err = os.ReadDir(d.OSPath(d.Path))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Errorf(fault.ErrNotFound, "the directory %s does not exist", d)
	}
	var names []string
	for _, entry := range entries {
		// Editors' backups end in "~" or "#", so no extension matches them.
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
