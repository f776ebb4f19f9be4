package config

import (
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// An include is a file that another takes settings from.
type include struct {
	*scope
	label       string
	expose      bool
	merge, deep bool
}

// A missingInclude says that a file includes one which does not exist.
type missingInclude struct {
	error
	includer *scope
}

func (m missingInclude) Unwrap() error { return m.error }

// allIncludes evaluates the include blocks. While it does, the file has none,
// which is also what Terragrunt's path functions see there.
func (s *scope) allIncludes() ([]include, error) {
	if s.includesBegun || s.isStack() {
		return s.includes, s.includesErr
	}
	s.includesBegun = true
	var includes []include
	for _, each := range s.file.all("include") {
		next, err := s.readInclude(each)
		if err != nil {
			s.includesErr = err
			return nil, err
		}
		includes = append(includes, next)
	}
	s.includes = includes
	return includes, nil
}

func (s *scope) readInclude(b *block) (include, error) {
	name, err := s.text(b.expr("path"))
	if err != nil {
		return include{}, err
	}
	if name == "" {
		return include{}, tfconfig.Errorf(b.at, "the include block has no path")
	}
	next := include{label: b.label}
	if next.expose, err = s.flag(b.expr("expose")); err != nil {
		return include{}, err
	}
	strategy, err := s.text(b.expr("merge_strategy"))
	if err != nil {
		return include{}, err
	}
	if !slices.Contains([]string{"", "shallow", "deep", "no_merge"}, strategy) {
		return include{}, tfconfig.Errorf(b.expr("merge_strategy").Range(), "merge_strategy must be no_merge, shallow or deep")
	}
	next.merge, next.deep = strategy != "no_merge", strategy == "deep"
	next.scope, err = s.scope(site{path: absolute(s.configDir(), name), config: s.config, original: s.original, included: true})
	if err != nil && !s.reader.exists(next.path) {
		return include{}, missingInclude{errorAt(b.at, err), s}
	}
	if err != nil {
		return include{}, errorAt(b.at, err)
	}
	if nested := next.file.all("include"); len(nested) > 0 {
		return include{}, hint.With(tfconfig.Errorf(nested[0].at, "an included file cannot include another"),
			"include both in the unit, or use read_terragrunt_config")
	}
	return next, nil
}

// A layer is one of the files that are merged into a configuration.
type layer struct {
	*scope
	// deep says that the layers before it are merged into it deeply.
	deep bool
}

// layers returns the file and those that are merged into it. An earlier one wins.
func (s *scope) layers() ([]layer, error) {
	includes, err := s.allIncludes()
	if err != nil {
		return nil, err
	}
	var layers []layer
	if name := filepath.Base(s.path); !s.included && (name == UnitFile || name == JSONUnitFile) {
		at := s.site
		if at.path = filepath.Join(s.dir(), unitAutoIncludeFile); s.reader.exists(at.path) {
			automatic, err := s.scope(at)
			if err != nil {
				return nil, err
			}
			layers = append(layers, layer{scope: automatic})
		}
	}
	layers = append(layers, layer{scope: s})
	for _, each := range slices.Backward(includes) {
		if each.merge {
			layers = append(layers, layer{each.scope, each.deep})
		}
	}
	return layers, nil
}

// exposed returns what is at path in the variable include.
func (s *scope) exposed(path []string) result {
	includes, err := s.allIncludes()
	switch {
	case err != nil:
		return failed(err)
	case len(includes) == 0:
		return result{missing: len(path) + 1}
	case len(includes) == 1 && includes[0].label == "" && includes[0].expose:
		return includes[0].document(path)
	}
	labels := func() []string {
		var labels []string
		for _, each := range includes {
			labels = append(labels, each.label)
		}
		return labels
	}
	return object(path, labels, func(path []string) result {
		for _, each := range includes {
			if each.label == path[0] && each.expose {
				return each.document(path[1:])
			}
		}
		return absent(path)
	})
}

// includedDir returns the directory that the functions about includes refer to.
// Without an include, that is the configuration's own.
func (s *scope) includedDir(args []cty.Value) (string, error) {
	if s.included && filepath.Base(s.path) != ValuesFile {
		return s.dir(), nil
	}
	includes, err := s.allIncludes()
	switch {
	case err != nil:
		return "", err
	case len(includes) == 0:
		return s.configDir(), nil
	case len(includes) == 1:
		return includes[0].dir(), nil
	}
	for _, each := range includes {
		if len(args) == 1 && each.label == args[0].AsString() {
			return each.dir(), nil
		}
	}
	return "", plainf("the file has several include blocks, so it takes the label of one")
}
