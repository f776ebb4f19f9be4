package relock

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/lock"
)

// Unused returns an error that matches modfetch.ErrFrozen if old has entries of
// the given kind whose keys are not among used.
func Unused(old *lock.File, kind lock.Kind, used []lock.Key) error {
	wanted := make(map[lock.Key]bool, len(used))
	for _, key := range used {
		wanted[key] = true
	}
	keys := slices.Clone(old.Repairs().Stale)
	for _, entry := range old.Entries() {
		keys = append(keys, entry.Key())
	}
	unused := slices.DeleteFunc(keys, func(key lock.Key) bool { return key.Kind() != kind || wanted[key] })
	return frozenError("has entries that nothing uses", unused)
}

// Missing returns an error that matches modfetch.ErrFrozen if old lacks any of
// the keys.
func Missing(old *lock.File, used []lock.Key) error {
	wasEdited := map[lock.Key]bool{}
	for _, key := range old.Repairs().Stale {
		wasEdited[key] = true
	}
	var missing, stale []lock.Key
	for _, key := range used {
		switch _, found := old.Find(key); {
		case found:
		case wasEdited[key]:
			stale = append(stale, key)
		default:
			missing = append(missing, key)
		}
	}
	return errors.Join(frozenError("has no entry for", missing), frozenError("has entries that were made for another address, and then edited", stale))
}

func frozenError(problem string, keys []lock.Key) error {
	if len(keys) == 0 {
		return nil
	}
	return hint.With(getter.Errorf(modfetch.ErrFrozen, "%s %s:%s", lock.FileName, problem, list(keys)),
		"run without {}, and commit "+lock.FileName, hint.Frozen)
}

// describeRepairs returns warnings for a file that has been rewritten.
func describeRepairs(repairs lock.Repairs) (warnings []string) {
	if len(repairs.Stale) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%s had entries that were made for another address, and then edited; their pins were not used:%s", lock.FileName, list(repairs.Stale)))
	}
	if len(repairs.Cleaned) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"removed download URLs from %s, since they may be credentials; any that has not expired still works for readers of the file's history:%s",
			lock.FileName, list(repairs.Cleaned)))
	}
	return warnings
}

// Unrepaired returns warnings for a file that stays as it is.
func Unrepaired(file *lock.File) []string {
	cleaned := file.Repairs().Cleaned
	if len(cleaned) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s holds download URLs, which may be credentials; a complete run that is not frozen removes them:%s", lock.FileName, list(cleaned))}
}

// list returns the keys' addresses, each on a line of its own.
func list(keys []lock.Key) string {
	lines := batch.Map(keys, func(key lock.Key) string {
		if key.Unpack == "" {
			return "\n  " + key.Source
		}
		return "\n  " + key.Source + " (" + key.Unpack + ")"
	})
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "")
}
