package tfconfig

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// eachItem splits a body in native syntax into its attributes and blocks. It knows
// only as much of the syntax as tells where each ends.
func eachItem(body span, visit func(item) error) error {
	c := &cursor{span: body}
	for c.skipBlanks(); !c.atEnd(); c.skipBlanks() {
		found := c.nextItem()
		if c.err != nil {
			break
		}
		if err := visit(found); err != nil {
			return err
		}
	}
	return c.err
}

func (c *cursor) nextItem() item {
	start := c.at
	for !c.atEnd() && !isOneOf(c.text[c.at], " \t\r\n=\"{}[]()/#") {
		c.at++
	}
	found := item{name: string(c.text[start:c.at])}
	c.skipCode("={\n", 0)
	found.header = c.since(start)
	opening := c.at
	switch {
	case found.name != "" && c.take("="):
		c.skipCode("\n", 0)
		c.take("\n") // A heredoc is not complete without it.
		found.value = c.since(opening + 1)
	case found.name != "" && c.take("{"):
		c.skipCode("}", 1)
		found.isBlock, found.value = true, c.since(opening+1)
		if !c.take("}") {
			c.failSyntax(opening, "this block is never closed")
		}
	default:
		c.failSyntax(start, "an argument or a block is required here")
	}
	return found
}

func isOneOf(char byte, set string) bool { return strings.IndexByte(set, char) >= 0 }

// skipBlanks steps over white space and comments.
func (c *cursor) skipBlanks() {
	for !c.atEnd() {
		if isOneOf(c.text[c.at], " \t\r\n") {
			c.at++
		} else if !c.skipComment() {
			return
		}
	}
}

// skipComment steps over a comment, if one comes next, but not over the line break
// that ends it.
func (c *cursor) skipComment() bool {
	start := c.at
	switch {
	case c.take("#"), c.take("//"):
		line, _, _ := bytes.Cut(c.text[c.at:], []byte("\n"))
		c.at += len(line)
	case c.take("/*"):
		comment, _, _ := bytes.Cut(c.text[c.at:], []byte("*/"))
		c.at += len(comment)
		if !c.take("*/") {
			c.failSyntax(start, "this comment is never closed")
		}
	}
	return c.at > start
}

// skipCode advances to the first of the stop characters that is in no bracket,
// string or comment, or else to the end.
func (c *cursor) skipCode(stop string, depth int) {
	if depth > maxNesting {
		c.fail(c.at, errTooDeep())
	}
	for !c.atEnd() && !isOneOf(c.text[c.at], stop) {
		switch char := c.text[c.at]; char {
		case '(', '[', '{':
			c.skipBrackets(depth)
		case ')', ']', '}':
			c.failSyntax(c.at, "this bracket closes none of its kind")
		case '"':
			c.skipString(depth)
		case '<':
			c.skipHeredoc(depth)
		case '#', '/':
			if !c.skipComment() {
				c.at++
			}
		default:
			c.at++
		}
	}
}

func (c *cursor) skipBrackets(depth int) {
	opening := c.at
	closing := "}"
	switch c.text[opening] {
	case '(':
		closing = ")"
	case '[':
		closing = "]"
	}
	c.at++
	c.skipCode(closing, depth+1)
	if !c.take(closing) {
		c.failSyntax(opening, "this bracket is never closed")
	}
}

func (c *cursor) skipString(depth int) {
	opening := c.at
	c.at++
	for !c.take(`"`) {
		if c.atEnd() || c.take("\n") {
			c.failSyntax(opening, "this string does not end on its line")
			return
		}
		if !c.take(`\\`) && !c.take(`\"`) {
			c.skipTemplatePart(depth)
		}
	}
}

// skipTemplatePart steps over one character of a template, or one sequence.
func (c *cursor) skipTemplatePart(depth int) {
	char := c.text[c.at]
	c.at++
	if char != '$' && char != '%' || c.atEnd() {
		return
	}
	if c.text[c.at] == '{' {
		c.skipBrackets(depth)
	} else if c.text[c.at] == char && bytes.HasPrefix(c.text[c.at+1:], []byte("{")) {
		c.at += 2 // "$$" or "%%" makes the brace plain text.
	}
}

// skipHeredoc steps over a heredoc up to the line break after its last line, or
// else over the one "<".
func (c *cursor) skipHeredoc(depth int) {
	opening := c.at
	if !c.take("<<") {
		c.at++
		return
	}
	c.take("-")
	marker, _, _ := bytes.Cut(c.text[c.at:], []byte("\n"))
	c.at += len(marker)
	marker = bytes.TrimSpace(marker)
	for c.take("\n") {
		line, _, _ := bytes.Cut(c.text[c.at:], []byte("\n"))
		if bytes.Equal(bytes.TrimSpace(line), marker) {
			c.at += len(line)
			return
		}
		for !c.atEnd() && c.text[c.at] != '\n' {
			c.skipTemplatePart(depth)
		}
	}
	c.failSyntax(opening, "this heredoc is never closed")
}

// visitNativeBlock skips a resource that cannot write files. HCL's own parser reads
// the labels.
func visitNativeBlock(found item, kind hcl.BlockHeaderSchema, visit func(*hcl.Block) error) error {
	if isResourceWithoutWrites(kind.Type, found.header.text, found.value.text) {
		return nil
	}
	emptied := found.header
	emptied.text = slices.Concat(emptied.text, []byte("{}"))
	if err := checkLimits(emptied, false, hclsyntax.LexConfig); err != nil {
		return err
	}
	parsed, diags := hclsyntax.ParseConfig(emptied.text, emptied.filename, emptied.start())
	if err := FromDiagnostics(diags); err != nil {
		return err
	}
	if err := checkItems(found.value); err != nil {
		return err
	}
	return eachBlock(parsed.Body, kind, func(block *hcl.Block) error {
		block.Body = largeBody{span: found.value}
		return visit(block)
	})
}

// checkItems refuses a block's body that cannot be split, or that sets an argument twice.
// Reading it would lose an argument.
func checkItems(body span) error {
	isSet := map[string]bool{}
	return eachItem(body, func(found item) error {
		if found.isBlock {
			return nil
		}
		if isSet[found.name] {
			return Errorf(found.header.location(), "the argument %q is set twice", found.name)
		}
		isSet[found.name] = true
		return nil
	})
}
