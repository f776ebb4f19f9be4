package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	demoProvider = testprovider.Host + "/acme/demo"
	demoDir      = "terraform.d/plugins/" + demoProvider
)

func demoFiles(version string) testserver.Files {
	return testserver.Files{"terraform-provider-demo_v" + version: "version " + version, "docs/LICENSE": "none"}
}

func demoPackage(t *testing.T, version string) testprovider.Package {
	t.Helper()
	return testprovider.NewPackage(t, demoProvider, version, testprovider.Platform, demoFiles(version))
}

// serveProviders starts a registry, to which the binary's CLI configuration leads.
func (s *sandbox) serveProviders(packages ...testprovider.Package) *testprovider.Registry {
	registry := testprovider.New(s.t, testprovider.Options{ListsPlatforms: true}, packages...)
	s.configure(registry.CLIConfig())
	return registry
}

func (s *sandbox) configure(text string) {
	dir := testserver.Files{"cli.tfrc": text}.Write(s.t, s.t.TempDir())
	s.env = append(s.env, "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "cli.tfrc"))
}

// lockProviders gives each root that lock file.
func (s *sandbox) lockProviders(text string, roots ...string) {
	for _, root := range roots {
		s.write(testserver.Files{root + "/main.tf": "", root + "/.terraform.lock.hcl": text})
	}
}

func (s *sandbox) wantDemo(root, version string) {
	s.t.Helper()
	// This is how the tools hash a directory.
	hash, err := dirhash.HashDir(filepath.Dir(s.demoProgram(root, version)), "", dirhash.Hash1)
	if want := demoPackage(s.t, version).H1; hash != want {
		s.t.Fatalf("the provider in %s has the hash %s (%v), want %s", root, hash, err, want)
	}
}

func (s *sandbox) demoProgram(root, version string) string {
	return s.path(root + "/" + demoDir + "/" + version + "/" + testprovider.Platform + "/terraform-provider-demo_v" + version)
}

func (s *sandbox) shareDemo(a, b, version string) bool {
	first, _ := os.Stat(s.demoProgram(a, version))
	second, _ := os.Stat(s.demoProgram(b, version))
	return os.SameFile(first, second)
}

func (s *sandbox) wantAbsent(name string) {
	s.t.Helper()
	if _, err := os.Lstat(s.path(name)); err == nil {
		s.t.Fatalf("%s exists: %q", name, testserver.ReadFiles(s.t, s.path(name)))
	}
}

// says fails the test unless the process printed each of the texts.
func (p *process) says(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if printed := p.stdout.String() + p.stderr.String(); !strings.Contains(printed, text) {
			p.t.Fatalf("modfetch %q did not print %q:\n%s", p.Args[1:], text, printed)
		}
	}
	return p
}

// cachedKinds returns the kinds of item in the cache.
func (s *sandbox) cachedKinds() (kinds []string) {
	s.t.Helper()
	var report struct{ Items []struct{ Kind string } }
	must(s.t, json.Unmarshal(s.run(0, "cache", "list", "--json").stdout.Bytes(), &report))
	for _, item := range report.Items {
		kinds = append(kinds, item.Kind)
	}
	slices.Sort(kinds)
	return kinds
}

// updateProviders is the operation that moves a root to another version of its provider.
var updateProviders = operation{
	args: []string{"tf", "--providers", "ws"},
	prepare: func(p *project) {
		old, current := demoPackage(p.t, "1.0.0"), demoPackage(p.t, "2.0.0")
		p.serveProviders(old, current)
		p.lockProviders(old.Lock(), "ws")
		p.run(0, "tf", "--providers", "ws")
		p.lockProviders(current.Lock(), "ws")
	},
	intact: func(p *project, _, _ testserver.Files) {
		p.t.Helper()
		p.run(0, "cache", "verify")
		for _, version := range []string{"1.0.0", "2.0.0"} {
			entry := version + "/" + testprovider.Platform
			if _, err := os.Stat(p.path("ws/" + demoDir + "/" + entry)); err != nil {
				continue
			}
			p.wantDemo("ws", version)
			if !strings.Contains(readText(p.t, p.path("ws/"+demoDir+"/.gitignore")), entry) {
				p.t.Fatalf("%s is not recorded", entry)
			}
		}
	},
}

func TestInitAfterProvidersMakesNoRequest(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "tofu", "terraform", "env")
	program, version := testprovider.RealProgram("archive")
	if program == "" && os.Getenv("CI") != "true" {
		t.Skip("conda-forge's terraform-provider-archive is not installed beside tofu")
	}
	pkg := testprovider.PackProgram(t, testprovider.Host+"/hashicorp/archive", version, program)
	config := `terraform {
  required_providers {
    archive = { source = "` + pkg.Address + `" }
  }
}
resource "archive_file" "a" {
  type        = "zip"
  source_file = "main.tf"
  output_path = "out.zip"
}
`
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			s := newSandbox(t)
			registry, proxy := s.serveProviders(pkg), testserver.NewProxy(t)
			// The tool has no CLI configuration, and any request of its goes to the proxy.
			run := func(dir string, args ...string) string {
				t.Helper()
				cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
				cmd.Dir, cmd.Env = s.path(dir), s.home.Environ(append(proxy.Vars(), "CHECKPOINT_DISABLE=1", "TF_DATA_DIR=.data")...)
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", args, err, out)
				}
				return string(out)
			}
			s.env = append(s.env, "TF_DATA_DIR=.data", "MODFETCH_TOOL="+tool)
			s.write(testserver.Files{
				".gitignore": ".data\n*.tfstate\nout.zip\n",
				"a/main.tf":  config, "a/.terraform.lock.hcl": pkg.Lock(),
				"b/main.tf": config, "b/.terraform.lock.hcl": pkg.Lock(pkg.H1),
				"mac/main.tf": config, "mac/.terraform.lock.hcl": pkg.Lock(demoPackage(t, "1.0.0").H1, pkg.ZH),
			})
			run(".", "git", "init")
			run(".", "git", "add", ".")
			run(".", "git", "commit", "-m", "roots")

			s.run(0, "tf", "--providers", "--frozen", "a", "b", "mac").says("has no h1: hash", tool+" providers lock -platform=")
			// With -chdir the tool asks for versions, but downloads nothing.
			cliConfig := testserver.Files{"cli.tfrc": registry.CLIConfig()}.Write(t, t.TempDir())
			run(".", "env", "TF_CLI_CONFIG_FILE="+filepath.Join(cliConfig, "cli.tfrc"), tool, "-chdir=b", "init")
			registry.Close()
			s.run(0, "cache", "prune", "--max-size=1")
			pluginCache := t.TempDir()
			run("a", "env", "TF_PLUGIN_CACHE_DIR="+pluginCache, tool, "init")
			if added, _ := os.ReadDir(pluginCache); len(added) > 0 {
				t.Errorf("the plugin cache has got %v", added)
			}
			run("a", tool, "apply", "-auto-approve")
			must(t, os.RemoveAll(s.path("a/.data")))
			run("a", "env", "TF_PLUGIN_CACHE_DIR=terraform.d/plugins", tool, "init")
			must(t, os.RemoveAll(s.path("b/.data")))
			run(".", tool, "-chdir=b", "init", "-lockfile=readonly", "-plugin-dir=terraform.d/plugins")
			if status := run(".", "git", "status", "--porcelain", "--untracked-files=all"); status != "" {
				t.Errorf("git status:\n%s", status)
			}
			run("mac", tool, "init")
			s.run(0, "verify", "--recursive").says("3 providers: 3 as locked")
			if _, err := os.Stat(s.path("a/out.zip")); err != nil || registry.Downloads() != 1 || len(proxy.Requests()) > 0 {
				t.Errorf("%v, %d downloads, requests of the tool: %v", err, registry.Downloads(), proxy.Requests())
			}

			s.lockProviders("", "a")
			s.run(0, "tf", "--providers", "a")
			s.wantAbsent("a/terraform.d")
			s.wantAbsent("a/.data/providers/" + pkg.Address + "/" + version + "/" + testprovider.Platform)
		})
	}
}

func TestProvidersFollowTheLockAndSpareTheUsersFiles(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	v1, v2, v3 := demoPackage(t, "1.0.0"), demoPackage(t, "2.0.0"), demoPackage(t, "3.0.0")
	registry := s.serveProviders(v1, v2, v3)
	s.lockProviders(v1.Lock(), ".")
	s.run(0, "tf")
	s.wantAbsent("terraform.d")

	s.write(testserver.Files{"terraform.d/plugins/.gitignore": "mine"})
	demoFiles("3.0.0").Write(t, filepath.Dir(s.demoProgram(".", "3.0.0")))
	must(t, os.Chmod(s.demoProgram(".", "3.0.0"), 0o755))
	own := testserver.ReadFiles(t, s.path("terraform.d"))
	s.run(3, "verify", "--providers").says("not installed", "modfetch tf --providers")
	s.run(0, "tf", "--providers").says("linked", "1 provider: 1 fetched")
	s.env = append(s.env, "TF_PLUGIN_CACHE_DIR=terraform.d/plugins")
	must(t, os.RemoveAll(s.path(".terraform")))
	s.run(0, "tf", "--providers", "--tool=tofu")
	s.wantAbsent(".terraform")
	s.run(0, "tf", "--providers", "--json").says(`"placed": "kept"`, `"hash": "`+v1.H1)

	s.lockProviders(v2.Lock(), ".")
	s.run(0, "tf").says("still has " + demoProvider + " 1.0.0")
	s.run(3, "verify").says("1.0.0, which .terraform.lock.hcl does not name")
	s.run(0, "tf", "--providers").says("removed")
	s.wantDemo(".", "2.0.0")
	s.wantAbsent(demoDir + "/1.0.0")

	s.lockProviders(v3.Lock(v2.H1), ".")
	s.run(3, "tf", "--providers", "--force").says("modfetch did not put it there")
	s.lockProviders(v3.Lock(), ".")
	s.run(0, "tf", "--providers").says("kept")
	if now := testserver.ReadFiles(t, s.path("terraform.d")); !maps.Equal(own, now) || registry.Downloads() != 2 {
		t.Errorf("%d downloads; the user's files:\n%s", registry.Downloads(), own.Diff(now))
	}

	s.lockProviders(v1.Lock(), ".")
	s.write(testserver.Files{demoDir + "/.gitignore": "mine"})
	s.run(1, "tf", "--providers").says(".gitignore is yours")
}

func TestRootWithoutUsableHashGetsItsModules(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	pkg, other := demoPackage(t, "1.0.0"), testprovider.NewPackage(t, demoProvider, "1.0.0", "plan9_arm", nil)
	s.serveProviders(pkg, other)
	module := moduleBlock("m", testserver.NewFileServer(t, nil, testserver.Options{}).Put("m.tar", tarOf(t, numbered(1))))
	for root, test := range map[string]struct {
		lock         string
		code, frozen int
	}{
		"none":  {"", 0, 0},
		"other": {other.Lock(), 0, 4},
		"wrong": {pkg.Lock(demoPackage(t, "6.6.6").H1), 3, 3},
	} {
		if test.lock != "" {
			s.lockProviders(test.lock, root)
		}
		s.write(testserver.Files{root + "/main.tf": module})
		s.run(test.code, "tf", "--providers", "--tool=tofu", root).says("`tofu providers lock -platform=" + testprovider.Platform + "`")
		s.wantFiles(root+"/.terraform/modules/m", numbered(1))
		s.wantAbsent(root + "/terraform.d")
		s.run(test.frozen, "tf", "--providers", "--tool=tofu", "--frozen", root)
	}
}

func TestUnreadableLockOfProvidersFailsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	pkg := demoPackage(t, "1.0.0")
	s.serveProviders(pkg)
	s.lockProviders(pkg.Lock(), "sound", "merged")
	s.run(0, "tf", "--providers", "merged")
	s.lockProviders("<<<<<<< HEAD\n"+pkg.Lock(), "merged")

	key := s.run(0, "cache", "key", "--recursive").says("merged are left out: .terraform.lock.hcl:1").stdout.String()
	if want := s.run(0, "cache", "key", "sound").stdout.String(); key != want {
		t.Errorf("the key is %q, want %q", key, want)
	}
	s.run(0, "cache", "prune", "--keep-locked", "sound", "merged").says("merged are left out")
	if printed := s.run(0, "tf", "merged").stderr.String(); strings.Contains(printed, "no longer locked") {
		t.Errorf("tf cannot know that:\n%s", printed)
	}
	s.run(2, "tf", "--providers", "merged").says(".terraform.lock.hcl:1")
	s.wantDemo("merged", "1.0.0")
}

func TestLockThatNamesNoProviderIsNotPassedInSilence(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.lockProviders("", "empty")
	s.lockProviders(strings.ReplaceAll("# A heading.\n"+demoPackage(t, "1.0.0").Lock(), "\n", "\r"), "cr")
	for _, command := range [][]string{{"tf"}, {"verify"}, {"mirror", "seed", "m"}, {"mirror", "verify", "m"}} {
		s.run(0, append(command, "--providers", "empty")...).says("names nothing")
		s.run(2, append(command, "--providers", "cr")...).says("end in CR alone")
	}
}

func TestVerifyPassesOverALockWithoutARoot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	pkg := demoPackage(t, "1.0.0")
	s.serveProviders(pkg)
	s.lockProviders(pkg.Lock(), "root")
	s.write(testserver.Files{"unit/terragrunt.hcl": "", "unit/.terraform.lock.hcl": pkg.Lock()})
	s.run(3, "verify", "--providers", "--recursive").says("not installed")
	s.run(0, "tf", "--providers", "--recursive")
	s.run(0, "verify", "--providers", "--recursive").says("1 provider: 1 as locked")
}

func TestEditedProviderIsNoticedEverywhere(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	registry := s.serveProviders(demoPackage(t, "1.0.0"))
	s.lockProviders(demoPackage(t, "1.0.0").Lock(), "a", "b", "c", "copy")
	s.run(0, "tf", "--providers", "a", "b", "copy")
	s.run(0, "tf", "--providers", "--link=copy", "copy").says("copied")
	if !s.shareDemo("a", "b", "1.0.0") || s.shareDemo("a", "copy", "1.0.0") {
		t.Fatal("a and b must share a file, and copy have its own")
	}
	edit := func() {
		must(t, os.Chmod(s.demoProgram("a", "1.0.0"), 0o755))
		must(t, os.WriteFile(s.demoProgram("a", "1.0.0"), []byte("edited"), 0))
	}
	edit()
	s.run(3, "verify", "b").says("which .terraform.lock.hcl lacks")
	s.run(0, "verify", "copy")
	s.run(0, "tf", "--providers", "--offline", "c")
	s.wantDemo("c", "1.0.0")
	s.run(0, "tf", "--providers", "--offline", "a", "b").says("did not match")
	s.run(0, "verify", "a", "b")

	edit()
	s.run(3, "cache", "verify").says("damaged")
	if kinds := s.cachedKinds(); !slices.Equal(kinds, []string{"provider"}) || registry.Downloads() != 1 {
		t.Errorf("the cache has %q after %d downloads", kinds, registry.Downloads())
	}
}

func TestCacheOfProvidersIsPrunedForSaving(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	v1, v2 := demoPackage(t, "1.0.0"), demoPackage(t, "2.0.0")
	registry := s.serveProviders(v1, v2)
	s.lockProviders(v1.Lock(), "old")
	s.lockProviders(v2.Lock(), "envs/a", "envs/b")
	s.run(0, "tf", "--providers", "--recursive")
	registry.Close()
	wantKinds := func(want ...string) {
		t.Helper()
		if kinds := s.cachedKinds(); !slices.Equal(kinds, want) {
			t.Fatalf("the cache has %q, want %q", kinds, want)
		}
	}
	wantKinds("provider", "provider", "unpacked", "unpacked")
	key := func(args ...string) string {
		return s.run(0, append([]string{"cache", "key"}, args...)...).stdout.String()
	}
	if key("envs/a") != key("--recursive", "envs") || key("envs/a") == key("old") {
		t.Error("the key must follow what is locked")
	}

	s.run(0, "cache", "prune", "--older-than=1h")
	s.run(0, "cache", "prune", "--keep-locked", "--recursive", "envs")
	wantKinds("provider")
	s.wantDemo("old", "1.0.0")
	saved := filepath.Join(t.TempDir(), "restored")
	must(t, os.CopyFS(saved, os.DirFS(s.cache)))
	s.cache = saved
	s.lockProviders(v2.Lock(), "new", "bounded")
	s.run(0, "tf", "--providers", "new")
	s.wantDemo("new", "2.0.0")
	wantKinds("provider", "unpacked")

	s.run(0, "tf", "--providers", "--cache-max-size=1", "bounded")
	s.wantDemo("bounded", "2.0.0")
	if left := testserver.ReadFiles(t, filepath.Join(s.cache, "v1", "providers")); len(left) > 0 {
		t.Errorf("the cache still has %q", left)
	}
	s.run(0, "tf", "--providers", "--offline", "bounded")
	must(t, os.RemoveAll(s.path("new/terraform.d")))
	s.run(1, "tf", "--providers", "--offline", "new").says("--offline lacks 1 source", demoProvider+" 2.0.0")
}

func TestProvidersComeFromMirrorsFirstAndAreChecked(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	pkg := demoPackage(t, "1.0.0")
	registry := s.serveProviders(pkg)
	s.lockProviders(pkg.Lock(), ".")
	name := "providers/" + demoProvider + "/" + pkg.ZipName()
	mirrorOf := func(files testserver.Files) string {
		return "--mirror=" + testserver.NewFileServer(t, files, testserver.Options{}).URL
	}
	empty, forged := mirrorOf(nil), mirrorOf(testserver.Files{name: string(demoPackage(t, "6.6.6").Zip)})
	s.run(1, "tf", "--providers", "--offline", empty).says("--offline lacks 1 source")
	s.run(3, "tf", "--providers", "--offline", forged).says("which .terraform.lock.hcl lacks")
	s.wantAbsent("terraform.d")
	s.run(0, "tf", "--providers", "--json", empty, forged, mirrorOf(testserver.Files{name: string(pkg.Zip)})).says(`"from": "mirror"`, "warning:")
	s.wantDemo(".", "1.0.0")
	if requests := registry.Requests(); len(requests) > 0 {
		t.Errorf("the registry was asked: %v", requests)
	}
}

func TestLockOfTheOtherToolIsNamed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	pkg := testprovider.NewPackage(t, registry.OpenTofuHost+"/acme/demo", "1.0.0", testprovider.Platform, nil)
	s.configure(testprovider.New(t, testprovider.Options{}, pkg).CLIConfig(registry.OpenTofuHost))
	s.lockProviders(pkg.Lock(), ".")
	s.run(0, "tf", "--providers", "--tool=terraform").says("which terraform uses only where", "`terraform providers lock")
	if printed := s.run(0, "tf", "--providers").stderr.String(); strings.Contains(printed, "warning") {
		t.Errorf("printed:\n%s", printed)
	}
}

func TestSettingsThatHideProvidersAreNamed(t *testing.T) {
	t.Parallel()
	const ours = "filesystem_mirror { path = \"./terraform.d/plugins\" }\n"
	for name, test := range map[string]struct{ methods, env, want string }{
		"none":       {},
		"block":      {methods: "direct {}", want: `add filesystem_mirror { path = "terraform.d/plugins" }`},
		"ours first": {methods: ours + "direct {}", want: "still ask the other methods"},
		"with flag":  {methods: "direct {}", env: "TF_CLI_ARGS_init=-plugin-dir=terraform.d/plugins"},
		"other flag": {env: "TF_CLI_ARGS_init=-plugin-dir=vendor", want: "add -plugin-dir=terraform.d/plugins"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			registry := s.serveProviders(demoPackage(t, "1.0.0"))
			if test.methods != "" {
				s.configure(registry.CLIConfig() + "provider_installation {\n" + test.methods + "\n}\n")
			}
			s.env = append(s.env, strings.Fields(test.env)...)
			s.lockProviders(demoPackage(t, "1.0.0").Lock(), "a", "b")
			printed := s.run(0, "tf", "--providers", "a", "b").says(test.want).stderr.String()
			if strings.Count(printed, "warning:") != min(len(test.want), 1) {
				t.Errorf("printed:\n%s", printed)
			}
		})
	}
}
