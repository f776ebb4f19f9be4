package dedup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
)

// maxNameLength leaves room for a record's suffix in a name of 255 bytes.
const maxNameLength = 240

// Check sets Err on the placements whose destinations collide or nest, or would
// swallow something that the run needs. It writes nothing, and needs no
// snapshots.
func (s *Store) Check(placements ...*Placement) {
	workDir, _ := os.Getwd() // Without one there is none to protect.
	places := checker{newAtlas(), s.dir(), workDir, map[string]bool{}}
	owners := map[spot]*Placement{}
	var open []*Placement
	for _, p := range placements {
		if p.Err == nil {
			p.Err = places.check(p)
		}
		if p.Err == nil {
			open = append(open, p)
		}
	}
	for _, p := range open {
		for _, claim := range places.claims(p.Dest) {
			if first := owners[claim]; first == nil {
				owners[claim] = p
			} else {
				conflict(first, p, "two sources have the same destination, %[2]s")
			}
		}
	}
	for _, p := range open {
		for _, step := range places.way(filepath.Dir(p.Dest)) {
			if outer := owners[step]; outer != nil && outer != p {
				conflict(outer, p, "the destination %[2]s lies inside the destination %[1]s")
			}
		}
		if p.Origin == "" {
			continue
		}
		for _, step := range places.way(p.Origin) {
			if outer := owners[step]; outer != nil {
				conflict(outer, p, "the destination %[1]s is or holds the source of %[2]s")
			}
		}
	}
}

func conflict(a, b *Placement, format string) {
	err := fault.WithHint(fault.Errorf(fault.ErrInvalid, format, a.Dest, b.Dest), "give each source a directory of its own, side by side")
	for _, p := range []*Placement{a, b} {
		if p.Err == nil {
			p.Err = err
		}
	}
}

// A checker judges destinations one by one.
type checker struct {
	*atlas
	store, workDir string
	// clear has the directories that obstacle has passed.
	clear map[string]bool
}

// obstacle says why no destination can be in dir, if none can.
func (c checker) obstacle(dir string) (why, hint string) {
	if c.clear[dir] {
		return "", ""
	}
	// Another run may be making it just now, so what is there is looked at first.
	if entry, err := os.Lstat(dir); err == nil && !entry.IsDir() {
		if _, linked := readLink(dir); linked {
			return "lies inside " + dir + ", which links to a shared copy", "remove that link, or choose another directory"
		}
		if target, err := os.Stat(dir); err != nil || !target.IsDir() {
			return "lies under " + dir + ", which is not a directory", "choose another directory, or move that away"
		}
	}
	if parent := filepath.Dir(dir); parent != dir {
		why, hint = c.obstacle(parent)
	}
	c.clear[dir] = why == ""
	return why, hint
}

func (c checker) check(p *Placement) error {
	refuse := func(why, hint string) error {
		return fault.WithHint(fault.Errorf(fault.ErrInvalid, "the destination %s %s", p.Dest, why), hint)
	}
	if !filepath.IsAbs(p.Dest) || p.Dest != filepath.Clean(p.Dest) || strings.ContainsRune(p.Dest, 0) {
		return refuse("is not a clean, absolute path", "")
	}
	if len(filepath.Base(p.Dest)) > maxNameLength {
		return refuse("has a name past the limit of 240 bytes", "choose a shorter name")
	}
	for step := range ancestors(p.Dest) {
		if name := filepath.Base(step); strings.EqualFold(name, stateName) || strings.EqualFold(name, ".git") && step == p.Dest {
			return refuse("uses the reserved name "+name, "choose another directory")
		}
	}
	if why, hint := c.obstacle(filepath.Dir(p.Dest)); why != "" {
		return refuse(why, hint)
	}
	if p.Origin != "" && slices.Contains(c.way(c.store), c.enter(p.Origin)) {
		return fault.WithHint(fault.Errorf(fault.ErrInvalid, "the cache lies inside the source %s, and would become part of it", p.Origin),
			"name a subdirectory as the source, or another --cache-dir")
	}
	claims, way := c.claims(p.Dest), c.way(filepath.Dir(p.Dest))
	for _, needed := range []struct {
		path, what string
		sealed     bool
	}{
		{p.Origin, "its own source", true},
		{c.store, "the cache", true},
		{c.workDir, "the working directory", false},
		{p.Workspace, "the workspace", false},
	} {
		if needed.path == "" {
			continue
		}
		if overlap(claims, c.way(needed.path)) {
			return refuse("is or holds "+needed.what, "a destination is replaced as a whole; name a new directory for it")
		}
		if needed.sealed && overlap([]spot{c.enter(needed.path)}, way) {
			return refuse("lies inside "+needed.what, "choose a directory outside "+needed.path)
		}
	}
	return nil
}
