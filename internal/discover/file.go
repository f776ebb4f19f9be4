package discover

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/flathcl"
)

// FileName is the name of the file that steers searches in and below its directory.
const FileName = "modfetch.dirs.hcl"

const formatVersion = 1

// read adds the rules of a file in dir. They rank after the caller's, and before those of files above.
func (s *steering) read(name, dir string) error {
	data, err := flathcl.ReadFile(name)
	if err != nil {
		return err
	}
	rules, err := parse(name, dir, data)
	callers := slices.DeleteFunc(slices.Clone(s.rules), func(r *rule) bool { return r.position != "" })
	s.rules = slices.Concat(callers, rules, s.rules[len(callers):])
	return err
}

func parse(name, dir string, data []byte) (rules []*rule, err error) {
	var all flathcl.Block
	err = flathcl.Parse(name, data, flathcl.Handler{
		Setting: func(setting flathcl.Setting) error {
			all.Settings = append(all.Settings, setting)
			return checkVersion(setting)
		},
		Block: func(block flathcl.Block) error {
			return hint.With(block.Errorf("this file has no blocks"), `write settings, such as exclude = ["examples"]`)
		},
	})
	if err != nil {
		return nil, err
	}
	settings, err := all.Index("version", "exclude", "include")
	if err != nil {
		return nil, err
	}
	if _, found := settings["version"]; !found {
		return nil, hint.With(flathcl.Pos{File: name, Line: 1}.Errorf("the file has no version"), fmt.Sprintf("begin it with version = %d", formatVersion))
	}
	for _, list := range []string{"exclude", "include"} {
		if setting, found := settings[list]; found {
			more, problems := rulesOf(setting, dir)
			rules, err = append(rules, more...), errors.Join(err, problems)
		}
	}
	return rules, err
}

// checkVersion comes before the other settings are looked at, which a later format may change.
func checkVersion(setting flathcl.Setting) error {
	if setting.Name != "version" {
		return nil
	}
	version, err := setting.Int()
	if err == nil && version != formatVersion {
		err = hint.With(setting.Errorf("the file has version %d, and this modfetch reads version %d", version, formatVersion), "correct it, or upgrade modfetch")
	}
	return err
}

func rulesOf(setting flathcl.Setting, dir string) (rules []*rule, err error) {
	globs, err := setting.List()
	for i, glob := range globs {
		pos := flathcl.Pos{File: setting.File, Line: setting.ItemLines[i]}
		if problem := checkSharedGlob(glob); problem != nil {
			err = errors.Join(err, pos.Errorf("item %d of %s: %w", i+1, setting.Name, problem))
			continue
		}
		r := newRule(glob, setting.Name == "include", dir)
		r.position = fmt.Sprintf("%s:%d", pos.File, pos.Line)
		rules = append(rules, r)
	}
	return rules, err
}

// checkSharedGlob refuses what would mean something else on another machine, or nothing.
func checkSharedGlob(glob string) error {
	clean := path.Clean(glob)
	switch {
	case strings.Contains(glob, `\`):
		return hint.With(errors.New("the glob holds a backslash"), `write "/" between directories, on every system`)
	case glob != "" && (clean == "." || clean == ".." || strings.HasPrefix(clean, "../") || path.IsAbs(glob) || strings.Contains(glob, ":")):
		return hint.With(errors.New("the glob names nothing below the file's directory"), `write a relative path, such as "./examples" or "modules/*"`)
	}
	return CheckGlob(glob)
}
