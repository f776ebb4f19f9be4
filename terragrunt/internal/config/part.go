package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// part returns what is at path in the value of expr. Where the form of expr
// allows, it evaluates nothing else, so that the other elements of a map, the other
// arguments of merge and the rest of a file that is read may need a command.
func (s *scope) part(expr hcl.Expression, path []string) result {
	switch expr := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return s.part(expr.Expression, path)
	case *hclsyntax.TemplateWrapExpr:
		return s.part(expr.Wrapped, path)
	case *hclsyntax.ScopeTraversalExpr:
		if names := leadingNames(expr.Traversal); len(names) == len(expr.Traversal) {
			// If the reference itself leads nowhere, evaluating it gives the message.
			if found := s.lookUp(slices.Concat(names, path), expr.Range()); found.missing <= len(path) {
				return found
			}
		}
	case *hclsyntax.RelativeTraversalExpr:
		if names := leadingNames(expr.Traversal); len(names) == len(expr.Traversal) {
			if found := s.part(expr.Source, slices.Concat(names, path)); found.missing <= len(path) {
				return found
			}
		}
	case *hclsyntax.FunctionCallExpr:
		switch {
		case expr.ExpandFinal || len(path) == 0:
		case expr.Name == "merge":
			return s.partOfMerge(expr.Args, path)
		case expr.Name == "read_terragrunt_config" && (len(expr.Args) == 1 || len(expr.Args) == 2):
			return s.partOfConfig(expr, path)
		}
	default:
		if len(path) > 0 {
			if elements, diags := hcl.ExprMap(expr); !diags.HasErrors() {
				return s.partOfMap(elements, path)
			}
		}
	}
	return s.evaluate(expr).at(path)
}

func (s *scope) partOfMap(elements []hcl.KeyValuePair, path []string) result {
	for _, element := range slices.Backward(elements) {
		name := hcl.ExprAsKeyword(element.Key)
		if _, isNative := element.Key.(hclsyntax.Expression); name == "" || !isNative {
			var err error
			if name, err = s.text(element.Key); err != nil {
				return failed(err)
			}
		}
		if name == path[0] {
			return s.part(element.Value, path[1:])
		}
	}
	return absent(path)
}

func (s *scope) partOfMerge(args []hclsyntax.Expression, path []string) result {
	for _, arg := range slices.Backward(args) {
		if found := s.part(arg, path); found.missing < len(path) {
			return found
		}
	}
	return absent(path)
}

func (s *scope) partOfConfig(call *hclsyntax.FunctionCallExpr, path []string) result {
	name, err := s.text(call.Args[0])
	if err != nil {
		return failed(err)
	}
	target := s.configFile(name)
	if len(call.Args) == 2 && !s.reader.exists(target) {
		return s.part(call.Args[1], path)
	}
	other, err := s.read(target)
	if err != nil {
		return failed(errorAt(call.Range(), err))
	}
	return other.document(path)
}

// text evaluates expr to a string. Null and a nil expr give "".
func (s *scope) text(expr hcl.Expression) (string, error) {
	if expr == nil {
		return "", nil
	}
	return s.part(expr, nil).text(expr.Range())
}

// flag evaluates expr to a boolean. Null and a nil expr give false.
func (s *scope) flag(expr hcl.Expression) (bool, error) {
	if expr == nil {
		return false, nil
	}
	value, err := s.part(expr, nil).as(cty.Bool, expr.Range())
	return err == nil && !value.IsNull() && value.True(), err
}

// as converts a result that was computed at a place. What is absent gives null.
func (r result) as(kind cty.Type, at hcl.Range) (cty.Value, error) {
	switch {
	case r.err != nil:
		return cty.NilVal, r.err
	case !r.exists():
		return cty.NullVal(kind), nil
	case r.value.ContainsMarked():
		return cty.NilVal, tfconfig.Errorf(at, "the value is sensitive, so it cannot be part of an address")
	}
	value, err := convert.Convert(r.value, kind)
	if err != nil {
		return cty.NilVal, tfconfig.Errorf(at, "the value must be a %s", kind.FriendlyName())
	}
	return value, nil
}

func (r result) text(at hcl.Range) (string, error) {
	value, err := r.as(cty.String, at)
	if err != nil || value.IsNull() {
		return "", err
	}
	return value.AsString(), nil
}

func (r result) texts(at hcl.Range) ([]string, error) {
	value, err := r.as(cty.List(cty.String), at)
	if err != nil || value.IsNull() {
		return nil, err
	}
	var texts []string
	for _, element := range value.AsValueSlice() {
		if element.IsNull() {
			return nil, tfconfig.Errorf(at, "the list must not hold null")
		}
		texts = append(texts, element.AsString())
	}
	return texts, nil
}
