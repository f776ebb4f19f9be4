package output

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isControl reports whether r can move a terminal's cursor, start an escape
// sequence, or reorder the text around it.
func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable returns text as one harmless line: control characters, and bytes
// that are not UTF-8, are spelled as in a Go string.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		if isControl(r) || r == utf8.RuneError && width == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:width]), `"`))
		} else {
			out.WriteString(text[:width])
		}
		text = text[width:]
	}
	return out.String()
}

// printableLines is printable for text of several lines. It indents all but the first,
// so that a remote's message cannot pass for a line of ours.
func printableLines(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n"+indent)
}

// printableJSON escapes what encoding/json leaves as it is: DEL, the C1
// controls and the bidirectional ones. They occur only inside strings.
func printableJSON(out *strings.Builder, document string) {
	for _, r := range document {
		if r >= 0x7f && isControl(r) {
			fmt.Fprintf(out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
}
