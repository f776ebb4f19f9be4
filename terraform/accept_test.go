package terraform_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform"
)

// installBoth gives the directory "root" of config to the tool and to modfetch, and
// demands the same tree.
func (o *oracle) installBoth(config files, dataDir string) {
	o.t.Helper()
	ours, theirs := filepath.Join(config.Write(o.t, o.t.TempDir()), "root"), filepath.Join(config.Write(o.t, o.t.TempDir()), "root")
	o.env = append(o.env, "TF_DATA_DIR="+dataDir)
	// Terraform installs calls in no fixed order, so a call into another's package
	// fails until a run has installed that. A failure that lasts shows below.
	for range 5 {
		get := exec.CommandContext(o.t.Context(), string(o.tool), "get")
		get.Dir, get.Env = theirs, append(os.Environ(), o.env...)
		if o.tool != terraform.Terraform || get.Run() == nil {
			break
		}
	}
	o.run(theirs, "get")
	options := terraform.Options{Tool: o.tool, DataDir: dataDir}
	o.install(options, ours)
	o.compare(ours, theirs, dataDir)
	if out := o.run(ours, "get"); strings.Contains(out, "Downloading") {
		o.t.Errorf("get downloaded:\n%s", out)
	}
	if err := o.verify(options, ours); err != nil {
		o.t.Errorf("verify: %v", err)
	}
}

func TestOracleUnusualRoots(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		lib := o.publish("lib", "1.0.0", files{"main.tf": call("sub", "./sub"), "sub/main.tf": call("up", "../other"), "other/main.tf": output("1")})
		twice := call("a", lib) + call("b", lib)
		var native, generated strings.Builder
		for i := range 3000 {
			fmt.Fprintf(&native, "resource \"terraform_data\" \"r%d\" {\n  input = [%s]\n}\n", i, strings.Repeat("1, ", 40))
			fmt.Fprintf(&generated, `"r%d": {"input": {"a": [%s0]}},`, i, strings.Repeat("1, ", 40))
		}
		for name, config := range map[string]files{
			"linked modules":   {"root/main.tf": twice, "root/.terraform/modules": testserver.Link("../../far/away/mods"), "far/away/mods/.keep": ""},
			"linked data":      {"root/main.tf": twice, "root/.terraform": testserver.Link("../far/away"), "far/away/.keep": ""},
			"only tests":       {"root/tests/a.tftest.hcl": "run \"r\" {\n module {\n source = \"" + lib + "\"\n }\n}\n"},
			"large file":       {"root/main.tf": native.String() + twice},
			"large JSON":       {"root/cdk.tf.json": `{"resource": {"terraform_data": {` + generated.String() + `"z": {}}}, "module": {"a": {"source": "` + lib + `"}}}`},
			"unusual comments": {"root/main.tf": twice + "# a \x00 here\n", "root/old.tf": "# one\r# two\r"},
		} {
			t.Log(name)
			o.installBoth(config, ".terraform")
		}
		for _, config := range []files{{}, {"main.tofu": output("1")}} {
			root := config.Write(t, t.TempDir())
			o.run(root, "init")
			report := o.install(terraform.Options{Tool: o.tool}, root)[0]
			if len(config) == 0 && !strings.Contains(fmt.Sprint(report.Warnings), "recursive") || exists(root, lock.FileName) {
				t.Errorf("got a lock file, or the warnings %q", report.Warnings)
			}
		}
	})
}

func TestOracleCallsIntoOtherPackages(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		leaf := o.publish("leaf", "1.0.0", files{"main.tf": "", "sub/main.tf": output("1")})
		lib := o.publish("lib", "1.0.0", files{"main.tf": "", "net/main.tf": call("leaf", leaf) + call("dns", "../dns"), "dns/main.tf": ""})
		peer := o.publish("peer", "1.0.0", files{"main.tf": call("dns", "../a/dns")})
		for _, dataDir := range []string{".terraform", "build/data"} {
			modules := dataDir + "/modules/"
			o.installBoth(files{
				"root/main.tf": call("a", lib) + call("b", "./"+modules+"a/net") + call("c", "./"+modules+"b.leaf/sub") + call("d", "./child") +
					call("e", peer) + call("f", "./shortcut") + call("g", "./"+modules+"vendored") + call("h", "../root/"+modules+"a"),
				"root/child/main.tf":                   call("dns", "../"+modules+"a/dns"),
				"root/shortcut":                        testserver.Link(modules + "a/dns"),
				"root/" + modules + "vendored/main.tf": call("dns", "../a/dns"),
			}, dataDir)
		}
	})
}

func TestACallIntoAnotherPackageFollowsItsVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	leaf := w.publish("leaf", "1.0.0", files{"main.tf": ""})
	w.publish("lib", "1.0.0", files{"main.tf": "", "net/main.tf": ""})
	lib := w.publish("lib", "2.0.0", files{"main.tf": "", "net/main.tf": call("leaf", leaf)})
	// By name, this call comes before the one that installs its package.
	inner := call("a", "./.terraform/modules/lib/net")
	root := t.TempDir()
	for _, version := range []string{"1.0.0", "2.0.0", "1.0.0"} {
		w.install(none, files{"main.tf": inner + call("lib", lib, `version = "`+version+`"`)}.Write(t, root))
		if _, found := records(t, root)["a.leaf"]; found != (version == "2.0.0") {
			t.Errorf("at %s, a.leaf is installed: %v", version, found)
		}
	}
	// The package on disk would be removed from under the call.
	wantError(t, w.try(none, files{"main.tf": inner}.Write(t, root)).Err, getter.ErrNotFound, "no call installs")
	// A failed download is the one cause.
	report := w.try(none, files{"main.tf": inner + call("lib", lib, `version = "3.0.0"`)}.Write(t, root))
	if report.Err != nil || failure(report) == nil {
		t.Errorf("got %v, and in all %v", report.Err, failure(report))
	}
}

func TestOracleFunctions(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		expressions := []string{
			`sum([1, "2", 3.5])`, `sum(toset([1, 2]))`, `can(sum([]))`, `setproduct(["a", "b"], [1])`, `transpose({ a = ["x", "y"], b = ["x"] })`,
			`matchkeys(["a", "b", "c"], [1, 2, 1], ["1"])`, `matchkeys([], [], [])`, `timecmp("2020-01-01T01:00:00+02:00", "2020-01-01T00:00:00Z")`,
			`cidrhost("010.1.0.0/16", -2)`, `cidrhost("fd00:0::/64", 17)`, `can(cidrhost("10.0.0.0/30", 4))`, `cidrnetmask("10.0.0.0/12")`,
			`cidrsubnet("10.100.0.0/16", 8, 3)`, `cidrsubnets("10.1.0.0/16", 4, 4, 8, 4)`, `cidrsubnets("fd00::/56", 16, 32)`, `can(cidrsubnets("10.0.0.0/8", 1, 1, 1))`,
			`uuidv5("dns", "a")`, `uuidv5("743ac3c0-3bf7-4a5b-9e6c-59360447c757", "a")`, `base64sha256("a")`, `base64sha512("a")`, `can(base64decode("/w=="))`,
			`base64gzip("a")`, `textencodebase64("é", "UTF-16LE")`, `textdecodebase64("6Q==", "latin1")`, `core::upper("a")`,
			`[filemd5("d/a.txt"), filesha1("d/a.txt"), filesha256("d/a.txt"), filesha512("d/a.txt")]`,
			`[filebase64("d/a.txt"), filebase64sha256("d/a.txt"), filebase64sha512("d/a.txt")]`, `can(fileexists("d"))`, `fileexists("d/none")`,
			`fileset("d", "**/*.{txt,md}")`, `fileset(path.module, "d/*")`, `fileset("d/e", "../*.txt")`, `fileset("none", "*")`, `pathexpand("~/a")`,
			`templatefile("t.tpl", { list = ["a", "b"] })`, `can(templatefile("t.tpl", {}))`, `templatestring(local.template, { a = 1 })`,
			`nonsensitive(sensitive("a"))`, `issensitive(upper(sensitive("a")))`, `nonsensitive(lookup({ a = sensitive("b") }, "a"))`, `ephemeralasnull("a")`,
		}
		if o.tool == terraform.OpenTofu {
			expressions = append(expressions, `urldecode("a%20b+c")`, `base64gunzip(base64gzip("a"))`, `length(timestamp())`, `nonsensitive(var.secret)`,
				`[for a in ["10.0.0.1", "10.0.0.0/7", "10.1.0.0/16"] : cidrcontains("10.0.0.0/8", a)]`)
		}
		config := files{
			"root/values.tf": "locals {\n template = \"$${a}!\"\n}\nvariable \"secret\" {\n sensitive = true\n default = \"s\"\n}\n",
			"root/d/a.txt":   "a", "root/d/e/b.md": "b", "root/d/e/.c.txt": "c", "root/t.tpl": "%{ for x in list ~} ${upper(x)},%{ endfor }", "root/same/main.tf": "",
		}
		console := exec.CommandContext(t.Context(), string(o.tool), "console")
		console.Dir, console.Env = filepath.Join(config.Write(t, t.TempDir()), "root"), append(os.Environ(), o.env...)
		console.Stdin = strings.NewReader("jsonencode([jsonencode(" + strings.Join(expressions, "), jsonencode(") + ")])\n")
		out, err := console.CombinedOutput()
		unquoted, _ := strconv.Unquote(strings.TrimSpace(string(out)))
		var want []string
		if err != nil || json.Unmarshal([]byte(unquoted), &want) != nil {
			t.Fatalf("console: %v\n%s", err, out)
		}
		for i, expression := range expressions {
			// A wrong value names a directory that is missing, and so shows in the error.
			config["root/main.tf"] += fmt.Sprintf("module \"m%d\" {\n source = jsonencode(%s) == %q ? \"./same\" : \"./got ${jsonencode(%[2]s)}\"\n}\n", i, expression, want[i])
		}
		o.install(terraform.Options{Tool: o.tool}, filepath.Join(config.Write(t, t.TempDir()), "root"))
	})
}

func TestOracleInitArgs(t *testing.T) {
	t.Setenv("TF_CLI_ARGS_init", `-upgrade -var 'a=./by init' --var=b=./lost -var-file=env/x.tfvars -test-directory checks`)
	t.Setenv("TF_CLI_ARGS", `-input=false -var="b=./general"`)
	t.Setenv("TF_VAR_a", "./lost")
	testserver.Require(t, "tofu")
	o := &oracle{world: newWorld(t), tool: terraform.OpenTofu, env: testserver.NewProxy(t).Vars()}
	config := files{
		"env/x.tfvars": `c = "./file"`, "terraform.tfvars": `c = "./lost"`, "checks/a.tftest.hcl": "run \"r\" {\n module {\n source = \"./file\"\n }\n}\n",
		"by init/main.tf": "", "general/main.tf": "", "file/main.tf": "",
	}
	for _, name := range []string{"a", "b", "c"} {
		config["main.tf"] += fmt.Sprintf("variable %q {}\nmodule %[1]q {\n source = var.%[1]s\n}\n", name)
	}
	ours, theirs := config.Write(t, t.TempDir()), config.Write(t, t.TempDir())
	o.run(theirs, "init")
	o.install(none, ours)
	o.compare(ours, theirs, ".terraform")

	o.install(terraform.Options{Variables: []terraform.Variable{terraform.Var("b=./file")}}, ours)
	if got := records(t, ours)["b"].Dir; got != "file" {
		t.Errorf("an option lost to the environment: %s", got)
	}
	t.Setenv("TF_CLI_ARGS", `-var 'a=hunter2`)
	err := o.try(none, ours).Err
	if wantError(t, err, getter.ErrInvalid, "TF_CLI_ARGS"); strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the value is shown: %v", err)
	}
}

func TestGenericHostIsTheBackends(t *testing.T) {
	w := newWorld(t)
	const generic, right, wrong = "localterraform.com/acme/", testregistry.Host, "wrong.example.test"
	w.publish("leaf", "1.0.0", files{"main.tf": ""})
	w.publish("net", "1.0.0", files{"main.tf": call("leaf", "LocalTerraform.com/acme/leaf/aws")})
	// Offline, a wrong host shows in the result and is not contacted.
	w.install(none, files{"main.tf": call("leaf", right+"/acme/leaf/aws")}.Write(t, t.TempDir()))
	w.options.Offline = true
	backend := func(block, host string) string {
		if host != "" {
			host = `hostname = "` + host + `"`
		}
		return "terraform {\n " + block + " {\n " + host + "\n }\n}\n"
	}
	const remote = `backend "remote"`
	stored := func(host string) string {
		return `{"backend": {"type": "remote", "config": {"hostname": "` + host + `"}}}`
	}
	for name, c := range map[string]struct {
		files           files
		cloudHost, args string
		want            string
	}{
		"cloud":           {files: files{"b.tf": backend("cloud", right)}, cloudHost: wrong, want: right},
		"environment":     {files: files{"b.tf": backend("cloud", "")}, cloudHost: right, want: right},
		"default":         {files: files{"b.tf": backend("cloud", "")}, want: "app.terraform.io"},
		"remote":          {files: files{"b.tf": backend(remote, right), ".terraform/terraform.tfstate": stored(wrong)}, want: right},
		"remote default":  {files: files{"b.tf": backend(remote, "")}, cloudHost: wrong, want: "app.terraform.io"},
		"stored":          {files: files{"b.tf": backend(remote, ""), ".terraform/terraform.tfstate": stored(right)}, want: right},
		"argument":        {files: files{"b.tf": backend(remote, wrong)}, args: "-backend-config=hostname=" + right, want: right},
		"argument's file": {files: files{"b.tf": backend(remote, ""), "b.hcl": "workspaces {}\nhostname = \"" + right + `"`}, args: "-backend-config b.hcl", want: right},
		"override":        {files: files{"b.tf": backend(remote, wrong), "a_override.tf": backend("cloud", right)}, want: right},
		"JSON":            {files: files{"b.tf.json": `{"terraform": {"cloud": {"hostname": "${local.h}"}}, "locals": {"h": "` + right + `"}}`}, want: right},
		"other backend":   {files: files{"b.tf": backend("cloud", wrong), "override.tf": backend(`backend "local"`, "")}, want: "localterraform.com"},
	} {
		t.Setenv("TF_CLOUD_HOSTNAME", c.cloudHost)
		t.Setenv("TF_CLI_ARGS_init", c.args)
		c.files["main.tf"] = call("leaf", generic+"leaf/aws")
		report := w.try(none, c.files.Write(t, t.TempDir()))
		if report.Err != nil || !strings.Contains(report.Results[0].Source.String(), c.want+"/acme/leaf/aws") {
			t.Errorf("%s: got %v, %+v", name, report.Err, report.Results)
		}
	}

	w.options.Offline = false
	t.Setenv("TF_CLI_ARGS_init", "")
	root := files{"main.tf": backend("cloud", right) + call("net", generic+"net/aws")}.Write(t, t.TempDir())
	w.install(none, root)
	if got := records(t, root)["net.leaf"].Source; got != generic+"leaf/aws" {
		t.Errorf("recorded %s", got)
	}
	if err := w.verify(none, root); err != nil {
		t.Error(err)
	}
}

func TestErrorsNameTheChainOfCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	app := w.publish("app", "1.0.0", files{"main.tf": "\n" + call("db", testregistry.Host+"/acme/gone/aws"), "bad/main.tf": `module "m" {`})
	err := failure(w.try(none, files{"main.tf": call("env", "./env"), "env/main.tf": call("app", app)}.Write(t, t.TempDir())))
	wantError(t, err, getter.ErrNotFound, `.terraform/modules/env.app/main.tf:2: module "db": `,
		"\ncalled from env/main.tf:1: module \"app\"\ncalled from main.tf:1: module \"env\"")
	if failed, ok := errors.AsType[*terraform.CallError](err); !ok || len(failed.Chain) != 3 || failed.Chain[2].Key != "env.app.db" {
		t.Errorf("got %+v", failed)
	}

	err = w.try(none, files{"main.tf": call("a", "./bad") + call("b", "./bad"), "bad/main.tf": `module "m" {`}.Write(t, t.TempDir())).Err
	if wantError(t, err, getter.ErrInvalid, `called from main.tf:1: module "a"`); strings.Count(err.Error(), "bad/main.tf:1") != 1 {
		t.Errorf("once is enough: %v", err)
	}
}
