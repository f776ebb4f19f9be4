package pipelinetest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The library speaks of settings with package hint, and only the command spells them.
func TestTheLibraryNamesNoFlagOfTheCommand(t *testing.T) {
	repository := os.DirFS("../..")
	flag := regexp.MustCompile(`--(` + strings.Join(flagsOfTheCommand(t, repository), "|") + `)($|[^a-z-])`)

	err := fs.WalkDir(repository, ".", func(name string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{"cmd", "tools", "examples", "internal/testing", "internal/e2e"}, name) {
			return fs.SkipDir
		}
		// Only the command runs the server, whose answers tell its clients what to type.
		answersClients := path.Dir(name) == "internal/server" || name == "internal/gitmirror/handler.go"
		if err != nil || answersClients || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		runsPrograms := strings.HasPrefix(name, "getter/git/") || strings.HasPrefix(name, "getter/hg/") ||
			path.Dir(name) == "internal/gitmirror" || name == "terraform/installed.go"
		for _, text := range stringsIn(t, repository, name) {
			isArgument := runsPrograms && !strings.Contains(text, " ")
			isLockHeader := path.Dir(name) == "lock" && strings.HasPrefix(text, "# Written by modfetch.")
			if flag.MatchString(text) && !isArgument && !isLockHeader {
				t.Errorf("%s names a flag: %q", name, text)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// flagsOfTheCommand reads the names from the command's source, which cannot be imported.
func flagsOfTheCommand(t *testing.T, repository fs.FS) (flags []string) {
	t.Helper()
	declaration := regexp.MustCompile(`\bName: "([a-z-]+)"`)
	names, _ := fs.Glob(repository, "cmd/modfetch/*.go") // The pattern is valid.
	for _, name := range names {
		code, err := fs.ReadFile(repository, name)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllSubmatch(code, -1) {
			flags = append(flags, string(match[1]))
		}
	}
	if !slices.Contains(flags, "force") || !slices.Contains(flags, "var-file") {
		t.Fatalf("the command declares its flags in a way that this test does not know: found only %q", flags)
	}
	return flags
}

func stringsIn(t *testing.T, repository fs.FS, name string) (texts []string) {
	t.Helper()
	code, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, code, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // The parser has accepted it.
			texts = append(texts, text)
		}
	}
	return texts
}
