// Package fault holds the error kinds that every layer shares, and the
// wrappers that attach a kind to an error without changing its text.
// Package getter exports them.
package fault

import (
	"errors"
	"fmt"

	"github.com/modfetch/modfetch/hint"
)

// The kinds of failure. Packages getter and modfetch document them.
var (
	ErrInvalid   = errors.New("invalid input")
	ErrNotFound  = errors.New("not found")
	ErrAuth      = errors.New("access denied")
	ErrIntegrity = errors.New("integrity check failed")
	ErrLimit     = errors.New("limit exceeded")
	ErrPolicy    = errors.New("refused by the policy")
	ErrOffline   = errors.New("not available offline")
	ErrFrozen    = errors.New("the lock file is out of date")
)

// ErrMaybeHidden marks an [ErrNotFound] that proves nothing, because hosts give
// the same answer to credentials that have no access: a 404, or a repository that is
// not found. A ref that is missing from a repository which answered has no such
// mark.
var ErrMaybeHidden = errors.New("not found, or hidden from these credentials")

// MaybeHidden makes err match [ErrMaybeHidden] too.
func MaybeHidden(err error) error { return &kindError{err, ErrMaybeHidden} }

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

// Hints returns the hints in err, as text.
func Hints(err error) []string {
	var texts []string
	for _, h := range hint.Of(err) {
		texts = append(texts, h.String())
	}
	return texts
}
