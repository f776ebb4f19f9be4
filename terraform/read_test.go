package terraform_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform"
)

func computed(source string) string { return "\nmodule \"m\" {\n  source = " + source + "\n}\n" }

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	doubling, growing, chain := files{"main.tf": call("a", "./0"), "20/main.tf": ""}, "locals {\n l0 = \"ab\"\n", "locals {\n l0 = \"./a\"\n"
	for i := range 20 {
		doubling[fmt.Sprint(i, "/main.tf")] = call("a", fmt.Sprint("../", i+1)) + call("b", fmt.Sprint("../", i+1))
	}
	for i := range 2000 {
		chain += fmt.Sprintf(" l%d = local.l%d\n", i+1, i)
	}
	for i := range 60 {
		growing += fmt.Sprintf(" l%d = \"${local.l%d}${local.l%[2]d}\"\n", i+1, i)
	}
	secret := filepath.ToSlash(files{"key": "./x"}.Write(t, t.TempDir()))
	bad := w.publish("bad", "1.0.0", files{
		"escape/main.tf": call("out", "../.."),
		"home/main.tf":   call("out", "../../../../a"),
		"lister/main.tf": computed(`one(fileset(path.module, "../../../../*"))`),
		"tilde/main.tf":  computed(`file("~/key")`),
		"disk/main.tf":   call("disk", secret),
		"reader/main.tf": computed(`file("` + secret + `/key")`),
		"trying/main.tf": computed(`try(file("` + secret + `/key"), "../escape")`),
		"loop/main.tf":   call("again", "registry.example.test/acme/bad/aws//loop"),
		"syntax/main.tf": "\n\nmodule \"m\" {\n",
	})
	for name, c := range map[string]struct {
		files files
		kind  error
		texts []string
	}{
		"no value":         {files{"main.tf": computed("var.x"), "v.tf": `variable "x" {}`}, getter.ErrInvalid, []string{`main.tf:2: module "m"`, "main.tf:3: var.x has no value", "Var x="}},
		"resource":         {files{"main.tf": computed("local.a"), "l.tf": "locals {\n a = aws_vpc.main.id\n}"}, getter.ErrInvalid, []string{"l.tf:2: aws_vpc.main is not known"}},
		"undeclared":       {files{"main.tf": computed("local.a")}, getter.ErrInvalid, []string{"local.a is not declared"}},
		"try of unknown":   {files{"main.tf": computed(`try(each.key, "./a")`)}, getter.ErrInvalid, []string{"each.key is not known"}},
		"try of a lack":    {files{"main.tf": computed(`try(uuid(), "./a")`)}, getter.ErrInvalid, []string{"function that modfetch lacks"}},
		"sensitive":        {files{"main.tf": computed("var.x") + "variable \"x\" {\n sensitive = true\n default = \"./a\"\n}"}, getter.ErrInvalid, []string{"sensitive"}},
		"local cycle":      {files{"main.tf": computed("local.a") + "locals {\n a = local.b\n b = local.a\n}"}, getter.ErrInvalid, []string{"depends on itself"}},
		"not text":         {files{"main.tf": computed("[]")}, getter.ErrInvalid, []string{"string required"}},
		"bad tfvars":       {files{"main.tf": computed("var.x") + `variable "x" {}`, "terraform.tfvars": "\nx = y"}, getter.ErrInvalid, []string{"terraform.tfvars:2"}},
		"no source":        {files{"main.tf": `module "m" {}`}, getter.ErrInvalid, []string{"main.tf:1", "has no source"}},
		"twice":            {files{"a.tf": call("m", "./a"), "b.tf": call("m", "./a")}, getter.ErrInvalid, []string{"b.tf:1", "already defined at a.tf:1"}},
		"lone override":    {files{"override.tf": call("m", "./a")}, getter.ErrInvalid, []string{"no module \"m\" to override"}},
		"path as name":     {files{"main.tf": call("../../x", bad)}, getter.ErrInvalid, []string{"cannot name a module"}},
		"capital":          {files{"main.tf": `Module "m" {}`}, getter.ErrInvalid, []string{"lower case"}},
		"UTF-16":           {files{"main.tf": "\xff\xfem\x00o\x00"}, getter.ErrInvalid, []string{"main.tf", "UTF-8"}},
		"CR":               {files{"main.tf": "# mine\rmodule \"m\" {}\r"}, getter.ErrInvalid, []string{"main.tf", "carriage return"}},
		"version in git":   {files{"main.tf": call("m", "git::https://example.test/a.git?version=1")}, getter.ErrInvalid, []string{"no version in a git address"}},
		"version on path":  {files{"main.tf": call("m", "./a", `version = "1"`)}, getter.ErrInvalid, []string{"only a registry module"}},
		"version in text":  {files{"main.tf": call("m", "acme/net/aws?version=1")}, getter.ErrInvalid, []string{"argument of its own"}},
		"no dot":           {files{"main.tf": call("m", "modules/a")}, getter.ErrInvalid, []string{"./modules/a"}},
		"all at once":      {files{"main.tf": call("a", "./a") + call("b", "./b")}, getter.ErrNotFound, []string{"directory a does", "directory b does"}},
		"manifest's name":  {files{"main.tf": call("modules", "./a"), "a/main.tf": call("json", bad)}, getter.ErrInvalid, []string{"place of modules.json"}},
		"not installed":    {files{"main.tf": call("m", "./.terraform/modules/lib/net")}, getter.ErrNotFound, []string{"no call installs a package"}},
		"into the root":    {files{"main.tf": call("m", bad+"//home"), "a/main.tf": ""}, getter.ErrInvalid, []string{"leads out of the calling module's package"}},
		"lists the disk":   {files{"main.tf": call("m", bad+"//lister")}, getter.ErrInvalid, []string{"outside the module's package"}},
		"reads the home":   {files{"main.tf": call("m", bad+"//tilde")}, getter.ErrInvalid, []string{"outside the module's package"}},
		"own template":     {files{"main.tf": computed(`templatefile("t", {})`), "t": `${templatefile("t", {})}`}, getter.ErrInvalid, []string{"too deeply"}},
		"lack in template": {files{"main.tf": computed(`try(templatefile("t", {}), "./a")`), "t": `${uuid()}`}, getter.ErrInvalid, []string{"modfetch lacks"}},
		"quoted secret":    {files{"main.tf": computed("file(var.x)") + "variable \"x\" {\n sensitive = true\n default = \"s\"\n}"}, getter.ErrInvalid, []string{"are left out"}},
		"URL as backend":   {files{"main.tf": call("m", "localterraform.com/a/b/c") + "terraform {\n cloud { hostname = \"https://a.test\" }\n}"}, getter.ErrInvalid, []string{"no scheme"}},
		"cycle":            {files{"main.tf": call("a", "./a"), "a/main.tf": call("up", "../")}, getter.ErrInvalid, []string{"a/main.tf:1", "cycle: the root -> a -> a.up"}},
		"remote cycle":     {files{"main.tf": call("m", bad+"//loop")}, getter.ErrInvalid, []string{"cycle: m -> m.again"}},
		"computed cycle":   {files{"main.tf": computed(`lower("./")`)}, getter.ErrLimit, []string{"more than 64 deep", "cycle"}},
		"link loop":        {files{"main.tf": call("m", "./a"), "a": testserver.Link("a")}, getter.ErrInvalid, []string{"loop of symbolic links"}},
		"many calls":       {doubling, getter.ErrLimit, []string{"more than 10000 calls"}},
		"large value":      {files{"main.tf": computed("local.l60") + growing + "}"}, getter.ErrLimit, []string{"larger than 16 MiB"}},
		"long chain":       {files{"main.tf": computed("local.l2000") + chain + "}"}, getter.ErrLimit, []string{"in a chain"}},
		"large file":       {files{"main.tf": strings.Repeat("\n", 17<<20)}, getter.ErrLimit, []string{"main.tf", "16 MiB"}},
		"out of package":   {files{"main.tf": call("m", bad+"//escape")}, getter.ErrInvalid, []string{"leads out of the calling module's package"}},
		"names the disk":   {files{"main.tf": call("m", bad+"//disk")}, getter.ErrIntegrity, []string{"on this machine"}},
		"reads the disk":   {files{"main.tf": call("m", bad+"//reader")}, getter.ErrInvalid, []string{"outside the module's package"}},
		"tries the disk":   {files{"main.tf": call("m", bad+"//trying")}, getter.ErrInvalid, []string{"cannot be evaluated"}},
		"remote syntax":    {files{"main.tf": call("m", bad+"//syntax")}, getter.ErrInvalid, []string{".terraform/modules/m/syntax/main.tf:3"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := c.files.Write(t, t.TempDir())
			wantError(t, w.try(none, root).Err, c.kind, c.texts...)
			if exists(root, ".terraform/modules/modules.json") || exists(root, lock.FileName) {
				t.Error("the root was written to")
			}
		})
	}
}

func TestEvaluatesOnlyWhatIsNeeded(t *testing.T) {
	t.Setenv("TF_VAR_list", `["./a"]`)
	t.Setenv("TF_VAR_weak", "./nowhere")
	w := newWorld(t)
	for name, config := range map[string]files{
		"part of an object": {"main.tf": computed("local.o.a") + "locals {\n o = { a = \"./a\", b = aws_vpc.main.id }\n}"},
		"one branch":        {"main.tf": computed(`true ? "./a" : var.x`) + `variable "x" {}`},
		"environment":       {"main.tf": computed("var.list[0]") + `variable "list" { type = list(string) }`},
		"file over it":      {"main.tf": computed("var.weak") + `variable "weak" {}`, "terraform.tfvars.json": "\ufeff" + `{"weak": "./a"}`},
		"not nullable":      {"main.tf": computed("var.x") + "variable \"x\" {\n nullable = false\n default = \"./a\"\n}", "terraform.tfvars": "x = null"},
		"overridden":        {"main.tf": computed("var.x") + `variable "x" { default = "./b" }`, "override.tf": `variable "x" { default = "./a" }`},
		"workspace":         {"main.tf": computed(`"./${terraform.workspace}"`), ".terraform/environment": "a"},
		"JSON":              {"main.tf.json": `{"m\u006fdule": {"m": {"source": "./${lower(local.a)}"}}, "locals": {"a": "A"}}`},
		"BOM and CRLF":      {"main.tf": "\ufeffmodule m {\r\n source = \"./a\"\r\n}\r\n"},
		"unrelated mistake": {"main.tf": call("m", "./a"), "next.tf": "future syntax (", "terraform.tfvars": "("},
	} {
		config["a/main.tf"] = ""
		root := config.Write(t, t.TempDir())
		if err := failure(w.try(none, root)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := records(t, root)["m"].Dir; got != "a" || exists(root, lock.FileName) {
			t.Errorf("%s: got %q, or a lock file without packages", name, got)
		}
	}
}

func TestRootBehindALink(t *testing.T) {
	t.Parallel()
	dir := files{
		"real/deep/root/main.tf": call("m", "../lib"), "real/deep/lib/main.tf": call("right", "./sub"), "real/deep/lib/sub/main.tf": "",
		"lib/main.tf": call("wrong", "./nowhere"), "root": testserver.Link("real/deep/root"),
	}.Write(t, t.TempDir())
	reports := newWorld(t).install(none, filepath.Join(dir, "root"), filepath.Join(dir, "real/deep/root"))
	if len(reports) != 1 || byKey(reports[0].Calls)["m.right"].Dir != "../lib/sub" {
		t.Errorf("got %+v", reports)
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	client, dir := newWorld(t).client(), files{"a/main.tf": "", "b/main.tf": ""}.Write(t, t.TempDir())
	for text, options := range map[string]terraform.Options{
		"not a tool":    {Tool: "pulumi"},
		"NAME=VALUE":    {Variables: []terraform.Variable{terraform.Var("x")}},
		"absent.tfvars": {Variables: []terraform.Variable{terraform.VarFile("absent.tfvars")}},
		"pattern":       {Private: []string{"["}},
		"would both be": {DataDir: t.TempDir()},
	} {
		_, err := terraform.Install(t.Context(), client, options, filepath.Join(dir, "a"), filepath.Join(dir, "b"))
		wantError(t, err, getter.ErrInvalid, text)
	}
}

func TestDetectsTheTool(t *testing.T) {
	w := newWorld(t)
	w.publish("net", "1.0.0", files{"main.tf": ""})
	main := call("net", "acme/net/aws")
	locked := func(tool terraform.Tool) string {
		root := files{"main.tf": main}.Write(t, t.TempDir())
		w.install(terraform.Options{Tool: tool}, root)
		return read(t, root, lock.FileName)
	}
	const header = "# This file is maintained automatically by \"terraform init\".\n"
	for name, c := range map[string]struct {
		files            files
		path, terragrunt string
		want             terraform.Tool
	}{
		"nothing":          {},
		"both installed":   {path: "terraform tofu"},
		"one installed":    {path: "tofu", want: terraform.OpenTofu},
		"tofu file":        {files: files{"root/a.tofu": ""}, path: "terraform", want: terraform.OpenTofu},
		"provider lock":    {files: files{"root/.terraform.lock.hcl": header}, path: "tofu", want: terraform.Terraform},
		"migrated":         {files: files{"root/.terraform.lock.hcl": header + `provider "registry.opentofu.org/a/b" {}`}, want: terraform.OpenTofu},
		"version file":     {files: files{".terraform-version": "1.9"}, path: "tofu", want: terraform.Terraform},
		"tool versions":    {files: files{".terraform-version": "", "root/.tool-versions": "go 1\r\nopentofu 1\r\n"}, want: terraform.OpenTofu},
		"tofu's lock":      {files: files{"root/" + lock.FileName: locked(terraform.OpenTofu)}, path: "terraform", want: terraform.OpenTofu},
		"terraform's lock": {files: files{"root/" + lock.FileName: locked(terraform.Terraform)}, want: terraform.Terraform},
		"terragrunt":       {files: files{".terraform-version": ""}, terragrunt: "/bin/tofu", want: terraform.OpenTofu},
	} {
		t.Run(name, func(t *testing.T) {
			programs := files{}
			for program := range strings.FieldsSeq(c.path) {
				if runtime.GOOS == "windows" {
					program += ".exe"
				}
				programs[program] = testserver.Exec("")
			}
			t.Setenv("PATH", programs.Write(t, t.TempDir()))
			t.Setenv("TG_CTX_TF_PATH", c.terragrunt)
			dir := c.files.Write(t, files{"root/main.tf": main}.Write(t, t.TempDir()))
			report := w.try(none, filepath.Join(dir, "root"))
			if c.want == "" {
				wantError(t, report.Err, getter.ErrInvalid, "Tool tofu")
			} else if report.Tool != c.want || failure(report) != nil {
				t.Errorf("got %q, %v", report.Tool, failure(report))
			}
		})
	}
}

func TestUnknownToolMattersOnlyForCalls(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	w := newWorld(t)
	root := files{"main.tf": call("a", "./lib") + call("b", "./lib"), "lib/versions.tf": "terraform {}", "lib/versions.tofu": "terraform {}"}.Write(t, t.TempDir())
	w.install(none, root)
	err := w.try(none, files{"lib/versions.tofu": call("c", "./c")}.Write(t, root)).Err
	if wantError(t, err, getter.ErrInvalid, "Tool tofu"); strings.Count(fmt.Sprint(err), "nothing tells") != 1 {
		t.Errorf("once is enough: %v", err)
	}
}

func TestFindRoots(t *testing.T) {
	t.Parallel()
	dir := files{
		"envs/prod/main.tf": call("a", "../../lib/a") + call("b", "../base"), "envs/dev/main.tofu": computed("local.a") + `locals { a = "../../lib/b" }`,
		"envs/base/main.tf": "terraform {\n backend \"local\" {}\n}", "envs/broken/main.tf": `module "a" {`,
		"lib/a/main.tf": "", "lib/b/main.tf": "", "modules/unused/main.tf": "", "envs/prod/tests/setup/main.tf": "",
		"modules/used/main.tf": "", "modules/used/.terraform.lock.hcl": "",
		"envs/prod/.terraform/modules/a/main.tf": "", "node_modules/a/main.tf": "", "docs/README": "", "link": testserver.Link("envs"),
	}.Write(t, t.TempDir())
	var want []string
	for _, name := range []string{"envs/base", "envs/broken", "envs/dev", "envs/prod", "modules/used"} {
		want = append(want, filepath.Join(dir, name))
	}
	if got, err := terraform.FindRoots(dir); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := terraform.FindRoots(filepath.Join(dir, "absent"))
	wantError(t, err, getter.ErrInvalid, "absent")
}

func TestVerifyOverlooksTheMistakesThatInstallDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	long := strings.Repeat("# A comment.\n", 1000)
	address := w.publish("mistaken", "1.0.0", files{"main.tf": long + call("sub", "./sub") + output("1 +"), "sub/main.tf": ""})
	root := files{"main.tf": call("m", address)}.Write(t, t.TempDir())
	options := terraform.Options{Tool: terraform.OpenTofu}
	w.install(options, root)
	if err := w.verify(options, root); err != nil {
		t.Error(err)
	}
}
