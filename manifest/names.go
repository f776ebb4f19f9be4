package manifest

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/lock"
)

const maxNameLength = 128

// checkName refuses a name that is unsafe as a directory name or a command-line
// argument. The error does not repeat it, since it may be an address in the wrong place.
func checkName(name string) error {
	for i, r := range name {
		allowedAnywhere := unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_'
		allowedInside := r == '-' || r == '.' || unicode.IsMark(r)
		allowed := allowedAnywhere || i > 0 && allowedInside
		if !allowed {
			return hint.With(fmt.Errorf("a module's name cannot have %q there", r),
				`use letters, digits and "_", and after the first also "-" and "."; dest chooses the directory`)
		}
	}
	if name == "" || len(name) > maxNameLength {
		return fmt.Errorf("a module's name must have 1 to %d bytes", maxNameLength)
	}
	return nil
}

// cleanDest gives the same answer on every system, since a manifest is shared.
// Confining dest means that a manifest in a repository which somebody else
// wrote cannot name the user's other files.
func cleanDest(dest string) (string, error) {
	const outside = "move the manifest up to a directory that holds every destination, or use {}"
	clean := path.Clean(dest)
	top, _, _ := strings.Cut(listing.Fold(clean), "/")
	isReserved := top == FileName || top == lock.FileName || listing.InGitDir(clean) ||
		strings.Contains("/"+listing.Fold(clean)+"/", "/.modfetch/")
	switch {
	case strings.ContainsFunc(dest, unicode.IsControl):
		return "", hint.With(errors.New("dest holds a control character"), `write "/" between directories: "\n" and "\t" are escapes`)
	case dest != strings.TrimSpace(dest):
		return "", errors.New("dest starts or ends with a space")
	case path.IsAbs(dest) || strings.Contains(dest, ":") || top == "~":
		return "", hint.With(errors.New(`dest must be a relative path, with no ":"`), outside, hint.Fetch)
	case strings.Contains(dest, `\`):
		return "", hint.With(errors.New("dest holds a backslash"), `write "/" between directories, on every system`)
	case top == "..":
		return "", hint.With(fmt.Errorf("dest %q leaves the manifest's directory", dest), outside, hint.Fetch)
	case clean == ".":
		return "", hint.With(errors.New("dest is the manifest's own directory"), "name a directory below it, or add merge = true")
	case isReserved:
		return "", fmt.Errorf("dest %q is a name that git or modfetch keeps for itself", dest)
	}
	return clean, nil
}
