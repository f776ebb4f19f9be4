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

// An Index finds the entries of a lock file, or of mirrors, that serve tasks.
type Index struct {
	find func(lock.Key) (lock.Entry, bool)
	// versions has each module's entries by their versions. It is built only
	// if an entry is missing.
	versions func() moduleVersions
	// sources has an entry for each source of a lock file, however it is unpacked.
	sources func() map[string]lock.Entry
	// pinned is versions for those entries, as if they had no options of unpacking.
	pinned func() moduleVersions
}

type moduleVersions map[lock.Key]map[string]lock.Entry

// NewIndex returns the index of file, which may be nil.
func NewIndex(file *lock.File) *Index {
	x := &Index{find: file.Find, sources: sourcesOf(file)}
	x.versions = sync.OnceValue(func() moduleVersions {
		modules := moduleVersions{}
		for _, entry := range file.Entries() {
			modules.add(entry)
		}
		return modules
	})
	x.pinned = sync.OnceValue(func() moduleVersions {
		modules := moduleVersions{}
		for _, entry := range x.sources() {
			entry.Unpack = ""
			modules.add(entry)
		}
		return modules
	})
	return x
}

// NewMirrorIndex returns the index of the first entry for each key. There may be millions,
// so it neither copies nor sorts them.
func NewMirrorIndex(lists [][]lock.Entry) *Index {
	count := 0
	for _, entries := range lists {
		count += len(entries)
	}
	first := make(map[lock.Key]*lock.Entry, count)
	for _, entries := range slices.Backward(lists) {
		for i := len(entries) - 1; i >= 0; i-- {
			first[entries[i].Key()] = &entries[i]
		}
	}
	find := func(key lock.Key) (lock.Entry, bool) {
		if entry := first[key]; entry != nil {
			return *entry, true
		}
		return lock.Entry{}, false
	}
	return &Index{find: find, versions: sync.OnceValue(func() moduleVersions {
		modules := moduleVersions{}
		for _, entry := range first {
			modules.add(*entry)
		}
		return modules
	})}
}

// add takes in an entry that has a version. Of several for one version, the one whose
// address sorts last counts.
func (m moduleVersions) add(entry lock.Entry) {
	if entry.Version == "" {
		return
	}
	module := entry.Key()
	module.Source, _, _ = strings.Cut(module.Source, "?version=") // It is the last parameter.
	module.Source, _, _ = strings.Cut(module.Source, "&version=")
	if m[module] == nil {
		m[module] = map[string]lock.Entry{}
	}
	if entry.Source > m[module][entry.Version].Source {
		m[module][entry.Version] = entry
	}
}

// Lookup returns the entry that serves a task, or the zero entry.
//
// For a source with versions, that may be an entry that was made for another constraint,
// if the task's admits its version. So loosening a constraint moves no module.
func (x *Index) Lookup(getters remote.Getters, task Task) lock.Entry {
	entry, found := x.find(task.LockKey())
	if !found {
		entry, found = bestVersion(getters, task, task.LockKey().Unpack, x.versions)
	}
	if !found {
		return lock.Entry{}
	}
	entry.Source = task.LockKey().Source
	entry.Environments = "" // They are the business of whoever keeps the lock file.
	return entry
}

// bestVersion returns the entry, with these options of unpacking, that the task's constraint prefers.
func bestVersion(getters remote.Getters, task Task, unpack string, modules func() moduleVersions) (lock.Entry, bool) {
	registry, hasVersions := getters[task.Wanted.Getter()].(getter.Registry)
	if !hasVersions {
		return lock.Entry{}, false
	}
	module := lock.Key{Source: task.Wanted.WithParam("version", "").String(), Package: task.Request.Package, Unpack: unpack}
	versions := modules()[module]
	if len(versions) == 0 {
		return lock.Entry{}, false
	}
	entry, found := versions[registry.Best(task.Wanted, slices.Sorted(maps.Keys(versions)))]
	return entry, found
}
