package dedup

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// This file has the steps of Place for a job whose destination is a site.

// needsWholeDest reports whether the placement can be made only by replacing Dest.
func (p *Placement) needsWholeDest() bool {
	return p.File || p.Private || p.Module != nil || p.Clone != nil
}

func newJob(p *Placement) *job {
	j := &job{Placement: p, Dest: p.realDest()}
	if p.Err == nil && !p.needsWholeDest() {
		j.site = findSite(j.Dest, p.Owner, p.Keep.globs())
	}
	return j
}

// stateDir returns the state directory that holds the job's record.
func (j *job) stateDir() string {
	if j.site != nil {
		return j.site.stateDir()
	}
	return stateDirOf(j.Dest)
}

func errIsSite(dest string) error {
	return hint.With(fault.Errorf(ErrRefused, "%s was placed file by file, and cannot be replaced as a whole", dest),
		"uninstall it first with {}, or choose another destination", hint.Remove)
}

func (b *batch) inspectSite(ctx context.Context, j *job) error {
	want := j.Snapshot.entries()
	if err := j.site.checkNoState(j.wanted()); err != nil {
		return err
	}
	v, err := j.site.beginSurvey(j.Keep.globs())
	if err != nil {
		return err
	}
	v.digest, v.details = j.Snapshot.Digest(), j.Snapshot.details()
	if !j.site.isInside() && !isDir(j.Dest) {
		// Nothing can be kept yet, so the directory is swapped in whole.
		j.update = &update{survey: v}
		return b.inspectWhole(ctx, j)
	}
	isUnknown := len(v.placed.versions) == 0 && !v.isMerged()
	if err := v.read(ctx, want, isUnknown && !j.Force); errors.Is(err, errForeign) {
		return refusal(j.Dest, err)
	} else if err != nil {
		return err
	}
	if v.isMerged() && j.state.created != "" && j.state.created != j.state.dir {
		v.placed.dirs = slices.Insert(v.placed.dirs, 0, "") // Locking has made the destination.
	}
	return j.planUpdate(v, want)
}

func (j *job) planUpdate(v *survey, want listing.Listing) error {
	j.update = v.plan(want)
	if err := j.update.refusal(j.Force); err != nil || j.update.upToDate {
		return err
	}
	return j.update.checkDirs()
}

// isSwapped reports whether the site is not a directory yet, and so was not read.
func (u *update) isSwapped() bool { return u.dirs == nil }

// buildSite writes the whole new version under a temporary name.
func (b *batch) buildSite(ctx context.Context, j *job) (err error) {
	if j.update.upToDate {
		return nil
	}
	w := writer{store: b.store, snapshot: j.Snapshot, perm: writable}
	w.replaces, _ = os.Lstat(j.Dest) // On an error it is nil.
	j.temp = j.state.tempPath()
	written, err := w.unpack(ctx, j.temp, j.Snapshot.entries())
	switch {
	case err != nil:
		return err
	case j.update.isSwapped():
		j.update.want = written
	case !sameEntries(written, j.update.want):
		return j.planUpdate(j.update.survey, written) // Links could not be made.
	}
	return nil
}

// updateSite moves the new version in. Until that is done the record also names the
// earlier ones, so the next run knows every file that an interrupted one leaves.
func (b *batch) updateSite(ctx context.Context, j *job) error {
	b.siteTurn.Lock()
	defer b.siteTurn.Unlock()
	u, name := j.update, filepath.Base(j.site.record)
	placed := j.wanted()
	placed.files = u.want
	final := record{owner: u.owner, keep: u.keep, dirs: u.madeDirs(), versions: []version{placed}}
	slices.Sort(final.dirs)

	outcome := Kept
	if !u.upToDate {
		outcome = Copied
		if err := j.state.write(name, final.with(u.placed)); err != nil {
			return err
		}
		if err := b.moveInto(ctx, j); err != nil {
			return err
		}
		if err := u.sealDirs(); err != nil {
			return err
		}
	}
	if current, _ := os.ReadFile(j.site.record); !bytes.Equal(current, final.encode()) { // An unreadable one is written again.
		if err := j.state.write(name, final); err != nil {
			return err
		}
	}
	j.site.forgetEarlier()
	j.Outcome = outcome
	return nil
}

func (b *batch) moveInto(ctx context.Context, j *job) error {
	if j.update.isSwapped() {
		return b.store.swap(j.state, j.temp, j.Dest)
	}
	return j.update.apply(ctx, j.temp)
}

// with returns r with the versions and directories of an earlier record added.
func (r record) with(earlier record) record {
	newest := r.versions[0]
	others := slices.DeleteFunc(slices.Clone(earlier.versions), func(v version) bool { return v.digest == newest.digest && sameEntries(v.files, newest.files) })
	r.versions = append([]version{newest}, others...)
	r.dirs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.dirs, earlier.dirs))))
	return r
}

func (s *site) forgetEarlier() {
	for _, path := range s.earlierRecords() {
		_ = os.Remove(path) // Its directory may not be writable.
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
	claims := map[string]claim{}
	add := func(path string, mine claim) {
		for name := range ancestors(path) {
			theirs, isTaken := claims[name]
			if !isTaken {
				claims[name] = mine
				mine = claim{job: mine.job}
				continue
			}
			bothDirs := mine.entry == nil && theirs.entry == nil
			sameFile := mine.entry != nil && theirs.entry != nil && mine.entry.Kind == theirs.entry.Kind && mine.entry.Sum == theirs.entry.Sum
			if mine.isWhole || theirs.isWhole || !bothDirs && !sameFile {
				err := hint.With(fault.Errorf(ErrRefused, "two sources both have %s", name), "leave it out of one of them, or give one another destination")
				mine.job.Err, theirs.job.Err = err, err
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
		// Jobs that spell one directory differently have the same state.
		top := j.state.workspace()
		for i, entry := range j.update.want {
			if !j.update.keep.cover(entry.Path) {
				add(filepath.Join(top, filepath.FromSlash(entry.Path)), claim{job: j, entry: &j.update.want[i]})
			}
		}
	}
	b.failGroups()
}

// verifySite compares a site with its snapshot. It trusts no record, so only the globs that
// it is given count.
func (s *Store) verifySite(ctx context.Context, at *site, digest Digest, keep globs) error {
	placed, _ := at.readRecord() // The store may have the listing.
	var recorded version
	if i := slices.IndexFunc(placed.versions, func(v version) bool { return v.digest == digest }); i >= 0 {
		recorded = placed.versions[i]
	}
	want := recorded
	if snapshot, err := s.Open(digest); err == nil {
		defer snapshot.Close()
		want = version{files: snapshot.entries(), details: snapshot.details()}
	}
	if want.contents().Digest() != string(digest) {
		return &Drift{}
	}
	if matchesWithoutLinks(recorded.files, want) {
		want.files = recorded.files
	}
	v := &survey{site: at, keep: keep, details: want.details}
	if at.isMerged() && want.details != nil {
		// Only the records tell which directories were made for the source.
		v.placed.dirs = placed.dirs
		if err := v.readNeighbours(); err != nil {
			return err
		}
	}
	if err := v.read(ctx, want.files, false); err != nil {
		return err
	}
	diff := compare(without(v.files, keep.cover), without(want.files, keep.cover), func(name string) bool { return at.isMerged() || isLitter(name) })
	diff.litter = nil
	diff.addDetails(at.dest, want.details, v.setsModeOf)
	if diff.none() {
		return nil
	}
	return diff.drift()
}
