package unpack

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/modfetch/modfetch/internal/listing"
)

// A Selector picks one request's part of one package. It is safe for concurrent use.
type Selector struct {
	Options
	subdir string
}

// NewSelector returns a selector for subdir, which is a slash path that may hold globs.
func NewSelector(options Options, subdir string) *Selector {
	return &Selector{Options: options, subdir: subdir}
}

// Wants is [Tree.Wants] for a clean path in the package. All that lies outside the
// subdirectory is wanted, since a link may lead there.
func (s *Selector) Wants(name string, isDir bool) bool {
	name, isInside := s.inSubdir(name)
	if !isInside {
		return true
	}
	name, isDeepEnough := s.strip(name)
	if !isDeepEnough {
		return isDir
	}
	mayHoldIncluded := func(pattern string) bool { return isDir && mayMatchBelow(pattern, name) }
	return !s.excludes(name) && (s.includes(name) || slices.ContainsFunc(s.Include, mayHoldIncluded))
}

// inSubdir returns name as seen from the subdirectory, if it lies below that.
func (s *Selector) inSubdir(name string) (rest string, isInside bool) {
	if s.subdir == "" {
		return name, true
	}
	for step := range strings.SplitSeq(s.subdir, "/") {
		first, below, hasMore := strings.Cut(name, "/")
		matches, _ := path.Match(step, first) // A bad pattern is a plain name.
		if !hasMore || !matches && step != first {
			return "", false
		}
		name = below
	}
	return name, true
}

func (s *Selector) strip(name string) (rest string, isDeepEnough bool) {
	for range s.StripComponents {
		_, name, _ = strings.Cut(name, "/")
	}
	return name, name != ""
}

func (s *Selector) includes(name string) bool {
	return len(s.Include) == 0 || slices.ContainsFunc(s.Include, func(pattern string) bool { return covers(pattern, name) })
}

func (s *Selector) excludes(name string) bool {
	return slices.ContainsFunc(s.Exclude, func(pattern string) bool { return covers(pattern, name) })
}

// covers reports whether a pattern matches name, or a directory that holds it.
func covers(pattern, name string) bool {
	for ; name != ""; name = listing.Parent(name) {
		if doublestar.MatchUnvalidated(pattern, name) {
			return true
		}
	}
	return false
}

// mayMatchBelow reports false only if a pattern can match no path below dir.
func mayMatchBelow(pattern, dir string) bool {
	for name := range strings.SplitSeq(dir, "/") {
		step, rest, hasMore := strings.Cut(pattern, "/")
		// A step is not valid by itself if the slash was inside braces.
		if strings.Contains(step, "**") || !doublestar.ValidatePattern(step) {
			return true
		}
		if !hasMore || !doublestar.MatchUnvalidated(step, name) {
			return false
		}
		pattern = rest
	}
	return true
}
