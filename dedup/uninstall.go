package dedup

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/warning"
)

// Uninstall removes what each placement placed, and sets Outcome or Err. It reads their
// Dest, FollowLink, Owner, GuessedFrom and Force. Unlike [Remove] it never touches a
// destination that Place did not make: the error then matches [fs.ErrNotExist] and [ErrRefused].
//
// Without an Owner, a directory into which one source is merged loses that source.
func (s *Store) Uninstall(ctx context.Context, placements ...*Placement) {
	for _, p := range placements {
		if p.Err == nil {
			p.Err = fault.Disk(s.uninstall(ctx, p))
		}
	}
}

func (s *Store) uninstall(ctx context.Context, p *Placement) error {
	dest := p.Dest
	if p.FollowLink {
		dest = followUserLinks(dest)
	}
	removal := &Removal{Dest: dest, Force: p.Force, owner: p.Owner, keepsDir: dest != p.Dest}
	if isMissing(dest) {
		p.Outcome = Removed
		p.warn(warning.NotRemoved, dest+" does not exist")
		if !isMissing(stateDirOf(dest)) {
			Remove(ctx, &Removal{Dest: dest}) // Its record and shared copy may be left.
		}
		return nil
	}
	// Merged sources come first, since removing the whole would take them along.
	if p.Owner != "" || !Placed(dest) || checkNotMerged(dest) != nil {
		merged, err := chooseOwner(dest, p.Owner)
		if err == nil && !p.Force {
			err = merged.checkRemovalOf(p.GuessedFrom, dest)
		}
		if err != nil {
			return err
		}
		removal.owner = merged.owner
	}
	checked := &Placement{Dest: dest, Owner: removal.owner}
	if s.Check(checked); checked.Err != nil {
		return checked.Err
	}
	if Remove(ctx, removal); removal.Err != nil {
		return removal.Err
	}
	p.Outcome = Removed
	if removal.Warning != "" {
		p.warn(warning.FilesRemoved, removal.Warning)
	}
	if removal.owner == "" && isPopulated(dest) && removal.kept != nil {
		p.warn(warning.NotRemoved, "what belongs to you stays in "+dest+": "+strings.Join(removal.kept.Globs, ", "))
	}
	return nil
}

// chooseOwner returns the record of owner in dir. The default is the only source there.
func chooseOwner(dir, owner string) (record, error) {
	records, damaged, err := mergedRecords(dir)
	if err != nil {
		return record{}, err
	}
	var names []string
	for _, rec := range records {
		if rec.owner == owner || owner == "" && len(records) == 1 && damaged == "" {
			return rec, nil
		}
		names = append(names, strconv.Quote(rec.owner))
	}
	slices.Sort(names)
	const most = 20
	switch {
	case damaged != "" && (len(names) == 0 || damaged == mergedSite(dir, owner).record):
		return record{}, hint.With(fault.Errorf(ErrRefused, "%s is damaged, so what was merged is not known", damaged), "install the source again, and then remove it")
	case len(names) > 0 && owner == "":
		return record{}, hint.With(fault.Errorf(fault.ErrInvalid, "several sources are merged into %s: %s", dir, enumerate(names, most)), "choose one with {}", hint.Name)
	case len(names) > 0:
		return record{}, notPlacedError{fault.Errorf(ErrRefused, "%q is not among the sources that are merged into %s: %s", owner, dir, enumerate(names, most))}
	case owner != "":
		return record{}, notPlacedError{fault.Errorf(ErrRefused, "no source is merged into %s", dir)}
	default:
		return record{}, hint.With(notPlacedError{fault.Errorf(ErrRefused, "modfetch has no record of placing %s", dir)}, "check the path, or delete it yourself")
	}
}

type notPlacedError struct{ error }

func (e notPlacedError) Unwrap() error      { return e.error }
func (notPlacedError) Is(target error) bool { return target == fs.ErrNotExist }

// site returns nil for a destination that is removed as a whole.
func (r *Removal) site() *site {
	if r.owner == "" && !isDir(r.Dest) {
		return nil
	}
	found := findSite(r.Dest, r.owner, nil)
	if found == nil && r.keepsDir {
		return siteBeside(r.Dest)
	}
	return found
}

// removeFromSite removes the source's files, and its record last.
func (r *Removal) removeFromSite(ctx context.Context, at *site, in *stateDir) error {
	v, err := at.beginSurvey(version{}, nil)
	if err == nil {
		err = v.read(ctx, false)
	}
	if err != nil {
		return err
	}
	if v.isRecordDamaged() {
		return hint.With(v.errDamaged(), "install the source again, and then remove it")
	}
	u := v.plan()
	if err := u.refusal(r.Force); err != nil {
		return err
	}
	if err := u.checkDirs(); err != nil {
		return err
	}
	if err := u.apply(ctx, nil); err != nil {
		return err
	}
	switch {
	case r.keepsDir || !u.ownsDir(""):
	case at.isMerged():
		in.created = r.Dest // It then goes with its state directory, if both are empty.
	case !at.isInside():
		_ = os.Remove(r.Dest) // It stays if something in it is kept.
	}
	if len(u.keep) > 0 {
		r.kept = &Keep{Globs: u.keep}
	}
	v.forgetEarlier()
	return os.RemoveAll(at.record)
}
