package dedup

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
)

// swap puts what is at temp in the place of dest. What was there is left at
// temp, or is gone.
func (s *Store) swap(in *stateDir, temp, dest string) error {
	if isMissing(dest) {
		return disk.Rename(temp, dest)
	}
	if s.exchange(temp, dest) == nil {
		return nil
	}
	// Without an atomic exchange, dest is absent between two renames. If the run
	// is killed there, the next one moves the old version back.
	aside := in.path(filepath.Base(dest) + oldSuffix)
	if filepath.Dir(dest) == in.dir {
		aside = in.tempPath() // A shared copy is made anew instead.
	}
	if err := disk.Rename(dest, aside); disk.Busy(err) {
		return hint.With(err, "it is a mount point, or in use; close what uses it, or name a directory inside it as the destination")
	} else if err != nil {
		return err
	}
	if err := disk.Rename(temp, dest); err != nil {
		return errors.Join(err, disk.Rename(aside, dest))
	}
	_ = os.Rename(aside, temp) // Otherwise the next run removes it.
	return nil
}
