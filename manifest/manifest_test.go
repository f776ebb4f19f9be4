package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
)

func fixture(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/v1/" + FileName)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestVersion1(t *testing.T) {
	want := []string{
		"3 vpc git::https://example.com/infra.git//modules/vpc?ref=v1.2.0 vendor/vpc",
		"8 network example.com/acme/network/aws?version=5.1.2 modules/network",
		"14 policy https://example.com/policy.zip modules/policy",
	}
	clean := fixture(t)
	for name, text := range map[string]string{"clean": clean, "CRLF and BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		manifest, err := parse(".", []byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, m := range manifest.Modules {
			got = append(got, fmt.Sprint(m.Line, " ", m.Name, " ", m.Source, " ", m.Dest))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

const secretSource = "source = \"git::https://me:s3cret@example.com/a.git\"\n"

func TestErrors(t *testing.T) {
	in := func(body string) string { return "module \"a\" {\n" + body + "\n}\n" }
	dest := func(value string) string { return in(secretSource + `dest = "` + value + `"`) }
	for _, c := range []struct{ text, want string }{
		{in(""), `1: module "a" has no source`},
		{in(`source = " "`), "2: source is empty"},
		{in("source = 1"), "2: the value of source must be in double quotes"},
		{in(secretSource + secretSource), "3: source is already set on line 2"},
		{in(secretSource + `Dest = "x"`), `3: unknown setting "Dest"`},
		{in(secretSource + `ghp_s3cret = "x"`), "3: unknown setting"},
		{in(`source = "git::https://me:s3cret@example.com/a.git//../b"`), "2: "},
		{in(`source = "https://me:s3cret@exa mple.com:port/%zz"`), "2: "},
		{in("source = \"./a\"\n" + `version = "1.0"`), "3: a version constraint needs a registry or git address"},
		{in(secretSource + `checksum = "md5:00"`), "3: a checksum or a format applies to a file"},
		{in(secretSource + `subdir = "../b"`), "3: the subdirectory leaves the package"},
		{in("source = \"a/b/c?version=1.0.0\"\nversion = \"2.0.0\""), "3: the version is given twice"},
		{in(secretSource) + strings.Replace(in(secretSource), `"a"`, `"A"`, 1), `5: there is already a module "a", on line 1`},
		{`module "https://me:s3cret@host" {}`, "1: a module's name cannot have ':'"},
		{`module "../a" {}`, "1: a module's name cannot have '.'"},
		{`module "" {}`, "1: a module's name must have"},
		{`modules "a" {}`, `1: unknown block "modules"`},
		{secretSource, "1: a setting stands outside any module block"},
		{"<<<<<<< HEAD\n" + in(secretSource), "1: the file has an unresolved merge conflict"},
		{dest(""), "3: dest is empty"},
		{dest("/etc"), "3: dest must be a relative path"},
		{dest(`C:\\x`), "3: dest must be a relative path"},
		{dest("~/x"), "3: dest must be a relative path"},
		{dest("https://me:s3cret@host"), "3: dest must be a relative path"},
		{dest(`a\\b`), "3: dest holds a backslash"},
		{dest(`vendor\net`), "3: dest holds a control character"},
		{dest("a "), "3: dest starts or ends with a space"},
		{dest("a/../../b"), `3: dest "a/../../b" leaves`},
		{dest("a/.."), "3: dest is the manifest's own directory"},
		{dest("a/.GIT/hooks"), "keeps for itself"},
		{dest(".modfetch"), "keeps for itself"},
		{dest("./modfetch.lock.hcl"), "keeps for itself"},
		{strings.Repeat(in(""), 100), "stopped after 20 errors"},
	} {
		_, err := parse("dir", []byte(c.text))
		text := fmt.Sprint(err, getter.Hints(err))
		if !errors.Is(err, getter.ErrInvalid) || !strings.HasPrefix(text, filepath.Join("dir", FileName)+":") || !strings.Contains(text, c.want) || strings.Contains(text, "s3cret") {
			t.Errorf("%.80q: got %s, want %q", c.text, text, c.want)
		}
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	manifest, err := parse(".", []byte("module \"a\" {\n"+secretSource+"}"))
	if err != nil {
		t.Fatal(err)
	}
	if text := fmt.Sprintf("%v %+v %#v", manifest, manifest, manifest); strings.Contains(text, "s3cret") {
		t.Error(text)
	}
	if got := manifest.Requests(nil)[0].Source; !strings.Contains(got, "s3cret") {
		t.Errorf("the request lost its secret: %s", got)
	}
}

func TestLoadErrors(t *testing.T) {
	if _, err := Load(t.TempDir()); !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("no manifest: %v", err)
	}
	if _, err := Load("testdata/v1/" + FileName); !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error(), "is not a directory") {
		t.Errorf("the file for its directory: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(fixture(f)))
	f.Add([]byte("module a {\r\n" + secretSource + "dest = \"a/../b/\\u002e\"\n}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		manifest, err := parse(".", data)
		if err != nil {
			if !errors.Is(err, getter.ErrInvalid) && !errors.Is(err, getter.ErrLimit) {
				t.Fatalf("an error of no kind: %v", err)
			}
			return
		}
		for _, module := range manifest.Modules {
			if !fs.ValidPath(module.Dest) || module.Dest == "." || module.Source.IsZero() {
				t.Fatalf("accepted %+v", module)
			}
		}
	})
}
