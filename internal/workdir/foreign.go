package workdir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// This file deals with what others have written into a package's directory.

// path returns where the file of a slash path in the package is.
func (l Location) path(name string) string {
	return filepath.Join(l.PackageDir, filepath.FromSlash(name))
}

// wasCopied reports whether Terragrunt has copied a file from the unit. Each directory has a
// list of such files, which is binary, but has each path as plain text before a zero byte.
func (l Location) wasCopied(name string) bool {
	dir := l.path(path.Dir(name))
	list, _ := os.ReadFile(filepath.Join(dir, copyListName)) // Without it nothing was copied.
	return bytes.Contains(list, []byte(filepath.Join(filepath.Base(dir), path.Base(name))+"\x00"))
}

// startsWith reports whether text is near the start of a file.
func (l Location) startsWith(name, text string) bool {
	file, _, err := disk.OpenRegular(l.path(name))
	if err != nil {
		return false
	}
	defer file.Close()
	const near = 100
	start, _ := io.ReadAll(io.LimitReader(file, near)) // What cannot be read does not have it.
	return bytes.Contains(start, []byte(text))
}

// RemoveStaleOverwrites removes what Terragrunt copied or generated over files of the package,
// if the unit no longer has it. Placing the package then restores them. Terragrunt would
// only delete a copy, and leave the module without that file.
func (u *Unit) RemoveStaleOverwrites(l Location, pkg fs.FS) error {
	return l.removeStaleOverwrites(l.Subdir, u.View(l, overlay{}), pkg)
}

func (l Location) removeStaleOverwrites(dir string, fromUnit, pkg fs.FS) error {
	if modified(l.path(path.Join(dir, copyListName))).IsZero() {
		return nil // Terragrunt has not been here.
	}
	var stale []string
	entries, _ := os.ReadDir(l.path(dir)) // Placing reports it.
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case entry.IsDir():
			if err := l.removeStaleOverwrites(name, fromUnit, pkg); err != nil {
				return err
			}
		case has(fromUnit, name):
		case l.wasCopied(name), l.startsWith(name, signature) && has(pkg, name) && !l.isSame(pkg, name):
			stale = append(stale, name)
		}
	}
	if !slices.ContainsFunc(stale, func(name string) bool { return has(pkg, name) }) {
		return nil
	}
	// With its list, Terragrunt would delete the restored files.
	return l.Remove(append(stale, path.Join(dir, copyListName)))
}

// Strays returns the paths of the configuration files that the tool would run, although
// they come from neither the package nor the unit.
func (u *Unit) Strays(l Location) (names []string) {
	n := l.readNote()
	if l.Address == "" || n.Package != filepath.Base(l.PackageDir) {
		return nil
	}
	inPackage := strings.Split(strings.TrimSuffix(n.Files, "\n"), "\n")
	dirs := []string{l.Subdir}
	for _, name := range inPackage {
		if name != "" && !slices.Contains(dirs, path.Dir(name)) {
			dirs = append(dirs, path.Dir(name))
		}
	}
	fromUnit := u.View(l, overlay{})
	for _, dir := range dirs {
		entries, _ := os.ReadDir(l.path(dir)) // What cannot be listed cannot be run.
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if !isConfiguration(entry.Name()) || slices.Contains(inPackage, name) || has(fromUnit, name) || l.wasCopied(name) {
				continue
			}
			// A generated file outlives its block. That matters here only if it calls modules.
			text, _ := os.ReadFile(l.path(name)) // The tool fails on a file that cannot be read.
			if !l.startsWith(name, signature) || tfconfig.MayHoldCall(name, text) {
				names = append(names, name)
			}
		}
	}
	return names
}

func has(files fs.FS, name string) bool {
	_, err := fs.Lstat(files, name)
	return !errors.Is(err, fs.ErrNotExist)
}

func isConfiguration(name string) bool {
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(name, ".")
}

// Remove deletes files of the package's directory, if they are there.
func (l Location) Remove(names []string) error {
	for _, name := range names {
		if err := os.Remove(l.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fault.Disk(err)
		}
	}
	return nil
}

// Saved describes the files of Terragrunt's own download that may be the user's, and cannot stay.
type Saved struct {
	// Dir has a copy of each.
	Dir string
	// Edited are files of the package that were changed after the download.
	Edited []string
	// Leftovers are not in the package, and may be from another version of it.
	Leftovers []string
}

// SaveDownload is for before pkg replaces Terragrunt's download. It removes nothing. The
// tool's data directory is left alone.
func (u *Unit) SaveDownload(l Location, pkg fs.FS, dataDir string) (Saved, error) {
	downloaded := modified(l.versionPath())
	saved := Saved{Dir: filepath.Join(filepath.Dir(l.PackageDir), ".modfetch", fmt.Sprint("saved-", downloaded.UnixNano()))}
	fromUnit := u.View(l, overlay{})
	err := fs.WalkDir(os.DirFS(l.PackageDir), ".", func(name string, entry fs.DirEntry, err error) error {
		isTools := err == nil && (isToolsOwn(entry.Name()) || l.path(name) == dataDir)
		switch {
		case isTools && entry.IsDir():
			return fs.SkipDir
		case err != nil || isTools || !entry.Type().IsRegular() || has(fromUnit, name) || l.wasCopied(name):
			return err
		}
		isLater := modified(l.path(name)).After(downloaded)
		switch inPackage := has(pkg, name); {
		case inPackage && (!isLater || l.isSame(pkg, name)):
			return nil
		case l.startsWith(name, signature) || l.startsWith(name, `"terraform_version"`):
			return nil // It is generated, or a state under a name of the user's choice.
		case inPackage:
			saved.Edited = append(saved.Edited, name)
		case !isLater || isConfiguration(entry.Name()):
			saved.Leftovers = append(saved.Leftovers, name)
		default:
			return nil
		}
		return saveCopy(l.path(name), filepath.Join(saved.Dir, filepath.FromSlash(name)))
	})
	return saved, fault.Disk(err)
}

// isToolsOwn recognises what git, Terragrunt and the tool keep in a package's directory.
func isToolsOwn(base string) bool {
	isHidden := strings.HasPrefix(base, ".terraform") || strings.HasPrefix(base, ".terragrunt")
	return isHidden || base == ".git" || base == "terraform.d" || strings.Contains(base, "tfstate")
}

func (l Location) isSame(pkg fs.FS, name string) bool {
	wanted, wantedErr := fs.ReadFile(pkg, name)
	found, foundErr := os.ReadFile(l.path(name))
	return wantedErr == nil && foundErr == nil && bytes.Equal(wanted, found)
}

func saveCopy(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	_ = os.Remove(to) // A run that failed may have saved it. If it stays, copying says so.
	return disk.CopyFile(from, to)
}
