package dedup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// maxNameLength leaves room for a record's suffix in a name of 255 bytes.
const maxNameLength = 240

// Check sets Err on the placements whose destinations collide or nest, or would
// replace something that the run needs. It writes nothing, and needs no snapshots.
func (s *Store) Check(placements ...*Placement) {
	workDir, _ := os.Getwd() // After an error there is no working directory to protect.
	c := checker{newLocator(), s.dir(), workDir, map[string]error{}}
	owners := map[location]*Placement{}
	var valid []*Placement
	for _, p := range placements {
		if p.Err == nil {
			p.Err = c.check(p)
		}
		if p.Err == nil {
			valid = append(valid, p)
		}
	}
	for _, p := range valid {
		for _, replaced := range c.replacedBy(p.Dest) {
			if first := owners[replaced]; first == nil {
				owners[replaced] = p
			} else {
				failBoth(first, p, "two sources have the same destination, %[2]s")
			}
		}
	}
	for _, p := range valid {
		for _, needed := range c.neededFor(filepath.Dir(p.Dest)) {
			if outer := owners[needed]; outer != nil && outer != p {
				failBoth(outer, p, "the destination %[2]s lies inside the destination %[1]s")
			}
		}
		for _, needed := range c.neededFor(p.Origin) {
			if outer := owners[needed]; outer != nil {
				failBoth(outer, p, "the destination %[1]s is or holds the source of %[2]s")
			}
		}
	}
}

// failBoth gives two placements an error, whose format takes their destinations.
func failBoth(a, b *Placement, format string) {
	err := hint.With(fault.Errorf(fault.ErrInvalid, format, a.Dest, b.Dest), "give each source a directory of its own, side by side")
	a.Err, b.Err = cmp.Or(a.Err, err), cmp.Or(b.Err, err)
}

// A checker checks one destination at a time.
type checker struct {
	*locator
	cacheDir, workDir string
	// parents has the results of checkParent.
	parents map[string]error
}

func (c checker) check(p *Placement) error {
	refuse := func(why, nextStep string) error {
		return hint.With(fault.Errorf(fault.ErrInvalid, "the destination %s %s", p.Dest, why), nextStep)
	}
	if !filepath.IsAbs(p.Dest) || p.Dest != filepath.Clean(p.Dest) || strings.ContainsRune(p.Dest, 0) {
		return refuse("is not a clean, absolute path", "")
	}
	if len(filepath.Base(p.Dest)) > maxNameLength {
		return refuse("has a name past the limit of 240 bytes", "choose a shorter name")
	}
	for path := range ancestors(p.Dest) {
		name := filepath.Base(path)
		isGitDir := path == p.Dest && strings.EqualFold(name, ".git")
		if isGitDir || strings.EqualFold(name, stateName) {
			return refuse("uses the reserved name "+name, "choose another directory")
		}
	}
	if err := c.checkParent(filepath.Dir(p.Dest)); err != nil {
		return fault.Errorf(fault.ErrInvalid, "the destination %s %w", p.Dest, err)
	}
	if p.Origin != "" && slices.Contains(c.neededFor(c.cacheDir), c.target(p.Origin)) {
		return hint.With(fault.Errorf(fault.ErrInvalid, "the cache lies inside the source %s, and would become part of it", p.Origin),
			"name a subdirectory as the source, or another {}", hint.CacheDir)
	}
	replaced, parents := c.replacedBy(p.Dest), c.neededFor(filepath.Dir(p.Dest))
	isReplaced := func(l location) bool { return slices.Contains(replaced, l) }
	for _, protected := range []struct {
		path, what  string
		mayHoldDest bool
	}{
		{p.Origin, "its own source", false},
		{c.cacheDir, "the cache", false},
		{c.workDir, "the working directory", true},
		{p.Workspace, "the workspace", true},
	} {
		if protected.path == "" {
			continue
		}
		if slices.ContainsFunc(c.neededFor(protected.path), isReplaced) {
			return refuse("is or holds "+protected.what, "a destination is replaced as a whole; name a new directory for it")
		}
		if !protected.mayHoldDest && slices.Contains(parents, c.target(protected.path)) {
			return refuse("lies inside "+protected.what, "choose a directory outside "+protected.path)
		}
	}
	return nil
}

// checkParent returns an error if no destination can be created under dir.
func (c checker) checkParent(dir string) error {
	if err, checked := c.parents[dir]; checked {
		return err
	}
	// Lstat comes first, because another run may be creating dir just now.
	if entry, err := os.Lstat(dir); err == nil && !entry.IsDir() {
		if _, linked := readLink(dir); linked {
			return hint.With(fmt.Errorf("lies inside %s, which links to a shared copy", dir), "remove that link, or choose another directory")
		}
		if target, err := os.Stat(dir); err != nil || !target.IsDir() {
			return hint.With(fmt.Errorf("lies under %s, which is not a directory", dir), "choose another directory, or move that away")
		}
	}
	if parent := filepath.Dir(dir); parent != dir {
		c.parents[dir] = c.checkParent(parent)
	}
	return c.parents[dir]
}
