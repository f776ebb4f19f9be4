package terraform_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terraform"
)

// An oracle is a real tool, in a world of its own.
type oracle struct {
	*world
	tool terraform.Tool
	env  []string
}

func eachTool(t *testing.T, test func(*testing.T, *oracle)) {
	t.Parallel()
	for _, tool := range []terraform.Tool{terraform.Terraform, terraform.OpenTofu} {
		t.Run(string(tool), func(t *testing.T) {
			t.Parallel()
			testserver.Require(t, string(tool))
			w := newWorld(t)
			// The proxy has no routes, so the tool can reach only loopback.
			env := append(testserver.NewProxy(t).Vars(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+w.config,
				"no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1", "GIT_ALLOW_PROTOCOL=http")
			test(t, &oracle{w, tool, env})
		})
	}
}

func (o *oracle) run(dir string, args ...string) string {
	o.t.Helper()
	cmd := exec.CommandContext(o.t.Context(), string(o.tool), slices.Insert(args, 1, "-no-color")...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), o.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		o.t.Fatalf("%s %s: %v\n%s", o.tool, args, err, out)
	}
	return string(out)
}

// compare demands the tool's own records, and the same files in each Dir.
func (o *oracle) compare(ours, theirs, dataDir string) {
	t := o.t
	t.Helper()
	got, want := readRecords(t, filepath.Join(ours, dataDir)), readRecords(t, filepath.Join(theirs, dataDir))
	both := maps.Clone(want)
	maps.Copy(both, got)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if got[key] != want[key] {
			t.Errorf("record %q:\n ours %+v\n tool %+v", key, got[key], want[key])
			continue
		}
		if dir := got[key].Dir; strings.HasPrefix(dir, dataDir) {
			wantFiles := testserver.ReadFiles(t, filepath.Join(theirs, dir))
			maps.DeleteFunc(wantFiles, func(name, _ string) bool { return strings.HasPrefix(name, ".git/") })
			if diff := wantFiles.Diff(readPackage(t, ours, dir)); diff != "" {
				t.Errorf("files of %q:\n%s", key, diff)
			}
		}
	}
}

func TestOracleWholeTree(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		o.publish("leaf", "1.0.0", files{"main.tf": output(`"leaf 1.0"`)})
		o.publish("leaf", "1.1.0", files{"main.tf": output(`"leaf 1.1"`), "sub/main.tf": output(`"sub"`)})
		o.publish("leaf", "1.2.0-rc1", files{"main.tf": output(`"leaf rc"`)})
		o.publish("leaf", "2.0.0", files{"main.tf": output(`"leaf 2"`)})
		repo := o.repo("infra.git")
		repo.Tag("v1", repo.Commit("main", files{
			"data.txt": "one",
			"modules/app/main.tf": call("lib", "../lib") + call("leaf", "acme/leaf/aws", `version = "~> 1.0"`) +
				output(`"${module.lib.v}, ${module.leaf.v}"`),
			"modules/lib/main.tf": output(`file("${path.module}/../../data.txt")`),
			"modules/latest":      testserver.Link("app"),
		}))
		repo.Tag("v2", repo.Commit("main", files{"data.txt": "two"}))
		infra := "git::" + repo.URL
		o.registry.Add("acme/infra/aws", "2.0.0", infra+"//modules?ref=v2")

		const hidden = "module \"twin\" {\n source = \"acme/leaf/aws\"\n version = \"1.0.0\"\n}\n"
		config := files{
			"root/main.tf": call("a", infra+"//modules/app?ref=v1") + call("b", infra+"//modules/latest/?ref=v1") +
				call("glob", infra+"//modules/li*?ref=v2") + call("focus", "acme/infra/aws//app") +
				call("rc", testregistry.Host+"/acme/leaf/aws", `version = "1.2.0-rc1"`) +
				call("moved", "./nowhere") + call("linked", "./linked") + call("zip", o.registry.URL+"/archives/acme/leaf/aws/1.1.0.tar.gz//sub") +
				output(`join("; ", [for m in [module.a, module.b, module.glob, module.focus, module.rc, module.moved, module.linked, module.zip, module.json, module.twin] : m.v])`),
			"root/a_override.tf":          call("moved", "./nowhere/either"),
			"root/override.tf":            call("moved", "acme/leaf/aws", `version = "1.0"`),
			"root/more.tf.json":           `{"module": {"json": {"//": "note", "source": "acme/leaf/aws//sub", "version": ">= 1.0, < 2"}}}`,
			"root/twin.tf":                hidden,
			"root/twin.tofu":              strings.Replace(hidden, "1.0.0", "2.0.0", 1),
			"root/.hidden.tf":             call("hidden", "./nowhere"),
			"root/main.tf~":               call("backup", "./nowhere"),
			"root/linked":                 testserver.Link("../shared/deep/one"),
			"shared/deep/one/main.tf":     call("two", `..\two`) + output("module.two.v"),
			"shared/deep/two/main.tf":     output(`"two"`),
			"root/top.tftest.hcl":         "run \"plain\" {}\nrun \"setup\" {\n module {\n source = \"./tests/setup\"\n }\n}\n",
			"root/tests/deep.tftest.hcl":  "run \"reg\" {\n module {\n source = \"acme/leaf/aws\"\n version = \"2.0.0\"\n }\n}\n",
			"root/tests/json.tftest.json": `{"run": {"j": {"module": {"source": "./tests/setup"}}}}`,
			"root/tests/own.tofutest.hcl": "run \"only\" {\n module {\n source = \"./tests/setup\"\n }\n}\n",
			"root/tests/setup/main.tf":    call("inner", "acme/leaf/aws"),
		}
		ours, theirs := filepath.Join(config.Write(t, t.TempDir()), "root"), filepath.Join(config.Write(t, t.TempDir()), "root")
		o.run(theirs, "get")
		o.install(terraform.Options{Tool: o.tool}, ours)
		o.compare(ours, theirs, ".terraform")

		o.stopServers()
		if out := o.run(ours, "init"); strings.Contains(out, "Downloading") {
			t.Errorf("init downloaded:\n%s", out)
		}
		twin := map[terraform.Tool]string{terraform.Terraform: "leaf 1.0", terraform.OpenTofu: "leaf 2"}[o.tool]
		want := `v = "one, leaf 1.1; one, leaf 1.1; two; two, leaf 1.1; leaf rc; leaf 1.0; two; sub; sub; ` + twin + `"`
		if out := o.run(ours, "apply", "-auto-approve"); !strings.Contains(out, want) {
			t.Errorf("want %s in:\n%s", want, out)
		}
		if err := o.verify(terraform.Options{Tool: o.tool}, ours); err != nil {
			t.Errorf("after init and apply: %v", err)
		}
	})
}

func TestOracleComputedSources(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		if !strings.Contains(o.run(t.TempDir(), "get", "-help"), "-var") {
			stop := t.Skipf
			if os.Getenv("CI") == "true" {
				stop = t.Fatalf
			}
			stop("this %s is too old to compute sources: that needs Terraform 1.15 or OpenTofu 1.8", o.tool)
		}
		// Terraform evaluates only variables that say so.
		variable := func(name string, lines ...string) string {
			if o.tool == terraform.Terraform {
				lines = append(lines, "const = true")
			}
			return fmt.Sprintf("variable %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
		}
		for _, version := range []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0"} {
			o.publish("leaf", version, files{"main.tf": output(`"` + version + `"`)})
		}
		o.publish("wrap", "1.0.0", files{"main.tf": variable("pick") + call("leaf", "acme/leaf/aws", "version = var.pick")})

		main := call("wrap", "acme/wrap/aws", "pick = local.pins.inner") + variable("object", `type = object({ v = optional(string, "4.0.0") })`)
		for _, name := range []string{"default", "tfvars", "auto", "file", "flag"} {
			main += variable(name, `default = "1.0.0"`) + call(name, "acme/leaf/aws", "version = var."+name)
		}
		main += call("object", "acme/leaf/aws", "version = var.object.v")
		for i, expr := range []string{
			`replace("v2_0_0", "/[v_]+(0)/", ".$1")`, `coalesce("", null, "3.0.0")`, `lookup({ a = "2.0.0" }, "b", "4.0.0")`,
			`format("%d.0.0", length("abé") + length({ a = 1 }))`, `try(local.pins.missing, "2.0.0")`, `one(["3.0.0"])`,
			`"${index(["a", "b", "c"], "c")}.0.0"`, `startswith("ab", "a") && alltrue([]) && !anytrue([false]) ? "2.0.0" : "1.0.0"`,
			`basename(base64decode(base64encode("a/5.0.0")))`, `substr(sha256("b"), 0, 1)`, `null`,
		} {
			main += call(fmt.Sprint("function", i), "acme/leaf/aws", "version = "+expr)
		}
		config := files{
			"main.tf":          main + "module \"built\" {\n source = \"${local.namespace}/leaf/aws\"\n}\n",
			"locals.tf":        "locals {\n namespace = lower(\"ACME\")\n pins = yamldecode(file(\"${path.module}/pins.yaml\"))\n}\n",
			"pins.yaml":        "inner: 3.0.0\n",
			"terraform.tfvars": "tfvars = \"2.0.0\"\nauto = \"2.0.0\"\nfile = \"2.0.0\"\n",
			"a.auto.tfvars":    "auto = \"3.0.0\"\nfile = \"3.0.0\"\n",
			"given.json":       `{"file": "4.0.0", "flag": "4.0.0"}`,
		}
		ours, theirs := config.Write(t, t.TempDir()), config.Write(t, t.TempDir())
		o.env = append(o.env, "TF_DATA_DIR=./var/data")
		o.run(theirs, "get", "-var=file=5.0.0", "-var-file=given.json", "-var=flag=5.0.0", "-var=object={}")
		o.install(terraform.Options{Tool: o.tool, DataDir: "./var/data", Variables: []terraform.Variable{
			terraform.Var("file=5.0.0"), terraform.VarFile(filepath.Join(ours, "given.json")), terraform.Var("flag=5.0.0"), terraform.Var("object={}"),
		}}, ours)
		o.compare(ours, theirs, "var/data")
	})
}

// The tools spell every record anew as they rewrite modules.json. So they show
// their spelling of an address, without fetching it, if it is installed already.
func TestOracleSpelling(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		texts := []string{
			"./a/../installed/", "Acme/Net/aws//a/./b/", "Example.TEST:443/acme/net/aws", "münchen.example.test:8443/acme/net/aws",
			"gitlab.com/acme/net/aws", "acme/net/aws//.",
			"github.com/acme/net", "github.com/acme/net.git//a?ref=feature/x", "github.com/acme/net/a/b//c?ref=v1", "git::github.com/acme/net?ref=v1",
			"git@example.test:acme/net.git//a?ref=feature/x&depth=1", "git::git@example.test:/net.git", "git::ssh://git@example.test:22/net.git//a/",
			"git::https://example.test/net.git//?ref=v1", "git::https://example.test/net.git//.?ref=v1", "https://example.test/a.zip//*?archive=zip",
			"s3.amazonaws.com/bucket/a.zip", "bucket.s3-eu-west-1.amazonaws.com/a.zip//b", "bucket.s3.eu-west-1.amazonaws.com/a.zip?version=1",
			"www.googleapis.com/storage/v1/bucket/a.zip", "gcs::https://www.googleapis.com/storage/v1/bucket/a", "hg::http://example.test/a?rev=1",
			filepath.ToSlash(t.TempDir()),
		}
		var main string
		installed := []record{{Dir: "."}}
		for i, text := range texts {
			main += call(fmt.Sprint("m", i), text)
			installed = append(installed, record{Key: fmt.Sprint("m", i), Source: text, Dir: "installed"})
		}
		manifest, err := json.Marshal(map[string][]record{"Modules": installed})
		if err != nil {
			t.Fatal(err)
		}
		root := files{"main.tf": main, "installed/main.tf": "", ".terraform/modules/modules.json": string(manifest)}.Write(t, t.TempDir())
		o.run(root, "get")

		host := map[terraform.Tool]string{terraform.Terraform: "registry.terraform.io", terraform.OpenTofu: "registry.opentofu.org"}[o.tool]
		want := records(t, root)
		for i, text := range texts {
			got, err := address.Parse(text, func() (string, error) { return host, nil })
			if spelled := want[fmt.Sprint("m", i)].Source; err != nil || got.Recorded != spelled {
				t.Errorf("%s:\n ours %s (%v)\n tool %s", text, got.Recorded, err, spelled)
			}
		}
	})
}

func TestOracleTakingTurns(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		repo := o.repo("infra.git")
		repo.Commit("main", files{"main.tf": output(`"old"`)})
		single := o.publish("single", "1.0.0", files{"main.tf": output(`"old"`), "README": ""})
		main := call("a", "git::"+repo.URL) + call("b", "git::"+repo.URL) + call("single", single)
		dir := files{"one/main.tf": main + call("gone", single), "two/main.tf": call("a", "git::"+repo.URL)}.Write(t, t.TempDir())
		one, two, options := filepath.Join(dir, "one"), filepath.Join(dir, "two"), terraform.Options{Tool: o.tool}

		// The tool was there first.
		o.run(one, "get")
		files{"main.tf": main}.Write(t, one)
		if removed := o.install(options, one, two)[0].Removed; !slices.Equal(removed, []string{"gone"}) || exists(one, ".terraform/modules/gone") {
			t.Errorf("removed %q", removed)
		}

		repo.Commit("main", files{"main.tf": output(`"new"`)})
		o.publish("single", "2.0.0", files{"main.tf": output(`"new"`), "README": ""})
		for _, mode := range []dedup.LinkMode{dedup.LinkStore, dedup.LinkAuto} {
			o.options.Link = mode
			o.install(options, one, two)
			o.run(one, "init", "-upgrade")
			for _, key := range []string{"a", "single"} {
				if got := read(t, one, ".terraform/modules", key, "main.tf"); got != output(`"new"`) {
					t.Fatalf("the tool did not upgrade %s: %s", key, got)
				}
			}
			if err := o.verify(options, two); err != nil {
				t.Errorf("%s: the other root: %v", mode, err)
			}
			items, err := o.client().VerifyCache(t.Context())
			for _, item := range items {
				if item.Err != nil {
					t.Errorf("%s: the cache: %v", mode, item.Err)
				}
			}
			if err != nil || len(items) != 2 {
				t.Errorf("%s: the cache has %d snapshots: %v", mode, len(items), err)
			}

			o.install(options, one, two)
			if err := o.verify(options, one); err != nil || read(t, one, ".terraform/modules/single/main.tf") != output(`"old"`) {
				t.Errorf("%s: not back at the lock: %v", mode, err)
			}
		}

		// An edit stays the user's, although the tool has rewritten modules.json.
		files{".terraform/modules/single/main.tf": output(`"mine"`)}.Write(t, one)
		o.run(one, "get")
		wantError(t, failure(o.try(options, one)), dedup.ErrRefused, "single")
	})
}

// An editor that saves by renaming leaves no time in a package of one file as it
// was, and neither does a copy of the workspace.
func TestOracleEditsSurviveNewTimes(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		main, options := call("m", o.publish("single", "1.0.0", files{"main.tf": ""})), terraform.Options{Tool: o.tool}
		for _, copied := range []bool{false, true} {
			root := files{"main.tf": main}.Write(t, t.TempDir())
			o.install(options, root)
			o.run(root, "get")
			if copied {
				original := root
				root = t.TempDir()
				if err := os.CopyFS(root, os.DirFS(original)); err != nil {
					t.Fatal(err)
				}
			}
			dest := files{"main.tf": "# mine"}.Write(t, filepath.Join(root, ".terraform/modules/m"))
			if err := os.Chtimes(dest, time.Time{}, time.Now().Add(time.Second)); err != nil {
				t.Fatal(err)
			}
			for range 2 {
				wantError(t, failure(o.try(options, root)), dedup.ErrRefused)
			}
			files{"main.tf": ""}.Write(t, root)
			for range 2 {
				o.install(options, root)
				o.run(root, "get")
			}
			if got := read(t, dest, "main.tf"); got != "# mine" {
				t.Errorf("copied %t: the edit became %q", copied, got)
			}
		}
	})
}
