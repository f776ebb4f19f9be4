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
	return linked || !missing(dest) && !missing(recordOf(dest))
}

// A Removal asks for one destination to be removed.
type Removal struct {
	// Dest is an absolute path. One that is gone already loses its record.
	Dest string
	// Force removes Dest although Place did not make it, or it was edited since.
	// Without it that fails with [ErrRefused].
	Force bool

	// Warnings name the files that were added to a private copy, and went with it.
	Warnings []string
	Err      error
}

// Remove removes each destination in one step, with its record and with a shared
// copy that nothing else links to.
func Remove(ctx context.Context, removals ...*Removal) {
	var dirs []string
	for _, r := range removals {
		dirs = append(dirs, stateOf(r.Dest))
	}
	held, err := lockStates(ctx, dirs)
	var reader examiner
	var linked []string
	for _, r := range removals {
		if r.Err = err; err != nil {
			continue
		}
		found, err := remove(ctx, &reader, held[stateOf(r.Dest)], r.Dest, r.Force)
		if r.Err = fault.Disk(err); err == nil && found.link != nil && !found.link.cached {
			linked = append(linked, found.link.dir)
		}
		if err == nil {
			r.Warnings = found.lossWarnings(r.Dest)
		}
	}
	unlinked := held.release()
	tidy(ctx, append(linked, unlinked...), held)
}

func remove(ctx context.Context, reader *examiner, in *state, dest string, force bool) (finding, error) {
	if in.err != nil {
		return finding{}, in.err
	}
	found, err := reader.destination(ctx, dest, version{})
	if err != nil {
		return found, err
	}
	if found.refusal != nil && !force && !holdsRecordedSnapshot(ctx, dest) {
		return found, found.refusal
	}
	temp := in.tempPath()
	if !missing(dest) {
		if err := disk.Rename(dest, temp); err != nil {
			return found, err
		}
	}
	_ = os.RemoveAll(temp) // The next run tries again.
	return found, os.RemoveAll(in.path(recordName(dest)))
}
