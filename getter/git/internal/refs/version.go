package refs

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/constraint"
	"github.com/modfetch/modfetch/internal/versiontag"
)

// tagsShown is how many tags, or prefixes, a hint lists.
const tagsShown = 5

// A Range is the tags that a source with a version constraint may stand for.
type Range struct {
	Constraint constraint.Constraint
	// Prefix is what stands before the version in a tag's name.
	Prefix string
}

// Best returns the best of tags, or "". Tags have their short names.
func (r Range) Best(tags []string) string {
	best, _ := versiontag.Best(versiontag.Sorted(tags, r.Prefix), r.Constraint)
	return best.Name
}

// Choose returns the short name of the table's best tag.
func (r Range) Choose(table Table) (string, error) {
	var tags []string
	for name := range table {
		if tag, isTag := strings.CutPrefix(name, Tags); isTag {
			tags = append(tags, tag)
		}
	}
	if best := r.Best(tags); best != "" {
		return best, nil
	}
	sorted := versiontag.Sorted(tags, r.Prefix)
	if len(sorted) == 0 {
		return "", r.errorNoVersions(tags)
	}
	return "", hint.With(getter.Errorf(getter.ErrNotFound, "no tag matches the version %q", r.Constraint), r.describeNearest(sorted))
}

// describeNearest lists the tags around the version that the constraint mentions.
func (r Range) describeNearest(sorted []versiontag.Tag) string {
	newer := 0
	for mentioned := r.Constraint.Mentioned(); mentioned != nil && newer < len(sorted) && sorted[newer].Version.GreaterThan(mentioned); {
		newer++
	}
	start := max(min(newer-tagsShown/2, len(sorted)-tagsShown), 0)
	var names []string
	var note string
	for _, tag := range sorted[start:min(start+tagsShown, len(sorted))] {
		names = append(names, tag.Name)
		if tag.Version.Prerelease() != "" {
			note = "; a prerelease must be named exactly"
		}
	}
	return "the nearest tags are " + strings.Join(names, ", ") + note
}

// errorNoVersions is for a remote none of whose tags is a version with the prefix.
func (r Range) errorNoVersions(tags []string) error {
	err := getter.Errorf(getter.ErrNotFound, "the remote has no tag like %s1.2.0", cmp.Or(r.Prefix, "v"))
	// An example of each prefix, which is empty for a plain version.
	examples := map[string]string{}
	for _, name := range tags {
		if tag, ok := versiontag.Split(name); ok {
			examples[tag.Prefix] = max(examples[tag.Prefix], name)
		}
	}
	first := func(names []string) string { return strings.Join(names[:min(len(names), tagsShown)], ", ") }
	switch {
	case len(examples) > 0:
		return hint.With(err, "it has "+first(slices.Sorted(maps.Values(examples)))+"; {} is all that stands before the version or its v", hint.TagPrefix)
	case len(tags) > 0:
		return hint.With(err, "name a tag with ?ref= instead, such as: "+first(slices.Sorted(slices.Values(tags))))
	}
	return hint.With(err, "it has no tags at all; push one, or name a branch with ?ref= instead")
}
