package terragrunt_test

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terragrunt"
)

// filesToCompare drops what only modfetch writes, and the parts of files that may differ.
func (w *stackWorld) filesToCompare() testserver.Files {
	files := w.files()
	maps.DeleteFunc(files, func(name, _ string) bool {
		return name == "modfetch.lock.hcl" || path.Base(name) == ".terragrunt-stack-manifest"
	})
	for name, text := range files {
		if path.Base(name) == "terragrunt.values.hcl" {
			_, files[name], _ = strings.Cut(text, "\n")
		}
	}
	return files
}

func TestOracleStackIsGeneratedAlike(t *testing.T) {
	testserver.Require(t, "terragrunt", "tofu")
	w := newStackWorld(t)
	w.write(testserver.Files{
		"local/terragrunt.hcl": "", "local/.hidden": "h", "local/deep/old.txt": "old", "texts/note.txt": "n",
		"live/terragrunt.values.hcl": `env = "prod"`,
	})
	w.writeStack(appBlock("app", "v1"), pairBlock("pair"),
		`locals { tricky = "${values.env} $${not} %%{template} \"q\"\n" }`,
		stackBlock("unit", "local", "../local", `values = { text = local.tricky, none = null, deep = { "a b" = [1, 2.5, true] } }`),
		stackBlock("unit", "beside", "../local", "no_dot_terragrunt_stack = true"),
		stackBlock("unit", "texts", "../texts", "no_validation = true"))

	w.terragrunt("live", "stack", "generate")
	want := w.filesToCompare()
	w.succeeds(w.install(terragrunt.Options{}))
	w.equal(w.filesToCompare(), want)

	w.succeeds(os.RemoveAll(generated))
	w.succeeds(os.RemoveAll("live/beside"))
	w.succeeds(w.install(terragrunt.Options{}))
	w.equal(w.filesToCompare(), want)

	// Terragrunt understands the manifests.
	w.succeeds(os.Remove("local/deep/old.txt"))
	w.terragrunt("live", "stack", "generate")
	w.equal(w.read(generated+"local/deep/old.txt"), "absent")
}

func TestOracleStackRunsTheLockedCodeWithoutServers(t *testing.T) {
	testserver.Require(t, "terragrunt", "tofu", "echo")
	w := newStackWorld(t)
	w.writeStack(appBlock("app", "v1"),
		stackBlock("stack", "pair", "CATALOG//stacks/pair?ref=v1", `values = { ref = "v1", name = run_cmd("--terragrunt-quiet", "echo", "late") }`))
	w.write(testserver.Files{"other/terragrunt.stack.hcl": appBlock("second", "v1")})
	install := func() {
		w.succeeds(problemsOf(terragrunt.Install(t.Context(), w.client(), terragrunt.Options{}, "live", "other")))
	}
	install()

	w.release("two", testserver.Files{})
	w.succeeds(os.RemoveAll(generated))
	w.options.CacheDir = t.TempDir()
	install()
	w.server.Close()

	output := w.terragrunt(".", "run", "--all", "--no-stack-generate", "--", "apply", "-no-color")
	for _, want := range []string{`"one app"`, `"one late-app"`, `"one second"`} {
		w.equal(strings.Count(output, "v = "+want) > 0, true)
	}
	w.equal(strings.Count(output, "Apply complete"), 3)
	w.succeeds(w.verify())
}

// Terragrunt 1.0 has these as experiments.
func TestOracleStackWithAutoIncludeAndRelativeSources(t *testing.T) {
	testserver.Require(t, "terragrunt", "tofu")
	w := newStackWorld(t)
	t.Setenv("TG_EXPERIMENT", "stack-dependencies,cas")
	w.release("one", testserver.Files{
		"units/near/terragrunt.hcl":        "terraform {\nsource = \"../..//modules/app\"\nupdate_source_with_cas = true\n}",
		"stacks/near/terragrunt.stack.hcl": stackBlock("unit", "near", "../../units/near", "update_source_with_cas = true"),
	})
	w.write(testserver.Files{"local/terragrunt.hcl": "inputs = { own = 1, replaced = 1 }", "local/main.tf": ""})
	w.writeStack(`locals { tags = { team = "a" } }`,
		stackBlock("stack", "relative", "CATALOG//stacks/near?ref=v1"),
		stackBlock("unit", "vpc", "../local"),
		stackBlock("unit", "app", "../local", `autoinclude {
  dependency "vpc" {
    config_path  = unit.vpc.path
    skip_outputs = true
    mock_outputs = { id = "mock" }
  }
  inputs = {
    replaced = local.tags
    name     = "${local.tags.team}-${dependency.vpc.outputs.id}"
    loop     = { for key, value in local.tags : key => "${value}${dependency.vpc.outputs.id}" }
  }
}`))
	inputs := func() map[string]any {
		var rendered struct{ Inputs map[string]any }
		w.succeeds(json.Unmarshal([]byte(w.terragrunt(generated+"app", "render", "--json")), &rendered))
		return rendered.Inputs
	}
	w.succeeds(w.install(terragrunt.Options{}))
	team := func(name string) map[string]any { return map[string]any{"team": name} }
	w.equal(inputs(), map[string]any{"own": 1.0, "replaced": team("a"), "name": "a-mock", "loop": team("amock")})

	w.server.Close()
	output := w.terragrunt(generated+"relative/.terragrunt-stack/near", "run", "--", "plan", "-no-color", "-var=name=near")
	w.equal(strings.Contains(output, `"one near"`), true)
	w.succeeds(w.verify())
}

func TestOracleStackIncludes(t *testing.T) {
	testserver.Require(t, "terragrunt", "tofu")
	w := newStackWorld(t)
	t.Setenv("TG_EXPERIMENT", "stack-dependencies")
	w.write(testserver.Files{
		"local/terragrunt.hcl":                  "",
		"live/more.hcl":                         stackBlock("unit", "included", "../local"),
		"live/terragrunt.autoinclude.stack.hcl": stackBlock("unit", "added", "../local", "values = { a = 1 }"),
	})
	w.writeStack(`include "more" { path = "more.hcl" }`, stackBlock("unit", "own", "../local"))
	w.succeeds(w.install(terragrunt.Options{}))
	got := w.filesToCompare()
	w.equal(got[".terragrunt-stack/added/terragrunt.values.hcl"], "a = 1\n")

	w.succeeds(os.RemoveAll(generated))
	w.terragrunt("live", "stack", "generate")
	want := w.filesToCompare()
	if !strings.Contains(w.terragrunt(".", "--version"), "v1.1") { // Version 1.0 does not read the automatic include.
		maps.DeleteFunc(got, func(name, _ string) bool { return strings.Contains(name, "/added/") })
	}
	w.equal(got, want)
}
