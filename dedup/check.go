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

// maxOwnerLength lets an owner fit a line of a record, however it must be quoted.
const maxOwnerLength = 8192

// Check sets Err on the placements whose destinations collide or nest, or would
// replace something that the run needs. It writes nothing, and needs no snapshots.
func (s *Store) Check(placements ...*Placement) {
	followed := make([]*Placement, len(placements))
	for i, p := range placements {
		followed[i] = new(*p)
		followed[i].Dest = p.realDest()
	}
	s.check(followed)
	for i, p := range placements {
		p.Err = followed[i].Err
	}
}

func (s *Store) check(placements []*Placement) {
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
	c.checkOwners(valid)
	for _, p := range valid {
		for _, replaced := range c.replacedFor(p) {
			if first := owners[replaced]; first == nil {
				owners[replaced] = p
			} else {
				failBoth(first, p, "two sources have the same destination, %[2]s")
			}
		}
	}
	for _, p := range valid {
		for _, needed := range c.neededFor(p.writtenIn()) {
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

// writtenIn returns the directory that stays while the placement changes what is in it.
func (p *Placement) writtenIn() string {
	if p.Owner != "" {
		return p.Dest
	}
	return filepath.Dir(p.Dest)
}

// replacedFor returns the locations that go away when p is placed.
func (c checker) replacedFor(p *Placement) []location {
	if p.Owner != "" {
		return nil
	}
	return c.replacedBy(p.Dest)
}

// checkOwners fails the placements that are merged into one directory under one name.
func (c checker) checkOwners(placements []*Placement) {
	type key struct {
		dir   location
		owner string
	}
	seen := map[key]*Placement{}
	for _, p := range placements {
		if p.Owner == "" {
			continue
		}
		k := key{c.target(p.Dest), p.Owner}
		if other := seen[k]; other != nil {
			p.Err = hint.With(fault.Errorf(fault.ErrInvalid, "two sources are merged into %s as %q", p.Dest, p.Owner), "give each a name of its own, with {}", hint.Name)
			other.Err = p.Err
		}
		seen[k] = p
	}
}

// checkOptions refuses options that are invalid, or that exclude each other.
func (p *Placement) checkOptions() error {
	keep := p.Keep.globs()
	switch {
	case max(len(p.Owner), len(p.GuessedFrom)) > maxOwnerLength:
		return fault.Errorf(fault.ErrLimit, "the name or address of a merged source is past the limit of %d bytes", maxOwnerLength)
	case p.needsWholeDest() && (p.Owner != "" || len(keep) > 0):
		return hint.With(fault.Errorf(fault.ErrInvalid, "one file, a clone and a package of a Terraform tree replace all of %s", p.Dest),
			"leave out {} and {}, or else {} and {}", hint.Merge, hint.Keep, hint.ModeFile, hint.KeepGit)
	default:
		return keep.check()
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
	if err := p.checkOptions(); err != nil {
		return err
	}
	if _, err := os.Readlink(p.Dest); err == nil && p.Owner != "" && isPackageLink(p.Dest) {
		return refuse("is a link that a package has placed", "name the directory that it leads to")
	}
	if err := c.checkParent(p.writtenIn()); err != nil {
		return fault.Errorf(fault.ErrInvalid, "the destination %s %w", p.Dest, err)
	}
	if p.Origin != "" && slices.Contains(c.neededFor(c.cacheDir), c.target(p.Origin)) {
		return hint.With(fault.Errorf(fault.ErrInvalid, "the cache lies inside the source %s, and would become part of it", p.Origin),
			"name a subdirectory as the source, or another {}", hint.CacheDir)
	}
	replaced, parents := c.replacedFor(p), c.neededFor(p.writtenIn())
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
			return hint.With(refuse("is or holds "+protected.what, ""), "a destination is replaced as a whole; name a new directory for it, or add to this one with {}", hint.Merge)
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
		if isMergedLink(dir) {
			return hint.With(fmt.Errorf("lies behind %s, a link that a merged source has placed", dir), "name the directory that it leads to")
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
