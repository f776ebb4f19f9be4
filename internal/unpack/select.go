package unpack

import (
	"maps"
	"slices"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/listing"
)

// A Selection is the part of a package that becomes a snapshot.
type Selection struct {
	listing.Contents
	// Escaping names the links that were left out because they lead out of the package.
	Escaping []string
	// LostModes names what has lost a mode that matters. With Preserve that is a setuid
	// or setgid bit, and without it that of a private file.
	LostModes []string
}

// Select returns what is wanted of pkg, which is one file if isFile is set. It fails with
// [listing.ErrTooMany] if links make that more than limit entries.
func (s *Selector) Select(pkg listing.Package, isFile bool, limit int) (Selection, error) {
	part, err := s.selectPart(pkg, isFile, limit)
	if err != nil {
		return Selection{}, err
	}
	selection := Selection{Contents: listing.Contents{Files: part.Listing}, Escaping: part.Escaping}
	if s.Chmod != 0 && (len(part.Listing) != 1 || part.Listing[0].Kind == listing.Link) {
		return Selection{}, hint.With(getter.Errorf(getter.ErrInvalid, "a mode can be set only for a single file, and the source has %d files or links", len(part.Listing)),
			"choose one with {}, or keep the modes of all with {}", hint.Include, hint.Preserve)
	}
	if s.IsDetailed() {
		selection.Contents = s.withAttributes(part.Package).Contents()
	}
	for _, entry := range part.Listing {
		if entry.IsPrivate && !s.Preserve && s.Chmod == 0 {
			selection.LostModes = append(selection.LostModes, entry.Path)
		}
	}
	for i, detail := range selection.Details {
		if detail.Mode&listing.SetuidBits != 0 && !s.AllowSetuid {
			selection.Details[i].Mode &^= listing.SetuidBits
			selection.LostModes = append(selection.LostModes, detail.Path)
		}
	}
	return selection, nil
}

func (s *Selector) selectPart(pkg listing.Package, isFile bool, limit int) (listing.Selection, error) {
	switch {
	case !s.IsSelective() && isFile:
		return pkg.SelectFile(s.subdir)
	case !s.IsSelective() && !s.IsDetailed():
		return pkg.Select(s.subdir, limit)
	}
	part, err := s.withoutUnwanted(pkg).Subtree(s.subdir, limit)
	if err != nil {
		return listing.Selection{}, err
	}
	if part, err = s.rearrange(part); err != nil {
		return listing.Selection{}, err
	}
	if s.AllowEscapingLinks {
		part.Escaping = nil
	} else {
		part = part.WithoutEscaping()
	}
	if !isFile {
		return part, nil
	}
	if len(part.Listing) != 1 {
		return listing.Selection{}, hint.With(getter.Errorf(getter.ErrNotFound, "%d files are selected, not one", len(part.Listing)),
			"choose one with {}, or leave out {}", hint.Include, hint.ModeFile)
	}
	return part.SelectFile("")
}

// withoutUnwanted returns pkg as it would be if it had been staged for s alone.
func (s *Selector) withoutUnwanted(pkg listing.Package) listing.Package {
	if s.IsSelective() {
		pkg.Listing = slices.DeleteFunc(slices.Clone(pkg.Listing), func(entry listing.Entry) bool { return !s.Wants(entry.Path, entry.Kind == listing.Link) })
		pkg.Dirs = slices.DeleteFunc(slices.Clone(pkg.Dirs), func(dir string) bool { return !s.Wants(dir, true) })
	}
	return pkg
}

// rearrange strips the paths of a subdirectory, and keeps those that the patterns choose.
func (s *Selector) rearrange(from listing.Selection) (listing.Selection, error) {
	choose := func(path string) (string, bool) {
		path, isDeepEnough := s.strip(path)
		return path, isDeepEnough && !s.excludes(path) && s.includes(path)
	}
	var to listing.Selection
	dirs := map[string]bool{}
	addDirs := func(dir string) {
		for ; dir != "" && !dirs[dir]; dir = listing.Parent(dir) {
			dirs[dir] = true
		}
	}
	origins := make(map[string]string, len(from.Listing))
	for _, entry := range from.Listing {
		path, isChosen := choose(entry.Path)
		if !isChosen {
			continue
		}
		if other, isTaken := origins[path]; isTaken {
			return to, errCollision("%q and %q would both be %q", other, entry.Path, path)
		}
		origins[path], entry.Path = entry.Path, path
		to.Listing = append(to.Listing, entry)
		addDirs(listing.Parent(path))
	}
	to.Listing = listing.Sort(to.Listing)
	to.DirAttributes = map[string]listing.Attributes{}
	for _, dir := range from.Dirs {
		path, isChosen := choose(dir)
		to.DirAttributes[path] = from.DirAttributes[dir]
		if isChosen && s.Preserve {
			addDirs(path)
		}
	}
	to.Dirs = slices.Sorted(maps.Keys(dirs))
	for _, dir := range to.Dirs {
		if file, isTaken := origins[dir]; isTaken {
			return to, errCollision("%q would be %q, which is also a directory", file, dir)
		}
	}
	for _, link := range from.Escaping {
		if path, isChosen := choose(link); isChosen {
			to.Escaping = append(to.Escaping, path)
		}
	}
	return to, s.checkMatches(to.Package)
}

func errCollision(format string, paths ...any) error {
	return hint.With(getter.Errorf(getter.ErrInvalid, "after stripping, "+format, paths...),
		"name one directory after // in the address, or lower {}", hint.StripComponents)
}

// checkMatches refuses a selection that lacks something that is included, or is empty.
func (s *Selector) checkMatches(chosen listing.Package) error {
	for _, pattern := range s.Include {
		coversFile := func(entry listing.Entry) bool { return covers(pattern, entry.Path) }
		coversDir := func(dir string) bool { return covers(pattern, dir) }
		if !slices.ContainsFunc(chosen.Listing, coversFile) && !slices.ContainsFunc(chosen.Dirs, coversDir) {
			err := s.errNoMatch(pattern)
			if len(s.Exclude) > 0 {
				err = hint.With(err, "what {} matches cannot be included", hint.Exclude)
			}
			return err
		}
	}
	if s.IsSelective() && len(chosen.Listing) == 0 && len(chosen.Dirs) == 0 {
		return hint.With(getter.Errorf(getter.ErrNotFound, "no file is left after %s", Options{StripComponents: s.StripComponents, Exclude: s.Exclude}),
			"lower {}, or narrow {}", hint.StripComponents, hint.Exclude)
	}
	return nil
}

func (s *Selector) errNoMatch(pattern string) error {
	err := getter.Errorf(getter.ErrNotFound, "the pattern %q matches nothing to include", pattern)
	const advice = `a pattern is matched against the whole path that a file would have in the destination; begin it with "**/" to match at any depth`
	if s.StripComponents > 0 {
		return hint.With(err, advice+", and leave out the directories that {} removes", hint.StripComponents)
	}
	return hint.With(err, advice)
}

// withAttributes returns pkg with those attributes that the options keep or set.
func (s *Selector) withAttributes(pkg listing.Package) listing.Package {
	pkg.Listing = slices.Clone(pkg.Listing)
	if !s.Preserve {
		pkg.DirAttributes = nil
		for i := range pkg.Listing {
			pkg.Listing[i].Attributes = nil
		}
	}
	if s.Chmod != 0 {
		file := &pkg.Listing[0]
		var attributes listing.Attributes
		if file.Attributes != nil {
			attributes = *file.Attributes
		}
		attributes = attributes.WithMode(s.Chmod)
		file.Kind, file.Attributes = listing.KindOf(s.Chmod), &attributes
	}
	return pkg
}

// Verbatim returns the selector of all of a snapshot, as when it comes back from a mirror.
func Verbatim(isDetailed bool) *Selector {
	return NewSelector(Options{Preserve: isDetailed, AllowSetuid: isDetailed, AllowEscapingLinks: isDetailed}, "")
}
