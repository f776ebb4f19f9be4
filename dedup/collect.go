package dedup

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
)

// collect removes the shared copies that nothing links to. What it cannot remove
// is tried again by the next run.
func (s *state) collect() {
	entries, _ := os.ReadDir(s.dir)
	seen := neighbours{}
	for _, entry := range entries {
		name, isLinks := strings.CutSuffix(entry.Name(), linksSuffix)
		digest, ok := parseHex(name)
		if !isLinks || !ok || s.inUse(digest, seen) {
			continue
		}
		// Renamed first, so that no part of a copy ever has a copy's name.
		temp := s.tempPath()
		if missing(s.path(name)) || disk.Rename(s.path(name), temp) == nil {
			_ = os.Remove(s.path(name + filesSuffix))
			_ = os.Remove(s.path(name + linksSuffix))
			_ = os.RemoveAll(temp)
		}
	}
}

// inUse reports whether anything may link to the shared copy of digest, apart from
// the links that are to be ignored.
func (s *state) inUse(digest Digest, seen neighbours, ignored ...fs.FileInfo) bool {
	shared := s.path(digest.Hex())
	if missing(shared) {
		return false
	}
	rec, err := readRecord(shared + linksSuffix)
	if err != nil || len(rec.links) == 0 {
		return true
	}
	workspace := strings.TrimSuffix(s.workspace(), separator) + separator
	dirs := map[string]bool{}
	counts := func(link string) bool {
		info, _ := os.Lstat(link) // No information equals nothing.
		return sameFile(link, shared) && !slices.ContainsFunc(ignored, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
	}
	for _, link := range rec.links {
		link = filepath.FromSlash(link)
		if counts(workspace + link) {
			return true
		}
		dirs[workspace+filepath.Dir(link)] = true
	}
	// A link that was renamed or copied is most likely beside its old name.
	for dir := range dirs {
		if slices.ContainsFunc(seen.in(dir)[digest], counts) {
			return true
		}
	}
	return false
}

// neighbours remembers the links to shared copies in each directory.
type neighbours map[string]map[Digest][]string

func (n neighbours) in(dir string) map[Digest][]string {
	if n[dir] == nil {
		n[dir] = map[Digest][]string{}
		entries, _ := os.ReadDir(dir) // One that is gone has no links.
		for _, entry := range entries {
			if link, ok := readLink(below(dir, entry.Name())); ok {
				n[dir][link.digest] = append(n[dir][link.digest], below(dir, entry.Name()))
			}
		}
	}
	return n[dir]
}

// Tidy clears what dead runs have left in the .modfetch of each directory and of
// those above it, and the shared copies that nothing links to. Paths are absolute.
// Place does that by itself where it works.
func Tidy(ctx context.Context, dirs ...string) {
	states := withLeftovers(dirs)
	for _, dir := range dirs {
		states = append(states, filepath.Join(dir, stateName), filepath.Join(dir, moduleCopies))
	}
	tidy(ctx, states, nil)
}

// tidy visits the state directories that exist and are not among those done.
func tidy(ctx context.Context, dirs []string, done states) {
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		if done[dir] == nil && !missing(dir) {
			held, _ := lockStates(ctx, []string{dir}) // Nothing is held after a failure.
			tidy(ctx, held.release(), nil)
		}
	}
}

// untidy returns the state directories that replaced links led to, and those above
// the destinations that have leftovers.
func (b *batch) untidy() []string {
	var linked, parents []string
	for _, j := range b.jobs {
		if link := j.found.link; link != nil && !link.cached && j.temp != "" {
			linked = append(linked, link.dir)
		}
		if j.Outcome != "" {
			parents = append(parents, filepath.Dir(j.Dest))
		}
	}
	return append(linked, withLeftovers(parents)...)
}

// withLeftovers returns the state directories at and above dirs that hold
// temporary files. A run that shared copies there may have died.
func withLeftovers(dirs []string) (found []string) {
	seen := map[string]bool{}
	for _, dir := range dirs {
		for ; !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			for _, state := range []string{filepath.Join(dir, stateName), filepath.Join(dir, moduleCopies)} {
				if left, _ := fs.Glob(os.DirFS(state), tempPrefix+"*"+tempSuffix); len(left) > 0 && hospitable(dir) { // The pattern is valid.
					found = append(found, state)
				}
			}
		}
	}
	return found
}
