// Package relock brings a directory's lock file up to date after a run.
//
// Manifests own a lock file's source entries and Terraform roots its package
// entries, so both can share a directory. A run that failed in part adds what
// worked, and removes nothing.
package relock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/lock"
)

// Load reads dir's lock file, which is empty if there is none.
func Load(dir string) (*lock.File, error) {
	file, err := lock.Read(filepath.Join(dir, lock.FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return lock.New(), nil
	}
	return file, err
}

// Check returns why next could not take the place of old, if it could not. It is
// for before anything is placed.
func Check(old, next *lock.File) error {
	if len(lock.Diff(old, next)) == 0 {
		return nil
	}
	if err := next.Check(); err != nil {
		return fmt.Errorf("%s cannot be written: %w", lock.FileName, err)
	}
	return nil
}

// An Outcome tells what became of a lock file.
type Outcome struct {
	Changes  []lock.Change
	Written  bool
	Warnings []string
}

// Write turns dir's lock file, which was old when the run began, into next.
//
// It goes on after ctx has ended, since what was placed should be recorded even if the
// run was interrupted.
func Write(ctx context.Context, dir string, old, next *lock.File) (Outcome, error) {
	path := filepath.Join(dir, lock.FileName)
	changes := lock.Diff(old, next)
	if len(changes) == 0 && !old.Repairs().Needed() {
		atomicfile.Tidy(path)
		return Outcome{}, nil
	}
	// Another process may have written the file since old was read.
	written, err := lock.Update(context.WithoutCancel(ctx), path, func(current *lock.File) *lock.File { return Apply(current, changes) })
	switch {
	case err == nil:
		return Outcome{Changes: changes, Written: written, Warnings: describeRepairs(old.Repairs())}, nil
	case len(changes) == 0:
		// The file still describes what was placed, as in a read-only checkout.
		return Outcome{Warnings: append(Unrepaired(old), lock.FileName+" stays in its old form: "+err.Error())}, nil
	default:
		return Outcome{}, err
	}
}

// KeepDropped returns next with the entries of old that it lacks.
func KeepDropped(old, next *lock.File) *lock.File {
	entries := byKey(old)
	maps.Copy(entries, byKey(next))
	return lock.New(slices.Collect(maps.Values(entries))...)
}

// Apply returns a file with changes that were worked out from an earlier state of it.
func Apply(file *lock.File, changes []lock.Change) *lock.File {
	entries := byKey(file)
	for _, change := range changes {
		next := change.New
		if next == (lock.Entry{}) {
			next = change.Old
			next.Environments = ""
		}
		// A run in another environment may have begun to use the entry meanwhile.
		added := without(entries[next.Key()].Environments, change.Old.Environments)
		next.Environments = union(next.Environments, added)
		entries[next.Key()] = next
		if change.New == (lock.Entry{}) && added == "" {
			delete(entries, next.Key())
		}
	}
	return lock.New(slices.Collect(maps.Values(entries))...)
}
