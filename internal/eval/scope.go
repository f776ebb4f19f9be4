// Package eval computes the source and version of module calls from what is
// known before a plan: locals, variables, paths, the workspace and functions.
// The reader of Terragrunt's files builds on its [Environment], [Lazy] and functions.
//
// It evaluates only what an expression refers to. Whatever depends on anything
// else fails with the place and the reason; no value is ever assumed.
package eval

import (
	"fmt"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// A Scope is a module as one call sees it. The scopes of one root are for one
// goroutine at a time.
type Scope struct {
	module *tfconfig.Module
	dir    tfconfig.Dir
	root   *rootState
	// caller and arguments are nil in the root's scope.
	caller    *Scope
	arguments hcl.Attributes

	known     Lazy[reference, outcome]
	functions *hcl.EvalContext
	traced    map[reference]bool
	written   bool
}

// A reference is the first two names of a traversal, as in local.ref.
type reference struct{ kind, name string }

func (r reference) String() string { return r.kind + "." + r.name }

func referenceOf(traversal hcl.Traversal) reference {
	ref := reference{kind: traversal.RootName()}
	if len(traversal) > 1 {
		if step, ok := traversal[1].(hcl.TraverseAttr); ok {
			ref.name = step.Name
		}
	}
	return ref
}

// An outcome is a value, or why there is none.
type outcome struct {
	value cty.Value
	err   error
}

// Call returns the scope of the module that call leads to.
func (s *Scope) Call(call *tfconfig.Call, module *tfconfig.Module, dir tfconfig.Dir) *Scope {
	return &Scope{module: module, dir: dir, root: s.root, caller: s, arguments: call.Arguments}
}

// String evaluates expr to text. Null gives "".
func (s *Scope) String(expr hcl.Expression) (string, error) {
	value, err := s.evaluate(expr)
	if err != nil {
		return "", err
	}
	if value.IsMarked() {
		return "", s.errorf(expr.Range(), fault.ErrInvalid, "the value is sensitive or ephemeral, so it cannot be part of an address")
	}
	if value.IsNull() {
		return "", nil
	}
	if value, err = convert.Convert(value, cty.String); err != nil {
		return "", fault.Errorf(fault.ErrInvalid, "%w", err)
	}
	return value.AsString(), nil
}

func (s *Scope) evaluate(expr hcl.Expression) (cty.Value, error) {
	if s.functions == nil && !IsConstant(expr) {
		s.functions = WithFileFunctions(s.root.pureFunctions(), s.dir, s.locateFile)
	}
	return s.environment().Evaluate(expr)
}

func (s *Scope) environment() Environment {
	return Environment{Dir: s.dir.String(), Resolve: s.lookUp, Functions: s.functions}
}

func (s *Scope) errorf(at hcl.Range, kind error, format string, args ...any) error {
	return s.environment().Errorf(at, kind, format, args...)
}

// lookUp computes each reference once.
func (s *Scope) lookUp(traversal hcl.Traversal) ([]string, cty.Value, error) {
	ref, at := referenceOf(traversal), traversal.SourceRange()
	names := []string{ref.kind, ref.name}
	if ref.name == "" {
		names = names[:1]
	}
	result, err := s.known.Get(&s.root.chain, ref, func() outcome {
		value, err := s.compute(ref, at)
		return outcome{value, err}
	})
	if err != nil {
		return names, cty.DynamicVal, fmt.Errorf("%s: %w", tfconfig.Position(s.dir.String(), at), err)
	}
	return names, result.value, result.err
}

// locateFile confines a module in a package to that package's files. Otherwise the
// module could put any file of the user's into an address, and have it sent away.
func (s *Scope) locateFile(name string) (tfconfig.Dir, error) {
	target, err := s.dir.Locate(name)
	if err != nil {
		return tfconfig.Dir{}, err
	}
	// Until the run ends, the disk has the previous version of a package, or none.
	reached, _, err := tfconfig.Dir{Root: target.Root}.FollowUntil(target.Path, s.root.IsModulesDir)
	if target.Mount == "" && err == nil && s.root.IsModulesDir(reached.Path) {
		return tfconfig.Dir{}, fmt.Errorf("%s is among the packages that this run installs, so an address cannot depend on it; "+
			"keep that file in your own configuration", name)
	}
	return target, nil
}

func (s *Scope) compute(ref reference, at hcl.Range) (cty.Value, error) {
	switch ref {
	case reference{"path", "module"}:
		return cty.StringVal(s.dir.String()), nil
	case reference{"path", "root"}:
		return cty.StringVal("."), nil
	case reference{"path", "cwd"}:
		return cty.StringVal(filepath.ToSlash(s.dir.Root)), nil
	case reference{"terraform", "workspace"}, reference{"tofu", "workspace"}:
		return cty.StringVal(s.root.workspace()), nil
	}
	if ref.name == "" {
		return cty.DynamicVal, s.errorf(at, fault.ErrInvalid, "%s is not a value by itself", ref.kind)
	}
	if ref.kind != "local" && ref.kind != "var" {
		return cty.DynamicVal, hint.With(
			s.errorf(at, fault.ErrInvalid, "%s is not known before a plan", ref),
			"a source or version may use only locals, variables, path.*, terraform.workspace and functions")
	}

	values, err := s.module.Values()
	if err != nil {
		return cty.DynamicVal, tfconfig.Within(s.dir, err)
	}
	local, declared := values.Locals[ref.name], values.Variable(ref.name)
	if ref.kind == "local" && local != nil {
		return s.evaluate(local.Expr)
	}
	if ref.kind == "var" && declared != nil {
		return s.variable(ref.name, declared, at)
	}
	return cty.DynamicVal, s.errorf(at, fault.ErrInvalid, "%s is not declared", ref)
}

// IsConstant reports whether expr is nil, or has no reference and no function call.
func IsConstant(expr hcl.Expression) bool {
	if expr == nil {
		return true
	}
	if len(expr.Variables()) > 0 {
		return false
	}
	// With a context, strings in JSON are templates.
	_, diags := expr.Value(&hcl.EvalContext{})
	return !diags.HasErrors()
}
