package stackdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
)

// OwnDir is the path, from a stack, of the directory for modfetch's own files. Terragrunt
// looks for no unit in a directory of that name.
const OwnDir = config.StackDir + "/" + config.CacheDir

const stagingDir = OwnDir + "/staging"

// A Writer changes the generated directories of one stack. No link leads it out of that stack.
type Writer struct {
	top  string
	root *os.Root
	turn *atomicfile.Turn
}

// NewWriter waits until no other process writes to the stack in the absolute directory top.
func NewWriter(ctx context.Context, top string) (*Writer, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	w := &Writer{top: top, root: root}
	if err = fault.Disk(root.MkdirAll(OwnDir, 0o777)); err == nil {
		w.turn, err = atomicfile.Wait(ctx, filepath.Join(top, stagingDir))
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return w, nil
}

// Close lets the next process write.
func (w *Writer) Close() {
	_ = w.root.RemoveAll(stagingDir) // The next writer tries again.
	w.turn.End()
	_ = w.root.Close() // Nothing was written through it that is still open.
}

// A move renames a file. Both are paths from the stack.
type move struct{ from, to string }

// Write makes files the generated content of the absolute directory dir. If it fails,
// dir has the files that it had.
func (w *Writer) Write(dir string, files Files) error {
	inside, err := filepath.Rel(w.top, dir)
	if err != nil {
		return err
	}
	if err := errors.Join(w.root.RemoveAll(stagingDir), w.root.Mkdir(stagingDir, 0o777)); err != nil {
		return fault.Disk(err)
	}
	d := Compare(dir, files)
	var moves []move
	for i, name := range slices.Concat(d.Stale, d.Outdated) {
		// A directory in a file's place is not ours to move. If it is in the way, the write fails.
		if info, err := w.root.Lstat(filepath.Join(inside, name)); err == nil && !info.IsDir() {
			moves = append(moves, move{filepath.Join(inside, name), filepath.Join(stagingDir, "old"+strconv.Itoa(i))})
		}
	}
	for i, name := range d.Outdated {
		staged, mode := filepath.Join(stagingDir, "new"+strconv.Itoa(i)), fs.FileMode(0o666)
		if perm := d.files[name].Mode; perm != 0 {
			mode = perm | 0o600 // A secret in a local source stays as private as it was.
		}
		if err := w.root.WriteFile(staged, d.files[name].Data, mode); err != nil {
			return fault.Disk(err)
		}
		moves = append(moves, move{staged, filepath.Join(inside, name)})
	}
	for i, next := range moves {
		if err := w.move(next); err != nil {
			for _, done := range slices.Backward(moves[:i]) {
				err = errors.Join(err, w.move(move{done.to, done.from}))
			}
			return fault.Disk(err)
		}
	}
	return nil
}

// move makes the directories that the file needs, and removes those that it leaves empty.
func (w *Writer) move(m move) error {
	if err := w.root.MkdirAll(filepath.Dir(m.to), 0o777); err != nil {
		return err
	}
	if err := w.root.Rename(m.from, m.to); err != nil {
		return err
	}
	for dir := filepath.Dir(m.from); dir != filepath.FromSlash(stagingDir); dir = filepath.Dir(dir) {
		if info, err := w.root.Lstat(dir); err != nil || !info.IsDir() || dir == "." || w.root.Remove(dir) != nil {
			break
		}
	}
	return nil
}
