package fault

import "errors"

// ErrMaybeHidden marks an [ErrNotFound] that proves nothing, because hosts also
// answer so to credentials that have no access: a 404, or a repository that is
// not found. A ref that is missing from a repository which answered has no such
// mark.
var ErrMaybeHidden = errors.New("not found, or hidden from these credentials")

// MaybeHidden makes err match [ErrMaybeHidden] too.
func MaybeHidden(err error) error { return &kindError{err, ErrMaybeHidden} }
