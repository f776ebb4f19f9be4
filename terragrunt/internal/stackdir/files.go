// Package stackdir keeps the directories that a Terragrunt stack generates.
//
// It changes only what a stack generated, by Terragrunt's own manifests. State,
// working directories and whatever else lies beside those files stay.
package stackdir

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
)

// These bound the source of one unit or stack, with its links followed.
const (
	maxBytes   = 256 << 20
	maxEntries = 50_000
	maxDepth   = 32
)

// Files are what is generated in one directory. All are regular files.
type Files = fstest.MapFS

// isWorkingData reports whether a name is one that the tools give to their own files.
func isWorkingData(name string) bool {
	return slices.Contains([]string{".git", ".terraform", ".modfetch", config.CacheDir, config.StackDir, manifestName, lock.FileName}, name)
}

func isState(name string) bool { return strings.Contains(path.Base(name), ".tfstate") }

// Read returns the files in the directory dir of source. It follows links, as Terragrunt does.
func Read(source fs.FS, dir string) (Files, error) {
	r := reading{source: source, top: dir, files: Files{}}
	return r.files, r.addDir(".")
}

type reading struct {
	source         fs.FS
	top            string
	files          Files
	bytes, entries int64
}

func (r *reading) addDir(dir string) error {
	if strings.Count(dir, "/") >= maxDepth {
		return fault.Errorf(fault.ErrLimit, "its directories are more than %d deep; a link may lead to a directory above it", maxDepth)
	}
	entries, err := fs.ReadDir(r.source, path.Join(r.top, dir))
	if err != nil {
		return err
	}
	if r.entries += int64(len(entries)); r.entries > maxEntries {
		return fault.Errorf(fault.ErrLimit, "it has more than %d files", maxEntries)
	}
	for _, entry := range entries {
		if isWorkingData(entry.Name()) {
			continue
		}
		if err := r.add(path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) add(name string) error {
	info, err := fs.Stat(r.source, path.Join(r.top, name))
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return r.addDir(name)
	case !info.Mode().IsRegular():
		return fault.Errorf(fault.ErrInvalid, "%s is not a regular file", name)
	}
	if r.bytes += info.Size(); r.bytes > maxBytes {
		return fault.Errorf(fault.ErrLimit, "its files are larger than %d MiB", maxBytes>>20)
	}
	file, err := r.source.Open(path.Join(r.top, name))
	if err != nil {
		return err
	}
	defer file.Close()
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	r.files[name] = &fstest.MapFile{Data: data, Mode: info.Mode().Perm()}
	return err
}
