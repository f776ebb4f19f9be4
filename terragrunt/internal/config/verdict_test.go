package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	getUnset = `get_env("READER_UNSET")`
	runEcho  = `run_cmd("--terragrunt-quiet", "echo", "a")`
)

// triedFiles are read inside try. The result is "file", "fallback", or else a part of the error.
var triedFiles = map[string]struct{ text, want string }{
	"unset":          {"locals { a = UNSET }", "fallback"},
	"beside_command": {"locals { a = merge({ b = ECHO }, { c = UNSET }) }", "fallback"},
	"operand":        {`locals { a = UNSET == "a" || false }`, "fallback"},
	"file":           {`locals { a = file("none") }`, "fallback"},
	"secret":         {`locals { a = sops_decrypt_file("none.yaml") }`, "fallback"},
	"parent":         {`locals { a = find_in_parent_folders("no-such-file.hcl") }`, "fallback"},
	"hook":           {"terraform {\nbefore_hook \"a\" {\ncommands = [\"a\"]\nexecute = [UNSET]\n}\n}", "fallback"},
	"dependency":     {"dependency \"a\" {\nconfig_path = \".\"\nenabled = false\nmock_outputs = { a = UNSET }\n}", "fallback"},
	"reads":          {`locals { a = read_terragrunt_config("hook.hcl").inputs.from }`, "fallback"},
	"reads_none":     {`locals { a = read_terragrunt_config("none.hcl") }`, "fallback"},
	"includes":       {"include \"a\" {\npath = \"unset.hcl\"\nmerge_strategy = \"no_merge\"\n}", "fallback"},
	"includes_none":  {`include "a" { path = "none.hcl" }`, "fallback"},
	"valued/a":       {"", "fallback"},

	"command":       {"locals { a = ECHO }", "file"},
	"caught":        {`locals { a = [try(UNSET, 1), can(read_terragrunt_config("unset.hcl")), ECHO] }`, "file"},
	"other_branch":  {"locals { a = { b = ECHO, c = true ? 1 : UNSET } }", "file"},
	"short_circuit": {`locals { a = true || UNSET == "" }`, "file"},

	"if_command":  {"locals {\na = ECHO\nb = local.a == \"a\" ? 1 : UNSET\n}", "if_command.hcl:3: the environment variable READER_UNSET"},
	"or_command":  {`locals { a = ECHO == "a" || UNSET == "" }`, "or_command.hcl:1: the environment variable READER_UNSET"},
	"command_or":  {`locals { a = UNSET == "" || ECHO == "a" }`, "command_or.hcl:1: the environment variable READER_UNSET"},
	"nested_or":   {`locals { a = UNSET == "" || (UNSET == "" || ECHO == "a") }`, "nested_or.hcl:1: the environment variable READER_UNSET"},
	"hidden_name": {`locals { a = [for x in [ECHO] : [for x in [1] : UNSET] == [] || x == "a"] }`, "hidden_name.hcl:1: the environment variable READER_UNSET"},
	"attribute":   {"skip = true", "attribute.hcl:1: Terragrunt 1.0 and 1.1 have no attribute skip"},
	"block":       {"other {}", "block.hcl:1: Terragrunt 1.0 and 1.1 have no other block"},
	"reads_doubt": {`locals { a = read_terragrunt_config("if_command.hcl") }`, "if_command.hcl:3: "},
	"new":         {"locals { a = no_such_function() }", "new.hcl:1: "},
	"mistake":     {"terraform {\nbefore_hook \"a\" {\ncommands = [\"a\"]\nexecute = [1 + \"a\"]\n}\n}", "mistake.hcl:4: "},
}

// extractTriedFiles writes a unit that has an input for each of the files.
func extractTriedFiles(t *testing.T) {
	files, inputs := "-- valued/terragrunt.values.hcl --\na = UNSET\n", ""
	for name, c := range triedFiles {
		files += fmt.Sprintf("-- %s.hcl --\n%s\ninputs = { from = \"file\" }\n", name, c.text)
		inputs += fmt.Sprintf("%q = try(read_terragrunt_config(\"%[1]s.hcl\").inputs.from, \"fallback\")\n", name)
	}
	extract(t, strings.NewReplacer("UNSET", getUnset, "ECHO", runEcho).Replace(files)+
		"-- terragrunt.hcl --\ninputs = {\n"+inputs+"}\n")
}

func TestOnlyACertainFailureSelectsAFallback(t *testing.T) {
	extractTriedFiles(t)
	for name, c := range triedFiles {
		got, _, err := must(NewReader().Unit(UnitFile)).Variable(name)
		isRight := err == nil && got == c.want
		if wantsError := strings.Contains(c.want, ":"); wantsError {
			isRight = err != nil && strings.Contains(err.Error(), c.want)
		}
		if !isRight {
			t.Errorf("%s: got %q, %v, want %s", name, got, err, c.want)
		}
	}
}

func TestOracleFallbacks(t *testing.T) {
	testserver.Require(t, "terragrunt", "tofu", "echo")
	testserver.Isolate(t)
	t.Setenv("CHECKPOINT_DISABLE", "1")
	extractTriedFiles(t)
	output, err := exec.CommandContext(t.Context(), "terragrunt", "render", "--json").Output()
	var unit rendered
	if err := cmp.Or(err, json.Unmarshal(output, &unit)); err != nil {
		t.Fatal(err)
	}
	for name, c := range triedFiles {
		if c.want == "file" || c.want == "fallback" {
			expectEqual[any](t, name, unit.Inputs[name], c.want)
		}
	}
}
