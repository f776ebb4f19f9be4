package cli

import (
	"embed"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// The scripts only pass the line to "modfetch __complete". They are used in place
// of those that cobra generates, because its script for bash needs the
// bash-completion package and evaluates the half-typed line. Release archives
// carry the same files, and installed copies must work with later versions.
//
//go:embed completions
var scripts embed.FS

// Shells lists the shells that have a [Script].
func Shells() []string { return []string{"bash", "zsh", "fish", "powershell"} }

// Script returns the completion script for one of [Shells].
func Script(shell string) ([]byte, error) {
	extension := strings.Replace(shell, "powershell", "ps1", 1)
	return scripts.ReadFile("completions/modfetch." + extension)
}

// Complete returns cobra's candidates for the last word of line, which is a command
// line up to the cursor. Each is on a line of its own, followed by a tab and a
// description if it has one. When there are none, the scripts offer file names.
func Complete(program *cobra.Command, line string) string {
	typed := strings.Fields(line)
	if strings.HasSuffix(line, " ") {
		typed = append(typed, "")
	}
	if len(typed) < 2 {
		return ""
	}
	previous, current := typed[len(typed)-2], typed[len(typed)-1]

	// A line that is still being typed is often not valid, so errors are ignored.
	words, _, _ := splitArgs(program, typed[1:len(typed)-1])
	if len(words) > 0 && words[0] == "help" {
		words = words[1:]
	}
	flags := flagsUnder(program)
	if flag := flagAwaitingValue(flags, previous); flag != nil {
		return withPrefix(current, "", valueOf(flag).choices)
	}
	name, _, hasValue := strings.Cut(current, "=")
	if flag := flags.Lookup(strings.TrimLeft(name, "-")); hasValue && flag != nil {
		return withPrefix(current, name+"=", valueOf(flag).choices)
	}

	var answer strings.Builder
	program.SetOut(&answer)
	program.SetErr(io.Discard)
	program.SetArgs(append(append([]string{cobra.ShellCompRequestCmd}, words...), current))
	_ = program.Execute() // After a failure there are no candidates.
	// The last line is a directive for cobra's own scripts, such as ":4".
	return answer.String()[:max(0, strings.LastIndex(answer.String(), ":"))]
}

// withPrefix returns a line for each choice that, after lead, starts with typed.
func withPrefix(typed, lead string, choices []string) string {
	var lines strings.Builder
	for _, choice := range choices {
		if strings.HasPrefix(lead+choice, typed) {
			lines.WriteString(lead + choice + "\n")
		}
	}
	return lines.String()
}
