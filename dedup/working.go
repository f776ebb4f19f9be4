package dedup

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// A working package is one in which Terragrunt and the tool are run: see [ModuleUse.Working].
// It has no link to a directory. Terragrunt may download over the package, or turn to another
// directory in it, and would then write through such a link. Links to files it replaces.

// maxAlwaysComplete is how many files a working package may have, and still get all its
// directories although they are not needed.
const maxAlwaysComplete = 500

func (p *Placement) isWorking() bool { return p.Module != nil && p.Module.Working }
func (p *Placement) isTrial() bool   { return p.Module != nil && p.Module.Trial }

func (use *ModuleUse) keepsAllDirs(files listing.Listing) bool {
	return !use.Working || !use.Confined || len(files) <= maxAlwaysComplete
}

// addWorking makes real the directories that a working package keeps, and the files in them
// that may be generated.
func (l layout) addWorking(use *ModuleUse) {
	isComplete := use.keepsAllDirs(l.files)
	if !isComplete && len(use.Generated) == 0 {
		return
	}
	for i := range l.files {
		name := l.files[i].Path
		for dir := listing.Parent(name); isComplete && dir != ""; dir = listing.Parent(dir) {
			l.addDir(dir)
		}
		if slices.Contains(use.Generated, path.Base(name)) {
			l.whole[name] = true
		}
	}
}

// addOmitted returns content as if it had the directories that its layout leaves out. The
// record of the shared copy says what they hold.
func addOmitted(content copyContent, digest Digest, whole listing.Listing) copyContent {
	for i, v := range content.record.versions {
		if !v.working || v.digest != digest {
			continue
		}
		omitted := without(whole, func(name string) bool { return v.files.Find(name) != nil })
		content.record.versions[i].files = listing.Sort(slices.Concat(v.files, omitted))
		absent := without(omitted, func(name string) bool { return content.files.Find(name) != nil })
		content.files = listing.Sort(slices.Concat(content.files, absent))
		break
	}
	return content
}

// ignore forgets the differences in these files.
func (d *difference) ignore(paths []string) {
	isIgnored := func(name string) bool { return slices.Contains(paths, name) }
	d.changed = slices.DeleteFunc(d.changed, isIgnored)
	d.missing = slices.DeleteFunc(d.missing, isIgnored)
	d.modes = slices.DeleteFunc(d.modes, isIgnored)
}

// findCarried lists the files of a working package that its next version must have too.
// They are all that were not placed.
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
	var placed record
	if j.found.recorded != nil {
		placed.versions = []version{*j.found.recorded}
	} else {
		placed, _ = readRecord(recordOf(j.Dest)) // Without it, nothing is known to have been placed.
	}
	for i := range files {
		name := files[i].Path
		if name != ".git" && placed.find(name) == nil && j.Snapshot.entries().Find(name) == nil {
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

// omitsDirOfCarried reports whether a carried file would be alone in a directory of the
// package. Terragrunt would take that for a whole module, and the tool would plan to destroy
// all that it lacks.
func (j *job) omitsDirOfCarried() bool {
	for _, name := range j.carried {
		for dir := listing.Parent(name); dir != ""; dir = listing.Parent(dir) {
			if len(j.layout.Under(dir)) == 0 && len(j.Snapshot.entries().Under(dir)) > 0 {
				return true
			}
		}
	}
	return false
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
	return filepath.WalkDir(from, func(old string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := to + old[len(from):]
		switch target, notLink := os.Readlink(old); {
		case notLink == nil:
			return os.Symlink(target, name)
		case entry.IsDir():
			return os.Mkdir(name, 0o777)
		case os.Link(old, name) == nil:
			return nil
		}
		return disk.CopyFile(old, name)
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
