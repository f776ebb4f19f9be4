package plan

import (
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
)

// unpackingOf checks how a request wants its package unpacked.
func unpackingOf(request Request) (unpack.Options, error) {
	options, err := unpack.New(request.Unpack)
	if err == nil && options.String() != "" && (request.Package || request.Module != nil) {
		err = getter.Errorf(getter.ErrInvalid, "a whole package is placed as Terraform places it, and takes no options of unpacking")
	}
	return options, err
}

// KeepsPin reports whether the task must keep to the pin that its lock has for other
// options of unpacking.
func (t Task) KeepsPin() bool { return t.key.keepsPin }

// sourcesOf returns a function that maps each source of file to its first entry.
func sourcesOf(file *lock.File) func() map[string]lock.Entry {
	return sync.OnceValue(func() map[string]lock.Entry {
		first := map[string]lock.Entry{}
		for _, entry := range file.Entries() {
			if _, found := first[entry.Source]; !found && !entry.Package && entry.Digest != "" && entry.Pin != "" {
				first[entry.Source] = entry
			}
		}
		return first
	})
}

// withLockedPin gives a task that has no lock entry the pin of its source, if that is
// locked with other options of unpacking. Choosing other files is no update.
func (x *Index) withLockedPin(getters remote.Getters, task Task) Task {
	if task.Err != nil || task.Locked != (lock.Entry{}) || task.Request.Update || task.Request.Package {
		return task
	}
	key := task.LockKey()
	other, found := x.sources()[key.Source]
	if !found {
		other, found = bestVersion(getters, task, "", x.pinned)
	}
	if found {
		other.Source, other.Unpack, other.Digest, other.Environments = key.Source, key.Unpack, "", ""
		task.Locked, task.key.locked, task.key.keepsPin = other, other, true
	}
	return task
}
