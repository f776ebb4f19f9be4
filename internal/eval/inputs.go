package eval

import "github.com/hashicorp/hcl/v2"

// An InputTracer finds out whether expressions depend on what a user gives a root,
// and where the values came from. It serves the scopes of one root.
type InputTracer struct {
	// Files are the files of values that the user named, and that gave a value.
	Files map[VarFile]bool
	// HasOtherInputs says that a value came from neither such a file nor a default.
	HasOtherInputs bool

	depends map[scopedReference]bool
}

type scopedReference struct {
	scope *Scope
	reference
}

// NewInputTracer returns a tracer that has seen no expression.
func NewInputTracer() *InputTracer {
	return &InputTracer{Files: map[VarFile]bool{}, depends: map[scopedReference]bool{}}
}

// Trace reports whether expr leads to a variable of the root or to the workspace.
// The expression must have been evaluated, which bounds its chain of references.
func (t *InputTracer) Trace(scope *Scope, expr hcl.Expression) bool {
	if expr == nil {
		return false
	}
	found := false
	for _, traversal := range expr.Variables() {
		key := scopedReference{scope, referenceOf(traversal)}
		_, seen := t.depends[key]
		if !seen && scope.known.has(key.reference) {
			t.depends[key] = false // A cycle ends here.
			t.depends[key] = t.traceReference(scope, key.reference)
		}
		found = found || t.depends[key]
	}
	return found
}

func (t *InputTracer) traceReference(scope *Scope, ref reference) bool {
	switch {
	case ref.name == "workspace" && (ref.kind == "terraform" || ref.kind == "tofu"):
		t.HasOtherInputs = true
		return true
	case ref.kind == "local":
		values, err := scope.module.Values()
		return err == nil && values.Locals[ref.name] != nil && t.Trace(scope, values.Locals[ref.name].Expr)
	case ref.kind == "var" && scope.caller != nil:
		argument := scope.arguments[ref.name]
		return argument != nil && t.Trace(scope.caller, argument.Expr)
	case ref.kind == "var":
		in, found, _ := scope.root.input(ref.name)
		if in.file.Name != "" {
			t.Files[in.file] = true
		} else if found && !in.ofUnit {
			t.HasOtherInputs = true
		}
		return true
	}
	return false
}
