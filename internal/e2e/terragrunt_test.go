package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// An estate is a workspace of Terragrunt units, with a git server. Any host name leads to a
// proxy, which knows only those that a test gives it.
type estate struct {
	*sandbox
	git   *testserver.GitServer
	proxy *testserver.Proxy
}

func newEstate(t *testing.T) *estate {
	t.Helper()
	e := &estate{sandbox: newSandbox(t), git: testserver.NewGitServer(t, testserver.GitOptions{}), proxy: testserver.NewProxy(t)}
	path := filepath.Dir(binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	e.env = append(e.proxy.Vars(), "no_proxy=127.0.0.1", "GIT_ALLOW_PROTOCOL=http", "PATH="+path, "MODFETCH_CACHE_DIR="+e.cache, "TG_TF_PATH=tofu")
	return e
}

// release commits files to a repository, and points a tag at them. It returns the repository's address.
func (e *estate) release(repo *testserver.Repo, tag string, files testserver.Files) string {
	repo.SetRef("refs/tags/"+tag, repo.Commit("main", files))
	return "git::" + e.git.RepoURL(filepath.Base(repo.Dir))
}

// terragrunt runs a command in all units, and returns the log.
func (e *estate) terragrunt(args ...string) string {
	e.t.Helper()
	cmd := exec.CommandContext(e.t.Context(), "terragrunt", append([]string{"run", "--all", "--non-interactive", "--no-color", "--"}, args...)...)
	cmd.Dir, cmd.Env = e.dir, e.home.Environ(e.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		e.t.Fatalf("terragrunt %s: %v\n%s", args, err, out)
	}
	return string(out)
}

// useStubTool has Terragrunt run a tool that does nothing.
func (e *estate) useStubTool() {
	testserver.Require(e.t, "terragrunt", "sh")
	dir := testserver.Files{"tofu": testserver.Exec("#!/bin/sh\necho 'OpenTofu v1.11.5'\n")}.Write(e.t, e.t.TempDir())
	e.env = append(e.env, "TG_TF_PATH="+filepath.Join(dir, "tofu"))
}

// find returns the one directory below a unit that has a file of this name, apart from installed modules.
func (e *estate) find(unit, name string) string {
	e.t.Helper()
	var found []string
	must(e.t, filepath.WalkDir(e.path(unit), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".terraform":
			return fs.SkipDir
		case entry.Name() == name:
			found = append(found, filepath.Dir(path))
		}
		return nil
	}))
	if len(found) != 1 {
		e.t.Fatalf("%s has %s in %q", unit, name, found)
	}
	return found[0]
}

// applied returns the output "v" in a unit's state.
func (e *estate) applied(unit string) string {
	e.t.Helper()
	var state struct {
		Outputs struct{ V struct{ Value string } }
	}
	must(e.t, json.Unmarshal([]byte(readText(e.t, filepath.Join(e.find(unit, "terraform.tfstate"), "terraform.tfstate"))), &state))
	return state.Outputs.V.Value
}

// describe returns where a unit was applied, the files and the modules that were used, and the output.
func (e *estate) describe(unit string) testserver.Files {
	dir := e.find(unit, "terraform.tfstate")
	files := testserver.ReadFiles(e.t, dir)
	maps.DeleteFunc(files, func(name, _ string) bool {
		return strings.HasPrefix(name, ".") || name == "terraform.tfstate" || name == "modfetch.lock.hcl"
	})
	var manifest struct {
		Modules []struct{ Key, Source, Version, Dir string }
	}
	if data, err := os.ReadFile(filepath.Join(dir, ".terraform/modules/modules.json")); err == nil {
		must(e.t, json.Unmarshal(data, &manifest))
	}
	for _, record := range manifest.Modules {
		if record.Key != "" {
			files["<module "+record.Key+">"] = fmt.Sprint(record)
		}
	}
	files["<directory>"], files["<output>"] = dir, e.applied(unit)
	return files
}

func unitFile(source string, more ...string) string {
	return fmt.Sprintf("terraform {\n  source = %q\n}\n%s", source, strings.Join(more, ""))
}

func outputBlock(template string) string {
	return "output \"v\" {\n  value = \"" + template + "\"\n}\n"
}

func zipOneFile(t *testing.T, name, text string) string {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	file, err := archive.Create(name)
	must(t, err)
	_, err = file.Write([]byte(text))
	must(t, err)
	must(t, archive.Close())
	return packed.String()
}

func wantNoRemoteDownload(t *testing.T, log string) {
	t.Helper()
	for line := range strings.Lines(log) {
		if strings.Contains(line, "Downloading") && strings.Contains(line, "://") {
			t.Errorf("something was downloaded: %s", line)
		}
	}
}

func TestUnitsAreWhatTerragruntMakes(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "terragrunt", "tofu")
	e := newEstate(t)
	leafRepo, infraRepo := e.git.NewRepo("leaf.git"), e.git.NewRepo("infra.git")
	leaf := e.release(leafRepo, "v1", testserver.Files{"main.tf": outputBlock("leaf 1")})
	e.release(leafRepo, "v2", testserver.Files{"main.tf": outputBlock("leaf 2")})
	infra := e.release(infraRepo, "v1", testserver.Files{
		"data.txt": "data",
		"modules/app/main.tf": `variable "ref" {}` + "\n" + moduleBlock("lib", "../lib") + moduleBlock("leaf", leaf+"?ref=${var.ref}") +
			outputBlock("${module.lib.v}, ${module.leaf.v}, ${module.own.v}, ${module.generated.v}"),
		"modules/app/own.tf":       moduleBlock("replaced", "./missing"),
		"modules/app/generated.tf": moduleBlock("replaced_too", "./missing"),
		"modules/app/backend.tf":   "# replaced\n",
		"modules/lib/main.tf":      outputBlock(`${file("${path.module}/../../data.txt")}`),
		"modules/plain/main.tf":    moduleBlock("leaf", leaf+"?ref=v1") + outputBlock("plain, ${module.leaf.v}"),
		"current":                  testserver.Link("modules"),
	})

	ca, registry := testserver.NewCA(t), testregistry.New(t, testregistry.Options{})
	registry.Add("acme/plain/null", "1.0.0", infra+"//modules/plain?ref=v1")
	registry.AddFiles(t, "acme/packed/null", "1.0.0", testserver.Files{"sub/main.tf": outputBlock("packed")})
	front := testserver.NewServer(t, registry.Config.Handler, testserver.Options{CA: ca})
	e.proxy.Route("registry.example.com", front.Host)
	e.env = append(append(e.env, ca.Vars()...), "TG_TF_DEFAULT_REGISTRY_HOST=registry.example.com",
		"TG_SOURCE_MAP=git::https://example.com/mapped.git="+infra+"?ref=v1")

	redirect := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", infra+"//modules/plain?ref=v1")
	}), testserver.Options{})

	e.write(testserver.Files{
		"redirect/terragrunt.hcl": unitFile(redirect.URL + "/plain/"),
		"packed/terragrunt.hcl":   unitFile("../shelf/packed.zip//sub"),
		"shelf/packed.zip":        zipOneFile(t, "sub/main.tf", moduleBlock("leaf", leaf+"?ref=v1")+outputBlock("zip, ${module.leaf.v}")),
		"root.hcl": `
remote_state {
  backend  = "local"
  config   = {}
  generate = { path = "backend.tf", if_exists = "overwrite" }
}
generate "call" {
  path      = "generated.tf"
  if_exists = "overwrite"
  contents  = <<END
` + moduleBlock("generated", leaf+"?ref=v1") + "END\n}\n",
		"git/terragrunt.hcl": unitFile(infra+"//modules/app?ref=v1",
			"include {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n", "inputs = { ref = \"v2\" }\n"),
		"git/own.tf":              moduleBlock("own", "./own"),
		"git/own/main.tf":         outputBlock("own"),
		"linked/terragrunt.hcl":   unitFile("git::https://example.com/mapped.git//current/plain?ref=v9", "download_dir = \"${get_terragrunt_dir()}/.downloads\"\n"),
		"registry/terragrunt.hcl": unitFile("tfr:///acme/plain/null?version=1.0.0"),
		"archive/terragrunt.hcl":  unitFile(registry.URL + "/archives/acme/packed/null/1.0.0.tar.gz//sub"),
		"local/terragrunt.hcl":    unitFile("../shelf//app"),
		"shelf/app/main.tf":       moduleBlock("lib", "../lib") + outputBlock("local, ${module.lib.v}"),
		"shelf/lib/main.tf":       moduleBlock("leaf", leaf+"?ref=v2") + outputBlock("${module.leaf.v}"),
		"none/terragrunt.hcl":     "",
		"none/main.tf":            moduleBlock("leaf", leaf+"?ref=v1") + outputBlock("none, ${module.leaf.v}"),
	})
	units := []string{"git", "linked", "registry", "archive", "redirect", "packed", "local", "none"}
	e.terragrunt("apply")
	want := map[string]testserver.Files{}
	for _, unit := range units {
		want[unit] = e.describe(unit)
		must(t, os.RemoveAll(e.path(unit+"/.terragrunt-cache")))
		must(t, os.RemoveAll(e.path(unit+"/.downloads")))
	}

	e.run(0, "tg", "-r")
	e.run(0, "verify", "-r")
	for _, unit := range units {
		must(t, os.RemoveAll(e.path(unit+"/.terragrunt-cache")))
	}
	e.release(leafRepo, "v1", testserver.Files{"main.tf": outputBlock("moved")})
	e.release(infraRepo, "v1", testserver.Files{"data.txt": "moved"})
	must(t, os.RemoveAll(e.cache))
	e.run(0, "tg", "-r", "--frozen")
	e.git.Close()
	front.Close()
	redirect.Close()
	registry.Close()
	wantNoRemoteDownload(t, e.terragrunt("apply"))

	e.run(0, "verify", "-r")
	again := e.run(0, "tg", "-r", "--frozen", "--offline")
	if out := again.stdout.String(); strings.Contains(out, "copied") || strings.Contains(out, "linked  ") || strings.Contains(again.stderr.String(), "warning") {
		t.Errorf("the second run changed something:\n%s%s", out, &again.stderr)
	}
	for _, unit := range units {
		if diff := want[unit].Diff(e.describe(unit)); diff != "" {
			t.Errorf("%s differs from what Terragrunt made:\n%s", unit, diff)
		}
	}
}

func TestTerragruntAcceptsEverySpellingOfASource(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.useStubTool()
	e.release(e.git.NewRepo("infra.git"), "v1", testserver.Files{"main.tf": "", "a b/main.tf": ""})
	for _, base := range []string{"https://github.com/acme/", "https://gitlab.com/acme/", "ssh://git@example.com/acme/"} {
		e.home.Config("url."+e.git.RepoURL("")+".insteadOf", base)
	}
	for i, source := range []string{
		"github.com/acme/infra?ref=v1",
		"https://github.com/acme/infra.git//a b?ref=v1&depth=1",
		"git::https://github.com/acme/infra.git//.",
		"gitlab.com/acme/infra//a b?ref=v1",
		"git@example.com:acme/infra.git//a b?ref=v1",
		"git::git@example.com:acme/infra.git?ref=v1",
	} {
		e.write(testserver.Files{fmt.Sprint("unit ", i, "/terragrunt.hcl"): unitFile(source)})
	}
	e.env = append(e.env, "TG_DOWNLOAD_DIR="+t.TempDir())
	e.run(0, "tg", "-r")
	e.git.Close()
	wantNoRemoteDownload(t, e.terragrunt("init"))
	e.run(0, "verify", "-r")
}

func TestVerifyShowsTerragruntsOwnDownloads(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.useStubTool()
	repo := e.git.NewRepo("infra.git")
	infra := e.release(repo, "v1", testserver.Files{"app/main.tf": "# 1", "other/main.tf": "# 1"})
	e.release(repo, "v2", testserver.Files{"app/main.tf": "# 2", "other/main.tf": "# 2", "other/new.tf": "# 2"})
	v1 := unitFile(infra + "//app?ref=v1")
	e.write(testserver.Files{"over/terragrunt.hcl": v1, "beside/terragrunt.hcl": v1, "still/terragrunt.hcl": v1})
	e.run(0, "tg", "-r").says("linked")
	state := filepath.Join(e.find("over", ".terragrunt-init-required"), "terraform.tfstate")
	must(t, os.WriteFile(state, []byte("state"), 0o600))

	// For Terragrunt these are another version of the source, and another source.
	e.write(testserver.Files{
		"over/terragrunt.hcl":   unitFile(infra + "//app?ref=v2"),
		"beside/terragrunt.hcl": unitFile(strings.Replace(infra, "127.0.0.1", "user@127.0.0.1", 1) + "//app?ref=v1"),
	})
	e.terragrunt("init")
	e.write(testserver.Files{"over/terragrunt.hcl": v1, "beside/terragrunt.hcl": v1})
	e.run(0, "verify", "still")
	e.run(3, "verify", "over").says("Terragrunt has downloaded the source")
	e.run(3, "verify", "beside").says("Terragrunt last worked in")

	e.run(0, "tg", "over", "still")
	e.run(0, "verify", "over", "still")
	if got := readText(t, state) + readText(t, filepath.Join(filepath.Dir(state), "main.tf")); got != "state# 1" {
		t.Errorf("after taking the directory back, it has %q", got)
	}
}

func TestTerragruntWritesOnlyInItsUnit(t *testing.T) {
	t.Parallel()
	for link, padding := range map[string]int{"auto": 501, "store": 0} {
		e := newEstate(t)
		e.useStubTool()
		repo := e.git.NewRepo("infra.git")
		files := testserver.Files{"README.md": "1", "modules/app/main.tf": "# 1", "modules/other/main.tf": "# 1", "modules/other/provider.tf": "# 1"}
		for i := range padding {
			files[fmt.Sprint("data/", i)] = "data"
		}
		infra := e.release(repo, "v1", files)
		e.release(repo, "v2", testserver.Files{"README.md": "2", "modules/app/main.tf": "# 2", "modules/other/main.tf": "# 2"})
		const generate = "generate \"p\" {\npath = \"provider.tf\"\nif_exists = \"overwrite\"\ncontents = \"\"\n}\n"
		v1 := unitFile(infra+"//modules/app?ref=v1", generate)
		e.write(testserver.Files{"ref/terragrunt.hcl": v1, "subdir/terragrunt.hcl": v1, "still/terragrunt.hcl": v1})
		e.run(0, "tg", "-r", "--link", link).says("linked")
		readme, err := filepath.Glob(e.path("still/.terragrunt-cache/*/.modfetch/*/README.md"))
		must(t, err)
		shared := filepath.Dir(readme[0]) + "/."
		before := testserver.ReadFiles(t, shared)

		e.write(testserver.Files{
			"ref/terragrunt.hcl":    unitFile(infra+"//modules/app?ref=v2", generate),
			"subdir/terragrunt.hcl": unitFile(infra+"//modules/other?ref=v1", generate),
		})
		e.terragrunt("init")
		if diff := before.Diff(testserver.ReadFiles(t, shared)); diff != "" || before["README.md"] != "1" {
			t.Errorf("with --link=%s the shared copy has changed: %s", link, diff)
		}
		e.run(0, "verify", "still")
		e.run(0, "tg", "-r", "--link", link)
		e.run(0, "verify", "-r")
	}
}

func TestSourceFilesReturnWhenTheUnitStopsOverwritingThem(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.useStubTool()
	want := testserver.Files{"main.tf": "# main", "provider.tf": "# provider", "sub/a.tf": "# a"}
	plain := unitFile(e.release(e.git.NewRepo("infra.git"), "v1", want) + "?ref=v1")
	e.write(testserver.Files{"u/terragrunt.hcl": plain})
	e.run(0, "tg", "u")
	dir := e.find("u", ".terragrunt-source-version")
	for _, runsFirst := range []bool{false, true} {
		e.write(testserver.Files{
			"u/terragrunt.hcl": plain + "generate \"p\" {\npath = \"provider.tf\"\nif_exists = \"overwrite\"\ncontents = \"\"\n}\n",
			"u/main.tf":        "# own", "u/own.tf": "# own", "u/sub/a.tf": "# own",
		})
		e.terragrunt("init")
		e.write(testserver.Files{"u/terragrunt.hcl": plain})
		for _, name := range []string{"main.tf", "own.tf", "sub"} {
			must(t, os.RemoveAll(e.path("u/"+name)))
		}
		if runsFirst {
			e.terragrunt("init")
		}
		e.run(0, "tg", "u")
		e.terragrunt("init")
		got := testserver.ReadFiles(t, dir)
		maps.DeleteFunc(got, func(name, _ string) bool { return !strings.HasSuffix(name, ".tf") })
		if diff := want.Diff(got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStackGeneratesTheArchivesOfItsUnits(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "terragrunt", "tofu")
	e := newEstate(t)
	leaf := e.release(e.git.NewRepo("leaf.git"), "v1", testserver.Files{"main.tf": outputBlock("leaf")})
	packed := func(word string) string {
		return zipOneFile(t, "sub/"+word+".tf", moduleBlock("leaf", leaf+"?ref=v1")+outputBlock(word+", ${module.leaf.v}"))
	}
	block := func(kind, name, source string) string {
		return fmt.Sprintf("%s %q {\nsource = %q\npath = %[2]q\n}\n", kind, name, source)
	}
	repo := e.git.NewRepo("catalog.git")
	catalog := e.release(repo, "v1", testserver.Files{
		"a/terragrunt.hcl": unitFile("./m.zip//sub"), "a/m.zip": packed("old"),
		"nested/terragrunt.stack.hcl": block("unit", "c", "../../../above"), "nested/m.zip": packed("nested"),
	})
	e.write(testserver.Files{
		"local/terragrunt.hcl": unitFile("./m.zip//sub"), "local/m.zip": packed("local"),
		"above/terragrunt.hcl": unitFile("../../m.zip//sub"),
		"live/terragrunt.stack.hcl": block("unit", "a", catalog+"//a?ref=v1") + block("unit", "b", "../local") +
			block("stack", "nested", catalog+"//nested?ref=v1"),
	})
	e.run(0, "lock", "live")
	e.run(0, "audit", "live")
	e.wantAbsent("live/.terragrunt-stack")
	e.run(0, "tg", "--frozen", "live")
	e.release(repo, "v1", testserver.Files{"a/m.zip": packed("new")})
	e.run(0, "tg", "--update=a", "live")
	e.run(0, "verify", "live")

	mirror, generated := filepath.Join(t.TempDir(), "mirror"), e.path("live/.terragrunt-stack")
	apply := func() {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "terragrunt", "run", "--all", "--no-stack-generate", "--non-interactive", "--", "apply")
		cmd.Dir, cmd.Env = e.path("live"), e.home.Environ(e.env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		for unit, word := range map[string]string{"a": "new", "b": "local", "nested": "nested"} {
			if got := e.applied("live/.terragrunt-stack/" + unit); got != word+", leaf" {
				t.Errorf("%s has applied %q", unit, got)
			}
		}
		e.run(0, "verify", "live")
	}
	apply()

	must(t, os.RemoveAll(generated))
	must(t, os.RemoveAll(e.cache))
	e.run(0, "mirror", "seed", mirror, "live")
	e.git.Close()
	must(t, os.RemoveAll(e.cache))
	e.run(0, "tg", "--frozen", "--offline", "--mirror", mirror, "live")
	apply()
}

func TestGeneratedArchiveKeepsAnEntryWithoutAChecksum(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.write(testserver.Files{
		"unit/terragrunt.hcl": unitFile("./m.zip"), "unit/m.zip": zipOneFile(t, "main.tf", outputBlock("old")),
		"live/terragrunt.stack.hcl": "unit \"a\" {\nsource = \"../unit\"\npath = \"a\"\n}\n",
	})
	// Outside a stack, the entry has no checksum.
	e.run(0, "lock", "unit")
	must(t, os.Rename(e.path("unit/modfetch.lock.hcl"), e.path("live/modfetch.lock.hcl")))
	must(t, os.RemoveAll(e.cache))
	e.run(0, "audit", "live")
	e.run(0, "tg", "--frozen", "live")
	e.run(0, "verify", "live")

	e.write(testserver.Files{"unit/m.zip": zipOneFile(t, "main.tf", outputBlock("new"))})
	e.run(4, "tg", "--frozen", "live")
	e.run(0, "tg", "live")
	e.run(0, "verify", "live")
}

func TestGeneratedArchivesMayShareAListOfChecksums(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	var list, stack strings.Builder
	for _, name := range []string{"a", "b"} {
		archive := zipOneFile(t, "main.tf", outputBlock(name))
		e.write(testserver.Files{
			name + "/terragrunt.hcl":   unitFile("./" + name + ".zip?checksum=file:" + filepath.ToSlash(e.path("SUMS"))),
			name + "/" + name + ".zip": archive,
		})
		fmt.Fprintf(&list, "%x  %s.zip\n", sha256.Sum256([]byte(archive)), name)
		fmt.Fprintf(&stack, "unit %q {\nsource = \"../%[1]s\"\npath = %[1]q\n}\n", name)
	}
	e.write(testserver.Files{"SUMS": list.String(), "live/terragrunt.stack.hcl": stack.String()})
	e.run(0, "tg", "live")
	e.run(0, "verify", "live")
}

func TestProvidersOfSourcesAndStacksAreMirroredAndKept(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	shipped, own := demoPackage(t, "1.0.0"), demoPackage(t, "2.0.0")
	registry := e.serveProviders(shipped, own)
	infra := e.release(e.git.NewRepo("infra.git"), "v1", testserver.Files{
		"app/main.tf": "", "app/.terraform.lock.hcl": shipped.Lock(),
		"unit/terragrunt.hcl": "", "unit/main.tf": "", "unit/.terraform.lock.hcl": own.Lock(),
	})
	e.write(testserver.Files{
		"unit/terragrunt.hcl":        unitFile(infra + "//app?ref=v1"),
		"stack/terragrunt.stack.hcl": fmt.Sprintf("unit \"a\" {\nsource = %q\npath = \"a\"\n}\n", infra+"//unit?ref=v1"),
	})
	e.run(0, "tg", "-r")
	key := e.run(0, "cache", "key", "-r").stdout.String()
	for _, dir := range []string{e.cache, e.path("unit/.terragrunt-cache"), e.path("stack/.terragrunt-stack")} {
		must(t, os.RemoveAll(dir))
	}
	if e.run(0, "cache", "key", "-r").stdout.String() != key {
		t.Error("the key depends on what has been fetched")
	}
	mirror := filepath.Join(t.TempDir(), "mirror")
	e.run(0, "mirror", "seed", mirror, "-r", "--providers")
	e.git.Close()
	registry.Close()
	must(t, os.RemoveAll(e.cache))
	e.run(0, "mirror", "verify", mirror, "-r", "--providers").says("2 provider zips")
	e.run(0, "tg", "-r", "--frozen", "--offline", "--mirror", mirror, "--providers").says("2 providers")
	e.run(0, "verify", "-r").says("2 providers: 2 as locked")

	// The second prune has only the cache to read the sources from.
	for range 2 {
		e.run(0, "cache", "prune", "--keep-locked", "-r")
		must(t, os.RemoveAll(e.path("unit/.terragrunt-cache")))
		must(t, os.RemoveAll(e.path("stack/.terragrunt-stack")))
	}
	e.run(0, "tg", "-r", "--frozen", "--offline", "--providers").says("2 providers")
	e.run(0, "cache", "prune", "--keep-locked", "unit")
	if kinds := e.cachedKinds(); !slices.Equal(kinds, []string{"provider", "snapshot"}) {
		t.Errorf("the cache has %q", kinds)
	}
}

func TestUnitsKeepTheirStateAndProvidersAcrossVersions(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "terragrunt", "tofu", "cp")
	e := newEstate(t)
	program, version := testprovider.RealProgram("archive")
	if program == "" && os.Getenv("CI") != "true" {
		t.Skip("conda-forge's terraform-provider-archive is not installed beside tofu")
	}
	pkg := testprovider.PackProgram(t, testprovider.Host+"/hashicorp/archive", version, program)
	registry := e.serveProviders(pkg)
	leafRepo, infraRepo := e.git.NewRepo("leaf.git"), e.git.NewRepo("infra.git")
	leaf := e.release(leafRepo, "v1", testserver.Files{"main.tf": outputBlock("leaf 1")})
	app := func(text string) testserver.Files {
		return testserver.Files{"README.md": text, "app/main.tf": moduleBlock("leaf", leaf+"?ref=v1") + outputBlock(text+", ${module.leaf.v}")}
	}
	source := e.release(infraRepo, "v1", app("app 1")) + "//app?ref=v1"
	e.write(testserver.Files{
		"hooked/terragrunt.hcl": fmt.Sprintf(`
terraform {
  source = %q
  before_hook "modules" {
    commands = ["init"]
    execute  = ["modfetch", "tf"]
  }
  before_hook "keep_lock" {
    commands = ["init"]
    execute  = ["cp", "modfetch.lock.hcl", get_terragrunt_dir()]
  }
}`, source),
	})
	e.terragrunt("apply")
	if got := e.applied("hooked"); got != "app 1, leaf 1" || !strings.Contains(readText(t, e.path("hooked/modfetch.lock.hcl")), "leaf.git") {
		t.Errorf("the hooks alone applied %q, or locked no module", got)
	}

	e.write(testserver.Files{
		// With a backend, the tool refuses to apply unless Terragrunt has run init.
		"plain/terragrunt.hcl":      unitFile(source),
		"plain/.terraform.lock.hcl": pkg.Lock(),
		"plain/settings.tf": "terraform {\n  backend \"local\" {}\n  required_providers {\n    archive = { source = \"" + pkg.Address + "\" }\n  }\n}\n" +
			"resource \"terraform_data\" \"kept\" {}\n",
	})
	wantApplied := func(want string) string {
		t.Helper()
		locked := readText(t, e.path("hooked/modfetch.lock.hcl"))
		e.git.Reset()
		registry.Reset()
		log := e.terragrunt("apply")
		if requests := slices.Concat(e.git.Requests(), registry.Requests(), e.proxy.Requests()); len(requests) > 0 {
			t.Errorf("Terragrunt made requests: %v", requests)
		}
		if plain, hooked := e.applied("plain"), e.applied("hooked"); plain != want || hooked != want {
			t.Errorf("applied %q and %q, want %q", plain, hooked, want)
		}
		if got := readText(t, e.path("hooked/modfetch.lock.hcl")); got != locked {
			t.Errorf("the hooks changed the lock file to:\n%s", got)
		}
		return log
	}
	e.run(0, "tg", "-r", "--providers")
	wantApplied("app 1, leaf 1")
	e.run(0, "tg", "-r", "--providers").says("1 provider")
	if _, err := os.Stat(filepath.Join(e.find("plain", "terraform.tfstate"), ".terragrunt-init-required")); err == nil {
		t.Error("a run that changed nothing asks for an init")
	}

	e.release(leafRepo, "v1", testserver.Files{"main.tf": moduleBlock("inner", "./inner") + outputBlock("${module.inner.v}"), "inner/main.tf": outputBlock("leaf 2")})
	e.release(infraRepo, "v1", app("app 2"))
	e.run(0, "tg", "-r", "--update=leaf")
	wantApplied("app 1, leaf 2")

	e.run(0, "tg", "-r", "--update=source")
	e.env = append(e.env, "MODFETCH_FROZEN=1")
	if log := wantApplied("app 2, leaf 2"); strings.Contains(log, "terraform_data.kept: Creating") {
		t.Errorf("the state was lost:\n%s", log)
	}
	e.run(0, "verify", "-r").says("1 provider: 1 as locked")
}
