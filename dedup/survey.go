package dedup

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// A survey is what a site holds, as far as it concerns one source.
type survey struct {
	*site
	// want is the version that it is to hold, which is zero for a removal.
	want       version
	placed     record
	keep       globs
	neighbours []neighbour
	// damaged is the path of a merged source's record that cannot be read, if there is one.
	damaged  string
	branches branches
	// wasWhole says that placed is from before the source was merged.
	wasWhole bool
	// names has the one name of each file, once [survey.respell] has needed it.
	names   map[location]string
	locator *locator

	// files are the entries that are no directories. Those that are kept were not read.
	files listing.Listing
	// dirs has the real directories and the followed links, with "" for the top.
	dirs map[string]bool
}

// beginSurvey reads the site's records, and finds its branches. Without globs, those of its
// record apply.
func (s *site) beginSurvey(want version, keep globs) (*survey, error) {
	placed, err := s.readRecord()
	if err != nil {
		return nil, err
	}
	v := &survey{site: s, want: want, placed: placed, keep: keep}
	if s.isMerged() {
		err = v.readNeighbours()
		v.readWholeRecord()
	}
	if len(keep) == 0 {
		v.keep = v.placed.keep
	}
	if isDir(s.dest) {
		v.branches = v.findBranches()
	}
	v.respellRecords()
	return v, err
}

// isRecordDamaged reports whether the site has a record that says nothing.
func (v *survey) isRecordDamaged() bool { return len(v.placed.versions) == 0 && v.isRecorded() }

// read fills in files and dirs. It follows no link but the branches. In what is kept or
// merged it looks up only the paths that are wanted or were placed. With stopAtUnknown, any
// other file gives errForeign: a directory that is not ours may be huge.
func (v *survey) read(ctx context.Context, stopAtUnknown bool) error {
	s := surveyor{survey: v, stopAtUnknown: stopAtUnknown, known: map[string][]string{}}
	s.expected = []listing.Listing{v.want.files}
	paths := v.want.paths()
	for _, placed := range v.placed.versions {
		s.expected = append(s.expected, placed.files)
		paths = append(paths, placed.paths()...)
	}
	seen := map[string]bool{}
	for _, name := range paths {
		for ; name != "" && !seen[name]; name = listing.Parent(name) {
			seen[name] = true
			parent := listing.Parent(name)
			s.known[parent] = append(s.known[parent], listing.Relative(parent, name))
		}
	}
	root, err := os.OpenRoot(v.dest)
	if err != nil {
		return err
	}
	v.dirs = map[string]bool{"": true}
	err = recurse(ctx, func(ctx context.Context, fork parallel.Fork) error {
		return s.visit(ctx, fork, root, "", !v.isMerged())
	})
	v.files = listing.Sort(s.found)
	return err
}

type surveyor struct {
	lister
	survey        *survey
	stopAtUnknown bool
	// known has the names to look up in each directory.
	known map[string][]string
}

// visit reads the directory dir, which is open as root, and closes root.
func (s *surveyor) visit(ctx context.Context, fork parallel.Fork, root *os.Root, dir string, readAll bool) error {
	defer root.Close()
	children, err := s.children(root, dir, readAll)
	if err != nil {
		return err
	}
	hasState := dir == "" && s.survey.isInside() || s.survey.branches.has(dir)
	for _, child := range children {
		path := listing.Join(dir, child.Name())
		switch {
		case child.Name() == stateName && hasState:
		case child.IsDir() || s.survey.branches.has(path):
			err = s.enter(ctx, fork, root, path, readAll)
		default:
			err = s.add(ctx, root, child, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *surveyor) children(root *os.Root, dir string, readAll bool) (children []fs.DirEntry, err error) {
	if readAll {
		return fs.ReadDir(root.FS(), ".")
	}
	for _, name := range s.known[dir] {
		info, err := root.Lstat(name)
		if err == nil {
			children = append(children, fs.FileInfoToDirEntry(info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return children, nil
}

func (s *surveyor) enter(ctx context.Context, fork parallel.Fork, parent *os.Root, dir string, readAll bool) error {
	s.mu.Lock()
	s.survey.dirs[dir] = true
	s.mu.Unlock()
	// A directory of ours can give way to a file only if nothing else is in it.
	givesWay := s.survey.want.files.Find(dir) != nil && s.survey.placed.hasMade(dir)
	readAll = (readAll || givesWay) && !s.survey.keep.cover(dir)
	if !readAll && len(s.known[dir]) == 0 {
		return nil
	}
	open, name := parent.OpenRoot, listing.Relative(listing.Parent(dir), dir)
	if s.survey.branches.has(dir) {
		open, name = os.OpenRoot, s.survey.path(dir)
	}
	root, err := open(name)
	if err != nil {
		return err
	}
	return fork(func() error { return s.visit(ctx, fork, root, dir, readAll) })
}

func (s *surveyor) add(ctx context.Context, root *os.Root, child fs.DirEntry, path string) (err error) {
	entry := listing.Entry{Path: path, Kind: otherKind}
	if !s.survey.keep.cover(path) {
		if s.stopAtUnknown && s.survey.want.files.Find(path) == nil && !isLitter(path) {
			return errForeign
		}
		entry, err = s.entry(ctx, root, child, path)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found = append(s.found, entry)
	return err
}
