package registry

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/constraint"
	"github.com/modfetch/modfetch/source"
)

// versionsShown is how many versions a hint lists.
const versionsShown = 5

// constraintOf refuses any other parameter: to ignore a ref or a checksum would
// give files that were not asked for.
func constraintOf(src source.Source) (constraint.Constraint, error) {
	if src.WithParam("version", "").URL().RawQuery != "" {
		return constraint.Constraint{}, getter.WithHint(
			getter.Errorf(getter.ErrInvalid, "a registry address takes no parameter but version"),
			"choose a version with ?version=, or write a git repository as git::https://HOST/PATH.git?ref=")
	}
	return constraint.Parse(src.Param("version"))
}

// best returns the newest allowed version, or nil.
func best(c constraint.Constraint, versions []string) *version.Version {
	for _, v := range newestFirst(versions) {
		if c.Allows(v) {
			return v
		}
	}
	return nil
}

// choose is best for a registry's own list. It spells the version as the tools
// do when they ask for its location: three numbers, and no "v".
func choose(c constraint.Constraint, versions []string) (string, error) {
	if v := best(c, versions); v != nil {
		return v.String(), nil
	}
	sorted := newestFirst(versions)
	if len(sorted) == 0 {
		return "", getter.Errorf(getter.ErrNotFound, "the registry lists no version of this module")
	}

	err := getter.Errorf(getter.ErrNotFound, "no version of this module matches %q", c)
	if c.String() == "" {
		err = getter.Errorf(getter.ErrNotFound, "the registry lists only prereleases of this module")
	}
	var newest []string
	prerelease := false
	for _, v := range sorted[:min(len(sorted), versionsShown)] {
		newest = append(newest, v.String())
		prerelease = prerelease || v.Prerelease() != ""
	}
	hint := "the newest versions are " + strings.Join(newest, ", ")
	if prerelease {
		hint += "; a prerelease must be named exactly"
	}
	return "", getter.WithHint(err, hint)
}

// newestFirst leaves out what is not a version, as the tools do.
func newestFirst(versions []string) []*version.Version {
	parsed := make([]*version.Version, 0, len(versions))
	for _, text := range versions {
		if v, err := version.NewVersion(text); err == nil {
			parsed = append(parsed, v)
		}
	}
	slices.SortStableFunc(parsed, func(a, b *version.Version) int { return b.Compare(a) })
	return parsed
}
