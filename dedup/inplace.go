package dedup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/warning"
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

// branchStateDirs returns the further state directories in which the job's site is built.
func (j *job) branchStateDirs() (dirs []string) {
	if j.site == nil {
		return nil
	}
	v, err := j.site.beginSurvey(j.wanted(), j.Keep.globs())
	if err != nil {
		return nil // Inspecting it gives the error.
	}
	for branch := range v.parts() {
		dirs = append(dirs, j.site.stateDirFor(branch))
	}
	return dirs
}

func (b *batch) inspectSite(ctx context.Context, j *job) error {
	if err := j.site.checkNoState(j.wanted()); err != nil {
		return err
	}
	v, err := j.site.beginSurvey(j.wanted(), j.Keep.globs())
	if err != nil {
		return err
	}
	if !j.site.isInside() && !isDir(j.Dest) {
		// Nothing can be kept yet, so the directory is swapped in whole.
		j.update = &update{survey: v}
		return b.inspectWhole(ctx, j)
	}
	for _, other := range j.neighbours {
		if v.expect(other.Owner, other.wanted()) {
			j.partners = append(j.partners, other)
		}
	}
	isUnknown := len(v.placed.versions) == 0 && !v.isMerged()
	if err := v.read(ctx, isUnknown && !j.Force); errors.Is(err, errForeign) {
		return cmp.Or(checkNotMerged(j.Dest), refusal(j.Dest, err))
	} else if err != nil {
		return err
	}
	if v.isMerged() && j.state.created != "" && j.state.created != j.state.dir {
		v.placed.dirs = slices.Insert(v.placed.dirs, 0, "") // Locking has made the destination.
	}
	return j.planUpdate(v)
}

func (j *job) planUpdate(v *survey) error {
	j.update = v.plan()
	if j.update.refusal(false) != nil {
		if err := v.checkMayForce(); err != nil {
			return err
		}
	}
	if err := cmp.Or(j.update.refusal(j.Force), j.checkGuess()); err != nil || j.update.upToDate {
		return err
	}
	return j.update.checkDirs()
}

// checkMayForce refuses a site in which a force could remove what the user has asked to keep.
func (v *survey) checkMayForce() error {
	switch {
	case v.isMerged():
		return nil
	case v.isRecordDamaged() && len(v.keep) == 0:
		return hint.With(v.errDamaged(), "name it again with {}, or delete that record", hint.Keep)
	default:
		return checkNotMerged(v.dest)
	}
}

func (v *survey) errDamaged() error {
	return fault.Errorf(ErrRefused, "%s is damaged, so what to keep is not known", v.record)
}

// isSwapped reports whether the site is not a directory yet, and so was not read.
func (u *update) isSwapped() bool { return u.dirs == nil }

// buildSite writes the whole new version under a temporary name.
func (b *batch) buildSite(ctx context.Context, j *job) error {
	if j.update.upToDate {
		return nil
	}
	w := writer{store: b.store, snapshot: j.Snapshot, perm: writable}
	w.replaces, _ = os.Lstat(j.Dest) // On an error it is nil.
	j.staged = map[string]string{}
	u := j.update
	if len(u.branches) > 0 {
		return b.buildBranches(ctx, j, w)
	}
	j.staged[""] = j.state.tempPath()
	written, err := w.unpack(ctx, j.staged[""], u.want.files)
	if err != nil || sameEntries(written, u.want.files) {
		return err
	}
	// Links could not be made, and copies have taken their place.
	u.want.files = written
	if u.isSwapped() {
		return nil
	}
	return j.planUpdate(u.survey)
}

// buildBranches writes each part of the new version on the file system that it is for.
func (b *batch) buildBranches(ctx context.Context, j *job, w writer) error {
	for branch, files := range j.update.parts() {
		if !slices.ContainsFunc(files, func(entry listing.Entry) bool { return j.update.mustWrite(&entry) }) {
			continue
		}
		state := b.held.states[j.site.stateDirFor(branch)]
		if state == nil {
			return errAppeared(j.site.path(branch))
		}
		if state.err != nil {
			return state.err
		}
		j.staged[branch] = state.tempPath()
		w.replaces, _ = os.Stat(j.site.path(branch)) // On an error it is nil.
		if err := w.tree(ctx, j.staged[branch], files); err != nil {
			return err
		}
	}
	return nil
}

// updateSite moves the new version in. Until that is done the record also names the
// earlier ones, so the next run knows every file that an interrupted one leaves.
func (b *batch) updateSite(ctx context.Context, j *job) error {
	b.siteTurn.Lock()
	defer b.siteTurn.Unlock()
	u, name := j.update, filepath.Base(j.site.record)
	final := record{
		versions: []version{u.want}, keep: u.keep,
		owner: u.owner, address: j.GuessedFrom, dirs: u.madeDirs(), followed: u.branches.links(),
	}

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
	u.forgetEarlier()
	j.warnOfGuess()
	if len(u.restored) > 0 {
		const most = 5
		j.warn(warning.FilesRestored, "restored what had been deleted from "+j.Dest+": "+enumerate(u.restored, most))
	}
	j.Outcome = outcome
	return nil
}

func (b *batch) moveInto(ctx context.Context, j *job) error {
	if j.update.isSwapped() {
		return b.store.swap(j.state, j.staged[""], j.Dest)
	}
	return j.update.apply(ctx, j.staged)
}

// with returns the record of an update from earlier to r that is under way.
func (r record) with(earlier record) record {
	newest := r.versions[0]
	others := slices.DeleteFunc(slices.Clone(earlier.versions), func(v version) bool { return v.digest == newest.digest && sameEntries(v.files, newest.files) })
	r.versions = append([]version{newest}, others...)
	r.dirs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.dirs, earlier.dirs))))
	r.updating, r.address = true, cmp.Or(earlier.address, r.address)
	return r
}

// forgetEarlier removes the records whose place the site's has taken.
func (v *survey) forgetEarlier() {
	paths := v.earlierRecords()
	if whole := siteInside(v.dest); v.wasWhole {
		paths = append(whole.earlierRecords(), whole.record)
	}
	for _, path := range paths {
		_ = os.Remove(path) // Its directory may not be writable.
	}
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
	v := &survey{site: at, want: want, keep: keep, placed: placed}
	// Only the records tell which directories were made for the source.
	if at.isMerged() && want.details != nil {
		if err := v.readNeighbours(); err != nil {
			return err
		}
	}
	v.branches = v.findBranches()
	if err := v.read(ctx, false); err != nil {
		return err
	}
	diff := compare(without(v.files, keep.cover), without(want.files, keep.cover), func(name string) bool { return at.isMerged() || isLitter(name) })
	diff.litter = nil
	diff.addDetails(v.tree(), want.details)
	if diff.none() {
		return nil
	}
	return diff.drift()
}
