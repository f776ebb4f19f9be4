package tfconfig

import (
	"bytes"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

const (
	// maxNesting bounds the parser's recursion, which has no limit of its own.
	maxNesting = 1000
	// maxTokens bounds its memory: it holds every token of an expression at once.
	maxTokens = 2_000_000
	// maxLabel is how far the scan looks for the end of a label.
	maxLabel = 64
)

// mayHoldCall is false only if text has no module block in native syntax. It
// ignores letter case, so that a misspelt block gets an error.
func mayHoldCall(text []byte) bool {
	for _, tail := range []string{"odule", "ODULE"} {
		for at := range offsets(text, tail) {
			if endsInFirstLetter(text[:at]) && startsWithLabel(text[at+len(tail):]) {
				return true
			}
		}
	}
	return false
}

// endsInFirstLetter reports whether text ends in an "m" that begins a word.
func endsInFirstLetter(text []byte) bool {
	last := len(text) - 1
	if last < 0 || text[last] != 'm' && text[last] != 'M' {
		return false
	}
	return last == 0 || !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz_-.\"", rune(text[last-1]))
}

// startsWithLabel reports whether a block's label or brace may come next.
func startsWithLabel(text []byte) bool {
	const blanks = " \t\r\u00a0"
	text = bytes.TrimLeft(text, blanks)
	end := bytes.IndexAny(text[:min(len(text), maxLabel)], blanks+"\"{/\n.")
	if end < 0 {
		return len(text) > maxLabel
	}
	text = bytes.TrimLeft(text[end:], blanks)
	// Prose in a description often ends in `module."`, but that has a dot.
	return bytes.HasPrefix(text, []byte(`"`)) || bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("/*"))
}

// estimateTokens counts words and other characters, which are no fewer than the tokens.
func estimateTokens(text []byte) int {
	count, inWord := 0, false
	for _, c := range text {
		isWord := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if c != ' ' && (!isWord || !inWord) {
			count++
		}
		inWord = isWord
	}
	return count
}

// estimateJSONTokens is estimateTokens, but takes a string for its quotes and one word if it
// can hold no template. Generated files are mostly such strings.
func estimateJSONTokens(text []byte) (count int) {
	for {
		before, rest, _ := bytes.Cut(text, []byte(`"`))
		count += estimateTokens(before)
		end := 0
		for ; end < len(rest) && rest[end] != '"'; end++ {
			if rest[end] == '\\' {
				end++
			}
		}
		if end >= len(rest) {
			return count + estimateTokens(rest)
		}
		count += 3
		if bytes.ContainsAny(rest[:end], "$%\\\r\n") {
			count += estimateTokens(rest[:end])
		}
		text = rest[end+1:]
	}
}

// A lexer is one of HCL's: for a body, an expression or a template.
type lexer func(text []byte, filename string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// checkLimits refuses text on which the parser would run out of stack or memory.
func checkLimits(source span, asJSON bool, lex lexer) error {
	count := estimateTokens
	if asJSON {
		count = estimateJSONTokens
	}
	if count(source.text) > maxTokens {
		return &Error{source.location(), hint.With(
			fault.Errorf(fault.ErrLimit, "the expression has more than %d tokens", maxTokens),
			"give the part that a source or version needs a local of its own")}
	}
	// Tokens take much memory, and runaway nesting mostly shows at the start.
	if len(source.text) > largeFile {
		start := source
		start.text = source.text[:largeFile]
		if err := checkNesting(start, lex); err != nil {
			return err
		}
	}
	return checkNesting(source, lex)
}

func errTooDeep() error {
	return fault.Errorf(fault.ErrLimit, "an expression is nested more than %d deep", maxNesting)
}

// checkNesting refuses text that would overflow the stack, which no program can
// recover from. Brackets nest, and so do the operators of one expression and
// the directives of a template.
func checkNesting(source span, lex lexer) error {
	operators := bytes.Count(source.text, []byte("=="))
	for _, operator := range []byte("([{!-?+*/%&|<>") {
		operators += bytes.Count(source.text, []byte{operator})
	}
	if operators <= maxNesting {
		return nil
	}

	type bracket struct {
		// inside is the depth just within the bracket, and after is the depth
		// that follows its closing bracket.
		inside, after int
		// byLine is set where a line break ends an expression.
		byLine bool
	}
	depth, open := 0, []bracket{{byLine: true}}
	isFirstWord := false // No word has followed the last bracket yet.
	afterBracket := false
	tokens, _ := lex(source.text, source.filename, source.start()) // The parser reports mistakes.
	for _, token := range tokens {
		inner := &open[len(open)-1]
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			open = append(open, bracket{depth + 1, depth, token.Type == hclsyntax.TokenOBrace})
			depth, isFirstWord = depth+1, true
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			if len(open) > 1 {
				depth, open = max(inner.after, open[len(open)-2].inside), open[:len(open)-1]
			}
		case hclsyntax.TokenIdent:
			switch word := string(token.Bytes); {
			case !isFirstWord:
			case word == "for" && inner.byLine:
				inner.byLine = false
			case word == "if" || word == "for":
				inner.after++
			case word == "endif" || word == "endfor":
				inner.after--
			}
			isFirstWord = false
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion,
			hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
			hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			// A splat nests all that follows its closing bracket.
			depth++
			if token.Type == hclsyntax.TokenStar && afterBracket {
				inner.after++
			}
		case hclsyntax.TokenComma:
			depth = inner.inside
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if inner.byLine && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				depth = inner.inside
			}
		default:
		}
		afterBracket = token.Type == hclsyntax.TokenOBrack
		if depth > maxNesting {
			return &Error{token.Range, errTooDeep()}
		}
	}
	return nil
}
