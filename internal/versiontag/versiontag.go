// Package versiontag reads versions out of the names of tags, such as "v1.2.0" and
// "vpc/1.2.0". Every function is pure.
package versiontag

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/internal/constraint"
)

// A Tag is a name that is a prefix, an optional "v" and a version.
type Tag struct {
	Name    string
	Prefix  string
	Version *version.Version
}

// Parse reads a name whose prefix is known.
func Parse(name, prefix string) (Tag, bool) {
	rest, hasPrefix := strings.CutPrefix(name, prefix)
	if !hasPrefix {
		return Tag{}, false
	}
	v, err := version.NewVersion(rest)
	return Tag{name, prefix, v}, err == nil
}

// Split reads a name whose prefix is not known. A prefix ends in "/", "-", "_" or "@". The
// version is the first that has a dot between its numbers, or else the first of all.
func Split(name string) (Tag, bool) {
	const maxLength = 256 // Each place is tried, so the time grows with the square.
	var first Tag
	for at := strings.LastIndexByte(name, '/') + 1; at < len(name) && len(name) <= maxLength; at++ {
		if at > 0 && !strings.Contains("/-_@", name[at-1:at]) {
			continue
		}
		tag, ok := Parse(name, name[:at])
		if ok && tag.numbers() > 1 {
			return tag, true
		}
		if ok && first.Version == nil {
			first = tag
		}
	}
	return first, first.Version != nil
}

// numbers counts the numbers that the tag spells out: one in "v1", three in "v1.0.0-rc.1".
func (t Tag) numbers() int {
	text := strings.TrimPrefix(t.Version.Original(), "v")
	core := strings.TrimSuffix(text, strings.TrimLeft(text, "0123456789."))
	return strings.Count(core, ".") + 1
}

// Sorted returns the names that are versions after prefix, newest first. Of tags for one
// version, "v1.0.0" comes before "1.0.0", and both before "v1", which projects often move.
func Sorted(names []string, prefix string) []Tag {
	var tags []Tag
	for _, name := range names {
		if tag, ok := Parse(name, prefix); ok {
			tags = append(tags, tag)
		}
	}
	slices.SortFunc(tags, func(a, b Tag) int {
		return cmp.Or(b.Version.Compare(a.Version), b.numbers()-a.numbers(),
			strings.Compare(a.Version.Metadata(), b.Version.Metadata()), strings.Compare(b.Name, a.Name))
	})
	return tags
}

// Best returns the first of the sorted tags that wanted allows. Build metadata does not
// order versions, so it counts only where wanted spells it.
func Best(sorted []Tag, wanted constraint.Constraint) (Tag, bool) {
	allowed := slices.DeleteFunc(slices.Clone(sorted), func(tag Tag) bool { return !wanted.Allows(tag.Version) })
	if len(allowed) == 0 {
		return Tag{}, false
	}
	mentioned := wanted.Mentioned()
	spelled := slices.IndexFunc(allowed, func(tag Tag) bool {
		return mentioned != nil && tag.Version.Equal(allowed[0].Version) && tag.Version.String() == mentioned.String()
	})
	return allowed[max(spelled, 0)], true
}
