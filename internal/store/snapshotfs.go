package store

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/modfetch/modfetch/internal/listing"
)

// lookup returns the path that name leads to, and what is there.
func (s *Snapshot) lookup(op, name string, followLast bool) (string, fileInfo, error) {
	// A package may have names that are not UTF-8, which fs.ValidPath refuses.
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return "", fileInfo{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	var route listing.Route
	if followLast || name == "." {
		route = s.files.Follow("", name)
	} else {
		route = s.files.Follow("", path.Dir(name))
		route.Path = listing.Join(route.Path, path.Base(name))
	}
	info := s.infoOf(path.Base(name), route.Path)
	exists := info.entry != nil || route.Path == "" || len(s.files.Under(route.Path)) > 0 || s.details.Find(route.Path).IsDir
	if route.Escapes || route.Loops || !exists {
		return "", fileInfo{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	}
	return route.Path, info, nil
}

// Open opens a file or directory, following links.
func (s *Snapshot) Open(name string) (fs.File, error) {
	at, info, err := s.lookup("open", name, true)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &openDir{openFile{info: info}, s.children(at)}, nil
	}
	extents := make([]io.Reader, len(info.entry.Extents))
	for i, extent := range info.entry.Extents {
		extents[i] = io.NewSectionReader(s.pack, extent.Offset, extent.Length)
	}
	return openFile{io.MultiReader(extents...), info}, nil
}

// ReadDir lists a directory in the order of its names.
func (s *Snapshot) ReadDir(name string) ([]fs.DirEntry, error) {
	at, info, err := s.lookup("readdir", name, true)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: fs.ErrInvalid}
	}
	return s.children(at), nil
}

// Lstat describes name, without following a link that it ends in.
func (s *Snapshot) Lstat(name string) (fs.FileInfo, error) {
	_, info, err := s.lookup("lstat", name, false)
	if err != nil {
		return nil, err
	}
	return info, nil
}

// ReadLink returns the target of a link.
func (s *Snapshot) ReadLink(name string) (string, error) {
	_, info, err := s.lookup("readlink", name, false)
	if err != nil {
		return "", err
	}
	if info.Mode().Type() != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return info.entry.Target, nil
}

func (s *Snapshot) children(dir string) []fs.DirEntry {
	names := s.files.Children(dir)
	if s.details != nil {
		for _, detail := range s.details.Under(dir) {
			if listing.Parent(detail.Path) == dir {
				names = append(names, listing.Relative(dir, detail.Path))
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
	}
	entries := make([]fs.DirEntry, len(names))
	for i, name := range names {
		entries[i] = fs.FileInfoToDirEntry(s.infoOf(name, listing.Join(dir, name)))
	}
	return entries
}

func (s *Snapshot) infoOf(name, path string) fileInfo {
	return fileInfo{name, s.files.Find(path), s.details.AttributesOf(path)}
}

// A fileInfo with no entry describes a directory.
type fileInfo struct {
	name       string
	entry      *listing.Entry
	attributes listing.Attributes
}

func (i fileInfo) Name() string { return i.name }
func (i fileInfo) IsDir() bool  { return i.entry == nil }
func (i fileInfo) Sys() any     { return nil }

// ContentSum returns the hash of a file, by which a reader can know content that it has
// seen before. It reports false for a directory or a link.
func (i fileInfo) ContentSum() (sum, bool) {
	if !i.Mode().IsRegular() {
		return sum{}, false
	}
	return i.entry.Sum, true
}

func (i fileInfo) ModTime() time.Time {
	if !i.attributes.HasTime {
		return time.Time{}
	}
	return time.Unix(0, i.attributes.Time)
}

func (i fileInfo) Size() int64 {
	if i.IsDir() {
		return 0
	}
	return i.entry.Size
}

func (i fileInfo) Mode() fs.FileMode {
	switch {
	case i.IsDir() && i.attributes.HasMode:
		return fs.ModeDir | i.attributes.Mode
	case i.attributes.HasMode:
		return i.attributes.Mode
	case i.IsDir():
		return fs.ModeDir | 0o755
	case i.entry.Kind == listing.Link:
		return fs.ModeSymlink | 0o777
	case i.entry.Kind == listing.Executable:
		return 0o755
	default:
		return 0o644
	}
}

type openFile struct {
	io.Reader
	info fileInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f openFile) Close() error               { return nil }

type openDir struct {
	openFile
	rest []fs.DirEntry
}

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.info.name, Err: fs.ErrInvalid}
}

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.rest) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.rest) {
		n = len(d.rest)
	}
	entries := d.rest[:n:n]
	d.rest = d.rest[n:]
	return entries, nil
}
