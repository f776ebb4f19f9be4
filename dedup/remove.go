package dedup

import (
	"context"
	"errors"
	"os"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// Placed reports whether Place made dest. It may have been edited since.
func Placed(dest string) bool {
	_, linked := readLink(dest)
	return linked || !isMissing(dest) && !isMissing(recordOf(dest)) || isRecordedSite(dest)
}

// A Removal asks for one destination to be removed.
type Removal struct {
	// Dest is an absolute path. If it is gone already, only its record is removed.
	Dest string
	// Force removes Dest although Place did not make it, or it was edited since.
	// Without it that fails with [ErrRefused].
	Force bool

	// Warning names the files that were added to a private copy and removed with it, if
	// there were any.
	Warning string
	Err     error

	// owner names the merged source to remove.
	owner string
	// keepsDir leaves Dest itself, since a link of the user's leads to it.
	keepsDir bool
	// kept is what the record said belongs to the user.
	kept *Keep
}

// Remove removes each destination in one step, with its record and with a shared
// copy that nothing else links to. One that was placed file by file is removed in the
// same way, and what belongs to the user stays.
func Remove(ctx context.Context, removals ...*Removal) {
	dirs, sites := make([]string, len(removals)), make([]*site, len(removals))
	for i, r := range removals {
		dirs[i], sites[i] = stateDirOf(r.Dest), r.site()
		if sites[i] != nil {
			dirs[i] = sites[i].stateDir()
		}
	}
	held, err := lockStateDirs(ctx, dirs)
	var reader inspector
	for i, r := range removals {
		r.Err = err
		if err == nil {
			r.Err = fault.Disk(r.remove(ctx, &reader, sites[i], held.states[dirs[i]]))
		}
	}
	tidy(ctx, held.release(), held)
}

func (r *Removal) remove(ctx context.Context, reader *inspector, at *site, in *stateDir) error {
	switch {
	case in.err != nil:
		return in.err
	case at != nil:
		return r.removeFromSite(ctx, at, in)
	case isRecordedSite(r.Dest):
		return errIsSite(r.Dest) // Another run has just made it one.
	}
	found, err := reader.inspectDest(ctx, r.Dest, version{})
	if err != nil {
		return err
	}
	if found.refusal != nil && !r.Force && !holdsRecordedSnapshot(ctx, r.Dest) {
		return found.refusal
	}
	temp := in.tempPath()
	if !isMissing(r.Dest) {
		if err := disk.Rename(r.Dest, temp); err != nil {
			return err
		}
	}
	_ = disk.RemoveAll(temp) // The next run tries again.
	if found.link != nil {
		in.noteUnlinked(*found.link)
	}
	r.Warning = found.lossWarning(r.Dest)
	return errors.Join(os.RemoveAll(in.path(recordName(r.Dest))), os.RemoveAll(siteBeside(r.Dest).record))
}
