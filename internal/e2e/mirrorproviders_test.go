package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const mirroredDemo = "providers/" + demoProvider + "/"

func demoFor(t *testing.T, version, platform string) testprovider.Package {
	t.Helper()
	return testprovider.NewPackage(t, demoProvider, version, platform, nil)
}

// zipStates fails the test unless the provider zips of a JSON report have these states.
func (p *process) zipStates(want string) {
	p.t.Helper()
	var report struct {
		Zips []struct{ State string } `json:"provider_zips"`
	}
	must(p.t, json.Unmarshal(p.stdout.Bytes(), &report))
	if got := strings.NewReplacer("[", "", "{", "", "}", "", "]", "").Replace(fmt.Sprint(report.Zips)); got != want {
		p.t.Fatalf("modfetch %q found %q, want %q:\n%s", p.Args[1:], got, want, &p.stdout)
	}
}

// seedProviders is the operation that adds a version of a provider to a mirror, from the cache.
var seedProviders = operation{
	args: []string{"mirror", "seed", "mirror", "--providers", "ws"},
	prepare: func(p *project) {
		old, current := demoPackage(p.t, "1.0.0"), demoPackage(p.t, "2.0.0")
		p.serveProviders(old, current)
		p.lockProviders(old.Lock(), "ws")
		p.run(0, "mirror", "seed", "mirror", "--providers", "ws")
		p.lockProviders(current.Lock(), "ws")
		p.run(0, "tf", "--providers", "ws")
	},
	intact: func(p *project, _, after testserver.Files) {
		p.t.Helper()
		p.run(0, "mirror", "verify", "mirror", "--providers")
		// Each of these is written only after the one that it leads to.
		now, isComplete := p.outcome(), true
		for _, name := range []string{demoPackage(p.t, "2.0.0").ZipName(), "2.0.0.json", "index.json"} {
			name = "mirror/" + mirroredDemo + name
			isWritten := now[name] == after[name]
			if after[name] == "" || isWritten && !isComplete {
				p.t.Fatalf("%s is never written, or too early", name)
			}
			isComplete = isWritten
		}
	},
}

func TestToolsReadSeededProvidersAsTheyAre(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "tofu", "terraform")
	program, version := testprovider.RealProgram("archive")
	if program == "" && os.Getenv("CI") != "true" {
		t.Skip("conda-forge's terraform-provider-archive is not installed beside tofu")
	}
	pkg := testprovider.PackProgram(t, testprovider.Host+"/hashicorp/archive", version, program)
	config := fmt.Sprintf("terraform {\n  required_providers {\n    archive = { source = %q }\n  }\n}\n", pkg.Address)
	s := newSandbox(t)
	registry := s.serveProviders(pkg)
	s.write(testserver.Files{"root/main.tf": config, "root/.terraform.lock.hcl": pkg.Lock()})
	s.run(0, "mirror", "seed", "mirror", "--providers", "root")
	registry.Close()

	ca, proxy := testserver.NewCA(t), testserver.NewProxy(t)
	web := testserver.ServeDir(t, s.path("mirror"), testserver.Options{CA: ca})
	for kind, setting := range map[string]string{
		"filesystem_mirror": fmt.Sprintf("path = %q", s.path("mirror/providers")),
		"network_mirror":    fmt.Sprintf("url = %q", web.URL+"/providers/"),
	} {
		for _, tool := range []string{"tofu", "terraform"} {
			dir := testserver.Files{
				"main.tf": config, ".terraform.lock.hcl": pkg.Lock(),
				"cli.tfrc": fmt.Sprintf("provider_installation {\n  %s {\n    %s\n  }\n}\n", kind, setting),
			}.Write(t, t.TempDir())
			env := append(append(proxy.Vars(), ca.Vars()...), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=cli.tfrc")
			for _, args := range [][]string{{"init", "-lockfile=readonly"}, {"validate"}} {
				cmd := exec.CommandContext(t.Context(), tool, args...)
				cmd.Dir, cmd.Env = dir, s.home.Environ(env...)
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s %s with a %s: %v\n%s", tool, args[0], kind, err, out)
				}
			}
		}
	}
	if len(web.Requests()) == 0 || len(proxy.Requests()) > 0 {
		t.Errorf("the tools asked the mirror %v, and others %v", web.Requests(), proxy.Requests())
	}
}

func TestProvidersAreSeededInAnyOrderAndRepaired(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	old, linux, mac := demoFor(t, "1.0.0", "linux_amd64"), demoFor(t, "2.0.0", "linux_amd64"), demoFor(t, "2.0.0", "darwin_arm64")
	registry := s.serveProviders(old, linux, mac)
	s.lockProviders(old.Lock(old.H1), "old")
	s.lockProviders(linux.Lock(linux.H1, linux.ZH, mac.ZH), "new")
	run := func(code int, args string) *process {
		t.Helper()
		return s.run(code, append([]string{"mirror"}, strings.Fields(args+" --providers --json")...)...)
	}
	run(0, "seed m old --platform linux_amd64").zipStates("added")
	run(0, "seed m new --platform darwin_arm64").zipStates("added")
	run(3, "verify m new --platform linux_amd64").zipStates("present present missing")
	run(3, "verify m --platform darwin_arm64").zipStates("missing present present")
	run(0, "seed m new --platform darwin_arm64 --platform linux_amd64").zipStates("present added")
	run(0, "seed other --recursive --platform linux_amd64").zipStates("added added")
	run(0, "seed other new --platform darwin_arm64").zipStates("added")
	sound := testserver.ReadFiles(t, s.path("m"))
	s.wantFiles("other", sound)
	if sound[mirroredDemo+mac.ZipName()] != string(mac.Zip) || strings.Contains(fmt.Sprint(sound), testprovider.Signature) {
		t.Errorf("the mirror lacks the original zip file, or holds a secret: %q", sound)
	}

	// The byte is part of a time, which only the hash of the whole file covers.
	retimed := []byte(string(linux.Zip))
	retimed[10] ^= 1
	for _, damage := range []testserver.Files{
		{mirroredDemo + linux.ZipName(): string(retimed)},
		{mirroredDemo + linux.ZipName(): string(linux.Zip[:50])},
		{mirroredDemo + linux.ZipName(): string(mac.Zip[:50]), mirroredDemo + ".X." + linux.ZipName() + ".tmp": "of a killed seeder"},
		{mirroredDemo + "2.0.0.json": "{"},
		{mirroredDemo + "index.json": "{}"},
	} {
		damage.Write(t, s.path("m"))
		run(3, "verify m").says(`"damaged"`, "`modfetch mirror seed` with --providers")
		run(0, "seed m new --platform linux_amd64").zipStates("repaired")
		s.wantFiles("m", sound)
	}

	s.write(testserver.Files{"m/" + mirrorformat.CatalogName: strings.Replace(sound[mirrorformat.CatalogName], "1.0.0", "1.0.1", 1)})
	run(3, "verify m").says("does not match its checksum")
	run(0, "seed m --recursive --platform linux_amd64").says("was damaged, and now lists only")
	run(0, "seed m new --platform darwin_arm64").zipStates("repaired")
	s.wantFiles("m", sound)
	if n := registry.Downloads(); n != 3 {
		t.Errorf("%d downloads", n)
	}

	s.write(testserver.Files{"m/" + mirrorformat.CatalogName: `{"version": 2, "providers": {}}`})
	run(2, "seed m new").says("upgrade modfetch")
}

func TestMirrorIsNotTrustedAboutProviders(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	genuine, forged := demoPackage(t, "1.0.0"), demoFor(t, "1.0.0", testprovider.Platform)
	registry := s.serveProviders(forged)
	s.lockProviders(forged.Lock(), "forger")
	s.lockProviders(genuine.Lock(genuine.H1), "root")
	s.run(0, "mirror", "seed", "m", "--providers", "forger")
	before := testserver.ReadFiles(t, s.path("m"))
	s.run(3, "mirror", "seed", "m", "--providers", "root").says("root root", "which .terraform.lock.hcl lacks")
	s.wantFiles("m", before)

	// The forged lists say that the zip file has the genuine files.
	lie := []mirrorformat.ProviderZip{{Address: demoProvider, Version: "1.0.0", Platform: testprovider.Platform, Hashes: []string{genuine.H1, forged.ZH}}}
	must(t, mirrorformat.AddToLists(t.Context(), mirrorformat.Directory(s.path("m")), nil, lie))
	must(t, mirrorformat.AddToCatalog(t.Context(), mirrorformat.Directory(s.path("m")), lie))
	s.run(3, "mirror", "verify", "m", "--providers", "root")

	before.Write(t, s.path("m"))
	registry.Add(genuine)
	s.run(0, "mirror", "seed", "m", "--providers", "root").says("repaired", "had another package under this name")
	s.run(0, "mirror", "verify", "m", "--providers", "root")
	s.run(3, "mirror", "verify", "m", "--providers", "root", "forger").says("root forger")
}

func TestSeedingProvidersSaysWhatToMend(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	linux, mac := demoFor(t, "1.0.0", "linux_amd64"), demoFor(t, "1.0.0", "darwin_arm64")
	s.serveProviders(linux, mac)
	s.lockProviders(linux.Lock(linux.H1), "root")
	for _, command := range []string{"seed", "verify"} {
		s.run(2, "mirror", command, "m", "root", "--platform=linux_amd64").says("needs --providers")
		s.run(2, "mirror", command, "m", "root", "--providers", "--platform=linux/amd64").says("want one OS_ARCH")
	}
	s.run(4, "mirror", "seed", "m", "root", "--providers", "--tool=tofu", "--platform=darwin_arm64", "--platform=linux_amd64").
		says("`tofu providers lock -platform=darwin_arm64`", "1 added, 1 failed")

	s.write(testserver.Files{
		"unlocked/main.tf": "", "unit/.terraform.lock.hcl": linux.Lock(),
		"unused/main.tf": `module "m" { source = "git::https://git.example.test/m.git" }`, "unused/.terraform.lock.hcl": linux.Lock(),
	})
	seed := []string{"mirror", "seed", "m", "--providers", "--platform=linux_amd64"}
	s.run(0, append(seed, "unlocked", "unit")...).says("unlocked has no .terraform.lock.hcl", "1 present")
	s.run(0, append(seed, "--recursive")...).says("unused has no modfetch.lock.hcl")
	s.run(2, append(seed, "unused")...).says("modfetch.lock.hcl")
}

func TestProvidersExtendAMirrorOfModules(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	pkg := demoPackage(t, "1.0.0")
	registry := s.serveProviders(pkg)
	origin := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := origin.NewRepo("m.git")
	repo.Commit("main", testserver.Files{"main.tf": ""})
	s.write(testserver.Files{"main.tf": fmt.Sprintf(`module "m" { source = "git::%s" }`, repo.URL), ".terraform.lock.hcl": pkg.Lock()})
	s.run(0, "tf")
	s.run(0, "mirror", "seed", "m")
	before := testserver.ReadFiles(t, s.path("m"))
	s.run(3, "mirror", "verify", "m", ".", "--providers").says("1 missing")
	s.run(0, "mirror", "seed", "m", "--providers").says("1 archive", "1 provider zip")
	after := testserver.ReadFiles(t, s.path("m"))
	maps.DeleteFunc(after, func(name, _ string) bool { return strings.Contains(name, "providers") })
	if diff := before.Diff(after); diff != "" {
		t.Errorf("the other files changed:\n%s", diff)
	}
	origin.Close()
	registry.Close()
	s.run(0, "tf", "--providers", "--offline", "--mirror=m", "--cache-dir="+t.TempDir())
	s.wantDemo(".", "1.0.0")
}

func TestSeedersOfProvidersShareABucket(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		registry := f.serveProviders()
		var seeders []*process
		for _, version := range []string{"1.0.0", "2.0.0"} {
			linux, mac := demoFor(t, version, "linux_amd64"), demoFor(t, version, "darwin_arm64")
			f.lockProviders(linux.Lock(linux.ZH, mac.ZH), version)
			for _, pkg := range []testprovider.Package{linux, mac} {
				registry.Add(pkg)
				seeders = append(seeders, f.command("mirror", "seed", f.address, version, "--providers", "--platform", pkg.Platform).start())
			}
		}
		for _, seeder := range seeders {
			seeder.want(0)
		}
		registry.Close()
		f.run(0, "mirror", "verify", f.address, "--providers", "--json").zipStates("present present present present")
		f.server.Reset()
		f.run(0, "mirror", "seed", f.address, "--recursive", "--providers", "--platform=linux_amd64", "--json").zipStates("present present")
		if f.writes() > 0 {
			t.Errorf("a seed that adds nothing made %d writes", f.writes())
		}
	})
}
