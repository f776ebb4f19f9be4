package dedup

import (
	"maps"
	"os"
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
		} else if target, err := os.Readlink(v.path(dir)); err == nil && v.mayFollow(branch{dir, target}) {
			isReached[dir] = true
			found = append(found, branch{dir, target})
		}
	}
	return found
}

func (v *survey) mayFollow(link branch) bool {
	// A link that has taken the place of the source's directory may lead to the user's own
	// copy of it, and a link that is kept may have come from an earlier version.
	isNew := v.placed.hasDir(link.path) && !slices.Contains(v.placed.followed, link)
	if !v.isMerged() || isNew || v.keep.cover(link.path) || v.want.files.Find(link.path) != nil {
		return false
	}
	return leadsToUsersDir(v.path(link.path))
}

// leadsToUsersDir reports whether link leads to a directory by no link that modfetch has
// placed, and through no directory of git's or its own.
func leadsToUsersDir(link string) bool {
	at, steps := filepath.Dir(link), []string{filepath.Base(link)}
	for hops := 0; len(steps) > 0 && hops <= maxLinks; {
		if strings.EqualFold(steps[0], stateName) || listing.InGitDir(steps[0]) {
			return false
		}
		next := disk.Join(at, steps[0])
		steps = steps[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if isPlacedLink(next) {
			return false
		}
		if filepath.IsAbs(target) {
			volume := filepath.VolumeName(target)
			at, target = volume+separator, target[len(volume):]
		}
		steps = append(strings.Split(filepath.ToSlash(target), "/"), steps...)
		hops++
	}
	return isDir(at) && sameFile(link, at)
}

// misledBy returns a followed link that would make wanted, if that is a link, lead elsewhere
// than it does in its package, or out of the site.
func (v *survey) misledBy(wanted *listing.Entry) (link branch, found bool) {
	for _, link := range v.branches.links() {
		if wanted.Kind != listing.Link || !listing.Within(link.path, wanted.Path) {
			continue
		}
		route := v.want.files.FollowLink(wanted.Path)
		keepsParent := sameFile(joinUncleaned(v.path(link.path), ".."), v.path(listing.Parent(link.path)))
		if route.Escapes || !listing.Within(link.path, route.Scope) && !keepsParent {
			return link, true
		}
	}
	return branch{}, false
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
