package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// A Stack is a terragrunt.stack.hcl.
type Stack struct {
	// File is absolute, and Dir is its directory.
	File, Dir  string
	Components []Component
}

// A Component is a unit block or a stack block.
type Component struct {
	// Kind is "unit" or "stack".
	Kind, Name string
	// At is where the source is written, as FILE:LINE.
	At string
	// Dir is the absolute directory to generate. It is inside the stack's.
	Dir string
	// Source has been through TG_SOURCE_MAP, and may hold secrets.
	Source string
	// InPackage is update_source_with_cas: the source is a path in the package that
	// the stack came from.
	InPackage bool
	// Validate says that the source must hold the file of a unit or a stack.
	Validate bool
	// Files are written over those of the source, by name.
	Files map[string][]byte
	// Err says why this one cannot be generated. Kind, Name and Dir are still set.
	Err error
}

// A component is the block of a [Component], in the scope of its stack.
type component struct {
	placedBlock
	// source is the text of the file that holds the block.
	source []byte
}

const generatedHeader = "# Generated from " + StackFile + ". Changes are overwritten.\n"

// Stack reads the stack in file. It fails only if it cannot tell which directories
// the stack generates.
func (r *Reader) Stack(file string) (*Stack, error) {
	s, err := r.begin(file)
	if err != nil {
		return nil, err
	}
	components, err := s.allComponents()
	if err != nil {
		return nil, err
	}
	if len(components) == 0 {
		return nil, tfconfig.Errorf(s.file.at, "the stack has neither a unit block nor a stack block")
	}
	stack := &Stack{File: s.path, Dir: s.dir()}
	taken := map[string]component{}
	for _, c := range components {
		next := Component{Kind: c.kind, Name: c.label, At: position(c.at)}
		if next.Dir, err = c.target(); err != nil {
			return nil, err
		}
		if other, ok := taken[next.Dir]; ok {
			return nil, tfconfig.Errorf(c.at, "%s %q has the same path as %s %q", c.kind, c.label, other.kind, other.label)
		}
		taken[next.Dir] = c
		next.Err = c.fill(&next)
		stack.Components = append(stack.Components, next)
	}
	return stack, nil
}

func (s *scope) isStack() bool { return filepath.Base(s.path) == StackFile }

// allComponents returns the blocks of the stack and of the files that it includes.
// While it looks for those, the stack has only its own.
func (s *scope) allComponents() ([]component, error) {
	if !s.componentsDone {
		s.componentsDone = true
		s.components = s.componentsIn(s.file)
		s.componentsErr = s.addIncludedComponents()
	}
	return s.components, s.componentsErr
}

func (s *scope) componentsIn(f *file) []component {
	var found []component
	for _, b := range slices.Concat(f.all("unit"), f.all("stack")) {
		found = append(found, component{placedBlock{s, b}, f.text})
	}
	return found
}

func (s *scope) indexOf(kind, name string) int {
	return slices.IndexFunc(s.components, func(c component) bool { return c.kind == kind && c.label == name })
}

func (s *scope) addIncludedComponents() error {
	for _, b := range s.file.all("include") {
		name, err := s.text(b.expr("path"))
		if err != nil {
			return err
		}
		included := s.reader.open(absolute(s.dir(), name))
		if included.err != nil {
			return errorAt(b.at, included.err)
		}
		for _, c := range s.componentsIn(included) {
			if s.indexOf(c.kind, c.label) >= 0 {
				return tfconfig.Errorf(c.at, "the stack already has a %s named %q", c.kind, c.label)
			}
			s.components = append(s.components, c)
		}
	}
	path := filepath.Join(s.dir(), stackAutoIncludeFile)
	if !s.reader.exists(path) {
		return nil
	}
	automatic := s.reader.open(path)
	for _, c := range s.componentsIn(automatic) {
		if i := s.indexOf(c.kind, c.label); i >= 0 {
			s.components[i] = c
		} else {
			s.components = append(s.components, c)
		}
	}
	return automatic.err
}

// eachComponent returns what is at path in an object of the units or the stacks, by name.
func (s *scope) eachComponent(kind string, path []string, get func(component, []string) result) result {
	components, err := s.allComponents()
	if err != nil {
		return failed(err)
	}
	var names []string
	for _, c := range components {
		if c.kind == kind {
			names = append(names, c.label)
		}
	}
	return object(path, fixed(names...), func(path []string) result {
		if i := s.indexOf(kind, path[0]); i >= 0 {
			return get(components[i], path[1:])
		}
		return absent(path)
	})
}

// componentPaths gives the references unit.NAME.path and stack.NAME.path.
func (s *scope) componentPaths(kind string, path []string) result {
	if !s.isStack() {
		return result{missing: len(path) + 1}
	}
	return s.eachComponent(kind, path, func(c component, path []string) result {
		dir, err := c.target()
		if err != nil {
			return failed(err)
		}
		return known(cty.ObjectVal(map[string]cty.Value{"path": cty.StringVal(dir)})).at(path)
	})
}

// stackDocument is a stack as read_terragrunt_config gives it.
func (s *scope) stackDocument(path []string) result {
	return object(path, fixed("local", "unit", "stack"), func(path []string) result {
		switch path[0] {
		case "local":
			return s.lookUp(path, s.file.at)
		case "unit", "stack":
			return s.eachComponent(path[0], path[1:], func(c component, path []string) result {
				return object(path, fixed(append(c.attributeNames(), "name")...), func(path []string) result {
					if path[0] == "name" {
						return known(cty.StringVal(c.label)).at(path[1:])
					}
					return c.get(path...)
				})
			})
		}
		return absent(path)
	})
}

// target returns the directory to generate.
func (c component) target() (string, error) {
	path, err := c.text(c.expr("path"))
	if err != nil {
		return "", err
	}
	beside, err := c.flag(c.expr("no_dot_terragrunt_stack"))
	if err != nil {
		return "", err
	}
	base := c.dir()
	if !beside {
		base = filepath.Join(base, StackDir)
	}
	if !filepath.IsLocal(path) {
		return "", hint.With(tfconfig.Errorf(c.at, "the path of %s %q must be a directory inside %s", c.kind, c.label, c.reader.Name(base)),
			`give a relative path that does not climb out with ".."`)
	}
	return filepath.Join(base, path), nil
}

func (c component) fill(into *Component) error {
	source, err := c.text(c.expr("source"))
	if err != nil {
		return err
	}
	if source == "" {
		return tfconfig.Errorf(c.at, "%s %q has no source", c.kind, c.label)
	}
	into.At = position(c.expr("source").Range())
	if source, err = mapSource(source); err != nil {
		return errorAt(c.expr("source").Range(), err)
	}
	into.Source = withGCSPrefix(source)

	var flagErr error
	flag := func(name string) bool {
		on, err := c.flag(c.expr(name))
		flagErr = cmp.Or(flagErr, err)
		return on
	}
	into.InPackage = flag("update_source_with_cas")
	into.Validate = !flag("no_validation") && !flag("no_dot_terragrunt_stack")
	if flagErr != nil {
		return flagErr
	}
	into.Files = map[string][]byte{}
	if b := c.find("autoinclude", ""); b != nil {
		name, text, err := c.autoInclude(b, into.Dir)
		if err != nil {
			return err
		}
		into.Files[name] = text
	}
	if values := c.get("values"); values.isSet() {
		into.Files[ValuesFile], err = c.valuesFile(values, into.Dir)
	}
	return err
}

// valuesFile writes out the values. One that needs a command or a secret becomes a
// reference to the stack's file, so that Terragrunt computes it when it runs.
func (c component) valuesFile(values result, dir string) ([]byte, error) {
	plain, _ := values.value.UnmarkDeep()
	if !plain.IsKnown() {
		return nil, values.err
	}
	if !isMap(plain) {
		return nil, tfconfig.Errorf(c.expr("values").Range(), "values must be a map")
	}
	file := hclwrite.NewEmptyFile()
	byName := plain.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		switch {
		case !hclsyntax.ValidIdentifier(name):
			return nil, tfconfig.Errorf(c.expr("values").Range(), "the name of a value must be an identifier, and %q is not", name)
		case byName[name].IsWhollyKnown() && !values.at([]string{name}).value.ContainsMarked():
			file.Body().SetAttributeValue(name, byName[name])
		default:
			stackFile := cty.StringVal(filepath.ToSlash(relative(dir, c.path)))
			read := hclwrite.TokensForFunctionCall("read_terragrunt_config", hclwrite.TokensForValue(stackFile))
			file.Body().SetAttributeRaw(name, append(read, hclwrite.TokensForTraversal(hcl.Traversal{
				hcl.TraverseAttr{Name: c.kind}, hcl.TraverseIndex{Key: cty.StringVal(c.label)},
				hcl.TraverseAttr{Name: "values"}, hcl.TraverseAttr{Name: name},
			})...))
		}
	}
	return append([]byte(generatedHeader), file.Bytes()...), nil
}
