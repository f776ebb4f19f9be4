package policy

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const sample = `# Ours.
version = 1
allow = [
  "github.com/acme", # infrastructure
  "s3://acme",
]
deny_branches = true
`

func TestHoweverItWasSaved(t *testing.T) {
	want, err := parse("p", []byte(sample))
	if err != nil || want.allow[1].line != 5 || want.lines[branchesSetting] != 7 {
		t.Fatalf("%+v, %v", want, err)
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{crlf, "\ufeff" + crlf, wide, strings.TrimSpace(sample)} {
		if got, err := parse("p", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestMistakesHaveTheirLine(t *testing.T) {
	mistakes := map[string]string{
		"":                                     "p:1: the policy has no version",
		"version = 2\nnew = true":              "p:1: the policy has version 2",
		"version = 1\n\nalow = []":             `p:3: unknown setting "alow"`,
		"version = 1\ndeny = []":               "p:2: the list deny is empty",
		"version = 1\ndeny = \"a.test\"":       "p:2: the value of deny must be a list",
		"version = 1\ndeny_branches = \"yes\"": "p:2: the value of deny_branches must be true or false",
		"version = 1\ndeny \"a.test\" {}":      "p:2: a policy has no blocks",
		"version = 1\nversion = 1":             "p:2: version is already set",
	}
	for _, pattern := range []string{"", "acme/vpc/aws", "https://u:hunter2@a.test", "git@a.test:x", "a.test:x/y", "a.test/x//y", "a.test/x?ref=v1", "a*.test", "*.", "a..test",
		"a.test/../x", "a.test/a**", "a.test/**/x/**/y", "a.test/{a,b}", "a.test/%zz", "a.test, b.test", " a.test", "127.1", "s3://", "/x", "a.test:0"} {
		mistakes["version = 1\nallow = [\n\"ok.test\",\n\""+pattern+"\"]"] = "p:4: item 2 of allow: the pattern "
	}
	for text, want := range mistakes {
		_, err := parse("p", []byte(text))
		if !errors.Is(err, getter.ErrInvalid) || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("version = 1\ndeny = [\"*\"]\nallow_remote_helpers = [\"a\"]")
	hasLine := regexp.MustCompile(`^p:\d+: `)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parse("p", []byte(text))
		switch {
		case err != nil && !hasLine.MatchString(err.Error()) && !errors.Is(err, getter.ErrLimit):
			t.Fatalf("no line in %v", err)
		case err == nil && (parsed.has(allowSetting) != (len(parsed.allow) > 0) || parsed.has(denySetting) != (len(parsed.deny) > 0)):
			t.Fatalf("a list is not in force: %+v", parsed)
		}
	})
}

func TestFinding(t *testing.T) {
	top := testserver.Files{
		FileName: sample, "team/" + FileName: sample, "team/env/main.tf": "", "named.hcl": sample,
		"team/.terragrunt-stack/m/" + FileName:      "not a policy",
		"unit/" + FileName:                          sample,
		"unit/.terragrunt-stack-manifest":           "",
		"capitals/" + strings.ToUpper(FileName):     sample,
		"notepad/" + FileName + ".txt":              sample,
		"directory/" + FileName + "/something-else": "",
	}.Write(t, t.TempDir())
	in := func(name string) string { return filepath.Join(top, filepath.FromSlash(name)) }
	outer, inner := in(FileName), in("team/"+FileName)
	finder := NewFinder([]string{in("named.hcl")})
	check := func(dir string, want ...string) {
		t.Helper()
		rules, err := finder.For(dir)
		got := batch.Map(rules.all(), func(f *file) string { return f.path })
		if err != nil || !slices.Equal(got, append([]string{in("named.hcl")}, want...)) {
			t.Errorf("%s: %v, %v", dir, got, err)
		}
	}
	check(in("team/env"), outer, inner)
	check(in("team/not/yet"), outer, inner)
	check(in("team/.terragrunt-stack/m"), outer, inner)
	check(in("unit"), outer, in("unit/"+FileName))
	if link := filepath.Join(t.TempDir(), "link"); os.Symlink(in("team/env"), link) == nil {
		check(link, outer, inner)
	}
	for _, dir := range []string{"capitals", "notepad/below", "directory"} {
		if _, err := finder.For(in(dir)); !errors.Is(err, ErrUnusable) || !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("%s: %v", dir, err)
		}
	}
	if _, err := NewFinder([]string{in("missing.hcl")}).For(); !errors.Is(err, ErrUnusable) {
		t.Errorf("a missing file: %v", err)
	}
}
