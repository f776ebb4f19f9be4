package relock

import (
	"slices"
	"strings"

	"github.com/modfetch/modfetch/lock"
)

// Unnamed stands for all the environments that have no name. A run cannot know whether
// another of them still needs an entry, so it never removes this name from one.
const Unnamed = "*"

// An Environment is one set of values for a root's variables.
type Environment struct {
	// Name holds no space.
	Name string
	// Chosen has the entries that the variables lead to.
	Chosen map[lock.Key]bool
}

// KeepOthers returns next, which is what a run in this environment needs, with the
// package entries of old that other environments need.
func (e Environment) KeepOthers(old, next *lock.File) *lock.File {
	entries := next.Entries()
	for i, entry := range entries {
		earlier, _ := old.Find(entry.Key())
		entries[i].Environments = e.othersOf(earlier)
		if e.Chosen[entry.Key()] {
			entries[i].Environments = union(entries[i].Environments, e.Name)
		}
	}
	for _, entry := range old.Entries() {
		if _, used := next.Find(entry.Key()); used {
			continue
		}
		if old.Repairs().OldFormat && entry.Environments == "" {
			entry.Environments = Unnamed // Version 1 does not say whose it is.
		}
		entry.Environments = e.othersOf(entry)
		if entry.Environments != "" {
			entries = append(entries, entry)
		}
	}
	return lock.New(entries...)
}

func (e Environment) othersOf(entry lock.Entry) string {
	if e.Name == Unnamed {
		return entry.Environments
	}
	return without(entry.Environments, e.Name)
}

// union and without work on names with spaces between them.
func union(first, second string) string {
	names := strings.Fields(first + " " + second)
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func without(names, unwanted string) string {
	dropped := strings.Fields(unwanted)
	kept := slices.DeleteFunc(strings.Fields(names), func(name string) bool { return slices.Contains(dropped, name) })
	return strings.Join(kept, " ")
}
