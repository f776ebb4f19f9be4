package dedup

import (
	"context"
	"crypto/sha256"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// A ModuleUse says how a Terraform or OpenTofu configuration uses a package.
// Scanners and archivers do not follow links, so such a destination is always a real
// directory, with real files for everything that is used. If the package is a repeat,
// each other entry is a link into a shared copy.
//
// Paths are slash paths from the top of the package, which is ".".
type ModuleUse struct {
	// Called are the directories of the modules that are called.
	Called []string
	// Read are the files and directories that those modules may read.
	Read []string

	// Working marks a package in which the tool is run, as Terragrunt does with a unit's
	// source. Files that are added to it are no edits, and are carried over to its next version.
	Working bool
	// Overwritten are the files of a working package that may be changed or removed there.
	Overwritten []string
	// Generated are the base names of files that may be written anywhere in a working package.
	// No file with such a name is a link.
	Generated []string
	// Confined says that nothing outside Called and Read is needed of a working package. A
	// large repeat then lacks its other directories.
	Confined bool

	// Trial only finds out whether the destination would be refused, and leaves it as it is.
	Trial bool
}

// A layout divides a package into what is real and what is linked.
type layout struct {
	files listing.Listing
	alias string
	// whole has the paths that are real with all that is below them.
	whole map[string]bool
	// dirs has the directories that are real, although their entries may be links.
	dirs map[string]bool
	// omitsDirs leaves out each directory that would be a link.
	omitsDirs bool
}

// layOutModules gives a layout to each job for a module's package that is a repeat
// or is to link into the store, unless all of the package is needed.
func (b *batch) layOutModules(ctx context.Context, mode LinkMode, jobs []*job) {
	counts := map[Digest]int{}
	for _, j := range jobs {
		counts[j.Snapshot.Digest()]++
	}
	var linking []*job
	snapshots := map[Digest]*Snapshot{}
	for _, j := range jobs {
		if j.Module != nil && (counts[j.Snapshot.Digest()] > 1 || mode == LinkStore) {
			linking = append(linking, j)
			snapshots[j.Snapshot.Digest()] = j.Snapshot
		}
	}
	b.scanned = findScanned(ctx, snapshots)
	unused := map[Digest]func() layout{}
	for digest, snapshot := range snapshots {
		unused[digest] = sync.OnceValue(func() layout { return unusedLayout(snapshot, b.scanned[digest]) })
	}
	parallel.Each(runtime.GOMAXPROCS(0), linking, func(j *job) { j.layout = layOut(j.Snapshot, j.Module, unused[j.Snapshot.Digest()]()) })
}

// unusedLayout returns the layout of a package of which nothing is used. Each use adds to it.
func unusedLayout(snapshot *Snapshot, scanned []string) layout {
	l := layout{files: snapshot.entries(), alias: aliasName(snapshot.Digest()), whole: map[string]bool{}, dirs: map[string]bool{}}
	l.addScanned(scanned)
	return l
}

// layOut returns what a destination holds for a use of a repeated package. It
// returns nil if nothing would be linked.
func layOut(snapshot *Snapshot, use *ModuleUse, unused layout) listing.Listing {
	// The entries are the snapshot's own, since another pack of it may have other offsets.
	l := layout{files: snapshot.entries(), alias: unused.alias, whole: maps.Clone(unused.whole), dirs: maps.Clone(unused.dirs)}
	for _, dir := range use.Called {
		l.addModule(dir)
	}
	for _, name := range use.Read {
		// Some readers apply ".." to the text, and others leave it to the system.
		l.addTree(name)
		l.addTree(path.Clean(name))
	}
	if l.whole[""] {
		return nil
	}
	if use.Working {
		l.omitsDirs = true
		l.addWorking(use)
	}
	entries := listing.Sort(l.appendEntries(nil, "", l.files))
	if !slices.ContainsFunc(entries, func(entry listing.Entry) bool { return isSharedLink(snapshot.Digest(), &entry) }) {
		return nil
	}
	return entries
}

// addScanned makes the files that scanners read real, since the shared copy lacks
// them. The package's own links to them must then be outside the shared copy too.
func (l layout) addScanned(scanned []string) {
	if len(scanned) == 0 {
		return
	}
	for _, name := range scanned {
		l.addTree(name)
	}
	var links []string
	for i := range l.files {
		if l.files[i].Kind != listing.Link {
			continue
		}
		end := l.files.FollowLink(l.files[i].Path).Path
		if l.dirs[end] || l.isWhole(end) {
			links = append(links, l.files[i].Path)
		}
	}
	for _, link := range links {
		l.addPath(link)
	}
}

func (l layout) isWhole(name string) bool {
	for name != "" && !l.whole[name] {
		name = listing.Parent(name)
	}
	return l.whole[name]
}

// addPath makes each directory that name passes through real, and returns where name
// leads. If it leaves the package it may come back anywhere, so all becomes real.
func (l layout) addPath(name string) (end string, ok bool) {
	route := l.files.Trace("", name, l.addDir)
	if route.Escapes {
		l.whole[""] = true
	}
	return route.Path, !route.Escapes && !route.Loops
}

func (l layout) addDir(dir string) { l.dirs[dir] = true }

// addModule makes a called directory real, except for the subdirectories that
// hold configurations of their own.
func (l layout) addModule(name string) {
	dir, ok := l.addPath(name)
	if !ok {
		return
	}
	l.addDir(dir)
	for child := range l.files.Under(dir).ByChild(dir) {
		route := l.files.Follow("", child)
		if !holdsConfiguration(l.files.Under(route.Path)) {
			l.addTree(child)
		}
	}
}

// addTree makes name real, with all that is below it and all that its links lead to.
func (l layout) addTree(name string) {
	top, ok := l.addPath(name)
	if !ok || l.whole[top] {
		return
	}
	l.whole[top] = true
	for _, entry := range l.files.Under(top) {
		if entry.Kind == listing.Link {
			l.addTree(entry.Path)
		}
	}
}

func holdsConfiguration(files listing.Listing) bool {
	for i := range files {
		if isConfiguration(files[i].Path) {
			return true
		}
	}
	return false
}

func isConfiguration(name string) bool {
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return extension == ".tf" || extension == ".tofu"
}

// appendEntries lists the real directory dir, under which the package has files.
// The package's own links stay as they are.
func (l layout) appendEntries(entries []listing.Entry, dir string, files listing.Listing) []listing.Entry {
	for child, part := range files.ByChild(dir) {
		isDir := part[0].Path != child
		isOwnLink := !isDir && part[0].Kind == listing.Link
		switch {
		case l.whole[child] || isOwnLink:
			entries = append(entries, part...)
		case isDir && l.dirs[child]:
			entries = l.appendEntries(entries, child, part)
		case isDir && l.omitsDirs:
		default:
			entries = append(entries, listing.NewLink(child, sharedLinkTarget(l.alias, child)))
		}
	}
	return entries
}

// sharedLinkTarget returns the target of the link that stands for the entry at
// name. It leads through an alias in the state directory beside the destination.
func sharedLinkTarget(alias, name string) string {
	return strings.Repeat("../", strings.Count(name, "/")+1) + stateName + "/" + alias + "/" + name
}

// isSharedLink reports whether entry stands for a part of the shared copy of
// digest. It compares sums, because a record does not keep the targets of links.
func isSharedLink(digest Digest, entry *listing.Entry) bool {
	return entry.Kind == listing.Link && entry.Sum == sha256.Sum256([]byte(sharedLinkTarget(aliasName(digest), entry.Path)))
}

// sharedLinks returns the paths of the entries for which isSharedLink holds.
func sharedLinks(digest Digest, files listing.Listing) (paths []string) {
	for i := range files {
		if isSharedLink(digest, &files[i]) {
			paths = append(paths, files[i].Path)
		}
	}
	return paths
}

// aliasIn returns the alias through which the link at name leads, if target is
// that of a shared link.
func aliasIn(name, target string) (alias string, ok bool) {
	alias = path.Base(strings.TrimSuffix(target, "/"+name))
	return alias, isAliasName(alias) && target == sharedLinkTarget(alias, name)
}

// entriesAt returns the entries that are at or below one of paths.
func entriesAt(files listing.Listing, paths []string) listing.Listing {
	var entries []listing.Entry
	for _, name := range paths {
		if file := files.Find(name); file != nil {
			entries = append(entries, *file)
		}
		entries = append(entries, files.Under(name)...)
	}
	return listing.Sort(entries)
}
