package terraform_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terraform"
)

type files = testserver.Files

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TF_") || strings.HasPrefix(name, "TG_") {
			_ = os.Unsetenv(name)
		}
	}
	os.Exit(testserver.Main(m))
}

// A world is a registry, a cache, and a git server once a test asks for one.
type world struct {
	t        *testing.T
	registry *testregistry.Registry
	config   string
	git      *testserver.GitServer
	options  modfetch.Options
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, registry: testregistry.New(t, testregistry.Options{Token: "t0ken"})}
	w.config = w.registry.ConfigFile(t)
	w.options = modfetch.Options{CacheDir: t.TempDir(), Attempts: 1, Getters: map[string]getter.Getter{
		"git": git.New(git.Options{}), "http": http.New(http.Options{}), "file": file.New(),
		"registry": registry.New(registry.Options{ConfigFiles: []string{w.config}}),
	}}
	return w
}

func (w *world) repo(name string) *testserver.Repo {
	if w.git == nil {
		testserver.Require(w.t, "git")
		w.git = testserver.NewGitServer(w.t, testserver.GitOptions{})
	}
	return w.git.NewRepo(name)
}

// publish adds acme/NAME/aws to the registry, and returns its full address.
func (w *world) publish(name, version string, content files) string {
	w.registry.AddFiles(w.t, "acme/"+name+"/aws", version, content)
	return testregistry.Host + "/acme/" + name + "/aws"
}

func (w *world) stopServers() {
	if w.registry.Close(); w.git != nil {
		w.git.Close()
	}
}

func (w *world) client() *modfetch.Client {
	w.t.Helper()
	client, err := modfetch.New(w.options)
	if err != nil {
		w.t.Fatal(err)
	}
	return client
}

// try installs one root, which may fail.
func (w *world) try(options terraform.Options, root string) terraform.Report {
	w.t.Helper()
	reports, err := terraform.Install(w.t.Context(), w.client(), options, root)
	if err != nil {
		w.t.Fatal(err)
	}
	return reports[0]
}

// install installs roots, which must succeed.
func (w *world) install(options terraform.Options, roots ...string) []terraform.Report {
	w.t.Helper()
	reports, err := terraform.Install(w.t.Context(), w.client(), options, roots...)
	for _, report := range reports {
		err = errors.Join(err, failure(report))
	}
	if err != nil {
		w.t.Fatalf("%v %q", err, getter.Hints(err))
	}
	return reports
}

func (w *world) verify(options terraform.Options, root string) error {
	w.t.Helper()
	reports, err := terraform.Verify(w.t.Context(), w.client(), options, root)
	if err != nil {
		w.t.Fatal(err)
	}
	return failure(reports[0])
}

func failure(report terraform.Report) error {
	return errors.Join(report.Err, modfetch.Failures(report.Results))
}

func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want the kind %q", err, kind)
	}
	for _, text := range texts {
		if said := fmt.Sprint(err, getter.Hints(err)); !strings.Contains(said, text) {
			t.Errorf("%.1000q does not say %q", said, text)
		}
	}
}

// call returns a module block with a literal source, and further lines.
func call(name, source string, lines ...string) string {
	return fmt.Sprintf("module %q {\n  source = %q\n  %s\n}\n", name, source, strings.Join(lines, "\n  "))
}

func output(value string) string { return "output \"v\" {\n  value = " + value + "\n}\n" }

type record struct{ Key, Source, Version, Dir string }

func readRecords(t *testing.T, dataDir string) map[string]record {
	t.Helper()
	var manifest struct{ Modules []record }
	if err := json.Unmarshal([]byte(read(t, dataDir, "modules/modules.json")), &manifest); err != nil {
		t.Fatal(err)
	}
	records := map[string]record{}
	for _, r := range manifest.Modules {
		records[r.Key] = r
	}
	return records
}

func records(t *testing.T, root string) map[string]record {
	t.Helper()
	return readRecords(t, filepath.Join(root, ".terraform"))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// readPackage reads a directory of an installed package, and through its links into
// a shared copy.
func readPackage(t *testing.T, path ...string) files {
	t.Helper()
	dir := filepath.Join(path...)
	all := files{}
	for name, content := range testserver.ReadFiles(t, dir) {
		target, _ := os.Readlink(filepath.Join(dir, name))
		info, err := os.Stat(filepath.Join(dir, name))
		switch {
		case err != nil || !strings.Contains(target, ".modfetch"):
			all[name] = content
		case info.IsDir():
			for below, content := range testserver.ReadFiles(t, filepath.Join(dir, name)) {
				all[name+"/"+below] = content
			}
		case info.Mode()&0o100 != 0:
			all[name] = testserver.Exec(read(t, dir, name))
		default:
			all[name] = read(t, dir, name)
		}
	}
	return all
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// byKey flattens a report's tree.
func byKey(calls []terraform.Call) map[string]terraform.Call {
	flat := map[string]terraform.Call{}
	for ; len(calls) > 0; calls = calls[1:] {
		flat[calls[0].Key] = calls[0]
		calls = append(calls[:len(calls):len(calls)], calls[0].Calls...)
	}
	return flat
}
