package dedup

import (
	"cmp"
	"slices"

	"github.com/modfetch/modfetch/internal/listing"
)

// Working packages that lack their unused directories link to few files, and their shared
// copy holds only those. It never loses a file, since destinations of other runs may link to
// it. Its record lists the whole copy too, from which the digest can be checked.

// neededPart returns the files that the copy must hold, of those that a whole one has.
func (c *sharedCopy) neededPart(whole listing.Listing) listing.Listing {
	needsAll := func(j *job) bool { return j.Module == nil || j.Module.keepsAllDirs(c.snapshot.entries()) }
	if c.cached || slices.ContainsFunc(c.users, needsAll) {
		return whole
	}
	needed := map[string]bool{}
	if rec, _ := readRecord(c.path() + filesSuffix); len(rec.versions) > 0 { // An unreadable one has no versions.
		for _, entry := range rec.versions[0].files {
			needed[entry.Path] = true
		}
	} else if !isMissing(c.path()) || !isMissing(c.path()+linksSuffix) {
		return whole // Nobody knows what the others link to.
	}
	for _, j := range c.users {
		for _, name := range sharedLinks(c.snapshot.Digest(), j.layout) {
			needed[name] = true
		}
	}
	return without(whole, func(name string) bool { return !needed[name] })
}

// wholeCopy returns the files that a shared copy has if it is whole. The record must have a version.
func (r record) wholeCopy() listing.Listing {
	return slices.MaxFunc(r.versions, func(a, b version) int { return cmp.Compare(len(a.files), len(b.files)) }).files
}
