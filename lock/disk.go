package lock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/flathcl"
)

// Read reads the lock file at path. If there is none, the error matches
// fs.ErrNotExist.
func Read(path string) (*File, error) {
	data, err := flathcl.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Update replaces the lock file at path with the result of edit, and reports
// whether it wrote. A missing file counts as empty.
//
// Updates by any number of processes take turns, and each edit sees the result
// of the one before. One that waits behind a stopped process fails after the stall
// timeout. If the entries stay the same and the file needs no
// [Repairs], it is left alone. If all its lines end in CRLF, so do those of its
// replacement. Entries of kinds that this release does not know are kept.
func Update(ctx context.Context, path string, edit func(current *File) *File) (written bool, err error) {
	turn, err := atomicfile.Wait(ctx, path)
	if err != nil {
		return false, fmt.Errorf("writing %s: %w", path, err)
	}
	defer turn.End()

	current := New()
	old, err := flathcl.ReadFile(path)
	if err == nil {
		current, err = Parse(path, old)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	next := &File{entries: edit(current).all(), unknownKinds: current.unknownKinds}
	if slices.Equal(current.all(), next.all()) && !current.repairs.Needed() {
		return false, nil
	}
	data := withLineEndingsOf(old, next.Bytes())
	if err := checkReadable(data, next); err != nil {
		return false, fmt.Errorf("writing %s: %w", path, err)
	}
	err = turn.Replace(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("writing %s: %w", path, err)
	}
	return true, nil
}

// withLineEndingsOf gives text CRLF if every line of old has it, and if text then
// stays within the limit.
func withLineEndingsOf(old, text []byte) []byte {
	lf, crlf := []byte("\n"), []byte("\r\n")
	lines := bytes.Count(old, lf)
	usesCRLF := lines > 0 && lines == bytes.Count(old, crlf)
	if !usesCRLF || len(text)+bytes.Count(text, lf) > flathcl.MaxSize {
		return text
	}
	return bytes.ReplaceAll(text, lf, crlf)
}

// Check returns why the file could not be stored, if it could not: it is past a
// limit, or holds an entry which the format cannot.
func (f *File) Check() error { return checkReadable(f.Bytes(), f) }

// checkReadable keeps a good file from being replaced with one that is past a
// limit, or that holds an entry which the format cannot.
func checkReadable(data []byte, want *File) error {
	if len(data) > flathcl.MaxSize {
		return hint.With(
			getter.Errorf(getter.ErrLimit, "%d entries would take the lock file past its limit of %d MiB", len(want.all()), flathcl.MaxSize>>20),
			"spread the sources over several directories, each of which gets a lock file of its own")
	}
	got, err := Parse("the new text", data)
	if err == nil && !slices.Equal(got.all(), want.all()) {
		return getter.Errorf(getter.ErrInvalid, "an entry holds text that is not valid UTF-8")
	}
	return err
}
