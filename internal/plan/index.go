package plan

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/remote"
	"github.com/modfetch/modfetch/lock"
)

// An Index finds the entries of a lock file that serve tasks.
type Index struct {
	file *lock.File
	// versions has each registry module's entries by their versions. It is built only
	// if an entry is missing.
	versions func() map[lock.Key]map[string]lock.Entry
}

// NewIndex returns the index of file, which may be nil.
func NewIndex(file *lock.File) *Index {
	return &Index{file, sync.OnceValue(func() map[lock.Key]map[string]lock.Entry { return versionsByModule(file) })}
}

func versionsByModule(file *lock.File) map[lock.Key]map[string]lock.Entry {
	modules := map[lock.Key]map[string]lock.Entry{}
	for _, entry := range file.Entries() {
		module := entry.Key()
		module.Source, _, _ = strings.Cut(module.Source, "?version=")
		if modules[module] == nil {
			modules[module] = map[string]lock.Entry{}
		}
		if entry.Version != "" {
			modules[module][entry.Version] = entry
		}
	}
	return modules
}

// Lookup returns the entry that serves a task, or the zero entry.
//
// For a registry module, that may be an entry that was made for another constraint,
// if the task's admits its version. So loosening a constraint moves no module.
func (x *Index) Lookup(getters remote.Getters, task Task) lock.Entry {
	entry, found := x.file.Find(task.LockKey())
	if registry, ok := getters[task.Wanted.Getter()].(getter.Registry); ok && !found {
		module := lock.Key{Source: task.Wanted.WithParam("version", "").String(), Package: task.Request.Package}
		if versions := x.versions()[module]; len(versions) > 0 {
			entry, found = versions[registry.Best(task.Wanted, slices.Sorted(maps.Keys(versions)))]
		}
	}
	if !found {
		return lock.Entry{}
	}
	entry.Source = task.LockKey().Source
	entry.Environments = "" // They are the business of whoever keeps the lock file.
	return entry
}
