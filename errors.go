package modfetch

import (
	"errors"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

// The pipeline's own kinds of failure, for errors.Is. Packages getter and dedup
// have the others.
var (
	// ErrOffline marks a source that neither the cache nor a mirror can supply
	// while [Options.Offline] is set.
	ErrOffline = errors.New("not available offline")
	// ErrFrozen marks a lock file that is missing, stale or has unused entries
	// while [Options.Frozen] is set.
	ErrFrozen = errors.New("the lock file is out of date")
)

func errNotLocked() error {
	return getter.WithHint(getter.Errorf(ErrFrozen, "%s has no entry for this source", lock.FileName),
		"run sync or tf without --frozen, and commit "+lock.FileName)
}

func errStale() error {
	return getter.WithHint(getter.Errorf(ErrFrozen, "the entry for this source in %s was made for another address, and then edited", lock.FileName),
		"run sync or tf without --frozen, and commit "+lock.FileName+"; leave that file out of a search and replace")
}

// errMissingEntry says why a lock file cannot answer for key.
func errMissingEntry(file *lock.File, key lock.Key) error {
	if slices.Contains(file.Repairs().Stale, key) {
		return errStale()
	}
	return errNotLocked()
}

func errLaterDigest(digest dedup.Digest) error {
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the locked digest %.80q is of a kind that this modfetch cannot check", digest),
		"upgrade modfetch")
}

func errNoAccess(cause error) error {
	return getter.WithHint(cause, "the source was there when it was locked, and hosts answer so to credentials without access: check those of this run")
}

func errOffline(what string) error {
	return getter.WithHint(getter.Errorf(ErrOffline, "%s, and --offline forbids asking its origin", what),
		"fetch it once without --offline, or name a --mirror that was seeded with it")
}

const updateHint = "if the change is expected, accept it with --update; otherwise get the locked files from a cache or a --mirror"

func errChanged(locked, got lock.Entry) error {
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity,
		"the origin does not supply the locked files\nlocked:   %s (pin %s)\nsupplied: %s (pin %s)", locked.Digest, locked.Pin, got.Digest, got.Pin), updateHint)
}

func errGone(locked lock.Entry, cause error) error {
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity,
		"the origin no longer supplies the locked files, %s (pin %s): %w", locked.Digest, locked.Pin, cause), updateHint)
}
