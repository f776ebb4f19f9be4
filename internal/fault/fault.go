// Package fault holds the error kinds that every layer shares, and the
// wrappers that attach a kind or a hint to an error without changing its text.
// Package getter exports them.
package fault

import (
	"errors"
	"fmt"
	"slices"
)

// The kinds of failure. Package getter documents them.
var (
	ErrInvalid   = errors.New("invalid input")
	ErrNotFound  = errors.New("not found")
	ErrAuth      = errors.New("access denied")
	ErrIntegrity = errors.New("integrity check failed")
	ErrLimit     = errors.New("limit exceeded")
)

type kindError struct {
	error
	kind error
}

func (e *kindError) Is(target error) bool { return target == e.kind }
func (e *kindError) Unwrap() error        { return e.error }

// Errorf formats like fmt.Errorf. The result also matches kind in errors.Is.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{fmt.Errorf(format, args...), kind}
}

type hintError struct {
	error
	hint string
}

func (e *hintError) Unwrap() error { return e.error }

// WithHint attaches a next step to err. A nil err or an empty hint changes
// nothing.
func WithHint(err error, hint string) error {
	if err == nil || hint == "" {
		return err
	}
	return &hintError{err, hint}
}

// Hints returns the distinct hints in err's tree, innermost first.
func Hints(err error) []string {
	var hints []string
	var walk func(error)
	walk = func(err error) {
		switch e := err.(type) { //nolint:errorlint // This is the walk itself.
		case *hintError:
			walk(e.error)
			if !slices.Contains(hints, e.hint) {
				hints = append(hints, e.hint)
			}
		case interface{ Unwrap() error }:
			walk(e.Unwrap())
		case interface{ Unwrap() []error }:
			for _, inner := range e.Unwrap() {
				walk(inner)
			}
		}
	}
	walk(err)
	return hints
}
