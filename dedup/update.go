package dedup

import (
	"fmt"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// An update says how a site is made to hold want, which is empty for a removal.
type update struct {
	*survey
	want     listing.Listing
	wantDirs map[string]bool
	// stale are the files to remove, in order.
	stale []string
	// upToDate says that no file must change.
	upToDate bool

	// edits and clashes would be lost, so the update must be forced.
	edits   Drift
	clashes []string
	// obstacles refuse the update even then.
	obstacles []string
}

// plan decides what becomes of each file. It reads and writes nothing.
func (v *survey) plan(want listing.Listing) *update {
	u := &update{survey: v, want: want, wantDirs: map[string]bool{"": len(want)+len(v.details) > 0}}
	for _, dir := range dirsOf(v.details) {
		u.wantDirs[dir] = true
	}
	for i := range want {
		for dir := listing.Parent(want[i].Path); !u.wantDirs[dir]; dir = listing.Parent(dir) {
			u.wantDirs[dir] = true
		}
	}
	for i := range v.files {
		if !v.keep.cover(v.files[i].Path) {
			u.planFound(&v.files[i])
		}
	}
	wasInterrupted := len(v.placed.versions) > 1
	u.upToDate = !wasInterrupted && !slices.ContainsFunc(u.stale, func(name string) bool { return !isLitter(name) || v.placed.find(name) != nil })
	for i := range want {
		if !u.isSatisfied(&want[i]) {
			u.upToDate = false
			u.planWrite(&want[i])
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
	wanted := u.want.Find(name)
	if wanted != nil && differenceOf(found, wanted).none() {
		return
	}
	wasPlaced := u.placed.find(name) != nil
	neighbour, _ := u.neighbourAt(name)
	isOurs := !u.isMerged() || wasPlaced && neighbour == ""
	switch {
	case !isOurs && wanted == nil && !u.wantDirs[name]:
		return
	case !isOurs && wanted == nil && found.Kind == listing.Link:
		u.obstacles = append(u.obstacles, name+" is a link, and the source has a directory there")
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

func differenceOf(found, want *listing.Entry) difference {
	return compare(listing.Listing{*found}, listing.Listing{*want}, isLitter)
}

// isUnedited reports whether found is the file of any version: an interrupted update
// leaves some of each.
func (u *update) isUnedited(found, wanted *listing.Entry) bool {
	matches := func(entry *listing.Entry) bool { return entry != nil && differenceOf(found, entry).edits() == 0 }
	return matches(wanted) || slices.ContainsFunc(u.placed.versions, func(v version) bool { return matches(v.files.Find(found.Path)) })
}

// neighbourAt returns another source that has placed a file at name, if there is one.
func (v *survey) neighbourAt(name string) (owner string, entry *listing.Entry) {
	for _, neighbour := range v.neighbours {
		if entry := neighbour.find(name); entry != nil {
			return neighbour.owner, entry
		}
	}
	return "", nil
}

func (u *update) addClash(name string) {
	if owner, _ := u.neighbourAt(name); owner != "" {
		name = fmt.Sprintf("%s (of %q)", name, owner)
	}
	u.clashes = append(u.clashes, name)
}

// isSatisfied reports whether the site has the wanted entry, or the user's own in its place.
func (u *update) isSatisfied(wanted *listing.Entry) bool {
	if !u.keep.cover(wanted.Path) {
		found := u.files.Find(wanted.Path)
		return found != nil && differenceOf(found, wanted).none()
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
	if _, theirs := u.neighbourAt(name); theirs != nil && u.files.Find(name) == nil && !differenceOf(theirs, wanted).none() {
		u.addClash(name)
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

// ownsDir reports whether a directory may be removed once it is empty.
func (v *survey) ownsDir(dir string) bool {
	_, wasMade := slices.BinarySearch(v.placed.dirs, dir)
	return (wasMade || !v.isMerged()) && !v.keep.cover(dir)
}

// refuseLookalikes makes clashes of the user's files that equal the source's, since a
// removal would take them along.
func (u *update) refuseLookalikes() {
	for i := range u.want {
		name := u.want[i].Path
		neighbour, _ := u.neighbourAt(name)
		if neighbour == "" && u.placed.find(name) == nil && !u.keep.cover(name) && u.isSatisfied(&u.want[i]) {
			u.addClash(name)
		}
	}
}

// madeDirs returns the wanted directories that a merged source makes, or that one has
// made. Whichever source leaves such a directory last removes it.
func (u *update) madeDirs() (made []string) {
	records := append([]record{u.placed}, u.neighbours...)
	for dir := range u.wantDirs {
		hasMade := func(r record) bool {
			_, found := slices.BinarySearch(r.dirs, dir)
			return found
		}
		if u.isMerged() && (!u.dirs[dir] || slices.ContainsFunc(records, hasMade)) {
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
	for i := range u.want {
		dir := listing.Parent(u.want[i].Path)
		for !u.dirs[dir] {
			dir = listing.Parent(dir)
		}
		if !u.keep.cover(u.want[i].Path) || !u.isSatisfied(&u.want[i]) {
			changed[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(changed)) {
		if !disk.IsWritable(u.path(dir)) && !u.wasSealed(dir) {
			return hint.With(fault.Errorf(ErrRefused, "%s is not writable", u.path(dir)), "change its permissions, or run as its owner")
		}
		for ; dir != "" && len(u.want) > 0; dir = listing.Parent(dir) {
			if disk.IsMountPoint(u.path(dir)) {
				return hint.With(fault.Errorf(ErrRefused, "%s is a mount point, so files cannot be moved into it", u.path(dir)),
					"place that part of the source with a request of its own")
			}
		}
	}
	return nil
}
