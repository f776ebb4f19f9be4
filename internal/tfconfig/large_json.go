package tfconfig

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// checkJSON checks a whole file's syntax and nesting, so that what splits it later
// need not.
func checkJSON(file span) error {
	c := &cursor{span: file}
	c.skipJSONValue()
	if c.err != nil || json.Valid(file.text) {
		return c.err
	}
	err := json.Unmarshal(file.text, new(json.RawMessage))
	offset := 0
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = min(int(syntax.Offset), len(file.text))
	}
	c.failSyntax(offset, "the file is not valid JSON")
	return c.err
}

// eachMember splits a JSON object into its members. As in HCL, an array of
// objects stands for one object with the members of all, and "//" is a comment.
func eachMember(value span, visit func(item) error) error {
	return eachObject(value, func(object span) error {
		c := &cursor{span: object, at: 1}
		for c.skipJSONSeparators(); !c.atEnd() && !c.take("}"); c.skipJSONSeparators() {
			found := item{header: c.nextJSONValue()}
			found.value = c.nextJSONValue()
			if err := json.Unmarshal(found.header.text, &found.name); err != nil {
				return &Error{found.header.location(), err}
			}
			if found.name == "//" {
				continue
			}
			if err := visit(found); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachObject visits a JSON object, or those in an array. Null has none.
func eachObject(value span, visit func(object span) error) error {
	c := &cursor{span: value}
	c.skipJSONSeparators()
	c.take("[")
	for c.skipJSONSeparators(); !c.atEnd() && !c.take("]") && !c.take("null"); c.skipJSONSeparators() {
		object := c.nextJSONValue()
		if len(object.text) == 0 || object.text[0] != '{' {
			return Errorf(object.location(), "a JSON object is required here")
		}
		if err := visit(object); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) skipJSONSeparators() {
	for !c.atEnd() && isOneOf(c.text[c.at], " \t\r\n,:") {
		c.at++
	}
}

func (c *cursor) nextJSONValue() span {
	c.skipJSONSeparators()
	start := c.at
	c.skipJSONValue()
	return c.since(start)
}

// skipJSONValue advances to the separator or bracket that follows a value.
func (c *cursor) skipJSONValue() {
	inString := false
	for depth := 0; !c.atEnd(); c.at++ {
		switch char := c.text[c.at]; {
		case inString && char == '\\':
			c.at++
		case char == '"':
			inString = !inString
		case inString:
		case depth == 0 && isOneOf(char, ",:]}"):
			return
		case char == '{' || char == '[':
			depth++
			if depth > maxNesting {
				c.fail(c.at, errTooDeep())
				return
			}
		case char == '}' || char == ']':
			depth--
		}
	}
}

// visitJSONBlocks visits the blocks in a value that labels have led to, but no resource
// that cannot write files. Each label is one more level of objects.
func visitJSONBlocks(value span, kind hcl.BlockHeaderSchema, labels []string, visit func(*hcl.Block) error) error {
	if len(labels) < len(kind.LabelNames) {
		return eachMember(value, func(inner item) error {
			return visitJSONBlocks(inner.value, kind, append(slices.Clone(labels), inner.name), visit)
		})
	}
	quotedLabels := []byte(`"` + strings.Join(labels, `" "`) + `"`)
	return eachObject(value, func(body span) error {
		if isResourceWithoutWrites(kind.Type, quotedLabels, body.text) {
			return nil
		}
		at := value.location()
		return visit(&hcl.Block{Type: kind.Type, Labels: labels, Body: largeBody{body, true}, DefRange: at, TypeRange: at})
	})
}
