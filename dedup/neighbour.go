package dedup

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// This file has what concerns several sources that are merged into one directory.

// A neighbour is another source that is merged into a site.
type neighbour struct {
	record
	// next has what it will have at some paths once the batch is placed, or nil for nothing.
	next map[string]*listing.Entry
	// nextDirs, unless nil, are all the directories that it will then have.
	nextDirs map[string]bool
}

func (v *survey) readNeighbours() error {
	records, damaged, err := mergedRecords(v.dest)
	v.damaged = damaged
	for _, r := range records {
		if r.owner != v.owner {
			v.neighbours = append(v.neighbours, neighbour{record: r})
		}
	}
	return err
}

// readWholeRecord is for a merged site that was placed as one source's before. If this is
// that very version, it takes the record over. Otherwise what that keeps is still the user's.
func (v *survey) readWholeRecord() {
	whole, _ := siteInside(v.dest).readRecord() // One that cannot be read names nothing.
	if len(v.placed.versions) == 0 && whole.holds(v.want) {
		whole.versions = whole.versions[:1]
		whole.dirs = append([]string{""}, slices.Sorted(maps.Keys(v.want.dirs()))...)
		v.placed, v.wasWhole = whole, true
	} else if len(whole.keep) > 0 {
		v.neighbours = append(v.neighbours, neighbour{record: record{owner: v.dest, keep: whole.keep}})
	}
}

// isSharedFile reports whether another source has a file at name.
func (v *survey) isSharedFile(name string) bool { return v.rivalAt(name, nil) != "" }

// rivalAt returns another source that has a file at name which is not wanted, or "".
func (v *survey) rivalAt(name string, wanted *listing.Entry) (owner string) {
	for _, n := range v.neighbours {
		entry, changes := n.next[name]
		if !changes {
			entry = n.find(name)
		}
		if entry != nil && !isSame(entry, wanted) {
			return n.owner
		}
	}
	return ""
}

// isSharedDir reports whether dir was made for a neighbour too.
func (v *survey) isSharedDir(dir string) bool {
	return slices.ContainsFunc(v.neighbours, func(n neighbour) bool { return n.hasMade(dir) })
}

// isNeededDir reports whether a neighbour will have dir once the batch is placed.
func (v *survey) isNeededDir(dir string) bool {
	return slices.ContainsFunc(v.neighbours, func(n neighbour) bool {
		if n.nextDirs == nil || dir == "" {
			return n.hasMade(dir)
		}
		return n.nextDirs[dir]
	})
}

// expect notes that the same batch gives the source owner another version. The two may then
// hand a file over, or change one that they share. It reports whether they do.
func (v *survey) expect(owner string, wanted version) bool {
	i := slices.IndexFunc(v.neighbours, func(n neighbour) bool { return n.owner == owner })
	if i < 0 {
		i = len(v.neighbours)
		v.neighbours = append(v.neighbours, neighbour{record: record{owner: owner}})
	}
	n := &v.neighbours[i]
	if n.holds(wanted) || len(n.versions)+len(v.placed.versions) == 0 {
		return false
	}
	n.next, n.nextDirs = map[string]*listing.Entry{}, wanted.dirs()
	next := v.respell(wanted.files, func(string) bool { return true })
	for _, placed := range v.placed.versions {
		for _, entry := range placed.files {
			if theirs := next.Find(entry.Path); theirs != nil && n.find(entry.Path) == nil {
				n.next[entry.Path] = theirs
			}
		}
	}
	for _, placed := range n.versions {
		var released listing.Listing
		for _, entry := range placed.files {
			theirs := next.Find(entry.Path)
			concernsUs := v.want.files.Find(entry.Path) != nil || v.placed.find(entry.Path) != nil
			if concernsUs && !isSame(&entry, theirs) && !n.keep.cover(entry.Path) {
				n.next[entry.Path] = theirs
				released = append(released, entry)
			}
		}
		if len(released) > 0 {
			v.placed.versions = append(v.placed.versions, version{files: released})
		}
	}
	return len(n.next) > 0
}

// introduceNeighbours tells each merged job of the others in its directory.
func (b *batch) introduceNeighbours() {
	// Jobs that spell one directory differently have the same state.
	byState := map[*stateDir][]*job{}
	for _, j := range b.jobs {
		if j.Err == nil && j.Owner != "" {
			byState[j.state] = append(byState[j.state], j)
		}
	}
	for _, jobs := range byState {
		for _, j := range jobs {
			j.neighbours = slices.DeleteFunc(slices.Clone(jobs), func(other *job) bool { return other == j })
		}
	}
}

// failClashingMerges fails the merged jobs that want one path for different things, or a
// path that another job's destination needs.
func (b *batch) failClashingMerges() {
	if !slices.ContainsFunc(b.jobs, func(j *job) bool { return j.Owner != "" }) {
		return
	}
	// A claim without an entry is for a directory, which any number of jobs may share.
	type claim struct {
		job     *job
		entry   *listing.Entry
		isWhole bool
	}
	locator, claims := newLocator(), map[location]claim{}
	add := func(path string, mine claim) {
		for name := range ancestors(path) {
			at := locator.entry(name)
			theirs, isTaken := claims[at]
			if !isTaken {
				claims[at] = mine
				mine = claim{job: mine.job}
				continue
			}
			bothDirs := mine.entry == nil && theirs.entry == nil
			if mine.isWhole || theirs.isWhole || !bothDirs && !isSame(mine.entry, theirs.entry) {
				failClash(mine.job, theirs.job, name)
			}
			return
		}
	}
	for _, j := range b.jobs {
		if j.Err != nil {
			continue
		}
		if j.Owner == "" {
			add(j.Dest, claim{job: j, isWhole: true})
			continue
		}
		files := j.update.want.files
		for i, entry := range files {
			if !j.update.keep.cover(entry.Path) {
				add(filepath.Join(j.Dest, filepath.FromSlash(entry.Path)), claim{job: j, entry: &files[i]})
			}
		}
	}
	b.failGroups()
}

func failClash(a, b *job, path string) {
	err := hint.With(fault.Errorf(ErrRefused, "two sources both have %s", path), "leave it out of one of them, or give one another destination")
	if a == b {
		err = hint.With(fault.Errorf(ErrRefused, "through a link, two paths of the source are both %s", path), "leave one out with {}", hint.Exclude)
	}
	a.Err, b.Err = err, err
}
