package eval

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

const (
	// maxValue bounds a named value, in bytes of text plus elementSize for each
	// element. Locals that each double the one before would otherwise fill the memory.
	maxValue    = tfconfig.MaxFileSize
	elementSize = 8
)

// An Environment says what the names in an expression mean.
type Environment struct {
	// Dir is the directory that files are named from in messages.
	Dir string
	// Resolve returns the first names of a traversal, and what they stand for:
	// cty.NilVal if the last of them does not exist. With an error, the value is
	// at least partly unknown.
	Resolve func(hcl.Traversal) (names []string, value cty.Value, err error)
	// Functions is the parent context, which has the functions. It may be nil.
	Functions *hcl.EvalContext
	// Unknown, if set, says why a function has returned an unknown value.
	Unknown func() error
	// UsedSecret, if set, reports whether a value without a mark may be a secret.
	UsedSecret func() bool
}

// Evaluate treats references that have no value as unknown, since the
// result may not need them: one attribute of an object, say, or one branch of a
// conditional. If the result has unknown parts, the error gives a reason.
func (e Environment) Evaluate(expr hcl.Expression) (cty.Value, error) {
	a := e.attempt(expr)
	switch {
	case a.diags.HasErrors():
		return cty.DynamicVal, e.explain(expr, a.diags, a.usesSecret)
	case size(a.value, maxValue) > maxValue:
		return cty.DynamicVal, e.Errorf(expr.Range(), fault.ErrLimit, "the value is larger than %d MiB", maxValue>>20)
	case a.value.IsWhollyKnown():
		return a.value, nil
	case a.reason != nil:
		return a.value, a.reason
	}
	return a.value, e.Errorf(expr.Range(), fault.ErrInvalid, "the value is not known before a plan, or uses a function that modfetch lacks, or a file that it may not read")
}

// FindMissing returns an error if expr fails, whatever its unknown values are, because
// a function does not find what it is to read. Such a function's error matches fs.ErrNotExist.
func (e Environment) FindMissing(expr hcl.Expression) error {
	a := e.attempt(expr)
	for _, diag := range a.diags {
		call, inCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag)
		isMissing := inCall && errors.Is(call.FunctionCallError(), fs.ErrNotExist)
		// An unknown operand of && or || may decide the result alone. HCL then drops the failure.
		if isMissing && (a.reason == nil || !isInLogicalOperation(expr, diag)) {
			return e.explain(expr, hcl.Diagnostics{diag}, a.usesSecret)
		}
	}
	return nil
}

// isInLogicalOperation reports whether a failure in expr may be in an operand of && or ||.
func isInLogicalOperation(expr hcl.Expression, failure *hcl.Diagnostic) bool {
	native, isNative := expr.(hclsyntax.Expression)
	if !isNative {
		return true // JSON does not show its operators.
	}
	return outermostLogicalOperation(native, failure) != nil
}

// mayBeOverruled reports whether a failure in expr is joined by && or || to an unknown
// operand. If that operand decides the result alone, HCL drops the failure.
func mayBeOverruled(expr hcl.Expression, failure *hcl.Diagnostic) bool {
	native, isNative := expr.(hclsyntax.Expression)
	if !isNative {
		return true // JSON does not show its operators.
	}
	outermost := outermostLogicalOperation(native, failure)
	if outermost == nil {
		return false
	}
	for _, operation := range logicalOperationsIn(outermost) {
		if isUnknown(operation.LHS, failure.EvalContext) || isUnknown(operation.RHS, failure.EvalContext) {
			return true
		}
	}
	return false
}

// isUnknown tries the contexts above ctx too, since ctx may be that of a for expression
// which hides a name that the operand uses.
func isUnknown(operand hcl.Expression, ctx *hcl.EvalContext) bool {
	for ; ctx != nil; ctx = ctx.Parent() {
		if value, diags := operand.Value(ctx); !value.IsKnown() && !diags.HasErrors() {
			return true
		}
	}
	return false
}

// outermostLogicalOperation returns the largest && or || in expr that has a failure in it, or nil.
func outermostLogicalOperation(expr hclsyntax.Expression, failure *hcl.Diagnostic) *hclsyntax.BinaryOpExpr {
	for _, operation := range logicalOperationsIn(expr) {
		if failure.Subject != nil && operation.Range().Overlaps(*failure.Subject) {
			return operation
		}
	}
	return nil
}

// logicalOperationsIn returns each && and || in expr, before those that it contains.
func logicalOperationsIn(expr hclsyntax.Expression) (operations []*hclsyntax.BinaryOpExpr) {
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics { // It fails only if this function does.
		operation, isBinary := node.(*hclsyntax.BinaryOpExpr)
		if isBinary && (operation.Op == hclsyntax.OpLogicalAnd || operation.Op == hclsyntax.OpLogicalOr) {
			operations = append(operations, operation)
		}
		return nil
	})
	return operations
}

// An attempt is what HCL makes of an expression.
type attempt struct {
	value cty.Value
	diags hcl.Diagnostics
	// reason says why a reference or a function has no value. The result may not need it.
	reason     error
	usesSecret bool
}

func (e Environment) attempt(expr hcl.Expression) attempt {
	var reason error
	var used nameTree
	usesSecret := false
	for _, traversal := range expr.Variables() {
		names, value, err := e.Resolve(traversal)
		if reason == nil {
			reason = err
		}
		usesSecret = usesSecret || Exists(value) && value.ContainsMarked()
		used.add(names, value)
	}
	ctx := e.Functions.NewChild()
	ctx.Variables = used.attributes()

	value, diags := expr.Value(ctx)
	if reason == nil && e.Unknown != nil {
		reason = e.Unknown()
	}
	return attempt{value: value, diags: diags, reason: reason, usesSecret: usesSecret}
}

// A Plain error of a function quotes no secret, so it is always shown.
type Plain struct{ Err error }

func (p Plain) Error() string { return p.Err.Error() }
func (p Plain) Unwrap() error { return p.Err }

func (e Environment) explain(expr hcl.Expression, diags hcl.Diagnostics, usesSecret bool) error {
	first := diags[0]
	call, inCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](first)
	if inCall && !usesSecret {
		if plain, ok := call.FunctionCallError().(Plain); ok { //nolint:errorlint // What wraps it may quote a secret.
			return e.Errorf(*first.Subject, fault.ErrInvalid, "%s: %w", call.CalledFunctionName(), plain.Err)
		}
	}
	// The details of a function's failure often quote its arguments.
	quotesValues := inCall || first.Summary == "Duplicate object key"
	if usesSecret || quotesValues && e.UsedSecret != nil && e.UsedSecret() {
		return e.Errorf(expr.Range(), fault.ErrInvalid, "%s; the details may hold a sensitive value, and are left out", first.Summary)
	}
	return tfconfig.Within(tfconfig.Dir{Path: e.Dir}, tfconfig.FromDiagnostics(diags))
}

// Errorf returns an error of a kind that starts with its file and line.
func (e Environment) Errorf(at hcl.Range, kind error, format string, args ...any) error {
	return fmt.Errorf("%s: %w", tfconfig.Position(e.Dir, at), fault.Errorf(kind, format, args...))
}

// Exists reports whether value is anything but cty.NilVal.
func Exists(value cty.Value) bool { return value.Type() != cty.NilType }

// A nameTree holds those parts of objects that an expression refers to.
type nameTree struct {
	whole cty.Value
	parts map[string]*nameTree
}

func (t *nameTree) add(names []string, value cty.Value) {
	switch {
	case len(names) == 0:
		t.whole = value
		return
	case len(names) == 1 && !Exists(value):
		return
	case t.parts == nil:
		t.parts = map[string]*nameTree{}
	}
	if t.parts[names[0]] == nil {
		t.parts[names[0]] = &nameTree{}
	}
	t.parts[names[0]].add(names[1:], value)
}

func (t *nameTree) attributes() map[string]cty.Value {
	attributes := make(map[string]cty.Value, len(t.parts))
	for name, part := range t.parts {
		if Exists(part.whole) {
			attributes[name] = part.whole
		} else {
			attributes[name] = cty.ObjectVal(part.attributes())
		}
	}
	return attributes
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
