package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

const goMod = `module example.com/app

go 1.26

require (
	example.com/linked v1.0.0
	example.com/tagged v1.0.0
	example.com/unused v1.0.0
)

replace (
	example.com/linked => ./linked
	example.com/tagged => ./tagged
	example.com/unused => ./unused
)
`

// buildProgram builds a program with the tag "extra", and returns the directory
// of its module and its binary.
func buildProgram(t *testing.T) (dir, binary string) {
	t.Helper()
	files := fstest.MapFS{}
	for name, content := range map[string]string{
		"go.mod":   goMod,
		"LICENSE":  "terms of the program",
		"main.go":  "package main\nimport _ \"net\"\nimport _ \"example.com/linked/copied/deep\"\nfunc main() {}",
		"extra.go": "//go:build extra\n\npackage main\nimport _ \"example.com/tagged\"",
		"plain.go": "//go:build !extra\n\npackage main\nimport _ \"example.com/unused\"",

		"linked/go.mod":                 "module example.com/linked",
		"linked/LICENSE.md":             "terms of the linked module",
		"linked/NOTICE":                 "notice of the linked module",
		"linked/copied/COPYING":         "terms of the copied code",
		"linked/copied/deep/license.go": "package deep // source code",
		"linked/other/LICENSE":          "terms of an unused package",
		"linked/other/other.go":         "package other",

		"tagged/go.mod":    "module example.com/tagged",
		"tagged/UNLICENSE": "terms of the tagged module",
		"tagged/NOTICE":    "notice of the tagged module",
		"tagged/tagged.go": "package tagged",

		"unused/go.mod":    "module example.com/unused",
		"unused/LICENSE":   "terms of an unused module",
		"unused/unused.go": "package unused",
	} {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	dir = t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	binary = filepath.Join(dir, "app.exe")
	build := exec.CommandContext(t.Context(), "go", "build", "-C", dir, "-tags=extra", "-o", binary)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir, binary
}

func TestNoticesAreThoseOfWhatIsLinked(t *testing.T) {
	dir, binary := buildProgram(t)
	output := filepath.Join(dir, "notices.txt")
	if err := run(dir, binary, output); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]bool{
		"======== Go 1.":                      true,
		"src/vendor/golang.org/x/net/LICENSE": true,
		"The Go Authors":                      true,
		"======== example.com/linked@v1.0.0":  true,
		"terms of the linked module":          true,
		"notice of the linked module":         true,
		"terms of the copied code":            true,
		"terms of the tagged module":          true,
		"terms of the program":                false,
		"terms of an unused package":          false,
		"terms of an unused module":           false,
		"package deep":                        false,
	} {
		if got := strings.Contains(string(text), part); got != want {
			t.Errorf("the notices contain %q: %t, want %t", part, got, want)
		}
	}
}

func TestIncompleteNoticesAreRefused(t *testing.T) {
	for removed, want := range map[string]string{
		"tagged/UNLICENSE": "example.com/tagged@v1.0.0: found no licence file",
		"extra.go":         "the binary links example.com/tagged@v1.0.0",
	} {
		t.Run(removed, func(t *testing.T) {
			dir, binary := buildProgram(t)
			if err := os.Remove(filepath.Join(dir, removed)); err != nil {
				t.Fatal(err)
			}
			output := filepath.Join(dir, "notices.txt")
			if err := run(dir, binary, output); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got the error %v, want %q", err, want)
			}
			if _, err := os.Stat(output); err == nil {
				t.Error("the notices were written all the same")
			}
		})
	}
}
