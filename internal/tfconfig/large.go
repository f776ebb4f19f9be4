package tfconfig

import (
	"bytes"
	"cmp"
	"errors"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/internal/fault"
)

// largeFile is the size above which a file is not parsed as a whole: the parser
// takes up to three hundred bytes of memory for each byte of text. Instead the
// file is split into blocks and attributes, and an expression is parsed only when
// it is evaluated. For a fetched file the size is [largeFetchedFile].
const largeFile = 128 << 10

// A span is a part of a file.
type span struct {
	filename string
	text     []byte
	line     int
}

func (s span) start() hcl.Pos { return hcl.Pos{Line: s.line, Column: 1} }
func (s span) location() hcl.Range {
	return hcl.Range{Filename: s.filename, Start: s.start(), End: s.start()}
}

// A cursor reads through a span. After an error it is at the end.
type cursor struct {
	span
	at  int
	err error
	// newlines is how many lines end before the offset in counted.
	newlines, counted int
}

func (c *cursor) atEnd() bool { return c.at >= len(c.text) }

// take steps over prefix, if that comes next.
func (c *cursor) take(prefix string) bool {
	found := len(c.text)-c.at >= len(prefix) && string(c.text[c.at:c.at+len(prefix)]) == prefix
	if found {
		c.at += len(prefix)
	}
	return found
}

// since returns the span from an offset to the cursor. The offsets of successive
// calls must not decrease, so that each line is counted once.
func (c *cursor) since(offset int) span {
	c.newlines += bytes.Count(c.text[c.counted:offset], []byte("\n"))
	c.counted = offset
	return span{c.filename, c.text[offset:c.at], c.line + c.newlines}
}

// fail notes the first mistake, which is at offset.
func (c *cursor) fail(offset int, err error) {
	if c.err == nil {
		line := c.line + bytes.Count(c.text[:offset], []byte("\n"))
		c.err = &Error{span{filename: c.filename, line: line}.location(), err}
	}
	c.at = len(c.text)
}

func (c *cursor) failSyntax(offset int, message string) {
	c.fail(offset, fault.Errorf(fault.ErrInvalid, "%s", message))
}

// A largeBody is a body that is scanned again for each lookup, and so keeps
// nothing but its text. Of resources it yields only those that may write files.
type largeBody struct {
	span
	isJSON bool
}

// newLargeBody checks that the file can be split.
func newLargeBody(name string, text []byte, asJSON bool) (hcl.Body, error) {
	whole := span{name, text, 1}
	if asJSON {
		return largeBody{whole, true}, checkJSON(whole)
	}
	return largeBody{whole, false}, eachItem(whole, func(item) error { return nil })
}

// PartialContent finds only blocks, since this package reads attributes with
// JustAttributes. The remainder is the whole body.
func (b largeBody) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content := &hcl.BodyContent{}
	var err error
	for _, kind := range schema.Blocks {
		err = cmp.Or(err, b.eachBlock(kind, func(block *hcl.Block) error {
			content.Blocks = append(content.Blocks, block)
			return nil
		}))
	}
	return content, b, toDiagnostics(err)
}

// Content does not report what the schema lacks, since nothing here validates.
func (b largeBody) Content(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, _, diags := b.PartialContent(schema)
	return content, diags
}

func (b largeBody) MissingItemRange() hcl.Range { return b.location() }

func (b largeBody) JustAttributes() (hcl.Attributes, hcl.Diagnostics) {
	each := eachItem
	if b.isJSON {
		each = eachMember
	}
	attrs := hcl.Attributes{}
	err := each(b.span, func(found item) error {
		if !found.isBlock {
			at := found.header.location()
			expr := &lazyExpression{span: found.value, isJSON: b.isJSON}
			attrs[found.name] = &hcl.Attribute{Name: found.name, Expr: expr, Range: at, NameRange: at}
		}
		return nil
	})
	return attrs, toDiagnostics(err)
}

func (b largeBody) eachBlock(kind hcl.BlockHeaderSchema, visit func(*hcl.Block) error) error {
	if b.isJSON {
		return eachMember(b.span, func(member item) error {
			if member.name != kind.Type {
				return nil
			}
			return visitJSONBlocks(member.value, kind, nil, visit)
		})
	}
	return eachItem(b.span, func(found item) error {
		if !found.isBlock || found.name != kind.Type {
			return nil
		}
		return visitNativeBlock(found, kind, visit)
	})
}

// An item is an attribute, a block, or a member of a JSON object.
type item struct {
	name    string
	isBlock bool
	// header is what stands before the value. A block's value is its body.
	header, value span
}

// isResourceWithoutWrites reports whether a block is a resource in which findWrites would
// find nothing. Generated files consist mostly of those.
func isResourceWithoutWrites(kind string, header, body []byte) bool {
	if kind != "resource" && kind != "data" && kind != "ephemeral" {
		return false
	}
	return !mayHoldWrite(header) && !mayHoldWrite(body)
}

// A lazyExpression is parsed when it is first used.
type lazyExpression struct {
	span
	isJSON bool

	once   sync.Once
	parsed hcl.Expression
	err    error
}

// UnwrapExpression lets HCL's static analysis, as of a variable's type, see the
// parsed expression. After a mistake that is an unknown value.
func (e *lazyExpression) UnwrapExpression() hcl.Expression {
	e.once.Do(func() {
		if e.parsed, e.err = parseExpression(e.span, e.isJSON); e.err != nil {
			e.parsed = hcl.StaticExpr(cty.DynamicVal, e.location())
		}
	})
	return e.parsed
}

func (e *lazyExpression) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := e.UnwrapExpression().Value(ctx)
	return value, append(diags, toDiagnostics(e.err)...)
}

func (e *lazyExpression) Variables() []hcl.Traversal { return e.UnwrapExpression().Variables() }
func (e *lazyExpression) Range() hcl.Range           { return e.location() }
func (e *lazyExpression) StartRange() hcl.Range      { return e.location() }

func parseExpression(source span, asJSON bool) (hcl.Expression, error) {
	if err := checkLimits(source, asJSON, hclsyntax.LexExpression); err != nil {
		return nil, err
	}
	if asJSON {
		expr, diags := json.ParseExpressionWithStartPos(source.text, source.filename, source.start())
		return expr, FromDiagnostics(diags)
	}
	expr, diags := hclsyntax.ParseExpression(source.text, source.filename, source.start())
	return expr, FromDiagnostics(diags)
}

// toDiagnostics carries an error through HCL's interfaces, to [FromDiagnostics].
func toDiagnostics(err error) hcl.Diagnostics {
	if err == nil {
		return nil
	}
	diag := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: err.Error()}
	if located, ok := errors.AsType[*Error](err); ok {
		diag.Extra = located
	}
	return hcl.Diagnostics{diag}
}
