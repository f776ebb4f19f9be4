package stackdir

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/modfetch/modfetch/terragrunt/internal/config"
)

// providerLock is generated if the source has one, and then changed by init.
const providerLock = ".terraform.lock.hcl"

// A Difference is what keeps a directory from being as it would be generated. Its
// names are slash paths, in order.
type Difference struct {
	// Outdated files are missing or have other content. Stale ones are no longer generated.
	Outdated, Stale []string
	// Foreign are those of Outdated that exist, and that no stack is known to have generated.
	Foreign []string

	// files has the manifests too.
	files Files
}

// Compare finds out what generating files in the absolute directory dir would change.
func Compare(dir string, files Files) Difference {
	d := Difference{files: manifests(dir, files)}
	maps.Copy(d.files, files)
	isDisposable := slices.Contains(strings.Split(filepath.ToSlash(dir), "/"), config.StackDir)
	listed := generatedIn(dir, isDisposable)
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err == nil && (isState(name) || isSame(filepath.Join(dir, name), info, d.files[name])) {
			continue
		}
		d.Outdated = append(d.Outdated, name)
		if err == nil && !listed[name] && !isDisposable {
			d.Foreign = append(d.Foreign, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if d.files[name] == nil && !isState(name) {
			d.Stale = append(d.Stale, name)
		}
	}
	return d
}

// generatedIn returns the files that an earlier generation has left in dir. Terragrunt
// lists neither the values nor, before version 1.1, the files of a remote source.
func generatedIn(dir string, isDisposable bool) map[string]bool {
	listed := map[string]bool{}
	addListed(listed, dir, ".")
	hasManifest := listed[manifestName]
	entries, _ := os.ReadDir(dir) // It need not exist.
	for _, entry := range entries {
		name := entry.Name()
		isAdded := name == config.ValuesFile || strings.HasPrefix(name, "terragrunt.autoinclude.")
		isCode := slices.Contains([]string{".hcl", ".tf", ".tofu"}, path.Ext(strings.TrimSuffix(name, ".json"))) && name != providerLock
		if !entry.IsDir() && (isAdded && hasManifest || isCode && isDisposable && !hasManifest) {
			listed[name] = true
		}
	}
	return listed
}

func isSame(name string, info fs.FileInfo, want *fstest.MapFile) bool {
	sameMode := runtime.GOOS == "windows" || info.Mode()&0o100 == want.Mode&0o100
	if !info.Mode().IsRegular() || info.Size() != int64(len(want.Data)) || !sameMode {
		return false
	}
	data, err := os.ReadFile(name)
	return err == nil && bytes.Equal(data, want.Data)
}

// IsEmpty reports whether there is nothing to write or remove.
func (d Difference) IsEmpty() bool { return len(d.Outdated)+len(d.Stale) == 0 }

// Code returns the files that differ and that decide what Terragrunt runs.
func (d Difference) Code() []string {
	return slices.DeleteFunc(slices.Concat(d.Outdated, d.Stale), func(name string) bool {
		return path.Base(name) == manifestName || path.Base(name) == providerLock
	})
}

// Abandoned returns the directories under stackDir that hold the file of a unit or a
// stack for which isWanted is false. It enters no directory for which skip is true.
func Abandoned(stackDir string, isWanted, skip func(string) bool) (dirs []string) {
	// What cannot be listed cannot be run either.
	_ = filepath.WalkDir(stackDir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (skip(name) || isWorkingData(entry.Name()) && entry.Name() != config.StackDir):
			return filepath.SkipDir
		case !entry.IsDir() && IsConfiguration(entry.Name()) && !isWanted(name):
			dirs = append(dirs, filepath.Dir(name))
		}
		return nil
	})
	return dirs
}

// IsConfiguration reports whether a file of this name makes its directory a unit or a stack.
func IsConfiguration(name string) bool {
	return name == config.UnitFile || name == config.JSONUnitFile || name == config.StackFile
}
