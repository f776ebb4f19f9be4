package discover

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/modfetch/modfetch/internal/disk"
)

// A rule is one glob, which stands for the directories that it matches and all below them.
type rule struct {
	glob     string
	includes bool
	// position is the FILE:LINE of a rule from a file.
	position string
	// patterns are the glob as absolute slash paths.
	patterns []string
}

// CheckGlob returns what is wrong with a glob. It does not repeat it.
func CheckGlob(glob string) error {
	switch {
	case strings.TrimSpace(glob) == "":
		return errors.New("the glob is empty")
	case strings.HasPrefix(glob, "!"):
		return errors.New(`a glob cannot begin with "!"; include what is not to be excluded`)
	case !doublestar.ValidatePattern(filepath.ToSlash(glob)):
		return errors.New("the glob has a bracket or a brace that is not closed")
	}
	return nil
}

// newRule takes the glob from each of the absolute directories. A lone name matches at any depth.
func newRule(glob string, includes bool, bases ...string) *rule {
	r := &rule{glob: glob, includes: includes}
	pattern := strings.TrimRight(filepath.ToSlash(glob), "/")
	if filepath.IsAbs(glob) {
		r.patterns = []string{path.Clean(pattern)}
		return r
	}
	if !strings.Contains(pattern, "/") && pattern != "." && pattern != ".." {
		pattern = "**/" + pattern
	}
	escaper := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)
	for _, base := range bases {
		r.patterns = append(r.patterns, path.Join(escaper.Replace(filepath.ToSlash(base)), pattern))
	}
	return r
}

func (r *rule) String() string {
	if r.position == "" {
		return r.glob
	}
	return fmt.Sprintf("%s (%s)", r.glob, r.position)
}

func (r *rule) matches(absolute string) bool {
	name := filepath.ToSlash(absolute)
	return slices.ContainsFunc(r.patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

// steering is what the rules say of one directory.
type steering struct {
	// rules are those in force. Of several that begin to match at one directory, the first wins.
	rules []*rule
	// begun have matched this directory or one above it.
	begun []*rule
	// rule decides. It is the one that began to match nearest to the directory, or nil.
	rule *rule
	// depth is how far below that match the directory lies.
	depth int
	// isNamed says that a rule to include matches the directory itself.
	isNamed bool
}

func (s steering) isExcluded() bool { return s.rule != nil && !s.rule.includes }

// includesName reports whether a rule to include spells out the name. No wildcard leads
// into a hidden directory.
func (s steering) includesName(name string) bool {
	return slices.ContainsFunc(s.rules, func(r *rule) bool {
		return r.includes && slices.Contains(strings.Split(filepath.ToSlash(r.glob), "/"), name)
	})
}

// into returns the steering of a subdirectory, and notes the globs of the caller that match it.
func (s steering) into(absolute string, matched map[string]bool) steering {
	s.depth, s.isNamed = s.depth+1, false
	for _, r := range slices.Backward(s.rules) {
		if !r.matches(absolute) {
			continue
		}
		if r.position == "" {
			matched[r.glob] = true
		}
		s.isNamed = s.isNamed || r.includes
		if !slices.Contains(s.begun, r) {
			s.begun, s.rule, s.depth = append(slices.Clip(s.begun), r), r, 0
		}
	}
	return s
}

// steeringAt applies the caller's globs, and the files above top as far as the top of its repository.
func (s *Search) steeringAt(top string) (at steering, err error) {
	workingDir, err := disk.Abs(".")
	if err != nil {
		return at, err
	}
	for _, glob := range s.Exclude {
		at.rules = append(at.rules, newRule(glob, false, workingDir, top))
	}
	for _, glob := range s.Include {
		at.rules = append(at.rules, newRule(glob, true, workingDir, top))
	}
	way := []string{top}
	for dir := top; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		way = append(way, filepath.Dir(dir))
	}
	repository := slices.IndexFunc(way, func(dir string) bool { return exists(filepath.Join(dir, ".git")) })
	for i, dir := range slices.Backward(way) {
		at = at.into(dir, s.matched)
		file := filepath.Join(dir, FileName)
		if s.ReadFiles && i > 0 && (repository < 0 || i <= repository) && exists(file) {
			if err := at.read(file, dir); err != nil {
				return at, err
			}
		}
	}
	return at, nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
