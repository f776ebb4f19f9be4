package discover

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func writeRepository(t *testing.T) {
	t.Helper()
	t.Chdir(filepath.Join(testserver.Files{
		FileName:                           "Lies above the repository, and is never read.",
		"[r]/.git/HEAD":                    "",
		"[r]/.infra/main.tf":               "",
		"[r]/envs/dev/main.tf":             `module "lib" { source = "../../lib" }`,
		"[r]/envs/old/main.tf":             "",
		"[r]/envs/old/kept/main.tf":        "",
		"[r]/lib/main.tf":                  "",
		"[r]/modules/a/main.tf":            "",
		"[r]/modules/a/modules/b/main.tf":  "",
		"[r]/modules/a/.terraform/main.tf": "",
		"[r]/modules/group/c/main.tf":      "",
	}.Write(t, t.TempDir()), "[r]"))
}

func TestSteering(t *testing.T) {
	writeRepository(t)
	const envs = "envs/dev envs/old envs/old/kept"
	for _, test := range []struct{ top, exclude, include, file, want string }{
		{top: ".", want: envs},
		{top: ".", exclude: "old", want: "envs/dev"},
		{top: ".", exclude: "./old", want: envs},
		{top: ".", exclude: "envs/", want: ""},
		{top: "envs", exclude: "./old", want: "envs/dev"},
		{top: "envs", exclude: "envs/{dev,old}", include: "kept", want: "envs/old/kept"},
		{top: "envs/old", exclude: "envs/old", want: ""},
		{top: "envs", exclude: "old", include: "old", want: "envs/dev"},
		{top: ".", exclude: "envs", include: "modules", want: "modules/a modules/group/c"},
		{top: ".", exclude: "envs", include: "modules/*", want: "modules/a modules/group/c"},
		{top: ".", exclude: "envs group", include: "modules/**", want: "modules/a modules/a/modules/b"},
		{top: ".", exclude: "envs", include: "lib .infra .terraform", want: ".infra lib"},
		{top: "envs", file: `exclude = ["envs/old"]`, want: "envs/dev"},
		{top: "envs", file: `exclude = ["envs/old"]`, include: "old", want: envs},
		{top: ".", file: "exclude = []\ninclude = [\"group\"]", exclude: "envs", want: "modules/group/c"},
	} {
		testserver.Files{FileName: "version = 1\n" + test.file}.Write(t, ".")
		s := Search{Exclude: strings.Fields(test.exclude), Include: strings.Fields(test.include), ReadFiles: true}
		roots, err := s.Roots(test.top)
		if got := filepath.ToSlash(strings.Join(roots, " ")); err != nil || got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestEachDirectoryThatIsPassedOverHasAReason(t *testing.T) {
	writeRepository(t)
	testserver.Files{"envs/" + FileName: "version = 1\nexclude = [\n\"old/*\",\n]"}.Write(t, ".")
	s := Search{Exclude: []string{"group", "typo"}, ReadFiles: true}
	roots, err := s.Roots(".")
	const want = "[{.infra hidden } {envs/old/kept excluded old/* (envs/modfetch.dirs.hcl:3)} {lib called envs/dev} " +
		"{modules/a library modules} {modules/a/modules/b library modules} {modules/group/c excluded group}] [typo]"
	if got := filepath.ToSlash(fmt.Sprint(s.Passed(roots), s.Unmatched())); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestMistakesInTheFileHaveALine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "f:1: the file has no version",
		"\nversion = 2\nfuture = 1":              "f:2: the file has version 2",
		"version = 1\nexclude = \"a\"":           "f:2: the value of exclude must be a list",
		"version = 1\nexclude \"a\" {}":          "f:2: this file has no blocks",
		"version = 1\ninclude = [\n\"[a\"]":      "f:3: item 1 of include: the glob has a bracket",
		"version = 1\nexclude = [\"a\", \"\"]":   "f:2: item 2 of exclude: the glob is empty",
		"version = 1\nexclude = [\"a/../../b\"]": "f:2: item 1 of exclude: the glob names nothing below",
		"version = 1\nexclude = [\"/a\"]":        "f:2: item 1 of exclude: the glob names nothing below",
		"version = 1\nexclude = [\"a\\\\b\"]":    "f:2: item 1 of exclude: the glob holds a backslash",
		"version = 1\nexclude = [\"!a\"]":        "f:2: item 1 of exclude: a glob cannot begin",
	} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			if _, err := parse("f", "/", []byte(saved)); !errors.Is(err, getter.ErrInvalid) || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("%q: got %v", saved, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("version = 1\nexclude = [\"a/**\", \"{b,c}\"]\ninclude = [\"./d\"]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		rules, err := parse("f", "/top", data)
		for _, r := range rules {
			if err == nil && r.matches("/elsewhere/a") {
				t.Errorf("%s reaches out of its directory", r)
			}
		}
	})
}

func TestUnitsLeavesAnUnreadableDirectoryToTheRules(t *testing.T) {
	t.Chdir(testserver.Files{"live/terragrunt.hcl": "", "data/file": ""}.Write(t, t.TempDir()))
	find := func(string) ([]string, error) {
		return []string{"live"}, &fs.PathError{Op: "open", Path: "data", Err: fs.ErrPermission}
	}
	s := Search{Exclude: []string{"data"}}
	if units, err := s.Units(".", find); err != nil || strings.Join(units, " ") != "live" {
		t.Errorf("got %q, %v", units, err)
	}
}
