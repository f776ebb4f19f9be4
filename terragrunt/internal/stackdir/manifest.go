package stackdir

import (
	"bytes"
	"encoding/gob"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
)

// manifestName is in each generated directory. It lists the entries that were
// generated there, which Terragrunt deletes before it generates again.
const manifestName = ".terragrunt-stack-manifest"

// A manifest is a gob stream of these. Path is absolute.
type manifestEntry struct {
	Path  string
	IsDir bool
}

// IsGenerated reports whether a stack has generated the configuration in dir.
func IsGenerated(dir string) bool {
	listed := map[string]bool{}
	addListed(listed, dir, ".")
	return listed[config.UnitFile] || listed[config.JSONUnitFile] || listed[config.StackFile]
}

// manifests returns the manifest of each directory of files, which are for dir.
func manifests(dir string, files Files) Files {
	isDirByName := map[string]bool{}
	for name := range files {
		isDirByName[name] = false
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			isDirByName[parent] = true
		}
	}
	streams, encoders := map[string]*bytes.Buffer{}, map[string]*gob.Encoder{}
	for _, name := range slices.Sorted(maps.Keys(isDirByName)) {
		parent := path.Dir(name)
		if streams[parent] == nil {
			streams[parent] = &bytes.Buffer{}
			encoders[parent] = gob.NewEncoder(streams[parent])
		}
		_ = encoders[parent].Encode(manifestEntry{filepath.Join(dir, name), isDirByName[name]}) // A buffer takes all.
	}
	all := Files{}
	for parent, stream := range streams {
		all[path.Join(parent, manifestName)] = &fstest.MapFile{Data: stream.Bytes()}
	}
	return all
}

// addListed adds the files that the manifests at and under the slash path dir in top
// list, and the manifests themselves. Of each path only the last name counts: the tree
// may have been moved, and no manifest may lead out of it.
func addListed(listed map[string]bool, top, dir string) {
	file, _, err := disk.OpenRegular(filepath.Join(top, dir, manifestName))
	if err != nil {
		return
	}
	defer file.Close()
	listed[path.Join(dir, manifestName)] = true
	for decoder := gob.NewDecoder(file); ; {
		var entry manifestEntry
		if decoder.Decode(&entry) != nil {
			return // What a damaged manifest no longer lists is left alone.
		}
		base := entry.Path[strings.LastIndexAny(entry.Path, `/\`)+1:]
		if !filepath.IsLocal(base) || base == "." || isWorkingData(base) {
			continue
		}
		name := path.Join(dir, base)
		info, err := os.Lstat(filepath.Join(top, name))
		switch {
		case err != nil:
		case !info.IsDir():
			listed[name] = true
		case entry.IsDir && info.Mode().Type() == fs.ModeDir && !listed[path.Join(name, manifestName)]:
			addListed(listed, top, name)
		}
	}
}
