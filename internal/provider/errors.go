package provider

import (
	"errors"
	"fmt"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/fault"
)

// ErrNoHash marks a lock that is known to have no hash for the platform. It matches
// [fault.ErrFrozen], since it is the lock file that needs mending.
var ErrNoHash = fault.Errorf(fault.ErrFrozen, "%s has no hash", LockName)

// LockCommand returns the command that adds a platform's hashes to a lock file.
func LockCommand(tool cliconfig.Tool, platform Platform) string {
	if tool != cliconfig.OpenTofu {
		tool = cliconfig.Terraform
	}
	return fmt.Sprintf("`%s providers lock -platform=%s`", tool, platform)
}

func (r Request) noHash() error {
	return getter.WithHint(fmt.Errorf("%w for %s", ErrNoHash, r.Platform), "run "+LockCommand(r.Tool, r.Platform)+" in the root, and commit the file")
}

// mismatch is the error for a package that has none of the lock's hashes.
func (r Request) mismatch(got string) error {
	return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the package for %s has the hash %s, which %s lacks", r.Platform, got, LockName),
		"if the file was made for other platforms only, "+LockCommand(r.Tool, r.Platform)+" mends it; otherwise the package or the file was changed")
}

// errDamaged marks a zip file that cannot be read.
var errDamaged = getter.Errorf(getter.ErrIntegrity, "the zip file is damaged")

func damaged(cause error) error {
	return getter.WithHint(fmt.Errorf("%w: %v", errDamaged, cause), //nolint:errorlint // An unexpected end must not pass for the network's.
		"try again; if it stays so, ask whoever serves the file to replace it")
}

func isMissing(err error) bool { return errors.Is(err, getter.ErrNotFound) }
