package eval

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/terraform/internal/config"
	"github.com/modfetch/modfetch/terraform/internal/initargs"
)

// Inputs are values for the variables of roots, by name.
type Inputs map[string]input

// An input is an expression from a file, or else text whose meaning depends on
// the variable's type.
type input struct {
	expr hcl.Expression
	text string
}

// Assign gives a variable a value from "NAME=VALUE", as -var does.
func (in Inputs) Assign(assignment string) error {
	name, text, ok := strings.Cut(assignment, "=")
	if !ok || name == "" || name != strings.TrimSpace(name) {
		// The text is not shown, since it may be the secret half of one.
		return fault.Errorf(fault.ErrInvalid, "a variable must be given as NAME=VALUE, with no space around NAME")
	}
	in[name] = input{text: text}
	return nil
}

// Read adds the values in a file, named from dir, as -var-file does.
func (in Inputs) Read(dir, name string) error {
	from := config.Dir{Root: dir}
	values, err := config.ReadValues(from, filepath.ToSlash(name))
	for name, attr := range values {
		in[name] = input{expr: attr.Expr}
	}
	return config.Within(from, err)
}

// addInitArgs adds the -var and -var-file flags that the environment gives init.
// The tool runs in the root, so files are named from there.
func (in Inputs) addInitArgs(rootDir string) error {
	flags, err := initargs.Find("var", "var-file")
	if err != nil {
		return err
	}
	for _, flag := range flags {
		if flag.Name == "var" {
			err = in.Assign(flag.Value)
		} else {
			err = in.Read(rootDir, flag.Value)
		}
		if err != nil {
			return fmt.Errorf("-%s in TF_CLI_ARGS or TF_CLI_ARGS_init: %w", flag.Name, err)
		}
	}
	return nil
}

// root is what all the scopes of one root share.
type root struct {
	given     Inputs
	automatic func() (Inputs, error)
	workspace func() string
	chain     int
}

// NewRoot returns the scope of a root module. From the strongest, values come
// from given, TF_CLI_ARGS, the root's own files of values, and TF_VAR_ variables.
func NewRoot(module *config.Module, dir config.Dir, dataDir string, given Inputs) *Scope {
	automatic := func() (Inputs, error) {
		names, err := config.ValueFiles(dir)
		if err != nil {
			return nil, err
		}
		inputs := Inputs{}
		for _, name := range names {
			if err := inputs.Read(dir.Root, name); err != nil {
				return nil, err
			}
		}
		return inputs, inputs.addInitArgs(dir.Root)
	}
	workspace := func() string {
		selected, _ := os.ReadFile(filepath.Join(dataDir, "environment")) // It exists once one was selected.
		return cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)), "default")
	}
	return &Scope{module: module, dir: dir, root: &root{given: given, automatic: sync.OnceValues(automatic), workspace: workspace}}
}

// variable evaluates a variable whose block has the attributes declared.
func (s *Scope) variable(name string, declared hcl.Attributes, at hcl.Range) (cty.Value, error) {
	value, err := s.unmarkedVariable(name, declared, at)
	for _, each := range []mark{sensitive, ephemeral} {
		if !is(declared[string(each)], cty.True) {
			continue
		}
		if err != nil {
			// The cause may quote the value.
			err = fault.WithHint(s.errorf(at, fault.ErrInvalid, "var.%s is %s, and has no valid value", name, each), s.hintToSet(name))
		}
		value = value.Mark(each)
	}
	return value, err
}

func (s *Scope) unmarkedVariable(name string, declared hcl.Attributes, at hcl.Range) (cty.Value, error) {
	kind, literal := cty.DynamicPseudoType, true
	var defaults *typeexpr.Defaults
	if attr := declared["type"]; attr != nil {
		var err error
		if kind, defaults, err = parseType(attr.Expr); err != nil {
			return cty.DynamicVal, config.Within(s.dir, err)
		}
		literal = kind.IsPrimitiveType()
	}

	// Beside a reason, the value may still have known parts.
	value, found, reason := s.supplied(name, literal)
	if !found || value.IsNull() && is(declared["nullable"], cty.False) {
		if declared["default"] == nil {
			return cty.DynamicVal, fault.WithHint(s.errorf(at, fault.ErrInvalid, "var.%s has no value", name), s.hintToSet(name))
		}
		var diags hcl.Diagnostics
		if value, diags = declared["default"].Expr.Value(nil); diags.HasErrors() {
			return cty.DynamicVal, config.Within(s.dir, config.FromDiagnostics(diags))
		}
	}
	if defaults != nil && !value.IsNull() {
		value = defaults.Apply(value)
	}
	value, err := convert.Convert(value, kind)
	if err != nil {
		return cty.DynamicVal, s.errorf(at, fault.ErrInvalid, "the value of var.%s does not suit its type: %w", name, err)
	}
	return value, reason
}

func parseType(expr hcl.Expression) (cty.Type, *typeexpr.Defaults, error) {
	// The tools still take these two words without an element type.
	switch hcl.ExprAsKeyword(expr) {
	case "list":
		return cty.List(cty.DynamicPseudoType), nil, nil
	case "map":
		return cty.Map(cty.DynamicPseudoType), nil, nil
	}
	kind, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
	return kind, defaults, config.FromDiagnostics(diags)
}

// supplied returns what the caller or the user gives a variable.
func (s *Scope) supplied(name string, literal bool) (value cty.Value, found bool, err error) {
	if s.caller != nil {
		argument := s.arguments[name]
		if argument == nil {
			return cty.DynamicVal, false, nil
		}
		value, err = s.caller.evaluate(argument.Expr)
		return value, true, err
	}

	in, found := s.root.given[name]
	if !found {
		automatic, err := s.root.automatic()
		if err != nil {
			return cty.DynamicVal, true, err
		}
		in, found = automatic[name]
	}
	if !found {
		if in.text, found = os.LookupEnv("TF_VAR_" + name); !found {
			return cty.DynamicVal, false, nil
		}
	}
	value, err = in.value(name, literal)
	return value, true, err
}

func (in input) value(name string, literal bool) (cty.Value, error) {
	if in.expr == nil && literal {
		return cty.StringVal(in.text), nil
	}
	var err error
	if in.expr == nil {
		in.expr, err = config.ParseExpression("the value given for var."+name, in.text)
	}
	if err == nil {
		value, diags := in.expr.Value(nil)
		if err = config.FromDiagnostics(diags); err == nil {
			return value, nil
		}
	}
	return cty.DynamicVal, config.Within(config.Dir{}, err)
}

func (s *Scope) hintToSet(name string) string {
	if s.caller != nil {
		return "set " + name + " in the block that calls this module"
	}
	return "set it with --var " + name + "=VALUE, --var-file, TF_VAR_" + name + " or terraform.tfvars"
}

// is reports whether attr is there and has the constant value want.
func is(attr *hcl.Attribute, want cty.Value) bool {
	if attr == nil {
		return false
	}
	value, _ := attr.Expr.Value(nil) // A mistake gives an unknown value, which equals nothing.
	value, err := convert.Convert(value, cty.Bool)
	return err == nil && value.RawEquals(want)
}
