package tfconfig

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/hashicorp/hcl/v2"

	"github.com/modfetch/modfetch/internal/fault"
)

// summarize lists what this package reads of a body, with lines and values.
func summarize(body hcl.Body) (string, error) {
	var text strings.Builder
	for _, kind := range [][]string{{"module", "name"}, {"locals"}} {
		found, err := blocks(body, kind[0], kind[1:]...)
		if err != nil {
			return "", err
		}
		for _, block := range found {
			attrs, diags := block.Body.JustAttributes()
			if diags.HasErrors() {
				return "", diags
			}
			fmt.Fprintln(&text, block.Type, block.Labels, block.DefRange.Start.Line)
			for _, name := range slices.Sorted(maps.Keys(attrs)) {
				value, diags := attrs[name].Expr.Value(&hcl.EvalContext{})
				fmt.Fprintf(&text, "  %s %d %#v %v\n", name, attrs[name].NameRange.Start.Line, value, diags.HasErrors())
			}
		}
	}
	return text.String(), nil
}

// The real parser is the oracle: what it accepts must be split to the same effect.
func FuzzLargeBody(f *testing.F) {
	for _, seed := range []string{
		"module a { source = \"x\" }\n# }\nmodule /* { */ \"b\" {\r\n n = [1, // ]\n 2]\r\n m = 1 < 2 # \"\n}",
		"x \"{\" {\n a = <<-E\n }\n ${\"E\"}\n $${\n E\n}\nlocals {\n b = <<E\n${<<F\nE\nF\n}\nE\n c = \"\\\\\"\n}\n",
		"locals {\n a = \"\\\"}$$${%%{${\"}\"}%{ if true }{%{ endif }\"\n b = {\n c = 4 / 2 }\n}\nmodule = 1\n",
	} {
		f.Add([]byte(seed), false)
	}
	for _, seed := range []string{
		"\n{\"//\": 1, \"module\": {\"a\": {\"source\": \"${\\\"}\\\"}\", \"n\": [1, {\"b\": null}]},\n \"b\" : null}, \"locals\": [{\"x\": 1},\n{\"y\": \"\\\\\" }]}",
		`[{"m\u006fdule": [{"a": [{"//": "note", "s": true}]}, {"b": {}}]}, {"module": {"c": {"s": -1.5}}}]`,
	} {
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, text []byte, asJSON bool) {
		var got string
		split, splitErr := newLargeBody("f", text, asJSON)
		if splitErr == nil {
			got, splitErr = summarize(split)
		}
		whole, err := parse("f", text, asJSON)
		if err != nil {
			return
		}
		if want, err := summarize(whole); err == nil && (got != want || splitErr != nil) {
			t.Errorf("%q gives %v\n%swant\n%s", text, splitErr, got, want)
		}
	})
}

func load(name, text string) (*Module, error) {
	listing, err := List(Dir{Package: fstest.MapFS{name: {Data: []byte(text)}}, Path: "."})
	if err != nil {
		return nil, err
	}
	return listing.Load(new(Parser), false)
}

func TestLargeFilesTakeLittleMemory(t *testing.T) {
	const resource = "resource \"a\" \"b\" {\n  tags = { c = [1, 2, \"${var.d}\"] }\n}\n"
	const member = `"b": {"tags": {"c": [1, 2, "${var.d}"]}},` + "\n"
	count := 4 << 20 / len(resource)
	for name, c := range map[string]struct {
		text string
		line int
	}{
		"main.tf": {strings.Repeat(resource, count) + "module \"m\" {\n source = \"./a\"\n}\nresource \"local_file\" \"f\" {\n filename = path.module\n}\n", 3*count + 1},
		"cdk.tf.json": {`{"resource": {"a": {` + strings.Repeat(member, count) + `"z": {}}, "local_file": {"f": {"filename": "${path.module}"}}},` +
			`"module": {"m": {"source": "./a"}}}`, count + 1},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		module, err := load(name, c.text)
		runtime.ReadMemStats(&after)
		if err != nil || len(module.Calls) != 1 || module.Calls[0].At.Start.Line != c.line || len(module.Writes) != 1 {
			t.Fatalf("%s: got %+v, %v", name, module, err)
		}
		// The parser would allocate several hundred times the size.
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 30*uint64(len(c.text)) {
			t.Errorf("%s: allocated %d bytes for %d", name, allocated, len(c.text))
		}
	}
}

func TestMistakesInLargeFilesAreNamed(t *testing.T) {
	padding := strings.Repeat(" ", largeFile) + "\n"
	for _, c := range []struct {
		name, text string
		kind       error
	}{
		{"f.tf", `module "m" {`, fault.ErrInvalid},
		{"f.tf", `module "m" { a = ( }`, fault.ErrInvalid},
		{"f.tf", "module \"m\" { a = \"\n }", fault.ErrInvalid},
		{"f.tf", "module \"m\" { a = <<E\n }", fault.ErrInvalid},
		{"f.tf", `/* module "m" {}`, fault.ErrInvalid},
		{"f.tf", `module "m" "n" {}`, fault.ErrInvalid},
		{"f.tf", `module "m" { a = ` + strings.Repeat("[", 1<<20), fault.ErrLimit},
		{"f.tf", `module "m" { a = ` + strings.Repeat(`"${`, 1<<20), fault.ErrLimit},
		{"f.tf.json", `{"module": {"m": }}`, fault.ErrInvalid},
		{"f.tf.json", `{"module": 1}`, fault.ErrInvalid},
		{"f.tf.json", `{"module": ` + strings.Repeat("[", 1<<20), fault.ErrLimit},
	} {
		if _, err := load(c.name, padding+c.text); !errors.Is(err, c.kind) || !strings.HasPrefix(err.Error(), c.name+":2: ") {
			t.Errorf("%.40s: got %v", c.text, err)
		}
	}
}
