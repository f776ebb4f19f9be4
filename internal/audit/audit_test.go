package audit_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/hg"
	web "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/audit"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/terraform"
)

type files = testserver.Files

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

var forTofu = terraform.Options{Tool: terraform.OpenTofu}

type world struct {
	*testing.T
	server  *testserver.GitServer
	modules *testregistry.Registry
	options modfetch.Options
	client  *modfetch.Client
}

func newWorld(t *testing.T) world {
	testserver.Require(t, "git")
	w := world{T: t, server: testserver.NewGitServer(t, testserver.GitOptions{}), modules: testregistry.New(t, testregistry.Options{})}
	w.options = modfetch.Options{CacheDir: t.TempDir(), Attempts: 1, Policy: &modfetch.Policy{}, Getters: map[string]getter.Getter{
		"git": git.New(git.Options{}), "hg": hg.New(), "registry": registry.New(registry.Options{ConfigFiles: []string{w.modules.ConfigFile(t)}}),
	}}
	var err error
	if w.client, err = modfetch.New(w.options); err != nil {
		t.Fatal(err)
	}
	return w
}

// entry fetches a request, which warms the cache.
func (w world) entry(request modfetch.Request) lock.Entry {
	w.Helper()
	request.Dest = filepath.Join(w.TempDir(), "out")
	results, err := w.client.Fetch(w.Context(), request)
	if err != nil {
		w.Fatal(err)
	}
	return results[0].Entry
}

func (w world) writeLock(dir string, entries ...lock.Entry) {
	w.Helper()
	if err := os.WriteFile(filepath.Join(dir, lock.FileName), lock.New(entries...).Bytes(), 0o666); err != nil {
		w.Fatal(err)
	}
}

func (w world) audit(dirs inventory.Dirs) []*audit.Result {
	w.Helper()
	report, err := audit.Run(w.Context(), w.options, forTofu, dirs)
	if err != nil {
		w.Fatal(err)
	}
	return report.Results
}

func describe(result *audit.Result) string {
	text := string(result.Verdict)
	for _, finding := range result.Findings {
		text += ": " + finding.Err.Error()
	}
	return text
}

func withFilesOf(entry, other lock.Entry) lock.Entry {
	entry.Pin, entry.Digest = other.Pin, other.Digest
	return entry
}

func TestForgedEntries(t *testing.T) {
	w := newWorld(t)
	repo, url := w.server.NewRepo("infra.git"), "git::"+w.server.RepoURL("infra.git")
	first := repo.Commit("main", files{"main.tf": "# 1", "README": "r"})
	repo.Tag("v1.0.0", first)
	repo.Branch("pull", first)
	repo.Branch("other", first)
	pull, other := repo.Commit("pull", files{"main.tf": "# pull"}), repo.Commit("other", files{"main.tf": "# other"})
	repo.SetRef("refs/pull/7/head", pull)
	repo.DeleteRef("refs/heads/pull")
	w.server.NewRepo("fork.git").Commit("main", files{"main.tf": "# fork"})
	w.modules.Add("acme/infra/aws", "1.0.0", url+"?ref=v1.0.0")
	w.modules.Add("acme/infra/aws", "2.0.0", url+"?ref="+other)

	of := func(address string) lock.Entry { return w.entry(modfetch.Request{Source: address}) }
	tag, branch, head, module := of(url+"?ref=v1.0.0"), of(url+"?ref=main&depth=1"), of(url), of("acme/infra/aws?version=1.0.0")
	ofPull, ofOther, ofFork := of(url+"?ref="+pull), of(url+"?ref="+other), of("git::"+w.server.RepoURL("fork.git"))
	selected := w.entry(modfetch.Request{Source: tag.Source, Unpack: &getter.Unpack{Include: []string{"*.tf"}, Preserve: true}})
	whole := w.entry(modfetch.Request{Source: module.Source, Package: true})
	changed := func(entry lock.Entry, change func(*lock.Entry)) lock.Entry {
		change(&entry)
		return entry
	}
	cases := []struct {
		entry lock.Entry
		want  string
	}{
		{tag, "sound"}, {branch, "sound"}, {head, "sound"}, {module, "sound"}, {ofOther, "sound"}, {selected, "sound"},
		{changed(module, func(e *lock.Entry) { e.Location = url + "?ref=" + first }), "sound"},
		{changed(withFilesOf(module, ofOther), func(e *lock.Entry) { e.Location = ofOther.Source }), "wrong: the tag has moved"},
		{changed(module, func(e *lock.Entry) { e.Pin, e.Location = "", ofFork.Source }), "wrong: the origin names another location"},
		{changed(whole, func(e *lock.Entry) { e.Pin, e.Location, e.Subdir = "", "", "examples" }), "wrong: the origin names another location"},
		{withFilesOf(tag, ofPull), "wrong: the tag has moved"},
		{withFilesOf(module, ofOther), "wrong: the tag has moved"},
		{withFilesOf(branch, ofPull), "wrong: the commit " + pull + ` is not in the history of the branch "main"`},
		{withFilesOf(head, ofOther), "wrong: the commit " + other + " is not in the history of the default branch"},
		{withFilesOf(branch, ofFork), "wrong: the commit"},
		{ofPull, "wrong: the commit " + pull + " is on no branch or tag"},
		{changed(ofPull, func(e *lock.Entry) { e.Pin = "" }), "wrong: the commit " + pull + " is on no branch or tag"},
		{changed(tag, func(e *lock.Entry) { e.Digest = ofPull.Digest }), "wrong: the pin " + first + " yields other files"},
		{changed(selected, func(e *lock.Entry) { e.Digest = tag.Digest }), "wrong: the pin " + first + " yields other files"},
		{changed(withFilesOf(tag, ofOther), func(e *lock.Entry) { e.Branch = "other" }), `wrong: the entry says that the source follows the branch "other"`},
		{changed(withFilesOf(module, ofFork), func(e *lock.Entry) { e.Location = ofFork.Source }), "wrong: the origin names another location"},
		{changed(of("acme/infra/aws?version=2.0.0"), func(e *lock.Entry) { e.Source = module.Source }), `wrong: the entry has the version "2.0.0"`},
		{changed(tag, func(e *lock.Entry) { e.Source = url + "?ref=gone" }), "wrong: the origin does not have"},
		{changed(tag, func(e *lock.Entry) { e.Source = "git::" + w.server.RepoURL("private.git") + "?ref=v1" }), "unchecked: the entry could not be checked"},
		{changed(tag, func(e *lock.Entry) { e.Source = "git::./repo?ref=v1" }), "unchecked: the entry could not be checked: no call uses it"},
	}
	repo.Commit("main", files{"main.tf": "# 2"})

	// No call uses these entries, as with those of another environment.
	top := t.TempDir()
	var dirs inventory.Dirs
	for i, c := range cases {
		dir := files{"main.tf": ""}.Write(t, filepath.Join(top, fmt.Sprintf("%02d", i)))
		w.writeLock(dir, c.entry)
		dirs.Roots = append(dirs.Roots, dir)
	}
	before := testserver.ReadFiles(t, top)
	w.server.Reset()
	results := w.audit(dirs)
	if len(results) != len(cases) {
		t.Fatalf("%d results", len(results))
	}
	for i, result := range results {
		if got := describe(result); !strings.HasPrefix(got, cases[i].want) {
			t.Errorf("entry %d, %s:\ngot  %s\nwant %s", i, result.Entry.Source, got, cases[i].want)
		}
	}
	if diff := before.Diff(testserver.ReadFiles(t, top)); diff != "" {
		t.Error(diff)
	}
	isForFork := func(r testserver.Request) bool { return strings.Contains(r.URI, "fork.git") }
	if slices.ContainsFunc(w.server.Requests(), isForFork) {
		t.Error("a location that only a lock file names was contacted")
	}
}

func TestAForgedTreeIsNotTrusted(t *testing.T) {
	w := newWorld(t)
	url := "git::" + w.server.RepoURL("infra.git")
	call := func(address string) string { return fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", address) }
	repo := w.server.NewRepo("infra.git")
	repo.Tag("v1", repo.Commit("main", files{"main.tf": ""}))
	repo.Tag("bad", repo.Commit("main", files{"main.tf": call("./inner"), "inner/main.tf": ""}))

	// The cache and the installed tree both hold the forged files.
	root := files{"main.tf": call(url + "?ref=v1")}.Write(t, t.TempDir())
	forged := w.entry(modfetch.Request{Source: url + "?ref=v1", Package: true})
	forged.Digest = w.entry(modfetch.Request{Source: url + "?ref=bad", Package: true}).Digest
	w.writeLock(root, forged)
	if reports, err := terraform.Install(t.Context(), w.client, forTofu, root); err != nil || reports[0].Err != nil || modfetch.Failures(reports[0].Results) != nil {
		t.Fatal(err, reports)
	}
	got := describe(w.audit(inventory.Dirs{Roots: []string{root}})[0])
	if !strings.HasPrefix(got, "wrong: the pin") || !strings.Contains(got, "the calls in it were read from the locked files") {
		t.Error(got)
	}
}

// An install resolves a version 1 entry again if it looks edited. That must not hide it.
func TestTheEntryInTheFileIsTheOneThatIsJudged(t *testing.T) {
	w := newWorld(t)
	url := "git::" + w.server.RepoURL("infra.git")
	repo := w.server.NewRepo("infra.git")
	repo.Tag("v1", repo.Commit("main", files{"main.tf": "# 1"}))
	repo.Tag("v2", repo.Commit("main", files{"main.tf": "# 2"}))
	forged := w.entry(modfetch.Request{Source: url + "?ref=v1", Package: true})
	root := files{
		"main.tf":     fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", url+"?ref=v2"),
		lock.FileName: fmt.Sprintf("version = 1\npackage %q {\n  pin = %q\n  digest = %q\n}\n", url+"?ref=v2", forged.Pin, forged.Digest),
	}.Write(t, t.TempDir())
	if got := describe(w.audit(inventory.Dirs{Roots: []string{root}})[0]); !strings.HasPrefix(got, "wrong: the tag has moved") {
		t.Error(got)
	}
}

func TestAnEntryOfTheOtherRegistry(t *testing.T) {
	w := newWorld(t)
	content := files{"main.tf": "# 1"}
	w.server.NewRepo("infra.git").Commit("main", content)
	w.modules.Add("acme/infra/aws", "1.0.0", "git::"+w.server.RepoURL("infra.git"))
	archives := testregistry.New(t, testregistry.Options{})
	archives.AddFiles(t, "acme/infra/aws", "1.0.0", content)
	hostBlock := func(host string, modules *testregistry.Registry) string {
		return fmt.Sprintf("host %q {\n  services = { \"modules.v1\" = %q }\n}\n", host, modules.URL+"/v1/modules/")
	}
	config := files{"rc": hostBlock(registry.TerraformHost, w.modules) + hostBlock(registry.OpenTofuHost, archives)}.Write(t, t.TempDir())
	w.options.Getters["registry"] = registry.New(registry.Options{ConfigFiles: []string{filepath.Join(config, "rc")}})
	w.options.Getters["http"] = web.New(web.Options{})

	root := files{"main.tf": "module \"m\" {\n  source = \"acme/infra/aws\"\n}\n"}.Write(t, t.TempDir())
	w.writeLock(root, w.entry(modfetch.Request{Source: registry.TerraformHost + "/acme/infra/aws", Package: true}))
	results := w.audit(inventory.Dirs{Roots: []string{root}})
	if len(results) != 2 || results[0].Verdict != audit.Sound || results[1].Verdict != audit.Sound {
		t.Errorf("got %q", batch.Map(results, describe))
	}
}

func TestRequestsDoNotGrowWithEntries(t *testing.T) {
	w := newWorld(t)
	repo := w.server.NewRepo("infra.git")
	var manifest string
	var entries []lock.Entry
	var counts []int
	for i := range 6 {
		name := fmt.Sprint("r", i)
		repo.Commit(name, files{"main.tf": name})
		address := "git::" + w.server.RepoURL("infra.git") + "?ref=" + name
		manifest += fmt.Sprintf("module %q {\n  source = %q\n}\n", name, address)
		entries = append(entries, w.entry(modfetch.Request{Source: address}))
		if i == 1 || i == 5 {
			dir := files{"modfetch.hcl": manifest}.Write(t, t.TempDir())
			w.writeLock(dir, entries...)
			w.server.Reset()
			for _, result := range w.audit(inventory.Dirs{Manifests: []string{dir}}) {
				if result.Verdict != audit.Sound {
					t.Error(describe(result))
				}
			}
			counts = append(counts, len(w.server.Requests()))
		}
	}
	if counts[0] == 0 || counts[1] != counts[0] {
		t.Errorf("2 and 6 entries took %v requests", counts)
	}
}

func TestMercurialBranch(t *testing.T) {
	testserver.Require(t, "hg")
	w, repo := newWorld(t), t.TempDir()
	run := func(args ...string) {
		command := exec.CommandContext(t.Context(), "hg", args...)
		command.Dir = repo
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	commit := func(content string) {
		files{"main.tf": content}.Write(t, repo)
		run("commit", "--addremove", "--user=u", "--message=m")
	}
	run("init")
	commit("# 1")
	locked := w.entry(modfetch.Request{Source: "hg::" + repo})
	commit("# 2")
	run("branch", "other")
	commit("# other")
	manifest := files{"modfetch.hcl": fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", "hg::"+repo)}
	dirs := []string{manifest.Write(t, t.TempDir()), manifest.Write(t, t.TempDir())}
	w.writeLock(dirs[0], locked)
	w.writeLock(dirs[1], withFilesOf(locked, w.entry(modfetch.Request{Source: "hg::" + repo + "?rev=other"})))
	results := w.audit(inventory.Dirs{Manifests: dirs})
	if results[0].Verdict != audit.Sound || results[1].Verdict != audit.Wrong {
		t.Errorf("%s\n%s", describe(results[0]), describe(results[1]))
	}
}
