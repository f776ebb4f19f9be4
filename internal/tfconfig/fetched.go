package tfconfig

import (
	"crypto/sha256"
	"io/fs"
	"path"
)

// largeFetchedFile takes the place of largeFile for the files of a package. Splitting is
// much faster than parsing, and overlooks only mistakes in what is not needed. Those
// are worth reporting in the user's own files, but not in someone else's.
const largeFetchedFile = 4 << 10

// A snapshotInfo describes a file of a snapshot, whose hash is known without reading it.
type snapshotInfo interface {
	ContentSum() (sum [sha256.Size]byte, found bool)
}

// An installedInfo describes a file of an [Installed] package.
type installedInfo struct{ fs.FileInfo }

// Installed marks the files of an installed package as fetched, so that they are parsed
// as those of its snapshot were. The mark is on each file, since a [View] mixes them with
// the user's own.
func Installed(files fs.FS) fs.FS { return installedFS{files} }

type installedFS struct{ fs.FS }

func (i installedFS) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(i.FS, name) }
func (i installedFS) Lstat(name string) (fs.FileInfo, error)     { return fs.Lstat(i.FS, name) }
func (i installedFS) ReadLink(name string) (string, error)       { return fs.ReadLink(i.FS, name) }

func (i installedFS) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(i.FS, name)
	if err != nil {
		return nil, err
	}
	return installedInfo{info}, nil
}

// statFetched describes a file in dir that came with a package. It returns nil for the
// user's own.
func statFetched(dir Dir, name string) fs.FileInfo {
	files, inside := dir.filesAt(path.Join(dir.Path, name))
	if files == nil {
		return nil
	}
	info, _ := fs.Stat(files, inside) // After an error info is nil, and reading reports it.
	switch info.(type) {
	case snapshotInfo, installedInfo:
		return info
	}
	return nil
}
