package config

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/internal/tfconfig"
)

// autoInclude returns the name and the text of the file that an autoinclude block
// puts into the generated directory dir. Whatever the stack can evaluate is written
// as a value, and what refers to a dependency is left for the unit.
func (c component) autoInclude(b *block, dir string) (name string, text []byte, err error) {
	name = unitAutoIncludeFile
	if c.kind == "stack" {
		name = stackAutoIncludeFile
	}
	file := hclwrite.NewEmptyFile()
	if err := c.copyBlock(b, file.Body(), dir); err != nil {
		return "", nil, err
	}
	return name, append([]byte(generatedHeader), hclwrite.Format(file.Bytes())...), nil
}

func (c component) copyBlock(from *block, to *hclwrite.Body, dir string) error {
	for _, name := range from.attributeNames() {
		if from.kind == "dependency" && name == "config_path" {
			path, err := c.text(from.expr(name))
			if err != nil {
				return err
			}
			to.SetAttributeValue(name, cty.StringVal(relative(dir, absolute(c.dir(), path))))
			continue
		}
		text, err := c.withValues(from.expr(name).(hclsyntax.Expression))
		if err != nil {
			return err
		}
		to.SetAttributeRaw(name, hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: text}})
	}
	for _, inner := range from.blocks {
		var labels []string
		if inner.label != "" {
			labels = []string{inner.label}
		}
		if err := c.copyBlock(inner, to.AppendNewBlock(inner.kind, labels).Body(), dir); err != nil {
			return err
		}
	}
	return nil
}

// withValues returns the text of expr, with a value in place of each reference and
// call that needs nothing but the stack.
func (c component) withValues(expr hclsyntax.Expression) ([]byte, error) {
	if needsOnlyStack(expr) {
		return c.literal(expr)
	}
	var parts []hclsyntax.Expression
	var shadowing error
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics { // It fails only if this function does.
		switch node := node.(type) {
		case *hclsyntax.ScopeTraversalExpr, *hclsyntax.FunctionCallExpr:
			if part := node.(hclsyntax.Expression); needsOnlyStack(part) {
				parts = append(parts, part)
			}
		case *hclsyntax.ForExpr:
			if isStackVariable(node.KeyVar) || isStackVariable(node.ValVar) {
				shadowing = tfconfig.Errorf(node.Range(), "a variable of this loop hides one of the stack's; give it another name")
			}
		}
		return nil
	})
	if shadowing != nil {
		return nil, shadowing
	}
	slices.SortStableFunc(parts, func(a, b hclsyntax.Expression) int { return cmp.Compare(a.Range().Start.Byte, b.Range().Start.Byte) })

	var text bytes.Buffer
	copied := expr.Range().Start.Byte
	for _, part := range parts {
		if part.Range().Start.Byte < copied {
			continue // It is an argument of a call that has been replaced.
		}
		value, err := c.literal(part)
		if err != nil {
			return nil, err
		}
		text.Write(c.source[copied:part.Range().Start.Byte])
		text.WriteString("(" + string(value) + ")")
		copied = part.Range().End.Byte
	}
	text.Write(c.source[copied:expr.Range().End.Byte])
	return text.Bytes(), nil
}

func (c component) literal(expr hcl.Expression) ([]byte, error) {
	found := c.part(expr, nil)
	if found.err != nil {
		return nil, found.err
	}
	plain, _ := found.value.UnmarkDeep()
	return hclwrite.TokensForValue(plain).Bytes(), nil
}

func isStackVariable(name string) bool {
	return slices.Contains([]string{"local", "values", "unit", "stack"}, name)
}

func needsOnlyStack(expr hcl.Expression) bool {
	return !slices.ContainsFunc(expr.Variables(), func(traversal hcl.Traversal) bool { return !isStackVariable(traversal.RootName()) })
}
