package flathcl

import (
	"errors"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// ErrConflict marks a file in which a merge left its markers.
var ErrConflict = errors.New("the file has an unresolved merge conflict")

// The limits of one block and of one list.
const (
	maxSettings = 32
	maxItems    = 1000
)

// A Handler receives the top-level settings and blocks of a file, in order. An error from it
// ends the parse.
type Handler struct {
	Setting func(Setting) error
	Block   func(Block) error
}

// Parse reads data, which errors call name.
func Parse(name string, data []byte, handler Handler) error {
	if len(data) > MaxSize {
		return fault.Errorf(fault.ErrLimit, "%s is larger than the limit of %d MiB", name, MaxSize>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return fault.Errorf(fault.ErrInvalid, "%s: %w", name, err)
	}
	text := string(data)
	if err := checkLines(name, text); err != nil {
		return err
	}
	p := &parser{lexer: lexer{pos: Pos{File: name}, rest: text, line: 1}}
	for p.skipBlank(); p.token.kind != end; p.skipBlank() {
		if err := p.item(handler); err != nil {
			return err
		}
	}
	return p.err
}

type parser struct {
	lexer
	token token
}

func (p *parser) advance() { p.token = p.next() }

// skipBlank moves to the next token that is not the end of a line.
func (p *parser) skipBlank() {
	p.advance()
	for p.token.kind == newline {
		p.advance()
	}
}

// fail reports the current line, unless the lexer has already failed, which is the real cause.
func (p *parser) fail(nextStep, message string) error {
	if p.err != nil {
		return p.err
	}
	return hint.With(p.pos.Errorf("%s", message), nextStep)
}

func (p *parser) item(handler Handler) error {
	if p.token.kind != word {
		return p.fail("a comment starts with #", "expected the start of a block or a setting")
	}
	pos, name := p.pos, p.token.text
	p.advance()
	if p.token.kind == '=' {
		setting, err := p.setting(pos, name)
		if err != nil {
			return err
		}
		if err := p.endOfLine(); err != nil {
			return err
		}
		return handler.Setting(setting)
	}
	block, err := p.block(pos, name)
	if err != nil {
		return err
	}
	if err := p.endOfLine(); err != nil {
		return err
	}
	return handler.Block(block)
}

func (p *parser) endOfLine() error {
	if p.err != nil || p.token.kind != newline && p.token.kind != end {
		return p.fail("put each setting and block on a line of its own, with no comma or semicolon", "expected the end of the line")
	}
	return nil
}

// block reads from the label to the token after the closing brace.
func (p *parser) block(pos Pos, blockType string) (Block, error) {
	const syntax = `a block starts with its type, one name in quotes and { on one line, and a setting is name = "value"`
	block := Block{Pos: pos, Type: blockType, Label: p.token.text}
	if p.token.kind != word && p.token.kind != quoted {
		return block, p.fail(syntax, "expected a block's name in double quotes")
	}
	p.advance()
	if p.token.kind != '{' {
		return block, p.fail(syntax, "expected { after the block's name")
	}
	p.skipBlank()
	for p.token.kind != '}' {
		if p.token.kind == end && p.err == nil {
			return block, pos.Errorf("this block has no closing }")
		}
		if len(block.Settings) == maxSettings {
			return block, fault.Errorf(fault.ErrLimit, "%s: the block has more than %d settings", pos, maxSettings)
		}
		setting, err := p.blockSetting()
		if err != nil {
			return block, err
		}
		block.Settings = append(block.Settings, setting)
	}
	p.advance()
	return block, nil
}

// blockSetting reads a setting in a block, and moves to whatever follows it.
func (p *parser) blockSetting() (Setting, error) {
	const syntax = `a setting is name = "value"; if a new block starts here, the one before it lacks its }`
	if p.token.kind != word {
		return Setting{}, p.fail(syntax, "expected a setting or }")
	}
	pos, name := p.pos, p.token.text
	p.advance()
	if p.token.kind != '=' {
		return Setting{}, p.fail(syntax, "expected = after the setting's name")
	}
	setting, err := p.setting(pos, name)
	if err != nil || p.token.kind == '}' {
		return setting, err
	}
	err = p.endOfLine()
	p.skipBlank()
	return setting, err
}

// setting reads from the equals sign to the token after the value.
func (p *parser) setting(pos Pos, name string) (Setting, error) {
	p.advance()
	setting := Setting{Pos: pos, Name: name, Value: p.token.text}
	switch {
	case p.token.kind == quoted:
		setting.Type = String
	case p.token.kind == number:
		setting.Type = Number
	case p.token.kind == word && (p.token.text == "true" || p.token.text == "false"):
		setting.Type = Bool
	case p.token.kind == '[':
		setting.Type, setting.Value = List, ""
		if err := p.list(&setting); err != nil {
			return Setting{}, err
		}
	default:
		return Setting{}, p.fail("there are no variables, functions, heredocs or negative numbers here",
			"expected a value in double quotes, a number, true, false or a list")
	}
	p.advance()
	return setting, nil
}

// list reads from the opening bracket to the closing one.
func (p *parser) list(into *Setting) error {
	const syntax = `a list is ["a", "b"], on one line or on several`
	p.skipBlank()
	for p.token.kind != ']' {
		if p.token.kind != quoted {
			return p.fail(syntax, "expected a value in double quotes, or ]")
		}
		if len(into.Items) == maxItems {
			return fault.Errorf(fault.ErrLimit, "%s: the list has more than %d items", p.pos, maxItems)
		}
		into.Items, into.ItemLines = append(into.Items, p.token.text), append(into.ItemLines, p.pos.Line)
		p.skipBlank()
		if p.token.kind == ',' {
			p.skipBlank()
		} else if p.token.kind != ']' {
			return p.fail(syntax, "expected a comma or ] after the list's item")
		}
	}
	return nil
}
