package dedup

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
)

const (
	separator = string(filepath.Separator)
	dotDot    = ".." + separator
	// maxClimb is how many levels are searched for a common ancestor.
	maxClimb = 256
)

// joinUncleaned joins paths without cleaning them: after a link, ".." does not undo the
// name before it.
func joinUncleaned(dir, name string) string {
	if name == "" {
		return dir
	}
	return strings.TrimSuffix(dir, separator) + separator + name
}

// A route says how a link beside one state directory reaches another state directory.
type route struct {
	// prefix leads to the directory. It is absolute for a junction.
	prefix   string
	junction bool
}

// findRoute returns how a link beside from reaches the directory to, or the zero
// route if none does. It asks the system, with trial links, since any directory on either
// path may itself be a link.
func (s *Store) findRoute(from, to *stateDir, absolute bool) route {
	parent := filepath.Dir(from.dir)
	reaches := func(r route) bool { return os.SameFile(s.probe(from, r), to.info) }
	if absolute && reaches(route{prefix: to.dir}) {
		return route{prefix: to.dir}
	}
	if prefix, err := filepath.Rel(parent, to.dir); err == nil && reaches(route{prefix: prefix}) {
		return route{prefix: prefix}
	}
	// Climb from where the parent really is, until an ancestor of to is met.
	var previous os.FileInfo
	for climb := ""; len(climb) < maxClimb*len(dotDot); climb += dotDot {
		here := s.probe(from, route{prefix: climb + "."})
		if here == nil || os.SameFile(here, previous) {
			break
		}
		previous = here
		for ancestor := range ancestors(to.dir) {
			info, statErr := os.Stat(ancestor)
			rest, relErr := filepath.Rel(ancestor, to.dir)
			candidate := route{prefix: climb + rest}
			if statErr == nil && relErr == nil && os.SameFile(info, here) && reaches(candidate) {
				return candidate
			}
		}
	}
	junction := route{prefix: to.dir, junction: true}
	if reaches(junction) {
		return junction
	}
	return route{}
}

// probe returns where a link beside from would lead, or nil.
func (s *Store) probe(from *stateDir, r route) os.FileInfo {
	if !filepath.IsAbs(r.prefix) {
		r.prefix = dotDot + r.prefix // The trial link lies one level down.
	}
	trial := from.tempPath()
	defer os.Remove(trial)
	if s.link(r, "", trial) != nil {
		return nil
	}
	info, _ := os.Stat(trial)
	return info
}

// link makes path a link to name, at the end of a route.
func (s *Store) link(r route, name, path string) error {
	if r.junction {
		return s.junction(joinUncleaned(r.prefix, name), path)
	}
	return s.symlinkDir(joinUncleaned(r.prefix, name), path)
}

// A linkTarget is the shared copy that a destination links to.
type linkTarget struct {
	// text is the target as the link spells it, and dir the directory that holds the copy.
	text, dir string
	digest    Digest
	// cached says that the copy is in a store.
	cached bool
}

// readLink reports false unless dest is a link of the form that Place makes. Its
// target has the digest in it, so such a link needs no record.
func readLink(dest string) (linkTarget, bool) {
	text, err := os.Readlink(dest)
	if err != nil {
		return linkTarget{}, false
	}
	dir, name := filepath.Split(text)
	dir = strings.TrimSuffix(dir, separator)
	digest, ok := parseHex(name)
	holder := filepath.Base(dir)
	holdsCopies := holder == stateName || holder == treesName || holdsModuleCopies(dir)
	if !filepath.IsAbs(dir) {
		dir = disk.Join(filepath.Dir(dest), dir)
	}
	return linkTarget{text, dir, digest, holder == treesName}, ok && holdsCopies
}
