package terragrunt_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terragrunt"
)

// A stackWorld is a working directory with a stack in live/, and a catalog of units on a server.
type stackWorld struct {
	*testing.T
	options modfetch.Options
	server  *testserver.GitServer
	catalog *testserver.Repo
}

const generated = "live/.terragrunt-stack/"

func newStackWorld(t *testing.T) *stackWorld {
	testserver.Require(t, "git")
	testserver.Isolate(t)
	t.Setenv("TG_TF_PATH", "tofu")
	t.Setenv("CHECKPOINT_DISABLE", "1")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	w := &stackWorld{T: t, server: testserver.NewGitServer(t, testserver.GitOptions{})}
	w.options = modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"git": git.New(git.Options{})}}
	w.catalog = w.server.NewRepo("catalog.git")
	w.release("one", testserver.Files{
		"modules/shared/main.tf": "",
		"units/app/terragrunt.hcl": `
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "CATALOG//modules/app?ref=${values.ref}" }
inputs = { name = values.name }`,
		"units/app/scripts/run.sh": testserver.Exec("#!/bin/sh\n"),
		"stacks/pair/terragrunt.stack.hcl": `
unit "app" {
  source = "CATALOG//units/app?ref=${values.ref}"
  path   = "apps/app"
  values = { ref = values.ref, name = "${values.name}-app" }
}`,
	})
	w.write(testserver.Files{"root.hcl": ""})
	return w
}

func (w *stackWorld) expand(files testserver.Files) testserver.Files {
	for name, text := range files {
		files[name] = strings.ReplaceAll(text, "CATALOG", "git::"+w.server.RepoURL("catalog.git"))
	}
	return files
}

// release moves the catalog's tag v1 to a commit whose module has the output "WORD NAME".
func (w *stackWorld) release(word string, files testserver.Files) {
	files["modules/app/main.tf"] = fmt.Sprintf(`
variable "name" {}
module "shared" { source = "../shared" }
output "v" { value = "%s ${var.name}" }`, word)
	files["units/app/word.txt"] = word
	w.catalog.SetRef("refs/tags/v1", w.catalog.Commit("main", w.expand(files)))
}

func (w *stackWorld) write(files testserver.Files) { w.expand(files).Write(w.T, ".") }

func (w *stackWorld) writeStack(blocks ...string) {
	w.write(testserver.Files{"live/terragrunt.stack.hcl": strings.Join(blocks, "\n")})
}

// stackBlock is a block that is generated at the path of its name.
func stackBlock(kind, name, source string, more ...string) string {
	return fmt.Sprintf("%s %q {\nsource = \"%s\"\npath = %[2]q\n%[4]s\n}\n", kind, name, source, strings.Join(more, "\n"))
}

func appBlock(name, ref string) string {
	return stackBlock("unit", name, "CATALOG//units/app?ref=v1", fmt.Sprintf("values = { ref = %q, name = %q }", ref, name))
}

func pairBlock(name string) string {
	return stackBlock("stack", name, "CATALOG//stacks/pair?ref=v1", fmt.Sprintf(`values = { ref = "v1", name = %q }`, name))
}

func (w *stackWorld) client() *modfetch.Client {
	client, err := modfetch.New(w.options)
	w.succeeds(err)
	return client
}

func problemsOf(reports []terragrunt.Report, err error) error {
	for _, report := range reports {
		err = errors.Join(err, report.Err, modfetch.Failures(report.Results))
	}
	return err
}

func (w *stackWorld) install(options terragrunt.Options) error {
	return problemsOf(terragrunt.Install(w.Context(), w.client(), options, "live"))
}

func (w *stackWorld) verify() error {
	return problemsOf(terragrunt.Verify(w.Context(), w.client(), terragrunt.Options{}, "live"))
}

func (w *stackWorld) succeeds(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *stackWorld) fails(err error, want string) {
	w.Helper()
	if err == nil || !strings.Contains(filepath.ToSlash(err.Error()), want) {
		w.Fatalf("got %v, want %s", err, want)
	}
}

func (w *stackWorld) equal(got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("\n got %v\nwant %v", got, want)
	}
}

// read returns a file's text, or "absent".
func (w *stackWorld) read(name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		return "absent"
	}
	return string(text)
}

// files returns those under live/, without working directories.
func (w *stackWorld) files() testserver.Files {
	files := testserver.ReadFiles(w.T, "live")
	maps.DeleteFunc(files, func(name, _ string) bool {
		return strings.Contains(name, ".terragrunt-cache") || strings.Contains(name, ".modfetch")
	})
	return files
}

func (w *stackWorld) terragrunt(dir string, args ...string) string {
	w.Helper()
	var log strings.Builder
	command := exec.CommandContext(w.Context(), "terragrunt", append([]string{"--non-interactive", "--no-color"}, args...)...)
	command.Dir, command.Stderr = dir, &log
	output, err := command.Output()
	if err != nil {
		w.Fatalf("terragrunt %s: %v\n%s", args, err, &log)
	}
	return string(output)
}
