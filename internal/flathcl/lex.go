package flathcl

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// A kind of token is one of these, or else an ASCII character such as '='.
type kind rune

const (
	end     kind = -1
	word    kind = -2
	number  kind = -3
	quoted  kind = -4
	newline kind = '\n'
)

type token struct {
	kind kind
	text string // of a quoted token, decoded
}

// A lexer splits text that has passed checkLines. After an error it returns only
// end tokens.
type lexer struct {
	pos  Pos // of the last token
	rest string
	line int // on which rest starts
	err  error
}

func (l *lexer) take(n int) (text string) {
	text, l.rest = l.rest[:n], l.rest[n:]
	l.line += strings.Count(text, "\n")
	return text
}

func (l *lexer) takeWhile(ok func(rune) bool) string {
	return l.take(len(l.rest) - len(strings.TrimLeftFunc(l.rest, ok)))
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
func isWord(r rune) bool  { return isDigit(r) || r == '_' || r == '-' || unicode.IsLetter(r) }

// next returns the next token that is not a comment.
func (l *lexer) next() token {
	for l.err == nil {
		l.rest, l.pos.Line = strings.TrimLeft(l.rest, " \t\r"), l.line
		r, _ := utf8.DecodeRuneInString(l.rest)
		switch {
		case l.rest == "":
			return token{kind: end}
		case r == '#' || strings.HasPrefix(l.rest, "//"):
			l.takeWhile(func(r rune) bool { return r != '\n' })
		case strings.HasPrefix(l.rest, "/*"):
			if length := strings.Index(l.rest[2:], "*/"); length >= 0 {
				l.take(length + 4)
			} else {
				l.err = l.pos.Errorf("this comment has no closing */")
			}
		case r == '"':
			var text string
			text, l.err = l.quoted()
			if l.err == nil {
				return token{quoted, text}
			}
		case isDigit(r):
			return token{number, l.takeWhile(func(r rune) bool { return isDigit(r) || r == '.' })}
		case isWord(r) && r != '-':
			return token{word, l.takeWhile(isWord)}
		case r == '\n' || ' ' < r && r <= '~':
			return token{kind(r), l.take(1)}
		default:
			l.err = hint.With(l.pos.Errorf("the character %+q cannot stand here", r), `use plain spaces and straight double quotes (")`)
		}
	}
	return token{kind: end}
}

func (l *lexer) quoted() (string, error) {
	line, escaped := l.rest, false
	for i := 1; i < len(line) && line[i] != '\n'; i++ {
		if line[i] == '"' && !escaped {
			return l.decode(l.take(i + 1))
		}
		escaped = !escaped && line[i] == '\\'
	}
	return "", l.pos.Errorf("the string has no closing quote on its line")
}

// decode leaves escapes and templates to HCL.
func (l *lexer) decode(literal string) (string, error) {
	if !utf8.ValidString(literal) {
		return "", hint.With(l.pos.Errorf("the string is not valid UTF-8"), "save the file as UTF-8")
	}
	if !strings.ContainsAny(literal, `\{`) {
		return literal[1 : len(literal)-1], nil
	}
	// The diagnostics are dropped: they may quote a secret, and the tokens show the
	// same mistakes.
	tokens, _ := hclsyntax.LexConfig([]byte(literal), "", hcl.InitialPos)
	var text strings.Builder
	for _, part := range tokens[1:] {
		switch part.Type {
		case hclsyntax.TokenCQuote:
			return text.String(), nil
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			return "", hint.With(l.pos.Errorf("the string holds an expression"), "there are no variables here; for the characters themselves, write $${ or %%{")
		case hclsyntax.TokenQuotedLit:
			if piece, problems := hclsyntax.ParseStringLiteralToken(part); !problems.HasErrors() {
				text.WriteString(piece)
				continue
			}
		}
		break
	}
	return "", hint.With(l.pos.Errorf("the string has an invalid escape sequence"), `write a backslash as \\, or use / in paths`)
}

// checkLines refuses lines that the lexer would misread, or would report only as
// a syntax error.
func checkLines(name, text string) error {
	pos := Pos{File: name}
	for line := range strings.Lines(text) {
		pos.Line++
		// "=======" is not looked for, because it may be part of a comment.
		isConflictMarker := slices.Contains([]string{"<<<<<<<", "|||||||", ">>>>>>>"}, line[:min(7, len(line))])
		switch {
		case strings.Contains(strings.TrimRight(line, "\r\n"), "\r"):
			// A comment would run on over the lines that follow.
			return hint.With(pos.Errorf("a line ends in CR alone"), "save the file with LF or CRLF line endings")
		case len(line) > MaxLine:
			return fault.Errorf(fault.ErrLimit, "%s: the line is longer than the limit of %d KiB", pos, MaxLine>>10)
		case isConflictMarker:
			return pos.Errorf("%w", ErrConflict)
		}
	}
	return nil
}
