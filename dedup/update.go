package dedup

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// An update says how a site is made to hold the version that is wanted.
type update struct {
	*survey
	wantDirs map[string]bool
	// stale are the files to remove, in order.
	stale []string
	// restored are the files that the user has deleted, and that come back.
	restored []string
	// upToDate says that no file must change.
	upToDate bool

	// edits and clashes would be lost, so the update must be forced.
	edits   Drift
	clashes []string
	// obstacles refuse the update even then.
	obstacles []string
}

// plan decides what becomes of each file. It writes nothing.
func (v *survey) plan() *update {
	u := &update{survey: v, wantDirs: v.want.dirs()}
	for i := range v.files {
		if !v.keep.cover(v.files[i].Path) {
			u.planFound(&v.files[i])
		}
	}
	isMoreThanLitter := func(name string) bool { return !isLitter(name) || v.placed.find(name) != nil }
	u.upToDate = !v.placed.updating && !slices.ContainsFunc(u.stale, isMoreThanLitter)
	for i := range v.want.files {
		if wanted := &v.want.files[i]; !u.isSatisfied(wanted) {
			u.upToDate = false
			u.planWrite(wanted)
		}
	}
	lostRecord := u.upToDate && len(v.placed.versions) == 0
	if v.isMerged() && !lostRecord {
		u.refuseLookalikes()
	}
	u.upToDate = u.upToDate && v.hasDetails()
	return u
}

// planFound decides on an entry that is in the site and is not kept.
func (u *update) planFound(found *listing.Entry) {
	name := found.Path
	wanted := u.want.files.Find(name)
	if isSame(found, wanted) {
		return
	}
	wasPlaced := u.placed.find(name) != nil
	isOurs := !u.isMerged() || wasPlaced && u.rivalAt(name, wanted) == ""
	switch {
	case !isOurs && wanted == nil && !u.wantDirs[name]:
		return
	case !isOurs && wanted == nil && found.Kind == listing.Link:
		why := u.whyNotFollowed(branch{name, filepath.FromSlash(found.Target)})
		u.obstacles = append(u.obstacles, "the source has a directory where "+name+" is a link that "+why)
	case !isOurs:
		u.addClash(name)
	case isLitter(name) || u.isUnedited(found, wanted):
	case wasPlaced:
		u.edits.Changed = append(u.edits.Changed, name)
	default:
		u.edits.Extra = append(u.edits.Extra, name)
	}
	if wanted == nil {
		u.stale = append(u.stale, name)
	}
}

// isSame reports whether there are two entries, and they do not differ.
func isSame(a, b *listing.Entry) bool {
	if a == nil || b == nil {
		return false
	}
	named := *b
	named.Path = a.Path
	return differenceOf(a, &named).none()
}

func differenceOf(found, want *listing.Entry) difference {
	return compare(listing.Listing{*found}, listing.Listing{*want}, isLitter)
}

// isUnedited reports whether found is the file of any version: an interrupted update
// leaves some of each.
func (u *update) isUnedited(found, wanted *listing.Entry) bool {
	matches := func(entry *listing.Entry) bool { return entry != nil && differenceOf(found, entry).edits() == 0 }
	return matches(wanted) || slices.ContainsFunc(u.placed.versions, func(v version) bool { return matches(v.files.Find(found.Path)) })
}

// addClash makes an obstacle of a file that a neighbour keeps for the user.
func (u *update) addClash(name string) {
	keeper := slices.IndexFunc(u.neighbours, func(n neighbour) bool { return n.keep.cover(name) })
	owner := u.rivalAt(name, u.want.files.Find(name))
	switch {
	case keeper >= 0 && u.files.Find(name) != nil:
		u.obstacles = append(u.obstacles, fmt.Sprintf("%s is yours, since %q keeps it", name, u.neighbours[keeper].owner))
	case owner != "":
		u.clashes = append(u.clashes, fmt.Sprintf("%s (of %q)", name, owner))
	default:
		u.clashes = append(u.clashes, name)
	}
}

// isSatisfied reports whether the site has the wanted entry, or the user's own in its place.
func (u *update) isSatisfied(wanted *listing.Entry) bool {
	if !u.keep.cover(wanted.Path) {
		return isSame(u.files.Find(wanted.Path), wanted)
	}
	for name := wanted.Path; u.keep.cover(name); name = listing.Parent(name) {
		if u.files.Find(name) != nil {
			return true
		}
	}
	return u.dirs[wanted.Path]
}

// planWrite finds what stands against an entry, apart from a file in its place.
func (u *update) planWrite(wanted *listing.Entry) {
	name := wanted.Path
	if u.dirs[name] && !u.becomesEmpty(name) {
		u.obstacles = append(u.obstacles, name+" is a directory, and the source has a file there")
	}
	if link, isMisled := u.misledBy(wanted); isMisled {
		u.obstacles = append(u.obstacles, fmt.Sprintf("%s is a link, so the source's link %s would not lead where it should", link.path, name))
	}
	if u.files.Find(name) != nil {
		return
	}
	if u.rivalAt(name, wanted) != "" {
		u.addClash(name)
	}
	if u.placed.find(name) != nil && !u.placed.updating && !u.keep.cover(name) && !isLitter(name) {
		u.restored = append(u.restored, name)
	}
}

// becomesEmpty reports whether dir is the source's own, and holds only stale files.
func (u *update) becomesEmpty(dir string) bool {
	for other := range u.dirs {
		if listing.Within(dir, other) && !u.ownsDir(other) {
			return false
		}
	}
	return !slices.ContainsFunc(u.files.Under(dir), func(entry listing.Entry) bool {
		_, isStale := slices.BinarySearch(u.stale, entry.Path)
		return !isStale
	})
}

// ownsDir reports whether a directory is the source's alone, and so may be removed once it
// is empty. Whichever merged source leaves a directory last removes it.
func (v *survey) ownsDir(dir string) bool {
	if v.keep.cover(dir) || v.branches.has(dir) {
		return false
	}
	return !v.isMerged() || v.placed.hasMade(dir) && !v.isNeededDir(dir)
}

// refuseLookalikes makes clashes of the user's files that equal the source's, since a
// removal would take them along.
func (u *update) refuseLookalikes() {
	for _, wanted := range u.want.files {
		name := wanted.Path
		if !u.isSharedFile(name) && u.placed.find(name) == nil && !u.keep.cover(name) && u.isSatisfied(&wanted) {
			u.addClash(name)
		}
	}
}

// madeDirs returns the wanted directories that a merged source makes, or that one has made.
func (u *update) madeDirs() (made []string) {
	if !u.isMerged() {
		return nil
	}
	for _, dir := range append([]string{""}, slices.Sorted(maps.Keys(u.wantDirs))...) {
		if !u.dirs[dir] || u.placed.hasMade(dir) || u.isSharedDir(dir) {
			made = append(made, dir)
		}
	}
	return made
}

// refusal returns the error that keeps the update from being made, or nil.
func (u *update) refusal(force bool) error {
	const most = 5
	switch {
	case len(u.obstacles) > 0:
		return hint.With(fault.Errorf(ErrRefused, "in %s, %s", u.dest, enumerate(u.obstacles, most)), "move that away, or leave that path out of the source")
	case force:
		return nil
	case len(u.clashes) > 0:
		err := fault.Errorf(ErrRefused, "%s has files that this source did not place, and would overwrite: %s", u.dest, enumerate(u.clashes, most))
		return hint.With(err, "to upgrade a merged source, give its name with {}; otherwise move them away, or overwrite them with {}", hint.Name, hint.Force)
	case len(u.edits.Changed)+len(u.edits.Extra) == 0:
		return nil
	case len(u.placed.versions) == 0:
		return refusal(u.dest, errForeign)
	default:
		return refusal(u.dest, &u.edits)
	}
}

// checkDirs finds the directories in which the update would fail half way.
func (u *update) checkDirs() error {
	changed := map[string]bool{}
	for _, name := range u.stale {
		changed[listing.Parent(name)] = true
	}
	add := func(name string) {
		dir := listing.Parent(name)
		for !u.dirs[dir] {
			dir = listing.Parent(dir)
		}
		changed[dir] = true
	}
	for _, wanted := range u.want.files {
		if u.mustWrite(&wanted) {
			add(wanted.Path)
		}
	}
	for dir := range u.wantDirs {
		if !u.dirs[dir] && u.files.Find(dir) == nil && !u.keep.cover(dir) {
			add(dir)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(changed)) {
		if !disk.IsWritable(u.path(dir)) && !u.wasSealed(dir) {
			return hint.With(fault.Errorf(ErrRefused, "%s is not writable", u.path(dir)), "change its permissions, or run as its owner")
		}
	}
	return nil
}

// mustWrite is false for a default in whose place the user has a file.
func (u *update) mustWrite(wanted *listing.Entry) bool {
	return !u.keep.cover(wanted.Path) || !u.isSatisfied(wanted)
}
