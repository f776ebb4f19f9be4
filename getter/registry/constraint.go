package registry

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// versionsShown is how many versions a hint lists.
const versionsShown = 5

// A constraint is a module's version argument. The zero value allows every
// version that is not a prerelease.
type constraint struct {
	text  string
	terms version.Constraints
	// exact is set for a single term with "=" or no operator.
	exact bool
}

// constraintOf refuses any other parameter: to ignore a ref or a checksum would
// give files that were not asked for.
func constraintOf(src source.Source) (constraint, error) {
	if src.WithParam("version", "").URL().RawQuery != "" {
		return constraint{}, getter.WithHint(
			getter.Errorf(getter.ErrInvalid, "a registry address takes no parameter but version"),
			"choose a version with ?version=, or write a git repository as git::https://HOST/PATH.git?ref=")
	}
	text := strings.TrimSpace(src.Param("version"))
	if text == "" {
		return constraint{}, nil
	}
	terms, err := version.NewConstraint(text)
	if err != nil {
		return constraint{}, getter.WithHint(
			getter.Errorf(getter.ErrInvalid, "%.80q is not a version constraint", text),
			`write a version, or comparisons joined by commas, such as "1.2.0", "~> 1.2" or ">= 1.2, < 2.0"`)
	}
	return constraint{text: text, terms: terms, exact: !strings.ContainsAny(text, ",<>!~")}, nil
}

// best returns the newest allowed version, or nil.
func (c constraint) best(versions []string) *version.Version {
	for _, v := range newestFirst(versions) {
		if (v.Prerelease() == "" || c.exact) && c.terms.Check(v) {
			return v
		}
	}
	return nil
}

// choose is best for a registry's own list. It spells the version as the tools
// do when they ask for its location: three numbers, and no "v".
func (c constraint) choose(versions []string) (string, error) {
	if best := c.best(versions); best != nil {
		return best.String(), nil
	}
	sorted := newestFirst(versions)
	if len(sorted) == 0 {
		return "", getter.Errorf(getter.ErrNotFound, "the registry lists no version of this module")
	}

	err := getter.Errorf(getter.ErrNotFound, "no version of this module matches %q", c.text)
	if c.text == "" {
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
