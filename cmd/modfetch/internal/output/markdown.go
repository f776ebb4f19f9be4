package output

import "strings"

// markdownCode returns text as a code span that is safe in a table's cell. Nothing in a
// span is markup, a link or a mention.
func markdownCode(text string) string {
	if text == "" {
		return ""
	}
	// Parsers disagree on a backslash before an escaped bar, so that one is spelled out.
	text = strings.NewReplacer(`\|`, `\x5c\|`, "|", `\|`).Replace(printable(text))
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// writeMarkdownTable writes a header and rows whose cells are Markdown already.
func writeMarkdownTable(out *strings.Builder, header []string, rows [][]string) {
	out.WriteString("\n| " + strings.Join(header, " | ") + " |\n" + strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		out.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
}
