package workdir

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Generator writes the directories of a stack, once it is known which of its units can be
// installed. It leaves those for which hasFailed is true as they are, and calls fail for each
// one that it cannot write. It may change the results of the stack's definitions.
type Generator func(ctx context.Context, hasFailed func(*Unit) bool, fail func(*Unit, error))

// Regenerated returns what dir will hold when files have been written to it, and the stale
// ones removed.
func Regenerated(dir string, files fs.FS, stale []string) fs.FS {
	escaper := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)
	patterns := make([]string, len(stale))
	for i, name := range stale {
		patterns[i] = escaper.Replace(name)
	}
	return overlay{{files, "."}, {copied{os.DirFS(dir), patterns}, "."}}
}

// localFiles returns the files of a local source. One inside the unit may not be on the disk yet.
func (u *Unit) localFiles(l Location) fs.FS {
	if inside, err := filepath.Rel(l.UnitDir, l.LocalDir); err == nil {
		if files, err := fs.Sub(u.Files, filepath.ToSlash(inside)); err == nil {
			return files
		}
	}
	return os.DirFS(l.LocalDir)
}

// HasLocalSource reports whether the directory of a local source exists.
func (u *Unit) HasLocalSource(l Location) bool {
	info, err := fs.Stat(u.localFiles(l), l.Subdir)
	return err == nil && info.IsDir()
}
