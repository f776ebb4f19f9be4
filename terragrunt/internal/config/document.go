package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// sections are the blocks and attributes that a unit's file may have, apart from include.
var sections = []string{
	"locals", "inputs", "terraform", "generate", "remote_state", "dependency", "dependencies",
	"feature", "catalog", "engine", "errors", "exclude", "prevent_destroy", "download_dir", "terraform_binary",
	"terraform_version_constraint", "terragrunt_version_constraint", "iam_role", "iam_assume_role_duration",
	"iam_assume_role_session_name", "iam_web_identity_token",
}

// configFile returns the file that read_terragrunt_config means by name.
func (s *scope) configFile(name string) string {
	target := absolute(s.configDir(), name)
	if info := s.reader.stat(target); info != nil && info.IsDir() {
		target, _ = s.reader.UnitIn(target)
	}
	return target
}

// read returns the scope of a file as read_terragrunt_config reads it.
func (s *scope) read(path string) (*scope, error) {
	at := site{path: path, config: path, original: s.original}
	if filepath.Base(path) == StackFile {
		at.original = path
	}
	return s.scope(at)
}

// document returns what is at path in the whole configuration, with its includes
// merged, as read_terragrunt_config and an exposed include give it.
func (s *scope) document(path []string) result {
	return s.remember(append([]string{"the configuration"}, path...), s.file.at, func() result {
		switch {
		case s.isStack():
			return s.stackDocument(path)
		case strings.HasSuffix(s.path, ValuesFile):
			return s.attributes(&s.file.block, path)
		}
		layers, err := s.layers()
		if err != nil {
			return failed(err)
		}
		return object(path, fixed(sections...), func(path []string) result { return s.section(layers, path) })
	})
}

func (s *scope) section(layers []layer, path []string) result {
	switch name, rest := path[0], path[1:]; name {
	case "locals":
		if len(s.file.find("locals", "").attributeNames()) == 0 {
			return known(cty.NullVal(cty.DynamicPseudoType)).at(rest)
		}
		return s.lookUp(append([]string{"local"}, rest...), s.file.at)
	case "inputs":
		return inputs(layers, rest)
	case "terraform":
		return terraformSection(layers, path)
	case "generate":
		return generateSection(layers, path)
	case "download_dir", "terraform_binary", "terraform_version_constraint", "terragrunt_version_constraint",
		"iam_role", "iam_assume_role_session_name", "iam_web_identity_token":
		text, err := setting(layers, name)
		if err != nil {
			return failed(err)
		}
		return known(cty.StringVal(text)).at(rest)
	}
	for _, layer := range layers {
		if layer.file.expr(path[0]) != nil {
			return layer.attributes(&layer.file.block, path)
		}
		if blocks := layer.file.all(path[0]); len(blocks) > 0 && path[0] == "remote_state" {
			return layer.attributes(blocks[0], path[1:])
		} else if len(blocks) > 0 {
			return failed(notRead(blocks[0]))
		}
	}
	return absent(path)
}

func notRead(b *block) error {
	if b.kind == "dependency" {
		return neverRun(b.at, "dependency."+b.label, "needs the state of another unit")
	}
	return skipped{tfconfig.Errorf(b.at, "modfetch does not read %s blocks through another file", b.kind)}
}

// setting returns the first text that a layer has for a top-level attribute.
func setting(layers []layer, name string) (string, error) {
	for _, layer := range layers {
		if text, err := layer.text(layer.file.expr(name)); text != "" || err != nil {
			return text, err
		}
	}
	return "", nil
}

// inputs returns what is at path in the merged inputs.
func inputs(layers []layer, path []string) result {
	layers = slices.DeleteFunc(slices.Clone(layers), func(l layer) bool { return l.file.expr("inputs") == nil })
	if len(layers) == 0 {
		return known(cty.NullVal(cty.DynamicPseudoType)).at(path)
	}
	var names []string
	if len(path) == 0 {
		for _, layer := range layers {
			whole := layer.evaluate(layer.file.expr("inputs"))
			if !whole.value.IsKnown() {
				return whole
			}
			if plain, _ := whole.value.Unmark(); isMap(plain) {
				names = append(names, slices.Sorted(maps.Keys(plain.AsValueMap()))...)
			}
		}
	}
	return object(path, fixed(names...), func(path []string) result { return input(layers, path) })
}

func input(layers []layer, path []string) result {
	if !slices.ContainsFunc(layers, func(l layer) bool { return l.deep }) {
		for _, layer := range layers {
			if found := layer.part(layer.file.expr("inputs"), path); found.missing < len(path) {
				return found
			}
		}
		return absent(path)
	}
	merged := absent(path[:1])
	for _, layer := range layers {
		if !merged.exists() {
			merged = layer.part(layer.file.expr("inputs"), path[:1])
		} else if layer.deep {
			if parent := layer.part(layer.file.expr("inputs"), path[:1]); parent.exists() {
				merged = result{value: mergeDeeply(parent.value, merged.value), err: cmp.Or(merged.err, parent.err)}
			}
		}
	}
	return merged.at(path[1:])
}

func terraformSection(layers []layer, path []string) result {
	if !slices.ContainsFunc(layers, func(l layer) bool { return l.file.find("terraform", "") != nil }) {
		return absent(path)
	}
	names := fixed("source", "version", "copy_terraform_lock_file", "include_in_copy", "exclude_from_copy",
		"extra_arguments", "before_hook", "after_hook", "error_hook")
	return object(path[1:], names, func(path []string) result {
		switch path[0] {
		case "source", "version", "copy_terraform_lock_file":
			found, _ := terraformSetting(layers, path[0])
			return found.at(path[1:])
		case "include_in_copy", "exclude_from_copy":
			found, _ := copyPatterns(layers, path[0])
			return found.at(path[1:])
		case "extra_arguments", "before_hook", "after_hook", "error_hook":
			for _, layer := range layers {
				if blocks := layer.file.find("terraform", "").all(path[0]); len(blocks) > 0 {
					return failed(notRead(blocks[0]))
				}
			}
			return known(cty.EmptyObjectVal).at(path[1:])
		}
		return absent(path)
	})
}

// terraformSetting returns the first value that a layer has for an attribute of the
// terraform block, or null.
func terraformSetting(layers []layer, name string) (result, hcl.Range) {
	for _, layer := range layers {
		if expr := layer.file.find("terraform", "").expr(name); expr != nil {
			if found := layer.part(expr, nil); found.isSet() {
				return found, expr.Range()
			}
		}
	}
	return known(cty.NullVal(cty.DynamicPseudoType)), layers[0].file.at
}

// copyPatterns merges include_in_copy or exclude_from_copy. A shallow merge keeps
// only the list of the parent, if that has a terraform block at all.
func copyPatterns(layers []layer, name string) (merged result, at hcl.Range) {
	merged = known(cty.NullVal(cty.DynamicPseudoType))
	for i, each := range layers {
		if each.file.find("terraform", "") == nil {
			continue
		}
		own, ownAt := terraformSetting(layers[i:i+1], name)
		switch {
		case !each.deep || !merged.isSet():
			merged, at = own, ownAt
		case own.isSet():
			merged = result{value: mergeDeeply(merged.value, own.value), err: cmp.Or(merged.err, own.err)}
		}
	}
	return merged, at
}
