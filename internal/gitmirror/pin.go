package gitmirror

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/modfetch/modfetch/internal/gitname"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// The name of the default branch, and the prefixes of the other names.
const (
	head     = "HEAD"
	branches = "refs/heads/"
	tags     = "refs/tags/"
)

// A Pin is what a lock entry asks of a mirror's git part.
type Pin struct {
	// Source is the entry's address.
	Source string
	Address
	Commit string
	// Name is the full name that must give the commit, such as refs/tags/v1 or HEAD. It is
	// empty if the source names the commit by its id, or if Obstacle is set.
	Name string
	// Obstacle says why git itself cannot fetch the source from a mirror, if it cannot.
	// Commit is empty if seeding it would be of no use.
	Obstacle error
}

// PinOf reports whether an entry is of a git source, and returns its pin. A registry's
// module has none even if it lies in a repository, since tools take its archive.
func PinOf(entry lock.Entry) (Pin, bool) {
	if !strings.HasPrefix(entry.Source, "git::") {
		return Pin{}, false
	}
	pin := Pin{Source: entry.Source}
	src, err := source.Parse(entry.Source)
	switch {
	case err != nil:
		pin.Obstacle = err
	case src.IsLocal() || src.UsesRemoteHelper():
		pin.Obstacle = errNotRemote
	case !gitname.IsID(string(entry.Pin)):
		pin.Obstacle = errors.New("its pin is not a commit id")
	default:
		pin.Address, pin.Obstacle = ParseAddress(src.Remote())
	}
	if pin.Obstacle == nil {
		depth, _ := strconv.Atoi(src.Param("depth")) // Without one, it is 0.
		ref := src.Param("ref")
		if entry.Version != "" {
			ref = tags + entry.Version
		}
		pin.Commit = string(entry.Pin)
		pin.Name, pin.Obstacle = nameOf(ref, depth, entry.Branch, pin.Commit)
	}
	return pin, true
}

// nameOf returns the full name that ref stood for when it was locked at commit. branch
// is the lock's note of the branch that ref follows.
func nameOf(ref string, depth int, branch, commit string) (string, error) {
	lower := strings.ToLower(ref)
	mayBeShortID := depth <= 0 && branch == "" && len(ref) >= 4
	var name string
	switch {
	case ref == "" || ref == "@":
		return head, nil
	case lower == commit, mayBeShortID && strings.HasPrefix(commit, lower):
		return "", nil
	case gitname.IsID(lower):
		return "", errors.New("its ref is the id of a tag, and a mirror holds only commits")
	case !gitname.IsValid(ref):
		return "", fmt.Errorf("the ref %q needs history, and a mirror holds only the pinned commits", ref)
	case branch == head || ref == head:
		return head, nil
	case branch != "":
		name = branches + branch
	case strings.HasPrefix(ref, "refs/"):
		name = ref
	default:
		name = tags + ref
	}
	if !isValidName(name) {
		return "", fmt.Errorf("a mirror cannot hold the name %q", name)
	}
	return name, nil
}

// isValidName reports whether a mirror may hold a full name.
func isValidName(name string) bool {
	const maxLength = 1024
	isFullName := strings.HasPrefix(name, "refs/") && strings.Count(name, "/") > 1 && gitname.IsValid(name)
	isReserved := strings.HasPrefix(name, ownBranches) || strings.HasPrefix(name, "refs/replace/")
	return name == head || isFullName && !isReserved && len(name) <= maxLength && utf8.ValidString(name)
}
