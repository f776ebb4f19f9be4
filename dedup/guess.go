package dedup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/warning"
)

// An owner that is guessed from an address may stand for two sources, such as data-1.1.zip
// and data-1.2.zip. So no source takes another's place on a guess without a word.

// replacesOnAGuess reports whether only the guessed owner says that the job is an upgrade.
func (j *job) replacesOnAGuess() bool {
	placed := j.update.placed
	return j.GuessedFrom != "" && placed.owner != "" && placed.address != j.GuessedFrom && !j.update.upToDate
}

// checkGuess refuses an upgrade that has no file name in common with what it would remove.
func (j *job) checkGuess() error {
	u := j.update
	wasPlaced := func(entry listing.Entry) bool { return u.placed.find(entry.Path) != nil }
	if !j.replacesOnAGuess() || j.Force || len(u.stale) == 0 || slices.ContainsFunc(u.want.files, wasPlaced) {
		return nil
	}
	err := fault.Errorf(ErrRefused, "in %s, this looks like another version of %s, but has none of its files", u.dest, u.placed.source())
	return hint.With(err, "to have both, give this one a name with {}; to replace that one, add {}", hint.Name, hint.Force)
}

func (j *job) warnOfGuess() {
	if j.replacesOnAGuess() {
		j.warn(warning.SourceReplaced, fmt.Sprintf("took the place of %s, whose address differs only in its version; sources with names of their own stay side by side",
			j.update.placed.source()))
	}
}

// checkRemovalOf refuses to remove a source by the address of what may be another.
func (r record) checkRemovalOf(address, dest string) error {
	if address == "" || address == r.address {
		return nil
	}
	return hint.With(notPlacedError{fault.Errorf(ErrRefused, "%s is not merged into %s, but %s is", address, dest, r.source())},
		"to remove that, give its address, or add {}", hint.Force)
}

// source returns what the user knows a merged source by.
func (r record) source() string { return cmp.Or(r.address, r.owner) }
