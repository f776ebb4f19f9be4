package listing

import (
	"slices"
	"strings"
)

// maxHops is how many links one lookup follows, as on Linux.
const maxHops = 40

// A Route is where a path leads once links are followed.
type Route struct {
	// Path has no link in it. Nothing need exist there.
	Path string
	// Escapes is set if the path leaves the package. Path is then meaningless.
	Escapes bool
	// Loops is set if its links form a loop. Path is then meaningless.
	Loops bool
	// Scope is the deepest directory that holds every step of the path.
	Scope string
	// Hops counts the links that were followed.
	Hops int
}

// Follow walks path from the directory from, step by step as a kernel would.
// Cleaning the path first would be wrong: "link/.." is not ".".
func (l Listing) Follow(from, path string) Route { return l.Trace(from, path, func(string) {}) }

// Trace is Follow, and calls visit with each directory in which a step is taken.
func (l Listing) Trace(from, path string, visit func(dir string)) Route {
	at, scope := from, from
	todo := strings.Split(path, "/")
	hops := 0
	for len(todo) > 0 {
		step := todo[0]
		todo = todo[1:]
		visit(at)
		switch step {
		case "", ".":
		case "..":
			if at == "" {
				return Route{Escapes: true}
			}
			at = Parent(at)
			if !Within(scope, at) {
				scope = at
			}
		default:
			next := Join(at, step)
			entry := l.Find(next)
			if entry == nil || entry.Kind != Link {
				at = next
				continue
			}
			if isAbsoluteOrAmbiguous(entry.Target) {
				return Route{Escapes: true}
			}
			hops++
			if hops > maxHops {
				return Route{Loops: true, Scope: scope}
			}
			todo = append(strings.Split(entry.Target, "/"), todo...)
		}
	}
	return Route{Path: at, Scope: scope, Hops: hops}
}

// FollowLink follows the link at path.
func (l Listing) FollowLink(path string) Route {
	return l.Follow(Parent(path), Relative(Parent(path), path))
}

// isAbsoluteOrAmbiguous reports whether target is absolute on some system, or is
// spelled so that Windows would walk it differently.
func isAbsoluteOrAmbiguous(target string) bool {
	return strings.HasPrefix(target, "/") || strings.Contains(target, `\`) || len(target) > 1 && target[1] == ':'
}

// escapesFolded reports whether a link leaves the package on a file system that
// ignores letter case, where "DIR/.." may pass through a link named "dir".
func (l Listing) escapesFolded() func(path string) bool {
	var links []Entry
	for _, entry := range l {
		if entry.Kind == Link {
			links = append(links, Entry{Path: Fold(entry.Path), Kind: Link, Target: Fold(entry.Target)})
		}
	}
	folded := Sort(links)
	return func(path string) bool { return folded.FollowLink(Fold(path)).Escapes }
}

// WithoutLinks replaces each link by what it leads to, for a file system that
// has no links. One that leads nowhere, or to a directory that holds it, is left
// out. It fails with ErrTooMany past limit entries.
func (l Listing) WithoutLinks(limit int) (Listing, error) {
	var flat []Entry
	// add copies the directory from to the path to, and reports false past the limit.
	// open has the links that are being replaced.
	var add func(from, to string, open []string) bool
	add = func(from, to string, open []string) bool {
		for _, entry := range l.Under(from) {
			limit--
			if limit < 0 {
				return false
			}
			path, route := Join(to, Relative(from, entry.Path)), Route{Path: entry.Path}
			if entry.Kind == Link {
				route = l.FollowLink(entry.Path)
			}
			holds := func(dir string) bool { return Within(route.Path, dir) }
			file := l.Find(route.Path)
			switch {
			case route.Escapes || route.Loops:
				// It leads nowhere.
			case file != nil:
				entry = *file
				entry.Path = path
				flat = append(flat, entry)
			case holds(entry.Path) || slices.ContainsFunc(open, holds):
				// A copy would never end.
			case !add(route.Path, path, append(open, entry.Path)):
				return false
			}
		}
		return true
	}
	if !add("", "", nil) {
		return nil, ErrTooMany
	}
	return Sort(flat), nil
}
