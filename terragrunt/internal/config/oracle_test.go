package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// extract writes the files of an archive's text to a new directory, and enters it.
func extract(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	if err := txtar.Write(txtar.Parse([]byte(text)), dir); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	return dir
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// rendered is what "terragrunt render --json" says of a unit.
type rendered struct {
	Terraform struct {
		Source  string
		Exclude []string `json:"exclude_from_copy"`
	}
	DownloadDir string `json:"download_dir"`
	Binary      string `json:"terraform_binary"`
	Inputs      map[string]any
	Generate    map[string]struct{ Path, Contents string }
}

func TestOracleUnits(t *testing.T) {
	testserver.Require(t, "terragrunt", "git", "tofu")
	testserver.Isolate(t)
	dir := extract(t, string(must(os.ReadFile("testdata/units.txtar"))))
	testserver.Git(t, dir, "init", "--quiet")
	for name, value := range map[string]string{"READER_SET": "set", "READER_EMPTY": "", "TG_FEATURE": "next=true", "CHECKPOINT_DISABLE": "1"} {
		t.Setenv(name, value)
	}

	reader := NewReader()
	found := must(reader.Find(".", true))
	expectEqual(t, "number of units", len(found.Units), 7)
	for _, file := range found.Units {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			// With --all, render gets get_original_terragrunt_dir wrong.
			var stderr bytes.Buffer
			command := exec.CommandContext(t.Context(), "terragrunt", "render", "--json")
			command.Dir, command.Stderr = filepath.Dir(file), &stderr
			output, err := command.Output()
			var want rendered
			if err := cmp.Or(err, json.Unmarshal(output, &want)); err != nil {
				t.Fatalf("%v\n%s", err, &stderr)
			}
			compareUnit(t, must(reader.Unit(file)), want)
		})
	}
}

func compareUnit(t *testing.T, unit *Unit, want rendered) {
	expectEqual(t, "source", unit.Source, want.Terraform.Source)
	expectEqual(t, "download_dir", unit.DownloadDir, absolute(unit.Dir, cmp.Or(want.DownloadDir, CacheDir)))
	expectEqual(t, "binary", must(unit.Binary()), want.Binary)
	expectEqual(t, "excluded", must(unit.Excluded()), want.Terraform.Exclude)

	for name, value := range want.Inputs {
		text, isText := value.(string)
		if !isText {
			text = string(must(json.Marshal(value)))
		}
		got, _, err := unit.Variable(name)
		if got != text || err != nil {
			t.Errorf("input %s:\n got %s, %v\nwant %s", name, got, err, text)
		}
	}
	expectEqual(t, "number of inputs", unit.scope.document([]string{"inputs"}).value.LengthInt(), len(want.Inputs))

	generated := must(unit.Generated())
	expectEqual(t, "number of generated files", len(generated), len(want.Generate))
	for _, file := range want.Generate {
		if !slices.ContainsFunc(generated, func(got Generated) bool { return got.Path == file.Path && got.Contents == file.Contents }) {
			t.Errorf("%+v lacks %+v", generated, file)
		}
	}
}
