// Package atomicfile replaces files so that readers see the old content or the
// new, and writers in any process take turns.
//
// A writer of NAME holds a lock on .NAME.guard and writes .NAME.tmp. One that takes
// long says who it is in .NAME.holder. All are gone when it ends. If it is killed, the
// lock dies with it, and the next writer or [Tidy] removes them.
package atomicfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/heartbeat"
	"github.com/modfetch/modfetch/internal/waiting"
)

const (
	guardSuffix = ".guard"
	tempSuffix  = ".tmp"
	noteSuffix  = ".holder"
)

// A Turn is the exclusive right to replace one file.
type Turn struct {
	path     string
	guard    *flock.Flock
	stopNote func()
}

func sibling(path, suffix string) string {
	dir, name := filepath.Split(path)
	return dir + "." + name + suffix
}

// Wait blocks until no other writer has a turn at path. It fails if that writer stalls.
func Wait(ctx context.Context, path string) (turn *Turn, err error) {
	err = waiting.For(ctx, func() (*waiting.Lock, error) {
		turn, err = try(path)
		if turn != nil || err != nil {
			return nil, fault.Disk(err)
		}
		return &waiting.Lock{Subject: path, NotePath: sibling(path, noteSuffix)}, nil
	})
	if _, stalled := errors.AsType[*waiting.StalledError](err); stalled {
		return nil, hint.With(err, "resume or end that process, and run again")
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return turn, err
}

// try returns nil if another writer has the turn.
func try(path string) (*Turn, error) {
	name := sibling(path, guardSuffix)
	// Through a link, the guard would be created elsewhere.
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		if err := os.Remove(name); err != nil {
			return nil, err
		}
	}
	guard, err := disk.TryLock(name)
	if guard == nil {
		return nil, err
	}
	return &Turn{path, guard, heartbeat.Start(sibling(path, noteSuffix))}, nil
}

// End gives up the turn.
func (t *Turn) End() {
	t.stopNote()
	// A killed writer may have left these.
	_ = os.Remove(sibling(t.path, noteSuffix))
	_ = os.Remove(sibling(t.path, tempSuffix))
	disk.RemoveLock(t.guard)
}

// Replace gives the file the content that write produces, and keeps its
// permissions. After an error the file is as it was.
func (t *Turn) Replace(write func(io.Writer) error) error { return t.replace(t.path, write, true) }

// Put is Replace for a file that can be generated again. If the file is new, Put does
// not wait for the disk, since a crash of the machine can then lose no earlier content.
func (t *Turn) Put(data []byte) error {
	_, err := os.Lstat(t.path)
	exists := err == nil
	return t.replace(t.path, func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	}, exists)
}

// replace writes the turn's temporary file, and renames it to target.
func (t *Turn) replace(target string, write func(io.Writer) error, waitForDisk bool) error {
	name := sibling(t.path, tempSuffix)
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Disk(err)
	}
	temp, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fault.Disk(err)
	}
	if old, err := os.Stat(t.path); err == nil {
		_ = temp.Chmod(old.Mode().Perm()) // Not every file system has modes.
	}
	err = write(temp)
	if err == nil && waitForDisk {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = disk.Rename(name, target)
	}
	return fault.Disk(err)
}

// Tidy removes what a killed writer of path left, if it can. It writes nothing
// when there is nothing to remove.
func Tidy(path string) {
	for _, suffix := range []string{guardSuffix, tempSuffix, noteSuffix} {
		if _, err := os.Lstat(sibling(path, suffix)); err != nil {
			continue
		}
		if turn, _ := try(path); turn != nil {
			turn.End()
		}
	}
}

// TidyAll calls Tidy for each name in dir that has leftovers and ends in ext.
func TidyAll(dir, ext string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, hidden := strings.CutPrefix(entry.Name(), ".")
		name = strings.TrimSuffix(name, filepath.Ext(name))
		if hidden && strings.HasSuffix(name, ext) {
			Tidy(filepath.Join(dir, name))
		}
	}
}
