package download

import (
	"path"
	"slices"
	"strings"
)

// Needs reports whether a job with these paths needs the file of that name, in a
// package without links. That includes a file on the way to a path, since it
// decides whether a glob matches exactly one entry.
func Needs(paths []string, name string) bool {
	return len(paths) == 0 || slices.ContainsFunc(paths, func(pattern string) bool { return matchesPrefix(pattern, name) })
}

func matchesPrefix(pattern, name string) bool {
	for pattern != "" && name != "" {
		var want, got string
		want, pattern, _ = strings.Cut(pattern, "/")
		got, name, _ = strings.Cut(name, "/")
		if matched, _ := path.Match(want, got); !matched && want != got { // A bad pattern is a plain name.
			return false
		}
	}
	return true
}
