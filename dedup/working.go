package dedup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// A working package is one in which Terragrunt and the tool are run: see [ModuleUse.Working].

// maxWithoutDirLinks is how many files a working package may have, and still link
// to each by itself. If Terragrunt downloads over a package, it replaces links to
// files, but it may write through a link to a directory.
const maxWithoutDirLinks = 500

func (p *Placement) isWorking() bool { return p.Module != nil && p.Module.Working }

// addAllDirs makes each directory real, unless the package is too large for that.
func (l layout) addAllDirs() {
	if len(l.files) > maxWithoutDirLinks {
		return
	}
	for i := range l.files {
		for dir := listing.Parent(l.files[i].Path); dir != ""; dir = listing.Parent(dir) {
			l.addDir(dir)
		}
	}
}

// ignore forgets the differences in these files.
func (d *difference) ignore(paths []string) {
	isIgnored := func(name string) bool { return slices.Contains(paths, name) }
	d.changed = slices.DeleteFunc(d.changed, isIgnored)
	d.missing = slices.DeleteFunc(d.missing, isIgnored)
	d.modes = slices.DeleteFunc(d.modes, isIgnored)
}

// isToolState recognises what the tools keep in a working directory: the state, the
// data directory, providers and their lock file.
func isToolState(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return strings.HasPrefix(name, ".terraform") || name == "terraform.d" || strings.Contains(name, "tfstate")
	})
}

// addsToolState reports whether changes show that the tool was run behind a link.
func addsToolState(changes error) bool {
	drift, ok := errors.AsType[*Drift](changes)
	return ok && slices.ContainsFunc(drift.Extra, func(name string) bool { return strings.Contains(name, "tfstate") })
}

// findCarried lists the files of a working package that its next version must have too.
// Without a record that matches, only names tell them from an earlier version's own.
func (j *job) findCarried(ctx context.Context) (err error) {
	if !j.isWorking() || j.found.old == nil || !j.found.old.IsDir() {
		return nil
	}
	files := j.found.files
	if files == nil {
		if files, err = listFiles(ctx, j.Dest, listing.Listing{}); err != nil {
			return err
		}
	}
	recorded := j.found.recorded
	for i := range files {
		name := files[i].Path
		isAdded := recorded != nil && recorded.files.Find(name) == nil
		if name != ".git" && (isAdded || recorded == nil && isToolState(name)) && j.Snapshot.entries().Find(name) == nil {
			j.carried = append(j.carried, name)
		}
	}
	return nil
}

// isBlocked reports whether files have a directory at name, or anything else above it.
func isBlocked(files listing.Listing, name string) bool {
	for dir := listing.Parent(name); dir != ""; dir = listing.Parent(dir) {
		if files.Find(dir) != nil {
			return true
		}
	}
	return len(files.Under(name)) > 0
}

// linksOverCarried reports whether a carried file would end up in the shared copy.
func (j *job) linksOverCarried() bool {
	return slices.ContainsFunc(j.carried, func(name string) bool { return isBlocked(j.layout, name) })
}

// carry gives the new version, which holds files, hard links to the carried files. The
// old version keeps them too, so a run that is killed loses none.
func (j *job) carry(files listing.Listing) error {
	if !j.isWorking() {
		return nil
	}
	j.found.added = nil
	for _, name := range j.carried {
		if isBlocked(files, name) {
			j.found.added = append(j.found.added, name)
			continue
		}
		if !isMissing(filepath.Join(j.temp, name)) {
			continue // It is the ".git" of a clone, and the new one has its own.
		}
		if err := linkAll(filepath.Join(j.Dest, name), filepath.Join(j.temp, name)); err != nil {
			return err
		}
	}
	return nil
}

// linkAll makes to like from. That is a directory only for a ".git", which is listed as one entry.
func linkAll(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := to + path[len(from):]
		switch target, notLink := os.Readlink(path); {
		case notLink == nil:
			return os.Symlink(target, name)
		case entry.IsDir():
			return os.Mkdir(name, 0o777)
		case os.Link(path, name) == nil:
			return nil
		}
		return disk.CopyFile(path, name)
	})
}

// filesToHash returns the listings outside which a destination's files need not be read.
// A working package may hold providers, which are large.
func (r record) filesToHash() []listing.Listing {
	var listings []listing.Listing
	for _, v := range r.versions {
		if !v.working {
			return nil
		}
		listings = append(listings, v.files)
	}
	return listings
}
