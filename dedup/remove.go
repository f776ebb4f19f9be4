package dedup

import (
	"context"
	"os"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// Placed reports whether Place made dest. It may have been edited since.
func Placed(dest string) bool {
	_, linked := readLink(dest)
	return linked || !isMissing(dest) && !isMissing(recordOf(dest))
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
}

// Remove removes each destination in one step, with its record and with a shared
// copy that nothing else links to.
func Remove(ctx context.Context, removals ...*Removal) {
	var dirs []string
	for _, r := range removals {
		dirs = append(dirs, stateDirOf(r.Dest))
	}
	held, err := lockStateDirs(ctx, dirs)
	var reader inspector
	for _, r := range removals {
		r.Err = err
		if err == nil {
			r.Err = fault.Disk(r.remove(ctx, &reader, held.states[stateDirOf(r.Dest)]))
		}
	}
	tidy(ctx, held.release(), held)
}

func (r *Removal) remove(ctx context.Context, reader *inspector, in *stateDir) error {
	if in.err != nil {
		return in.err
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
	_ = os.RemoveAll(temp) // The next run tries again.
	if found.link != nil {
		in.noteUnlinked(*found.link)
	}
	r.Warning = found.lossWarning(r.Dest)
	return os.RemoveAll(in.path(recordName(r.Dest)))
}
