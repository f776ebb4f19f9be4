package dedup

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// Keep names what belongs to the user in a destination. That is no edit, and is never
// replaced or removed. A file of the package that matches is placed only while it is absent.
type Keep struct {
	// Globs are doublestar patterns for slash paths from the top of the destination. One
	// that matches a directory covers all that is in it.
	Globs []string
}

// globs are the patterns of a [Keep] in normal form.
type globs []string

// maxGlobLength keeps a glob's line in a record readable.
const maxGlobLength = listing.MaxPathLength

func (k *Keep) globs() (clean globs) {
	if k == nil {
		return nil
	}
	for _, glob := range k.Globs {
		clean = append(clean, path.Clean(glob))
	}
	return clean
}

func (g globs) check() error {
	for _, glob := range g {
		isOutside := path.IsAbs(glob) || glob == "." || strings.HasPrefix(glob+"/", "../")
		if isOutside || len(glob) > maxGlobLength || !doublestar.ValidatePattern(glob) {
			return hint.With(fault.Errorf(fault.ErrInvalid, "%.80q is not a pattern for paths inside the destination", glob),
				"give {} a pattern such as data or **/*.log, with / between directories", hint.Keep)
		}
	}
	return nil
}

// cover reports whether a glob matches name, or a directory above it.
func (g globs) cover(name string) bool {
	for ; name != "" && len(g) > 0; name = listing.Parent(name) {
		if slices.ContainsFunc(g, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) }) {
			return true
		}
	}
	return false
}
