package dedup

import (
	"os"
	"slices"

	"github.com/modfetch/modfetch/internal/listing"
)

// A followed link can give one file two names, such as man/x and share/man/x. A survey then
// uses one for all sources: the name that is wanted, or else the first that it meets.

// respellRecords renames the files in the site's records.
func (v *survey) respellRecords() {
	followsLinks := func(n neighbour) bool { return len(n.followed) > 0 }
	if len(v.branches.links()) == 0 && !slices.ContainsFunc(v.neighbours, followsLinks) {
		return
	}
	for _, r := range v.records() {
		for i := range r.versions {
			r.versions[i].files = v.respell(r.versions[i].files, func(name string) bool { return !v.isBehindNewLink(r, name) })
		}
	}
}

// records returns the source's record, and then those of its neighbours.
func (v *survey) records() []record {
	records := []record{v.placed}
	for _, n := range v.neighbours {
		records = append(records, n.record)
	}
	return records
}

// respell returns files with the survey's names for those that mayRename picks.
func (v *survey) respell(files listing.Listing, mayRename func(name string) bool) listing.Listing {
	if v.names == nil {
		v.locator, v.names = newLocator(), map[location]string{}
		v.learnNames(v.want.files)
		for _, r := range v.records() {
			for _, placed := range r.versions {
				v.learnNames(placed.files)
			}
		}
	}
	files = slices.Clone(files)
	for i, entry := range files {
		name := v.names[v.locator.entry(v.path(entry.Path))]
		if name != "" && name != entry.Path && v.want.files.Find(entry.Path) == nil && mayRename(entry.Path) {
			files[i].Path = name
		}
	}
	return listing.Sort(files)
}

func (v *survey) learnNames(files listing.Listing) {
	for _, entry := range files {
		if at := v.locator.entry(v.path(entry.Path)); v.names[at] == "" {
			v.names[at] = entry.Path
		}
	}
}

// isBehindNewLink reports whether the way to name has a link that r's source did not follow.
func (v *survey) isBehindNewLink(r record, name string) bool {
	for dir := listing.Parent(name); dir != ""; dir = listing.Parent(dir) {
		if target, err := os.Readlink(v.path(dir)); err == nil && !slices.Contains(r.followed, branch{dir, target}) {
			return true
		}
	}
	return false
}
