package terraform_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/terraform"
)

// command runs a program that must succeed, and returns its standard output.
func command(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	testserver.Require(t, args[0])
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

// useArchiveProvider gives the tool the archive provider that conda-forge installs
// beside it, from a directory.
func (o *oracle) useArchiveProvider() {
	t := o.t
	program, _ := exec.LookPath(string(o.tool)) // eachTool has found it.
	mirror := filepath.Join(filepath.Dir(filepath.Dir(program)), "plugins")
	if !exists(mirror, "registry.terraform.io/hashicorp/archive") {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("%s lacks the provider of conda-forge's terraform-provider-archive", mirror)
	}
	config := read(t, o.config) + fmt.Sprintf("\nprovider_installation {\n filesystem_mirror {\n path = %q\n }\n}\n", mirror)
	o.env = append(o.env, "TF_CLI_CONFIG_FILE="+filepath.Join(files{"rc": config}.Write(t, t.TempDir()), "rc"))
}

// plannedOutputs initialises a root, and returns the outputs of its plan.
func (o *oracle) plannedOutputs(root string) string {
	o.t.Helper()
	if out := o.run(root, "init"); strings.Contains(out, "Downloading") {
		o.t.Errorf("init downloaded:\n%s", out)
	}
	_, outputs, found := strings.Cut(o.run(root, "plan"), "Changes to Outputs:")
	if !found {
		o.t.Fatal("the plan has no outputs")
	}
	return outputs
}

// modesIn returns the type and permissions of dir and of all below it.
func modesIn(t *testing.T, dir string) map[string]fs.FileMode {
	t.Helper()
	modes := map[string]fs.FileMode{}
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			modes[strings.TrimPrefix(name, dir)] = info.Mode()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return modes
}

func TestOraclePlansAndModesAreEqual(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		o.useArchiveProvider()
		// zip is a module whose output tells all about a directory.
		zip := func(name, dir string) string {
			return `terraform {
  required_providers {
    archive = { source = "registry.terraform.io/hashicorp/archive" }
  }
}
variable "dir" { default = "" }
locals { dir = ` + dir + ` }
data "archive_file" "zip" {
  type        = "zip"
  source_dir  = local.dir
  output_path = "${path.root}/out/` + name + `.zip"
}
` + output(`join(" ", [data.archive_file.zip.output_sha], fileset(local.dir, "**"))`)
		}
		repo := o.repo("infra.git")
		repo.Tag("v1", repo.Commit("main", files{
			"README.md":               "",
			"unused/main.tf":          "",
			"functions/api/run.sh":    testserver.Exec("#!/bin/sh"),
			"functions/api/lib/a.py":  "a",
			"functions/api/common.py": testserver.Link("../common.py"),
			"functions/common.py":     "common",
			"m/own/main.tf":           zip("own", `"${path.module}/src"`),
			"m/own/src/index.py":      "pass",
			"m/bare/main.tf":          zip("bare", `path.module`),
			"m/bare/example/main.tf":  "# example",
			"m/up/main.tf":            zip("up", `"${path.module}/../../functions/api"`),
			"m/zip/main.tf":           zip("hand", `var.dir`),
			"m/hand/main.tf":          call("zip", "../zip", `dir = "${path.module}/../../functions"`) + output("module.zip.v"),
		}))
		keys, main := []string{"own", "bare", "up", "hand"}, ""
		for _, key := range keys {
			main += call(key, "git::"+repo.URL+"//m/"+key+"?ref=v1") + fmt.Sprintf("output %q { value = module.%[1]s.v }\n", key)
		}
		config := files{"a/main.tf": main, "b/main.tf": main}
		ours, theirs := config.Write(t, t.TempDir()), filepath.Join(config.Write(t, t.TempDir()), "a")
		root := filepath.Join(ours, "a")
		o.run(theirs, "get")
		for _, call := range o.install(terraform.Options{Tool: o.tool}, root, filepath.Join(ours, "b"))[0].Calls {
			if !call.Shared {
				t.Errorf("%s shares nothing", call.Key)
			}
		}
		for _, dir := range []string{"own/m/own", "bare/m/bare", "up/functions/api", "hand/functions", "hand/m/zip"} {
			dir = filepath.Join(".terraform/modules", dir)
			if got, want := modesIn(t, filepath.Join(root, dir)), modesIn(t, filepath.Join(theirs, dir)); !maps.Equal(got, want) {
				t.Errorf("%s:\n ours %v\n tool %v", dir, got, want)
			}
		}

		// A CI job saves only the modules directory, so the links of the next one dangle.
		restored := filepath.Join(config.Write(t, t.TempDir()), "a")
		saved := filepath.Join(t.TempDir(), "cache.tar")
		command(t, root, nil, "tar", "-cf", saved, ".terraform/modules")
		command(t, restored, nil, "tar", "-xf", saved)
		want := o.plannedOutputs(theirs)
		for _, dir := range []string{root, restored} {
			if got := o.plannedOutputs(dir); got != want {
				t.Errorf("%s:\n ours %s\n tool %s", dir, got, want)
			}
		}
		o.install(terraform.Options{Tool: o.tool}, restored)
		if err := o.verify(terraform.Options{Tool: o.tool}, restored); err != nil || !exists(restored, ".terraform/modules/own/unused/main.tf") {
			t.Errorf("the restored tree was not repaired: %v", err)
		}
	})
}

// findings returns what trivy finds in dir, each with its file.
func (o *oracle) findings(dir string) (found []string) {
	out := command(o.t, dir, o.env, "trivy", "config", "--skip-check-update", "--skip-version-check", "--disable-telemetry",
		"--cache-backend", "memory", "--cache-dir", o.t.TempDir(), "--format", "json", ".")
	var report struct {
		Results []struct {
			Target            string
			Misconfigurations []struct{ ID string }
		}
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		o.t.Fatal(err)
	}
	for _, result := range report.Results {
		for _, finding := range result.Misconfigurations {
			found = append(found, result.Target+" "+finding.ID)
		}
	}
	slices.Sort(found)
	return found
}

func TestOracleScannerFindsTheSame(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		testserver.Require(t, "trivy")
		const bucket = "resource \"aws_s3_bucket\" \"b\" {\n acl = \"public-read\"\n}\n"
		repo := o.repo("infra.git")
		repo.Tag("v1", repo.Commit("main", files{
			"m/bucket/main.tf":    bucket,
			"m/wrap/main.tf":      call("inner", "../bucket"),
			"examples/main.tf":    bucket,
			"tools/Dockerfile":    "FROM alpine\n",
			"tools/notes.txt":     "",
			"examples/k8s/p.yaml": "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  containers:\n  - name: c\n    image: alpine\n",
		}))
		own := o.publish("own", "1.0.0", files{"main.tf": bucket, "examples/bad/main.tf": bucket})
		infra := "git::" + repo.URL
		config := files{
			"a/main.tf": call("bucket", infra+"//m/bucket?ref=v1") + call("one", own) + call("two", own),
			"b/main.tf": call("wrap", infra+"//m/wrap?ref=v1"),
		}
		ours, theirs := config.Write(t, t.TempDir()), config.Write(t, t.TempDir())
		o.run(filepath.Join(theirs, "a"), "get")
		o.run(filepath.Join(theirs, "b"), "get")
		o.install(terraform.Options{Tool: o.tool}, filepath.Join(ours, "a"), filepath.Join(ours, "b"))

		// trivy is slow to start, so the two tools share the two places to scan from.
		target := map[terraform.Tool]string{terraform.Terraform: ".", terraform.OpenTofu: "a"}[o.tool]
		got, want := o.findings(filepath.Join(ours, target)), o.findings(filepath.Join(theirs, target))
		if !slices.Equal(got, want) {
			t.Errorf("in %s:\n ours %q\n tool %q", target, got, want)
		}
		for _, name := range []string{"m/bucket/main.tf", "Dockerfile", "p.yaml"} {
			if !strings.Contains(fmt.Sprint(want), name) {
				t.Errorf("trivy found nothing in %s: %q", name, want)
			}
		}
	})
}

func TestWhatACallMayReadIsReal(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ module, root, real string }{
		"nothing":               {module: `# See [the data](../data) ...`},
		"a file":                {module: output(`file("${path.module}/../data/a")`), real: "data/a"},
		"a directory":           {module: output(`"${ path.module }/../data"`), real: "data/a data/b"},
		"a computed name":       {module: output(`"${path.module}/../data/${var.name}.txt"`), real: "data/a data/b"},
		"its own directory":     {module: output(`path.module`), real: "m/example/main.tf"},
		"a computed climb":      {module: output(`format("%s/../%s", path.module, var.x)`), real: "data/a data/b m/example/main.tf other/main.tf"},
		"dirname":               {module: output(`dirname(path.module)`), real: "data/a data/b m/example/main.tf other/main.tf"},
		"the caller climbs":     {module: output(`path.module`), root: output(`"${module.m.v}/../data"`), real: "data/a data/b m/example/main.tf other/main.tf"},
		"a climb from no path":  {root: output(`file("../x")`)},
		"a local call":          {module: call("other", "../other") + output(`path.module`), real: "m/example/main.tf other/main.tf"},
		"the root reads in it":  {root: output(`file(".terraform/modules/m/data/a")`), real: "data/a data/b m/example/main.tf other/main.tf"},
		"the root calls in it":  {root: call("other", "./.terraform/modules/m/other"), real: "other/main.tf"},
		"the root reads a twin": {root: output(`file(".terraform/modules/twin/data/a")`)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			content := files{"m/main.tf": c.module, "m/example/main.tf": "", "data/a": "", "data/b": "", "other/main.tf": ""}
			pkg := w.publish("pkg", "1.0.0", content)
			main := call("m", pkg+"//m") + call("twin", pkg+"//other") + call("third", pkg+"//other")
			root := files{"main.tf": main}.Write(t, t.TempDir())
			if c.root != "" {
				w.install(none, root) // So the change reshapes a package that is in place.
			}
			w.install(none, files{"main.tf": main + c.root}.Write(t, root))
			dest := filepath.Join(root, ".terraform/modules/m")
			var found []string
			for name, mode := range modesIn(t, dest) {
				if name = strings.TrimPrefix(filepath.ToSlash(name), "/"); mode.IsRegular() && name != "m/main.tf" {
					found = append(found, name)
				}
			}
			if slices.Sort(found); strings.Join(found, " ") != c.real {
				t.Errorf("real are %q, want %q", found, c.real)
			}
			if err := w.verify(none, root); err != nil || content.Diff(readPackage(t, dest)) != "" {
				t.Errorf("%v\n%s", err, content.Diff(readPackage(t, dest)))
			}
		})
	}
}

func TestGitSeesOnlyLockFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	main := call("net", w.publish("net", "1.0.0", files{"main.tf": "", "example/main.tf": "# shared"}))
	// The pattern does not cover the directory of the shared copies.
	dir := files{".gitignore": "/*/.terraform/\n", "a/main.tf": main, "b/main.tf": main}.Write(t, t.TempDir())
	command(t, dir, nil, "git", "init")
	command(t, dir, nil, "git", "add", "--all")
	w.install(none, filepath.Join(dir, "a"), filepath.Join(dir, "b"))
	untracked := func() string { return command(t, dir, nil, "git", "ls-files", "--others", "--exclude-standard") }
	if got := untracked(); got != "a/modfetch.lock.hcl\nb/modfetch.lock.hcl\n" {
		t.Errorf("untracked:\n%s", got)
	}
	command(t, dir, nil, "git", "clean", "-fd")
	if got := read(t, dir, "a/.terraform/modules/net/example/main.tf"); got != "# shared" {
		t.Errorf("after git clean: %q", got)
	}
	// What sync shares in the same .modfetch is the user's to commit.
	files{".modfetch/copy/main.tf": ""}.Write(t, dir)
	if got := untracked(); got != ".modfetch/copy/main.tf\n" {
		t.Errorf("untracked:\n%s", got)
	}
}

// In the first format, a repeat was one link to a read-only copy.
func TestConvertsLinkedTrees(t *testing.T) {
	t.Parallel()
	var sample struct{ Files, Links files }
	if err := json.Unmarshal([]byte(read(t, "testdata/v1/linked-trees.json")), &sample); err != nil {
		t.Fatal(err)
	}
	for name, target := range sample.Links {
		sample.Files[name] = testserver.Link(target)
	}
	w := newWorld(t)
	source := map[string]string{}
	for _, name := range []string{"common", "own", "single"} {
		source[name] = w.publish(name, "1.0.0", files{"net/main.tf": "# " + name + "\n", "docs/usage.md": name + "\n"}) + "//net"
	}
	sample.Files["b/main.tf"] = call("common", source["common"])
	sample.Files["a/main.tf"] = sample.Files["b/main.tf"] + call("one", source["own"]) + call("two", source["own"]) + call("single", source["single"])

	dir := sample.Files.Write(t, t.TempDir())
	a, b := filepath.Join(dir, "a"), filepath.Join(dir, "b")
	if calls := byKey(w.install(none, a, b)[0].Calls); !calls["common"].Shared || !calls["two"].Shared {
		t.Errorf("got %+v", calls)
	}
	if err := errors.Join(w.verify(none, a), w.verify(none, b)); err != nil {
		t.Error(err)
	}
	for _, key := range []string{"common", "one", "two", "single"} {
		if modes := modesIn(t, filepath.Join(a, ".terraform/modules", key)); !modes[""].IsDir() {
			t.Errorf("%s is %v", key, modes)
		}
	}
	if left, _ := os.ReadDir(filepath.Join(dir, ".modfetch")); len(left) != 1 || exists(a, ".terraform/.modfetch") {
		t.Errorf("old copies are left: %v", left)
	}

	edited := filepath.Join(sample.Files.Write(t, t.TempDir()), "a")
	files{".terraform/modules/one/net/main.tf": "# mine"}.Write(t, edited)
	wantError(t, failure(w.try(none, edited)), dedup.ErrRefused, "net/main.tf")
}

func TestRepeatsBehindALinkedModulesDirectory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	content := files{"main.tf": "", "example/main.tf": "# shared"}
	pkg := w.publish("pkg", "1.0.0", content)
	dir := files{
		"a/main.tf": call("m", pkg) + call("n", pkg), "b/main.tf": call("m", pkg),
		"a/.terraform/modules": testserver.Link("../../deep/down/in/here"), "deep/down/in/here/.keep": "",
	}.Write(t, t.TempDir())
	a, b := filepath.Join(dir, "a"), filepath.Join(dir, "b")
	for _, roots := range [][]string{{a}, {a, b}, {a}} {
		shared := w.install(none, roots...)[0].Calls[0].Shared
		if err := w.verify(none, a); err != nil || !shared || content.Diff(readPackage(t, a, ".terraform/modules/m")) != "" {
			t.Fatalf("with %d roots: shared %t, %v", len(roots), shared, err)
		}
	}
}

func TestReplacesACopyThatHasNoLinks(t *testing.T) {
	t.Parallel()
	for _, artifact := range []bool{false, true} {
		w := newWorld(t)
		repo := w.repo("infra.git")
		repo.Tag("v1", repo.Commit("main", files{
			"m/main.tf": "# 1", "m/alias.txt": testserver.Link("main.tf"), "run": testserver.Exec("x"), ".hidden": "", "docs/a": "",
		}))
		repo.Tag("v2", repo.Commit("main", files{"m/main.tf": "# 2"}))
		config := func(ref string) files {
			return files{"main.tf": call("a", "git::"+repo.URL+"//m?ref="+ref) + call("b", "git::"+repo.URL+"//m?ref="+ref)}
		}
		first := config("v1")
		gone := w.publish("gone", "1.0.0", files{"main.tf": "", "example/main.tf": ""})
		first["main.tf"] += call("gone", gone) + call("gone2", gone)
		original, root := first.Write(t, t.TempDir()), filepath.Join(t.TempDir(), "copy")
		w.install(none, original)
		command(t, original, nil, "cp", "-RL", original, root)
		if artifact {
			command(t, filepath.Join(root, ".terraform/modules"), nil, "sh", "-c", "rm -r .modfetch* */.hidden && chmod -x */run")
		}
		w.options.CacheDir = t.TempDir()
		config("v2").Write(t, root)

		files{".terraform/modules/a/docs/a": "mine"}.Write(t, root)
		wantError(t, failure(w.try(none, root)), dedup.ErrRefused)
		files{".terraform/modules/a/docs/a": ""}.Write(t, root)
		if report := w.install(none, root)[0]; len(report.Warnings) > 0 {
			t.Errorf("artifact %t: %q", artifact, report.Warnings)
		}
		if err := w.verify(none, root); err != nil || read(t, root, ".terraform/modules/b/m/main.tf") != "# 2" {
			t.Errorf("artifact %t: %v", artifact, err)
		}
	}
}

func TestOracleVerifiesTheToolsTree(t *testing.T) {
	eachTool(t, func(t *testing.T, o *oracle) {
		options := terraform.Options{Tool: o.tool}
		repo := o.repo("infra.git")
		locked := repo.Commit("main", files{"main.tf": "", "data.txt": "", ".github/ci.yml": "", "sub/.keep": ""})
		o.publish("net", "1.0.0", files{"main.tf": "# 1.0"})
		main := call("first", "git::"+repo.URL) + call("second", "git::"+repo.URL) + call("net", "acme/net/aws")
		root := files{"main.tf": main}.Write(t, t.TempDir())
		o.install(options, root)
		o.run(root, "get", "-update")
		if err := o.verify(options, root); err != nil {
			t.Errorf("in the place of modfetch's tree: %v", err)
		}
		if err := os.RemoveAll(filepath.Join(root, ".terraform")); err != nil {
			t.Fatal(err)
		}
		o.run(root, "get")
		o.options.CacheDir = t.TempDir()
		if err := o.verify(options, root); err != nil {
			t.Errorf("with no cache: %v", err)
		}
		// Terraform installs calls in any order, so either may be the further copy.
		further := "second"
		if exists(root, ".terraform/modules/second/.git") {
			further = "first"
		}
		files{".terraform/modules/" + further + "/data.txt": testserver.Deleted}.Write(t, root)
		wantError(t, o.verify(options, root), getter.ErrIntegrity, "missing data.txt")

		moved := repo.Commit("main", files{"main.tf": "# moved"})
		o.publish("net", "1.1.0", files{"main.tf": "# 1.1"})
		o.run(root, "get", "-update")
		wantError(t, o.verify(options, root), getter.ErrIntegrity,
			"1.1.0 is installed, but 1.0.0 is locked", "commit "+moved+" is installed, but commit "+locked+" is locked")
	})
}
