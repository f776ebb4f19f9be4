// Package constraint holds the rules by which a version constraint admits a
// version. They are Terraform's for modules, and serve registries and git tags alike.
package constraint

import (
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// A Constraint is a module's version argument. The zero value allows every
// version that is not a prerelease.
type Constraint struct {
	text  string
	terms version.Constraints
}

// Parse reads a version, or comparisons joined by commas.
func Parse(text string) (Constraint, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Constraint{}, nil
	}
	terms, err := version.NewConstraint(text)
	if err != nil {
		return Constraint{}, hint.With(fault.Errorf(fault.ErrInvalid, "%.80q is not a version constraint", text),
			`write a version, or comparisons joined by commas, such as "1.2.0", "~> 1.2" or ">= 1.2, < 2.0"`)
	}
	return Constraint{text, terms}, nil
}

// String returns the constraint as it was written.
func (c Constraint) String() string { return c.text }

// Allows reports whether v fits. A prerelease fits only a single term that has "=" or
// no operator.
func (c Constraint) Allows(v *version.Version) bool {
	isExact := c.text != "" && !strings.ContainsAny(c.text, ",<>!~")
	return (v.Prerelease() == "" || isExact) && c.terms.Check(v)
}

// Mentioned returns the version in the first term, or nil if there is none.
func (c Constraint) Mentioned() *version.Version {
	first, _, _ := strings.Cut(c.text, ",")
	v, _ := version.NewVersion(strings.Trim(first, "=<>!~ \t"))
	return v
}
