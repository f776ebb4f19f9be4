// Package eval computes the source and version of module calls from what is
// known before a plan: locals, variables, paths, the workspace and functions.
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
	"github.com/zclconf/go-cty/cty/function"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

const (
	// maxChain bounds a chain of locals and variables that each use the next.
	maxChain = 1000
	// maxValue bounds a named value, in bytes of text plus elementSize for each
	// element. Locals that each double the one before would otherwise fill the memory.
	maxValue    = tfconfig.MaxFileSize
	elementSize = 8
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

	known     map[reference]*outcome
	functions map[string]function.Function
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

// An outcome is a value, or why there is none. It is zero during evaluation.
type outcome struct {
	value cty.Value
	err   error
	done  bool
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

// evaluate treats references that have no value as unknown, since the
// result may not need them: one attribute of an object, say, or one branch of a
// conditional. If the result has unknown parts, the error gives a reason.
func (s *Scope) evaluate(expr hcl.Expression) (cty.Value, error) {
	var reason error
	usesSecret := false
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{}}
	objects := map[string]map[string]cty.Value{}
	for _, traversal := range expr.Variables() {
		ref := referenceOf(traversal)
		value, err := s.lookUp(ref, traversal.SourceRange())
		if reason == nil {
			reason = err
		}
		usesSecret = usesSecret || value.ContainsMarked()
		if ref.name == "" {
			ctx.Variables[ref.kind] = value
			continue
		}
		if objects[ref.kind] == nil {
			objects[ref.kind] = map[string]cty.Value{}
		}
		objects[ref.kind][ref.name] = value
	}
	for kind, attrs := range objects {
		if _, whole := ctx.Variables[kind]; !whole {
			ctx.Variables[kind] = cty.ObjectVal(attrs)
		}
	}
	if s.functions == nil && !IsConstant(expr) {
		s.functions = functions(s.dir, s.root.IsModulesDir)
	}
	ctx.Functions = s.functions

	value, diags := expr.Value(ctx)
	switch {
	case diags.HasErrors() && usesSecret:
		// The details of a function's failure often quote its arguments.
		return cty.DynamicVal, s.errorf(expr.Range(), fault.ErrInvalid, "%s; the details may hold a sensitive value, and are left out", diags[0].Summary)
	case diags.HasErrors():
		return cty.DynamicVal, tfconfig.Within(s.dir, tfconfig.FromDiagnostics(diags))
	case size(value, maxValue) > maxValue:
		return cty.DynamicVal, s.errorf(expr.Range(), fault.ErrLimit, "the value is larger than %d MiB", maxValue>>20)
	case value.IsWhollyKnown():
		return value, nil
	case reason == nil:
		reason = s.errorf(expr.Range(), fault.ErrInvalid, "the value is not known before a plan, or uses a function that modfetch lacks, or a file that it may not read")
	}
	return value, reason
}

// size measures value, and stops soon after limit.
func size(value cty.Value, limit int) int {
	total := elementSize
	value, _ = value.Unmark()
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		total += len(value.AsString())
	case value.CanIterateElements():
		for elements := value.ElementIterator(); total <= limit && elements.Next(); {
			_, element := elements.Element()
			total += size(element, limit-total)
		}
	}
	return total
}

func (s *Scope) errorf(at hcl.Range, kind error, format string, args ...any) error {
	return fmt.Errorf("%s: %w", tfconfig.Position(s.dir.String(), at), fault.Errorf(kind, format, args...))
}

// lookUp computes each reference once. With an error, the value is at least partly unknown.
func (s *Scope) lookUp(ref reference, at hcl.Range) (cty.Value, error) {
	if earlier := s.known[ref]; earlier != nil {
		if !earlier.done {
			return cty.DynamicVal, s.errorf(at, fault.ErrInvalid, "%s depends on itself", ref)
		}
		return earlier.value, earlier.err
	}
	if s.root.depth >= maxChain {
		return cty.DynamicVal, s.errorf(at, fault.ErrLimit, "more than %d values depend on one another in a chain", maxChain)
	}
	if s.known == nil {
		s.known = map[reference]*outcome{}
	}
	result := &outcome{}
	s.known[ref] = result
	s.root.depth++
	result.value, result.err = s.compute(ref, at)
	s.root.depth--
	result.done = true
	return result.value, result.err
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
