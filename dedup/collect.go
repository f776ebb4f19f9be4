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

// removeUnusedCopies removes the shared copies that nothing links to. After an
// error, the next run tries again.
func (s *stateDir) removeUnusedCopies() {
	entries, _ := os.ReadDir(s.dir)
	seen := linksByDir{}
	for _, entry := range entries {
		name, isLinks := strings.CutSuffix(entry.Name(), linksSuffix)
		digest, ok := parseHex(name)
		if !isLinks || !ok || s.inUse(digest, seen) {
			continue
		}
		// Renamed first, so that a half-removed copy is never taken for a whole one.
		temp := s.tempPath()
		if isMissing(s.path(name)) || disk.Rename(s.path(name), temp) == nil {
			_ = os.Remove(s.path(name + filesSuffix))
			_ = os.Remove(s.path(name + linksSuffix))
			_ = os.RemoveAll(temp)
		}
	}
}

// inUse reports whether anything may link to the shared copy of digest, apart from
// the links that are to be ignored.
func (s *stateDir) inUse(digest Digest, seen linksByDir, ignored ...fs.FileInfo) bool {
	shared := s.path(digest.Hex())
	if isMissing(shared) {
		return false
	}
	rec, err := readRecord(shared + linksSuffix)
	if err != nil || len(rec.links) == 0 {
		return true // Without its record, nobody knows what links to it.
	}
	dirs := map[string]bool{}
	leadsHere := func(link string) bool {
		isIgnored := func(other fs.FileInfo) bool {
			info, err := os.Lstat(link)
			return err == nil && os.SameFile(info, other)
		}
		return sameFile(link, shared) && !slices.ContainsFunc(ignored, isIgnored)
	}
	for _, link := range rec.links {
		link = filepath.FromSlash(link)
		if leadsHere(joinUncleaned(s.workspace(), link)) {
			return true
		}
		dirs[joinUncleaned(s.workspace(), filepath.Dir(link))] = true
	}
	// A link that was renamed or copied is most likely beside its old name.
	for dir := range dirs {
		if slices.ContainsFunc(seen.in(dir)[digest], leadsHere) {
			return true
		}
	}
	return false
}

// linksByDir caches the links to shared copies in each directory.
type linksByDir map[string]map[Digest][]string

func (l linksByDir) in(dir string) map[Digest][]string {
	if l[dir] == nil {
		l[dir] = map[Digest][]string{}
		entries, _ := os.ReadDir(dir) // A directory that is gone has no links.
		for _, entry := range entries {
			if link, ok := readLink(joinUncleaned(dir, entry.Name())); ok {
				l[dir][link.digest] = append(l[dir][link.digest], joinUncleaned(dir, entry.Name()))
			}
		}
	}
	return l[dir]
}

// Tidy removes what killed runs have left in the .modfetch of each directory and of
// those above it, and the shared copies that nothing links to. Paths are absolute.
// Place does that by itself where it works.
func Tidy(ctx context.Context, dirs ...string) {
	stateDirs := withLeftovers(dirs)
	for _, dir := range dirs {
		stateDirs = append(stateDirs, filepath.Join(dir, stateName), filepath.Join(dir, moduleCopies))
	}
	tidy(ctx, stateDirs, lockedDirs{})
}

// tidy locks and releases each state directory that exists and is not in done. Locking
// removes its temporary files, and releasing removes its unused copies. One that stays
// busy is left to its holder.
func tidy(ctx context.Context, dirs []string, done lockedDirs) {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		if done.states[dir] == nil && !isMissing(dir) {
			held, _ := lockStateDirs(ctx, []string{dir}) // Nothing is held after a failure.
			tidy(ctx, held.release(), lockedDirs{})
		}
	}
}

// placedParents returns the directories in which the batch has placed something.
func (b *batch) placedParents() (parents []string) {
	for _, j := range b.jobs {
		if j.Outcome != "" {
			parents = append(parents, filepath.Dir(j.Dest))
		}
	}
	return parents
}

// withLeftovers returns the state directories at and above dirs that hold
// temporary files. A run that shared copies there may have been killed.
func withLeftovers(dirs []string) (found []string) {
	seen := map[string]bool{}
	for _, dir := range dirs {
		for ; !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			for _, path := range []string{filepath.Join(dir, stateName), filepath.Join(dir, moduleCopies)} {
				temps, _ := fs.Glob(os.DirFS(path), tempPrefix+"*"+tempSuffix) // The pattern is valid.
				if len(temps) > 0 && isSafeForSharing(dir) {
					found = append(found, path)
				}
			}
		}
	}
	return found
}
