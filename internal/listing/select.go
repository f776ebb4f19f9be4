package listing

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// A Package is a listing together with the directories that are known to be in
// it, which include empty ones and ones whose files were not fetched.
type Package struct {
	Listing
	// Dirs is sorted.
	Dirs []string
}

// A Selection is the part of a package that becomes a snapshot.
type Selection struct {
	Listing Listing
	// Escaping names the links that were left out because they lead out of the
	// package, by their paths in the selection.
	Escaping []string
}

func (p Package) isDir(path string) bool {
	_, known := slices.BinarySearch(p.Dirs, path)
	return path == "" || known || len(p.Under(path)) > 0
}

func (p Package) exists(path string) bool { return p.Find(path) != nil || p.isDir(path) }

func (p Package) children(dir string) []string {
	names := p.Children(dir)
	for _, other := range p.Dirs {
		if other != "" && Parent(other) == dir {
			names = append(names, Relative(dir, other))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Locate expands the globs in subdir and follows its links. Each glob must
// match exactly one entry.
func (p Package) Locate(subdir string) (string, error) {
	at := ""
	for step := range strings.SplitSeq(subdir, "/") {
		isGlob := strings.ContainsAny(step, "*?[") && !p.exists(Join(at, step))
		if isGlob {
			matches := slices.DeleteFunc(p.children(at), func(name string) bool {
				ok, _ := path.Match(step, name) // A bad pattern matches nothing.
				return !ok
			})
			if len(matches) > 1 {
				return "", hint.With(fault.Errorf(fault.ErrNotFound, "the subdirectory %q matches %d entries, not one", subdir, len(matches)),
					"name one of: "+enumerate(matches))
			}
			if len(matches) == 1 {
				step = matches[0]
			}
		}
		route := p.Follow(at, step)
		if route.Escapes {
			return "", fault.Errorf(fault.ErrIntegrity, "the subdirectory %q is a link that leads out of the package", subdir)
		}
		if route.Loops || !p.exists(route.Path) {
			return "", hint.With(fault.Errorf(fault.ErrNotFound, "the package has no subdirectory %q", subdir), p.suggestSubdirs(at, step))
		}
		at = route.Path
	}
	return at, nil
}

// LocateDir is Locate for what must be a directory.
func (p Package) LocateDir(subdir string) (string, error) {
	dir, err := p.Locate(subdir)
	if err == nil && p.Find(dir) != nil {
		return "", hint.With(fault.Errorf(fault.ErrNotFound, "%q is a file, not a subdirectory", subdir),
			"name its directory, or fetch it alone with {}", hint.ModeFile)
	}
	return dir, err
}

// suggestSubdirs lists the directories in dir, those most like name first.
func (p Package) suggestSubdirs(dir, name string) string {
	names := slices.DeleteFunc(p.children(dir), func(child string) bool { return !p.isDir(Join(dir, child)) })
	where := "the top of the package"
	if dir != "" {
		where = dir
	}
	if len(names) == 0 {
		return where + " has no subdirectories"
	}
	slices.SortStableFunc(names, func(a, b string) int {
		return levenshtein.Distance(name, a, nil) - levenshtein.Distance(name, b, nil)
	})
	return where + " holds: " + enumerate(names)
}

func enumerate(names []string) string {
	const most = 8
	if len(names) > most {
		return strings.Join(names[:most], ", ") + ", …"
	}
	return strings.Join(names, ", ")
}

// SelectFile selects the file at name, or with no name the package's only one.
func (p Package) SelectFile(name string) (Selection, error) {
	if name == "" && len(p.Listing) == 1 {
		name = p.Listing[0].Path
	}
	at, err := p.Locate(name)
	if err != nil {
		return Selection{}, err
	}
	found := p.Find(at)
	if found == nil {
		return Selection{}, hint.With(fault.Errorf(fault.ErrNotFound, "the source is a directory, not one file"),
			"name the file after //, or leave out {}", hint.ModeFile)
	}
	file := *found
	file.Path = path.Base(file.Path)
	return Selection{Listing: Listing{file}}, nil
}

// Select makes subdir the top of a listing of at most limit entries. A link that
// stays in subdir is kept, one that leaves it for another part of the package is
// replaced by what it leads to, and one that leaves the package is left out.
func (p Package) Select(subdir string, limit int) (Selection, error) {
	top, err := p.LocateDir(subdir)
	if err != nil {
		return Selection{}, err
	}
	s := selector{pkg: p, limit: limit}
	if err := s.add(top, "", []string{top}); err != nil {
		return Selection{}, err
	}
	s.Listing = Sort(s.Listing)
	// Replacing or dropping one link changes where the links that pass through it
	// lead, so the result is checked as it will lie on disk.
	for dropped := true; dropped; {
		dropped = s.dropEscaping()
	}
	slices.Sort(s.Escaping)
	return s.Selection, nil
}

type selector struct {
	Selection
	pkg   Package
	limit int
	steps int
}

// ErrTooMany is Select's error for a selection that links have made too large.
var ErrTooMany = errors.New("too many entries")

// add copies the directory from to the path to. open holds the directories that
// are being copied, outermost first.
func (s *selector) add(from, to string, open []string) error {
	for _, entry := range s.pkg.Under(from) {
		s.steps++
		if s.limit > 0 && s.steps > s.limit {
			return ErrTooMany
		}
		origin := entry.Path
		entry.Path = Join(to, Relative(from, origin))
		if entry.Kind != Link {
			s.Listing = append(s.Listing, entry)
			continue
		}
		route := s.pkg.FollowLink(origin)
		file := s.pkg.Find(route.Path)
		switch {
		case route.Escapes:
			s.Escaping = append(s.Escaping, entry.Path)
		case Within(from, route.Scope):
			s.Listing = append(s.Listing, entry)
		case route.Loops || !s.pkg.exists(route.Path):
			// It leads nowhere here, and would lead somewhere once placed.
			s.Escaping = append(s.Escaping, entry.Path)
		case file != nil:
			content := *file
			content.Path = entry.Path
			s.Listing = append(s.Listing, content)
		case Within(open[0], route.Path):
			// It leaves the subdirectory and comes back, so a direct link does the same.
			s.Listing = append(s.Listing, NewLink(entry.Path, linkTo(entry.Path, Relative(open[0], route.Path))))
		case slices.ContainsFunc(open, func(dir string) bool { return Within(route.Path, dir) }):
			// It leads to a directory that holds itself: a copy would never end.
			s.Escaping = append(s.Escaping, entry.Path)
		default:
			if err := s.add(route.Path, entry.Path, append(open, route.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// linkTo returns the target with which a link at path reaches dest.
func linkTo(link, dest string) string {
	return path.Clean(strings.Repeat("../", strings.Count(link, "/")) + dest)
}

func (s *selector) dropEscaping() bool {
	escapesFolded := s.Listing.escapesFolded()
	before := len(s.Escaping)
	for _, entry := range s.Listing {
		if entry.Kind == Link && (s.Listing.FollowLink(entry.Path).Escapes || escapesFolded(entry.Path)) {
			s.Escaping = append(s.Escaping, entry.Path)
		}
	}
	dropped := s.Escaping[before:] // in the listing's order
	s.Listing = slices.DeleteFunc(s.Listing, func(entry Entry) bool {
		_, found := slices.BinarySearch(dropped, entry.Path)
		return found
	})
	return len(dropped) > 0
}
