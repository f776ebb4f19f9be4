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
	// DirAttributes has those that are known of Dirs.
	DirAttributes map[string]Attributes
}

// A Selection is the part of a package that becomes a snapshot.
type Selection struct {
	Package
	// Escaping names the links that lead out of the package, by their paths in the
	// selection.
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
			matches := MatchStep(step, p.children(at))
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

// MatchStep returns the names that one step of a subdirectory matches. What macOS adds
// to an archive counts only if nothing else matches.
func MatchStep(pattern string, names []string) []string {
	var matches, metadata []string
	for _, name := range names {
		switch ok, _ := path.Match(pattern, name); { // A bad pattern matches nothing.
		case !ok:
		case IsMacMetadata(name):
			metadata = append(metadata, name)
		default:
			matches = append(matches, name)
		}
	}
	if len(matches) == 0 {
		return metadata
	}
	return matches
}

// IsMacMetadata reports whether a name is one that macOS adds beside what is packed.
func IsMacMetadata(name string) bool {
	return strings.HasPrefix(name, "._") || name == "__MACOSX" || name == ".DS_Store"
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
	return Selection{Package: Package{Listing: Listing{file}}}, nil
}

// Select makes subdir the top of a listing of at most limit entries. A link that
// stays in subdir is kept, one that leaves it for another part of the package is
// replaced by what it leads to, and one that leaves the package is left out.
func (p Package) Select(subdir string, limit int) (Selection, error) {
	selection, err := selector{pkg: p, limit: limit}.run(subdir)
	return selection.WithoutEscaping(), err
}

// Subtree is Select, except that the result has its directories, and still has the links
// that leave the package.
func (p Package) Subtree(subdir string, limit int) (Selection, error) {
	s := selector{pkg: p, limit: limit, withDirs: true}
	s.DirAttributes = map[string]Attributes{}
	return s.run(subdir)
}

// WithoutEscaping takes over s, and returns it without any link that leads out of it.
func (s Selection) WithoutEscaping() Selection {
	slices.Sort(s.Escaping)
	s.remove(s.Escaping)
	// Replacing or dropping one link changes where the links that pass through it
	// lead, so the result is checked as it will lie on disk.
	for found := s.escapingLinks(); len(found) > 0; found = s.escapingLinks() {
		s.remove(found)
		s.Escaping = append(s.Escaping, found...)
	}
	slices.Sort(s.Escaping)
	return s
}

// remove takes sorted paths out of the listing.
func (s *Selection) remove(paths []string) {
	if len(paths) == 0 {
		return
	}
	s.Listing = slices.DeleteFunc(s.Listing, func(entry Entry) bool {
		_, found := slices.BinarySearch(paths, entry.Path)
		return found
	})
}

type selector struct {
	Selection
	pkg      Package
	withDirs bool
	limit    int
	steps    int
}

func (s selector) run(subdir string) (Selection, error) {
	top, err := s.pkg.LocateDir(subdir)
	if err != nil {
		return Selection{}, err
	}
	if err := s.add(top, "", []string{top}); err != nil {
		return Selection{}, err
	}
	s.Listing = Sort(s.Listing)
	slices.Sort(s.Dirs)
	return s.Selection, nil
}

// addDirs copies the directory from, and those below it, to the path to.
func (s *selector) addDirs(from, to string) {
	below := s.pkg.Dirs
	if from != "" {
		first, _ := slices.BinarySearch(below, from+"/")
		end, _ := slices.BinarySearch(below, from+"0") // '0' follows '/'
		below = below[first:end]
	}
	s.steps += len(below)
	for _, dir := range slices.Concat([]string{from}, below) {
		if path := Join(to, Relative(from, dir)); path != "" {
			s.Dirs = append(s.Dirs, path)
			s.DirAttributes[path] = s.pkg.DirAttributes[dir]
		}
	}
}

func (s *selector) addEscaping(link Entry) {
	s.Listing = append(s.Listing, link)
	s.Escaping = append(s.Escaping, link.Path)
}

// ErrTooMany is Select's error for a selection that links have made too large.
var ErrTooMany = errors.New("too many entries")

// add copies the directory from to the path to. open holds the directories that
// are being copied, outermost first.
func (s *selector) add(from, to string, open []string) error {
	if s.withDirs {
		s.addDirs(from, to)
	}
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
			s.addEscaping(entry)
		case Within(from, route.Scope):
			s.Listing = append(s.Listing, entry)
		case route.Loops || !s.pkg.exists(route.Path):
			// It leads nowhere here, and would lead somewhere once placed.
			s.addEscaping(entry)
		case file != nil:
			content := *file
			content.Path = entry.Path
			s.Listing = append(s.Listing, content)
		case Within(open[0], route.Path):
			// It leaves the subdirectory and comes back, so a direct link does the same.
			s.Listing = append(s.Listing, NewLink(entry.Path, linkTo(entry.Path, Relative(open[0], route.Path))))
		case slices.ContainsFunc(open, func(dir string) bool { return Within(route.Path, dir) }):
			// It leads to a directory that holds itself: a copy would never end.
			s.addEscaping(entry)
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

// escapingLinks returns the paths of the links that lead out of l, in order.
func (l Listing) escapingLinks() (paths []string) {
	escapesFolded := l.escapesFolded()
	for i := range l {
		if l[i].Kind == Link && (l.FollowLink(l[i].Path).Escapes || escapesFolded(l[i].Path)) {
			paths = append(paths, l[i].Path)
		}
	}
	return paths
}

// HasEscapingLinks reports whether any link leads out of l.
func (l Listing) HasEscapingLinks() bool { return len(l.escapingLinks()) > 0 }
