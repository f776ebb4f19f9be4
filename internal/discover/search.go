// Package discover finds the directories that a recursive run works on. It owns
// modfetch.dirs.hcl, which steers that, and says what was passed over and why.
package discover

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/workdir"
)

// A Search finds directories, as paths that start with the one that it is given. It follows
// no links, and leaves out what was fetched. The zero value is steered by nothing.
type Search struct {
	// Exclude and Include are globs that [CheckGlob] accepts. They are taken from the working
	// directory, and from the directory that is searched.
	Exclude, Include []string
	// ReadFiles obeys each modfetch.dirs.hcl in, above and below the directory.
	ReadFiles bool

	passed  map[string]Passed
	matched map[string]bool
}

// A Reason says why a directory was passed over.
type Reason string

// The reasons.
const (
	Excluded Reason = "excluded"
	// Library is a directory under one named "modules" or "tests".
	Library Reason = "library"
	// Called is a module that another directory calls by its path.
	Called Reason = "called"
	// Shared is a Terragrunt file that others include, or that a stack generates.
	Shared Reason = "shared"
	// Hidden is a directory that was not looked into.
	Hidden Reason = "hidden"
)

// Passed is a directory that was passed over.
type Passed struct {
	Dir    string
	Reason Reason
	// By is the glob that excludes it, or the directory that calls it or is the library.
	By string
}

// Passed returns what all searches so far have passed over, apart from what was taken after all.
func (s *Search) Passed(taken []string) (passed []Passed) {
	for _, dir := range taken {
		delete(s.passed, dir)
	}
	for _, each := range s.passed {
		passed = append(passed, each)
	}
	slices.SortFunc(passed, func(a, b Passed) int { return cmp.Compare(a.Dir, b.Dir) })
	return passed
}

// Unmatched returns the globs of Exclude and Include that have matched no directory.
func (s *Search) Unmatched() []string {
	return slices.DeleteFunc(slices.Concat(s.Exclude, s.Include), func(glob string) bool { return s.matched[glob] })
}

// With returns the directories for which isWanted is true, of those that hold one of the files.
func (s *Search) With(top string, isWanted func(dir string) bool, files ...string) (found []string, err error) {
	w := walk{Search: s, files: files}
	err = w.from(top)
	for _, d := range w.dirs {
		if d.hasFile && isWanted(d.path) && s.admits(d) {
			found = append(found, d.path)
		}
	}
	return found, err
}

// Units steers the units and stacks that find returns for top.
func (s *Search) Units(top string, find func(top string) ([]string, error)) (found []string, err error) {
	units, err := find(top)
	// The walk below reports a directory that may not be read, unless it is passed over.
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	isUnit, leadsToUnit := map[string]bool{}, map[string]bool{}
	for _, dir := range units {
		for isUnit[dir] = true; !leadsToUnit[dir]; dir = filepath.Dir(dir) {
			leadsToUnit[dir] = true
		}
	}
	// Terragrunt looks into hidden directories too.
	w := walk{Search: s, files: []string{"terragrunt.hcl", "terragrunt.hcl.json"}, unhidden: leadsToUnit}
	err = w.from(top)
	for _, d := range w.dirs {
		switch {
		case isUnit[d.path] && s.admits(d):
			found = append(found, d.path)
		case !isUnit[d.path] && d.hasFile:
			s.pass(d, Shared, "")
		}
	}
	slices.Sort(found)
	return found, err
}

func (s *Search) admits(d *directory) bool {
	if d.isExcluded() {
		s.pass(d, Excluded, d.rule.String())
	}
	return !d.isExcluded()
}

func (s *Search) pass(d *directory, reason Reason, by string) {
	s.passed[d.path] = Passed{d.path, reason, by}
}

// A directory is one that a walk has entered.
type directory struct {
	// path starts with the top, and name is a slash path from it.
	path, name string
	hasFile    bool
	steering
}

type walk struct {
	*Search
	// files are the names that set hasFile.
	files []string
	// skips may be nil.
	skips func(*directory) bool
	// unhidden are entered although their names start with a dot.
	unhidden map[string]bool
	dirs     []*directory
}

func (w *walk) from(top string) error {
	if w.passed == nil {
		w.passed, w.matched = map[string]Passed{}, map[string]bool{}
	}
	absolute, err := disk.Abs(top)
	if err != nil {
		return err
	}
	start, err := w.steeringAt(absolute)
	if err != nil {
		return err
	}
	return w.enter(&directory{path: filepath.Clean(top), name: ".", steering: start}, absolute)
}

func (w *walk) enter(d *directory, absolute string) error {
	entries, err := os.ReadDir(d.path)
	if err != nil && w.admits(d) {
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "searching %s: %w", d.path, err), "make it readable, or exclude it in "+FileName)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name && !entry.IsDir() })
	}
	if w.ReadFiles && has(FileName) && !d.isExcluded() {
		if err := d.read(filepath.Join(d.path, FileName), absolute); err != nil {
			return err
		}
	}
	d.hasFile = slices.ContainsFunc(w.files, has)
	w.dirs = append(w.dirs, d)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		below := filepath.Join(absolute, entry.Name())
		child := &directory{path: filepath.Join(d.path, entry.Name()), name: path.Join(d.name, entry.Name()), steering: d.into(below, w.matched)}
		if w.mayEnter(child) {
			if err := w.enter(child, below); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walk) mayEnter(d *directory) bool {
	name := path.Base(d.name)
	switch {
	case slices.Contains([]string{".git", ".hg", ".terraform", ".modfetch", ".terragrunt-cache", ".terragrunt-stack"}, name):
		return false
	case w.skips != nil && w.skips(d), dedup.Placed(d.path), workdir.IsDownload(d.path):
		return false
	case strings.HasPrefix(name, ".") && !d.includesName(name) && !w.unhidden[d.path]:
		w.pass(d, Hidden, "")
		return false
	}
	return true
}
