package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestManualNamesEveryCommandFlagAndVariable(t *testing.T) {
	t.Parallel()
	manual := readText(t, filepath.Join(manualDir(), "reference", "cli.md"))
	s := newSandbox(t)
	commands := regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)?)(?: [\[A-Z]|  )`).FindAllStringSubmatch(s.run(0, "--help").stdout.String(), -1)
	if len(commands) < 10 {
		t.Fatalf("found only these commands in the help: %q", commands)
	}
	for _, command := range commands {
		if strings.HasPrefix(command[1], "modfetch") {
			continue // the usage line, or an example
		}
		help := s.run(0, append(strings.Fields(command[1]), "--help")...).stdout.String()
		names := []string{"modfetch " + command[1]}
		for _, match := range regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[a-z-]+)|\$(MODFETCH_\w+)`).FindAllStringSubmatch(help, -1) {
			names = append(names, "`"+match[1]+match[2])
		}
		for _, name := range names {
			if !strings.Contains(manual, name) {
				t.Errorf("docs/reference/cli.md lacks %s, of %q", name, command[1])
			}
		}
	}
}
