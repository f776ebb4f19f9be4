package relock

import (
	"errors"
	"maps"
	"slices"

	"github.com/modfetch/modfetch/lock"
)

// terragruntName is the environment of the entries that Terragrunt would download itself:
// a unit's source, and the definitions of a stack's units. No call leads to them, so a
// run for the root in a unit's working directory could not tell them from unused ones.
const terragruntName = "terragrunt"

// SplitSources returns a file without the entries that only Terragrunt uses, and all that it uses.
func SplitSources(file *lock.File) (rest *lock.File, sources []lock.Entry) {
	var others []lock.Entry
	for _, entry := range file.Entries() {
		remaining := without(entry.Environments, terragruntName)
		isSource := remaining != entry.Environments
		if isSource {
			sources = append(sources, entry)
		}
		if entry.Environments = remaining; !isSource || remaining != "" {
			others = append(others, entry)
		}
	}
	if len(sources) == 0 {
		return file, nil
	}
	return lock.New(others...), sources
}

// AddSources returns a file with the entries that Terragrunt uses. Those that it has already stay as they are.
func AddSources(file *lock.File, sources []lock.Entry) *lock.File {
	entries := byKey(file)
	for _, source := range sources {
		entry, found := entries[source.Key()]
		if !found {
			entry = source
			entry.Environments = ""
		}
		entry.Environments = union(entry.Environments, terragruntName)
		entries[entry.Key()] = entry
	}
	return lock.New(slices.Collect(maps.Values(entries))...)
}

// UnusedByUnits is [Unused] for packages, and for all that Terragrunt uses.
func UnusedByUnits(old *lock.File, used []lock.Key) error {
	_, sources := SplitSources(old)
	return errors.Join(Unused(old, lock.KindPackage, used), Unused(lock.New(sources...), lock.KindSource, used))
}

// Merge returns the entries of all the files, each of which is what one user of old needs.
// Of entries that share a key, one that has moved wins.
func Merge(old *lock.File, files []*lock.File) *lock.File {
	entries := map[lock.Key]lock.Entry{}
	for _, file := range files {
		for _, entry := range file.Entries() {
			other, found := entries[entry.Key()]
			environments := union(entry.Environments, other.Environments)
			if found && !HasMoved(old, entry) {
				entry = other
			}
			entry.Environments = environments
			entries[entry.Key()] = entry
		}
	}
	return lock.New(slices.Collect(maps.Values(entries))...)
}

// HasMoved reports whether old has the entry's key, with other content.
func HasMoved(old *lock.File, entry lock.Entry) bool {
	locked, found := old.Find(entry.Key())
	locked.Environments = entry.Environments
	return found && locked != entry
}

func byKey(file *lock.File) map[lock.Key]lock.Entry {
	entries := map[lock.Key]lock.Entry{}
	for _, entry := range file.Entries() {
		entries[entry.Key()] = entry
	}
	return entries
}
