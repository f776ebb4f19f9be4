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

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/initargs"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// Inputs are values for the variables of roots, by name.
type Inputs map[string]input

// An input is an expression from a file, or else text whose meaning depends on
// the variable's type.
type input struct {
	expr hcl.Expression
	text string
	// file is set if the user named the file that the value comes from.
	file VarFile
	// ofUnit says that a Terragrunt unit's configuration gives the value, and not the user.
	ofUnit bool
}

// A VarFile is a file of values. A relative Name is taken from Dir.
type VarFile struct{ Dir, Name string }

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

// Read adds the values in a file, as -var-file does.
func (in Inputs) Read(file VarFile) error {
	return in.read(tfconfig.Dir{Root: file.Dir}, file.Name, file)
}

func (in Inputs) read(from tfconfig.Dir, name string, namedAs VarFile) error {
	if filepath.IsAbs(name) {
		from.Path = "" // Even "." would be put before the name.
	}
	values, err := tfconfig.ReadValues(from, filepath.ToSlash(name))
	for name, attr := range values {
		in[name] = input{expr: attr.Expr, file: namedAs}
	}
	return tfconfig.Within(from, err)
}

// addFlags adds init's -var and -var-file flags, and says where a bad one is. The tool
// runs in the root, so files are named from there.
func (in Inputs) addFlags(root tfconfig.Dir, flags []initargs.Flag, where string) (err error) {
	for _, flag := range flags {
		if flag.Name == "var" {
			err = in.Assign(flag.Value)
		} else {
			err = in.read(root, flag.Value, VarFile{root.Root, flag.Value})
		}
		if err != nil {
			return fmt.Errorf("-%s in %s: %w", flag.Name, where, err)
		}
	}
	return nil
}

// A Root describes a root module.
type Root struct {
	Dir, DataDir string
	// Given values win over those from TF_CLI_ARGS. Those win over the root's own
	// files of values, and those over TF_VAR_ variables.
	Given Inputs
	// IsModulesDir recognises the directory that packages are installed in. It gets a
	// path from Dir that has no links in it.
	IsModulesDir func(string) bool

	// The rest is set for the working directory of a Terragrunt unit. UnitInput takes the
	// place of the TF_VAR_ variables, and UnitFlags win over TF_CLI_ARGS.
	View      *tfconfig.View
	UnitInput func(name string) (text string, found bool, err error)
	UnitFlags func() ([]initargs.Flag, error)
}

func (r Root) here() tfconfig.Dir { return tfconfig.Dir{Root: r.Dir, View: r.View, Path: "."} }

// rootState is what all the scopes of one root share.
type rootState struct {
	Root
	automatic     func() (Inputs, error)
	pureFunctions func() *hcl.EvalContext
	chain         Chain
}

// NewRoot returns the scope of a root module.
func NewRoot(module *tfconfig.Module, root Root) *Scope {
	state := &rootState{Root: root, automatic: sync.OnceValues(root.readAutomaticInputs), pureFunctions: sync.OnceValue(PureFunctions)}
	return &Scope{module: module, dir: root.here(), root: state}
}

// readAutomaticInputs reads the root's own files of values, and then TF_CLI_ARGS.
func (r Root) readAutomaticInputs() (Inputs, error) {
	names, err := tfconfig.ValueFiles(r.here())
	if err != nil {
		return nil, err
	}
	inputs := Inputs{}
	for _, name := range names {
		if err := inputs.read(r.here(), name, VarFile{}); err != nil {
			return nil, err
		}
	}
	flags, err := initargs.Find("var", "var-file")
	if err == nil {
		err = inputs.addFlags(r.here(), flags, "TF_CLI_ARGS or TF_CLI_ARGS_init")
	}
	if err == nil && r.UnitFlags != nil {
		err = r.addUnitFlags(inputs)
	}
	return inputs, err
}

func (r Root) addUnitFlags(inputs Inputs) error {
	flags, err := r.UnitFlags()
	if err != nil {
		return err
	}
	given := Inputs{}
	err = given.addFlags(r.here(), flags, "extra_arguments")
	for name, in := range given {
		inputs[name] = input{expr: in.expr, text: in.text, ofUnit: true}
	}
	return err
}

func (r Root) workspace() string {
	selected, _ := os.ReadFile(filepath.Join(r.DataDir, "environment")) // It exists once one was selected.
	return cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)), "default")
}

// input returns what the user gives a variable of the root.
func (r *rootState) input(name string) (in input, found bool, err error) {
	if in, found := r.Given[name]; found {
		return in, true, nil
	}
	automatic, err := r.automatic()
	if in, found := automatic[name]; found || err != nil {
		return in, true, err
	}
	in.text, found = os.LookupEnv("TF_VAR_" + name)
	if r.UnitInput != nil {
		in.ofUnit = !found
		in.text, found, err = r.UnitInput(name)
	}
	return in, found, err
}

// variable evaluates a variable whose block has the attributes declared.
func (s *Scope) variable(name string, declared hcl.Attributes, at hcl.Range) (cty.Value, error) {
	value, err := s.unmarkedVariable(name, declared, at)
	for _, each := range []mark{sensitive, ephemeral} {
		if !hasValue(declared[string(each)], cty.True) {
			continue
		}
		if err != nil {
			// The cause may quote the value.
			err = s.withHintToSet(name, s.errorf(at, fault.ErrInvalid, "var.%s is %s, and has no valid value", name, each))
		}
		value = value.Mark(each)
	}
	return value, err
}

func (s *Scope) unmarkedVariable(name string, declared hcl.Attributes, at hcl.Range) (cty.Value, error) {
	kind, isPlainText := cty.DynamicPseudoType, true
	var defaults *typeexpr.Defaults
	if attr := declared["type"]; attr != nil {
		var err error
		if kind, defaults, err = parseType(attr.Expr); err != nil {
			return cty.DynamicVal, tfconfig.Within(s.dir, err)
		}
		isPlainText = kind.IsPrimitiveType()
	}

	// Even with an error in reason, parts of the value may be known and usable.
	value, found, reason := s.supplied(name, isPlainText)
	if !found || value.IsNull() && hasValue(declared["nullable"], cty.False) {
		if declared["default"] == nil {
			return cty.DynamicVal, s.withHintToSet(name, s.errorf(at, fault.ErrInvalid, "var.%s has no value", name))
		}
		var diags hcl.Diagnostics
		if value, diags = declared["default"].Expr.Value(nil); diags.HasErrors() {
			return cty.DynamicVal, tfconfig.Within(s.dir, tfconfig.FromDiagnostics(diags))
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
	return kind, defaults, tfconfig.FromDiagnostics(diags)
}

// supplied returns what the caller or the user gives a variable.
func (s *Scope) supplied(name string, isPlainText bool) (value cty.Value, found bool, err error) {
	if s.caller != nil {
		argument := s.arguments[name]
		if argument == nil {
			return cty.DynamicVal, false, nil
		}
		value, err = s.caller.evaluate(argument.Expr)
		return value, true, err
	}

	in, found, err := s.root.input(name)
	if !found || err != nil {
		return cty.DynamicVal, found, err
	}
	value, err = in.value(name, isPlainText)
	return value, true, err
}

func (in input) value(name string, isPlainText bool) (cty.Value, error) {
	if in.expr == nil && isPlainText {
		return cty.StringVal(in.text), nil
	}
	var err error
	if in.expr == nil {
		in.expr, err = tfconfig.ParseExpression("the value given for var."+name, in.text)
	}
	if err == nil {
		value, diags := in.expr.Value(nil)
		if err = tfconfig.FromDiagnostics(diags); err == nil {
			return value, nil
		}
	}
	return cty.DynamicVal, tfconfig.Within(tfconfig.Dir{}, err)
}

func (s *Scope) withHintToSet(name string, err error) error {
	if s.caller != nil {
		return hint.With(err, "set "+name+" in the block that calls this module")
	}
	return hint.With(err, "set it with {} "+name+"=VALUE, {}, TF_VAR_"+name+" or terraform.tfvars", hint.Var, hint.VarFile)
}

// hasValue reports whether attr is there and has the constant value want.
func hasValue(attr *hcl.Attribute, want cty.Value) bool {
	if attr == nil {
		return false
	}
	value, _ := attr.Expr.Value(nil) // On an error the value is unknown, and the comparison is false.
	value, err := convert.Convert(value, cty.Bool)
	return err == nil && value.RawEquals(want)
}
