package config

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
)

// FuzzRead checks that no text makes the reader panic, or puts a unit outside its stack.
func FuzzRead(f *testing.F) {
	for _, file := range txtar.Parse(append(must(os.ReadFile("testdata/units.txtar")), impure...)).Files {
		f.Add(file.Data)
	}
	f.Add([]byte("unit \"a\" {\nsource = \"b\"\npath = \"c\"\nvalues = { a = run_cmd(), b = [1] }\nautoinclude {\ninputs = { a = dependency.a[unit.a.path] }\n}\n}\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		reader := NewReader()
		reader.Mount(dir, fstest.MapFS{UnitFile: {Data: text}, JSONUnitFile: {Data: text}, StackFile: {Data: text}})
		for _, name := range []string{UnitFile, JSONUnitFile} {
			if unit, err := reader.Unit(filepath.Join(dir, name)); err == nil {
				unit.scope.document(nil)
				_, _, _ = unit.Variable("refs")
				_, _ = unit.VariableFlags()
				_, _ = unit.Generated()
				_, _ = unit.Excluded()
			}
		}
		if stack, err := reader.Stack(filepath.Join(dir, StackFile)); err == nil {
			for _, each := range stack.Components {
				if !filepath.IsLocal(relative(dir, each.Dir)) {
					t.Errorf("%s is outside the stack", each.Dir)
				}
			}
		}
	})
}
