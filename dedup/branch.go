package dedup

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// A branch is a directory of a site that may lie on another file system: a mount point, or
// a link of the user's that a merge follows. No file can be renamed to it from the top, so
// its part of a version is built in a state directory of its own.
type branch struct {
	path string
	// target is the text of the link, and is empty for a mount point.
	target string
}

func (b branch) isLink() bool { return b.target != "" }

// branches are in the order of their paths.
type branches []branch

func (bs branches) has(dir string) bool {
	return slices.ContainsFunc(bs, func(b branch) bool { return b.path == dir })
}

func (bs branches) links() branches {
	return slices.DeleteFunc(slices.Clone(bs), func(b branch) bool { return !b.isLink() })
}

// above returns the path of the innermost branch that holds name, or "" for the top.
func (bs branches) above(name string) string {
	for _, b := range slices.Backward(bs) {
		if name != b.path && listing.Within(b.path, name) {
			return b.path
		}
	}
	return ""
}

// findBranches returns the branches on the way to what is wanted or was placed.
func (v *survey) findBranches() (found branches) {
	dirs := v.want.dirs()
	for _, placed := range v.placed.versions {
		maps.Copy(dirs, placed.dirs())
	}
	isReached := map[string]bool{"": true}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if !isReached[listing.Parent(dir)] {
			continue
		}
		if isDir(v.path(dir)) {
			isReached[dir] = true
			if disk.IsMountPoint(v.path(dir)) {
				found = append(found, branch{path: dir})
			}
		} else if target, err := os.Readlink(v.path(dir)); err == nil && v.whyNotFollowed(branch{dir, target}) == "" {
			isReached[dir] = true
			found = append(found, branch{dir, target})
		}
	}
	return found
}

// whyNotFollowed returns "" for a link that a merge may follow.
func (v *survey) whyNotFollowed(link branch) string {
	switch {
	case !v.isMerged() || v.keep.cover(link.path) || v.want.files.Find(link.path) != nil:
		return "is not to be followed" // One that is kept may have come from an earlier version.
	case slices.Contains(v.placed.followed, link):
	case v.placed.hasDir(link.path):
		return "has appeared or changed since the source was placed" // It may lead to the user's own copy.
	case v.damaged != "":
		return "may be a package's, since " + v.damaged + " is damaged"
	}
	if usersDirAt(v.path(link.path)) == "" {
		return "a package has placed, or that leads to no directory of yours"
	}
	return ""
}

// usersDirAt returns the directory that link leads to. It returns "" if there is none, or if
// the way has a link that modfetch has placed, or a directory of git's or its own.
func usersDirAt(link string) string {
	at, steps := filepath.Dir(link), []string{filepath.Base(link)}
	for hops := 0; len(steps) > 0 && hops <= maxLinks; {
		if strings.EqualFold(steps[0], stateName) || listing.InGitDir(steps[0]) {
			return ""
		}
		next := disk.Join(at, steps[0])
		steps = steps[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if isPlacedLink(next) {
			return ""
		}
		if filepath.IsAbs(target) {
			volume := filepath.VolumeName(target)
			at, target = volume+separator, target[len(volume):]
		}
		steps = append(strings.Split(filepath.ToSlash(target), "/"), steps...)
		hops++
	}
	if !isDir(at) || !sameFile(link, at) {
		return ""
	}
	return at
}

// misledBy returns a followed link behind which wanted, if that is a link, cannot be placed.
func (v *survey) misledBy(wanted *listing.Entry) (link branch, found bool) {
	for _, link := range v.branches.links() {
		if wanted.Kind != listing.Link || !listing.Within(link.path, wanted.Path) {
			continue
		}
		route := v.want.files.FollowLink(wanted.Path)
		if !route.Escapes && listing.Within(link.path, route.Scope) {
			continue
		}
		// Outside the site, no record would show that a link which leads anywhere is a package's.
		if !v.keepsTarget(wanted) || route.Escapes && !v.staysInside(link) {
			return link, true
		}
	}
	return branch{}, false
}

// keepsTarget reports whether a link leads to the same place in the site as in its package.
func (v *survey) keepsTarget(link *listing.Entry) bool {
	if path.IsAbs(link.Target) {
		return true
	}
	dir := listing.Parent(link.Path)
	meant := disk.Join(v.dest, filepath.FromSlash(path.Join(dir, link.Target)))
	reached := disk.Join(v.path(dir), filepath.FromSlash(link.Target))
	locator := newLocator()
	climbsOnlyFirst := !strings.Contains(strings.TrimLeft(link.Target, "./")+"/", "/../")
	return climbsOnlyFirst && locator.target(meant) == locator.target(reached)
}

func (v *survey) staysInside(link branch) bool {
	return slices.ContainsFunc(slices.Collect(ancestors(usersDirAt(v.path(link.path)))), func(dir string) bool { return sameFile(dir, v.dest) })
}

// parts divides the wanted files among the top, which is "", and the branches.
func (v *survey) parts() map[string]listing.Listing {
	if len(v.branches) == 0 {
		return map[string]listing.Listing{"": v.want.files}
	}
	parts := map[string]listing.Listing{}
	for _, entry := range v.want.files {
		dir := v.branches.above(entry.Path)
		parts[dir] = append(parts[dir], entry)
	}
	return parts
}

// stateDirFor returns the state directory in which the part of a branch, or of the top, is built.
func (s *site) stateDirFor(branch string) string {
	if branch == "" {
		return s.stateDir()
	}
	return joinUncleaned(s.path(branch), stateName)
}
