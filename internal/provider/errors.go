package provider

import (
	"errors"
	"fmt"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/dirhash"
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

// mismatch is the error for a package that has none of the lock's hashes. A registry gives
// the tools a "zh:" hash for every platform, but they add "h1:" only for those they install.
func (r Request) mismatch(got string) error {
	err := getter.Errorf(getter.ErrIntegrity, "the package for %s has the hash %s, which %s lacks", r.Platform, got, LockName)
	command := LockCommand(r.Tool, r.Platform)
	if r.hasKind(dirhash.ZipPrefix) {
		return getter.WithHint(err, "the package or the lock file was changed; find out which before you run "+command)
	}
	return getter.WithHint(err, "the file may be for other platforms only, and then "+command+" mends it; if it did have this one, the package was changed")
}

// errDamaged marks a zip file that cannot be read.
var errDamaged = getter.Errorf(getter.ErrIntegrity, "the zip file is damaged")

func damaged(cause error) error {
	return getter.WithHint(fmt.Errorf("%w: %v", errDamaged, cause), //nolint:errorlint // An unexpected end must not pass for the network's.
		"try again; if it stays so, ask whoever serves the file to replace it")
}

func isMissing(err error) bool { return errors.Is(err, getter.ErrNotFound) }
