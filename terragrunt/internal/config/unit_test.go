package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/initargs"
)

const impure = `
-- root.hcl --
locals {
  account = get_aws_account_id()
  ref     = "v1"
}
inputs = { vpc = dependency.vpc.outputs.id, ref = local.ref }
-- env.hcl --
locals {
  token  = run_cmd("touch", "ran")
  broken = file("missing")
  ref    = "v1"
}
-- commands.hcl --
locals {
  account = get_aws_account_id()
  ref     = "v1"
}
dependency "vpc" { config_path = "../vpc" }
feature "a" { default = true }
-- loop.hcl --
locals { ref = read_terragrunt_config("loop.hcl").locals.ref }
-- unit/terragrunt.hcl --
include "root" {
  path   = "../root.hcl"
  expose = true
}
locals {
  command = run_cmd("touch", "ran")
  secrets = yamldecode(sops_decrypt_file("secrets.yaml"))
  env     = read_terragrunt_config("../env.hcl")
  mixed = {
    first  = run_cmd("touch", "ran")
    second = run_cmd("touch", "ran")
    unset  = get_env("READER_UNSET")
    ref    = "v1"
  }
  name  = "ref"
  after = merge(local.secrets, { ref = "v1" })
  under = merge({ ref = "v1" }, local.secrets)
  a     = local.b
  b     = local.a
}
`

func TestOnlyWhatTheSourceNeedsIsEvaluated(t *testing.T) {
	t.Setenv("READER_TOKEN", "hunter2")
	for expr, want := range map[string]string{
		`local.mixed.ref`:                 "v1",
		`local.mixed[local.name]`:         "v1",
		`lookup(local.mixed, "ref", "d")`: "v1",
		`local.after.ref`:                 "v1",
		`local.env.locals.ref`:            "v1",
		`local.env.locals[local.name]`:    "v1",
		`try(local.env.locals.no, "v1")`:  "v1",
		`include.root.locals.ref`:         "v1",
		`include.root.inputs.ref`:         "v1",
		`true ? "v1" : local.command`:     "v1",

		`try(read_terragrunt_config("../commands.hcl"), {}).locals.ref`:         "v1",
		`try(read_terragrunt_config("../commands.hcl").locals, {})[local.name]`: "v1",
		`try(read_terragrunt_config("../commands.hcl").locals.no, "v1")`:        "v1",
		`try(read_terragrunt_config("none.hcl").locals.ref, "v1")`:              "v1",
		`can(read_terragrunt_config("../commands.hcl")) ? "v1" : "d"`:           "v1",
		`try(read_terragrunt_config("../commands.hcl").locals.account, "d")`:    "commands.hcl:2: get_aws_account_id",
		`try(read_terragrunt_config("../commands.hcl"), {}).locals.account`:     "commands.hcl:2: get_aws_account_id",

		`local.command`:                         "unit/terragrunt.hcl:6: run_cmd runs a command",
		`local.mixed.second`:                    "unit/terragrunt.hcl:11: run_cmd",
		`local.mixed.unset`:                     "unit/terragrunt.hcl:12: the environment variable READER_UNSET is not set",
		`local.under.ref`:                       "unit/terragrunt.hcl:7: sops_decrypt_file",
		`local.env.locals.token`:                "env.hcl:2: run_cmd",
		`include.root.locals.account`:           "root.hcl:2: get_aws_account_id",
		`include.root.inputs.vpc`:               "root.hcl:5: dependency.vpc needs the state",
		`try(local.command, "v1")`:              "unit/terragrunt.hcl:6: run_cmd",
		`try(local.secrets.ref, "v1")`:          "unit/terragrunt.hcl:7: sops_decrypt_file",
		`try(run_cmd("x"), "v1")`:               "unit/terragrunt.hcl:21: run_cmd",
		`can(dependency.a.outputs) ? "a" : "b"`: "unit/terragrunt.hcl:21: dependency.a",
		`try(no_such_function(), "v1")`:         "unit/terragrunt.hcl:21: the value is not known",

		`try(get_env("READER_UNSET") == "" || local.command == "", "v1")`:                           "unit/terragrunt.hcl:6: run_cmd",
		`try(file("none") || (file("none") || local.command == ""), "v1")`:                          "unit/terragrunt.hcl:6: run_cmd",
		`try(file("none") || local.command == "" || file("none"), "v1")`:                            "unit/terragrunt.hcl:6: run_cmd",
		`try([for x in [local.command] : [for x in [1] : file("none")] == [] || x == ""][0], "v1")`: "unit/terragrunt.hcl:6: run_cmd",
		`try(file("none") || file("none"), "v1")`:                                                   "v1",
		`try(sops_decrypt_file("none.yaml"), "v1")`:                                                 "v1",
		`try(sops_decrypt_file("../env.hcl"), "v1")`:                                                "unit/terragrunt.hcl:21: sops_decrypt_file",
		`try(get_env("READER_UNSET") == "" || false, "v1")`:                                         "v1",

		`read_terragrunt_config("../env.hcl").locals.broken`: "env.hcl:3: ",
		`read_terragrunt_config("../loop.hcl").locals.ref`:   "depends on itself",
		`read_terragrunt_config("none.hcl").locals.ref`:      "unit/terragrunt.hcl:21: unit/none.hcl does not exist",
		`find_in_parent_folders("no-such-file.hcl")`:         "unit/terragrunt.hcl:21: find_in_parent_folders: no directory above unit holds no-such-file.hcl",

		`local.a`:                           "unit/terragrunt.hcl:19: local.a depends on itself",
		`local.mixed.none.deeper`:           `unit/terragrunt.hcl:21: Unsupported attribute: This object does not have an attribute named "none"`,
		`["a"]`:                             "unit/terragrunt.hcl:21: the value must be a string",
		`sensitive("hunter2")`:              "unit/terragrunt.hcl:21: the value is sensitive",
		`tonumber(get_env("READER_TOKEN"))`: "unit/terragrunt.hcl:21: Invalid function argument; the details may hold",
	} {
		t.Run(expr, func(t *testing.T) {
			extract(t, impure+"terraform { source = "+expr+" }\n")
			unit, err := NewReader().Unit("unit/terragrunt.hcl")
			switch {
			case want == "v1" && (err != nil || unit.Source != want):
				t.Errorf("got %+v, %v", unit, err)
			case want != "v1" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")):
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"terraform {\n":                                      "terragrunt.hcl:1: Unclosed",
		"terraform {}\nterraform {}":                         "terragrunt.hcl:2: this terraform block repeats the one at line 1",
		"include {}":                                         "terragrunt.hcl:1: the include block has no path",
		`include { path = "none.hcl" }`:                      "terragrunt.hcl:1: none.hcl does not exist",
		`include { path = "." }`:                             "is not a regular file",
		"# a\rterraform { source = \"x\" }\r":                "lone carriage return",
		"\xff\xfet\x00":                                      "not UTF-8",
		"a = " + strings.Repeat("[", 50_000):                 "terragrunt.hcl:1: ",
		"include {\npath = \"a\"\nmerge_strategy = \"x\"\n}": "terragrunt.hcl:3: merge_strategy must be",
		`include { path = "terragrunt.hcl" }`:                "terragrunt.hcl:1: an included file cannot include another",
	} {
		t.Chdir(t.TempDir())
		if err := os.WriteFile(UnitFile, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := NewReader().Unit(UnitFile); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		count int
		local string
	}{
		"a long chain":      {1100, "l%d = local.l%d\n"},
		"text that doubles": {40, "l%d = \"${local.l%[2]d}${local.l%[2]d}\"\n"},
	} {
		text := "-- terragrunt.hcl --\nterraform { source = local.l0 }\nlocals {\n"
		for i := range c.count {
			text += fmt.Sprintf(c.local, i, i+1)
		}
		extract(t, text+fmt.Sprintf("l%d = %q\n}\n", c.count, "x"))
		if _, err := NewReader().Unit(UnitFile); !errors.Is(err, fault.ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSourceRewrites(t *testing.T) {
	const repo = "git::https://example.com/modules.git"
	for _, c := range []struct {
		variable, value string
		runAll          bool
		source, want    string
	}{
		{"TG_SOURCE_MAP", "a=b," + repo + "=/src/", false, repo + "//app?ref=v1", "/src//app"},
		{"TG_SOURCE_MAP", repo + "=/src", false, repo + "?ref=v1", "/src//modules"},
		{"TG_SOURCE_MAP", repo + "=git::ssh://fork/m.git?ref=x", false, repo + "//app?ref=v1", "git::ssh://fork/m.git//app?ref=x"},
		{"TG_SOURCE_MAP", repo + "=/src", false, repo + "2//app", repo + "2//app"},
		{"TG_SOURCE", "/src//db", false, repo + "//app", "/src//db"},
		{"TG_SOURCE", "/src", true, repo + "//app", "/src//app"},
		{"TG_SOURCE", "", false, "https://www.googleapis.com/storage/v1/b/o", "gcs::https://www.googleapis.com/storage/v1/b/o"},
	} {
		t.Run(c.want, func(t *testing.T) {
			extract(t, fmt.Sprintf("-- terragrunt.hcl --\n\ufeffterraform {\r\n  source = %q\r\n}\r\n", c.source))
			t.Setenv(c.variable, c.value)
			reader := NewReader()
			reader.RunAll = c.runAll
			unit := must(reader.Unit(UnitFile))
			expectEqual(t, "source", []string{unit.Source, unit.SourceAt}, []string{c.want, "terragrunt.hcl:2"})
		})
	}
}

func TestVariables(t *testing.T) {
	extract(t, `
-- root.hcl --
terraform {
  extra_arguments "replaced" {
    commands  = ["init"]
    arguments = ["-var=replaced=1"]
  }
  extra_arguments "plans" {
    commands  = get_terraform_commands_that_need_vars()
    arguments = [run_cmd("x")]
  }
}
-- here.tfvars --
-- terragrunt.hcl --
include { path = "root.hcl" }
terraform {
  extra_arguments "replaced" {
    commands           = ["init"]
    arguments          = ["-backend-config=key=${run_cmd("x")}", "-var", "a=1"]
    required_var_files = ["required.tfvars"]
    optional_var_files = ["absent.tfvars", "here.tfvars"]
    env_vars           = { TF_VAR_extra = "extra", TOKEN = run_cmd("x") }
  }
}
inputs = { extra = "input", env = "input", none = null, state = dependency.a.outputs.b, list = ["$${x}"] }
`)
	t.Setenv("TF_VAR_extra", "env")
	t.Setenv("TF_VAR_env", "env")
	unit := must(NewReader().Unit(UnitFile))
	for name, want := range map[string]string{
		"extra": "extra true <nil>", "env": "env true <nil>", "none": " false <nil>", "absent": " false <nil>", "list": `["$${x}"] true <nil>`,
		"state": " true terragrunt.hcl:11: dependency.a needs the state of another unit, so modfetch does not evaluate it",
	} {
		text, found, err := unit.Variable(name)
		expectEqual(t, name, fmt.Sprintf("%s %v %v", text, found, err), want)
	}
	expectEqual(t, "flags", must(unit.VariableFlags()), []initargs.Flag{
		{Name: "var", Value: "a=1"}, {Name: "var-file", Value: "required.tfvars"}, {Name: "var-file", Value: "here.tfvars"},
	})
}

func TestGeneratedFilesWithUnknownParts(t *testing.T) {
	read := func(settings string) ([]Generated, error) {
		extract(t, "-- call.tftpl --\nmodule \"a\" { x = ${x} }\n-- terragrunt.hcl --\ngenerate \"g\" {\nif_exists = \"overwrite\"\n"+settings+"\n}\n")
		return must(NewReader().Unit(UnitFile)).Generated()
	}
	files := must(read(`path = "a.tf"
contents = <<END
module "a" {
  source = "./a-${lower("B")}"
  vpc    = "${dependency.vpc.outputs.id}"
}
module "b" {
  source = "example.com/b?ref=${run_cmd("x")}"
}
END`))
	expectEqual(t, "contents", strings.Join(strings.Fields(files[0].Contents), " "),
		`module "a" { source = "./a-b" vpc = terragrunt.generated_value } module "b" { source = terragrunt.generated_value }`)

	for contents, isHidden := range map[string]bool{
		`run_cmd("x")`: true,
		"<<END\nlocals {}\n  ${run_cmd(\"x\")}\nEND":                true,
		"<<END\n%{ if run_cmd(\"x\") }\nlocals {}\n%{ endif }\nEND": false,
		"<<END\nprovider \"a\" { id = \"${run_cmd(\"x\")}\" }\nEND": false,
		`templatefile("provider.tftpl", { x = run_cmd("x") })`:      false,
	} {
		expectEqual(t, contents, must(read("path = \"a.tf\"\ncontents = " + contents))[0].Hidden != nil, isHidden)
	}
	for _, settings := range []string{"path = \"a.txt\"\ncontents = run_cmd(\"x\")", "path = \"a.tf\"\ndisable = true\ncontents = \"\""} {
		expectEqual(t, settings, must(read(settings)), nil)
	}
	for _, settings := range []string{
		"path = \"a.tf\"\ncontents = templatefile(\"call.tftpl\", { x = run_cmd(\"x\") })",
		"path = \"a.tf\"\ndisable = run_cmd(\"x\")\ncontents = <<END\nmodule \"a\" {}\nEND",
		"path = \"a.tf\"\ncontents = <<END\n%{ if run_cmd(\"x\") }\nmodule \"a\" {}\n%{ endif }\nEND",
	} {
		if _, err := read(settings); err == nil || !strings.Contains(err.Error(), "run_cmd") {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}

func TestMayLeaveWorkingDir(t *testing.T) {
	for text, want := range map[string]bool{
		"terraform {\nsource = \"../a\"\n}\ndependency \"a\" {\nconfig_path = \"../a\"\n}": false,
		`inputs = { file = "${get_terragrunt_dir()}/../a" }`:                               false,
		`inputs = { file = "../../data/a" }`:                                               true,
		"terraform {\nbefore_hook \"a\" {}\n}":                                             true,
	} {
		extract(t, "-- terragrunt.hcl --\ninclude { path = \"root.hcl\" }\n-- root.hcl --\n"+text+"\n")
		expectEqual(t, text, must(NewReader().Unit(UnitFile)).MayLeaveWorkingDir(), want)
	}
}

func TestFind(t *testing.T) {
	dir := extract(t, `
-- terragrunt.hcl --
locals { env = find_in_parent_folders("only-the-units-find-it.hcl") }
-- a/terragrunt.hcl --
include { path = find_in_parent_folders() }
-- a/.terragrunt-cache/x/terragrunt.hcl --
-- .hidden/terragrunt.hcl.json --
{}
-- broken/terragrunt.hcl --
{
-- s/terragrunt.stack.hcl --
unit "beside" {
  source                  = "../a"
  path                    = "beside"
  no_dot_terragrunt_stack = true
}
-- s/beside/terragrunt.hcl --
-- s/own/terragrunt.hcl --
-- s/.terragrunt-stack/x/terragrunt.hcl --
`)
	in := func(name string) string { return filepath.Join(dir, filepath.FromSlash(name)) }
	expectEqual(t, "all", must(NewReader().Find(".", true)), Found{
		Units:  []string{in(".hidden/terragrunt.hcl.json"), in("a/terragrunt.hcl"), in("broken/terragrunt.hcl"), in("s/own/terragrunt.hcl")},
		Stacks: []string{in("s/terragrunt.stack.hcl")},
	})
	expectEqual(t, "one directory", must(NewReader().Find("s", false)), Found{Stacks: []string{in("s/terragrunt.stack.hcl")}})
}

func TestUnitsShareParsedFiles(t *testing.T) {
	text := "-- root.hcl --\nterraform { source = \"./${path_relative_to_include()}\" }\n"
	for i := range 8 {
		text += fmt.Sprintf("-- u%d/terragrunt.hcl --\ninclude { path = find_in_parent_folders(\"root.hcl\") }\n", i)
	}
	extract(t, text)
	reader := NewReader()
	must(reader.Unit("u0/terragrunt.hcl"))
	if err := os.WriteFile("root.hcl", []byte("not read again"), 0o666); err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			expectEqual(t, "source", must(reader.Unit(fmt.Sprintf("u%d/terragrunt.hcl", i))).Source, fmt.Sprintf("./u%d", i))
		})
	}
	group.Wait()
}
