package policy_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/hg"
	web "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
)

type files = testserver.Files

func newClient(t *testing.T, config registry.Options) *modfetch.Client {
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Policy: &modfetch.Policy{}, Attempts: 1, Insecure: true, Getters: map[string]getter.Getter{
		"git": git.New(git.Options{}), "http": web.New(web.Options{}), "registry": registry.New(config), "oci": oci.New(oci.Options{}), "hg": hg.New(), "file": file.New(),
	}})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func dirWith(t *testing.T, settings string) string {
	return files{policy.FileName: "version = 1\n" + settings}.Write(t, t.TempDir())
}

func fetch(t *testing.T, client *modfetch.Client, dir string, request modfetch.Request) modfetch.Result {
	request.Dir, request.Dest = dir, filepath.Join(t.TempDir(), "out")
	results, _ := client.Fetch(t.Context(), request)
	return results[0]
}

func wantViolation(t *testing.T, result modfetch.Result, rule, words string) {
	t.Helper()
	violation, ok := errors.AsType[*getter.PolicyError](result.Err)
	if !ok || !errors.Is(result.Err, getter.ErrPolicy) || violation.Rule != rule || violation.Line != 2 || !strings.Contains(result.Err.Error(), words) {
		t.Errorf("got %v, want a violation of %s with %q", result.Err, rule, words)
	}
}

// TestNoRequestReachesADeniedServer fetches each source under a policy that denies a server
// on its way, then under one that allows it, and then under the first again with the
// lock entry and the warm cache.
func TestNoRequestReachesADeniedServer(t *testing.T) {
	testserver.Require(t, "git")
	ours := testserver.NewGitServer(t, testserver.GitOptions{})
	gitHandler := testserver.GitHandler(testserver.GitOptions{Root: ours.Root})
	theirs := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/a.tf":
			fmt.Fprint(w, "")
		case "/sums":
			fmt.Fprintln(w, "d41d8cd98f00b204e9800998ecf8427e  a.tf")
		default:
			gitHandler.ServeHTTP(w, r)
		}
	}), testserver.Options{})
	front := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/own/a.tf":
		case "/module/":
			w.Header().Set("X-Terraform-Get", "git::"+theirs.URL+"/lib.git?ref=v1")
		default:
			http.Redirect(w, r, theirs.URL+r.URL.RequestURI(), http.StatusFound)
		}
	}), testserver.Options{})

	lib := ours.NewRepo("lib.git")
	commit := lib.Commit("main", files{"main.tf": "# lib"})
	lib.Tag("v1", commit)
	ours.NewRepo("top.git").Commit("main", files{".gitmodules": testserver.Gitmodule("m/lib", theirs.URL+"/lib.git"), "m/lib": testserver.Gitlink(commit)})
	large := ours.NewRepo("large.git")
	large.Commit("main", files{".gitattributes": testserver.LFSAttributes("*.bin"), "a.bin": large.LFS("large"), ".lfsconfig": "[lfs]\nurl = " + theirs.URL + "/large.git/info/lfs\n"})
	modules := testregistry.New(t, testregistry.Options{})
	modules.Add("acme/lib/aws", "1.0.0", "git::"+theirs.URL+"/lib.git?ref=v1")
	modules.AddFiles(t, "acme/packed/aws", "1.0.0", files{"main.tf": "# packed"})
	config := registry.Options{ConfigFiles: []string{modules.ConfigFile(t)}}

	strict, lenient := dirWith(t, fmt.Sprintf("deny = [%q]", theirs.Host)), dirWith(t, `allow = ["127.0.0.1:*", "registry.terraform.io/acme"]`)
	for name, c := range map[string]struct {
		request modfetch.Request
		words   string
		// unnoted is set where a warm cache cannot know.
		unnoted bool
	}{
		"source":          {request: modfetch.Request{Source: theirs.URL + "/a.tf"}, words: "the source"},
		"fallback":        {request: modfetch.Request{Source: front.URL + "/own/a.tf", Fallbacks: &getter.Fallbacks{Sources: []string{theirs.URL + "/a.tf"}}}, words: "the fallback"},
		"checksum list":   {request: modfetch.Request{Source: front.URL + "/own/a.tf", Checksum: "file:" + theirs.URL + "/sums"}, words: "the checksum list"},
		"redirect":        {request: modfetch.Request{Source: front.URL + "/a.tf", Fallbacks: &getter.Fallbacks{Sources: []string{front.URL + "/own/a.tf"}}}, words: "the redirect"},
		"X-Terraform-Get": {request: modfetch.Request{Source: front.URL + "/module/"}, words: "the location"},
		"registry":        {request: modfetch.Request{Source: "acme/lib/aws"}, words: "the location"},
		"git's redirect":  {request: modfetch.Request{Source: "git::" + front.URL + "/lib.git?ref=" + commit}, words: "the redirect", unnoted: true},
		"submodule":       {request: modfetch.Request{Source: "git::" + ours.URL + "/top.git//m"}, words: "submodule m/lib"},
		"LFS":             {request: modfetch.Request{Source: "git::" + ours.URL + "/large.git"}, words: "the LFS server"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "LFS" {
				testserver.Require(t, "git-lfs")
			}
			client := newClient(t, config)
			refuse := func(words string) {
				t.Helper()
				theirs.Reset()
				wantViolation(t, fetch(t, client, strict, c.request), "deny", words)
				if got := theirs.Requests(); len(got) > 0 {
					t.Errorf("the denied server was asked for %s", got[0].URI)
				}
			}
			refuse(c.words)
			allowed := fetch(t, client, lenient, c.request)
			if allowed.Err != nil {
				t.Fatal(allowed.Err)
			}
			if c.request.Lock = lock.New(allowed.Entry); !c.unnoted {
				refuse(theirs.Host)
			}
		})
	}

	t.Run("a registry's download", func(t *testing.T) {
		client, request := newClient(t, config), modfetch.Request{Source: "acme/packed/aws"}
		strict := dirWith(t, `allow = ["registry.terraform.io"]`)
		wantViolation(t, fetch(t, client, strict, request), "allow", "the location "+modules.URL+"/redacted")
		request.Lock = lock.New(fetch(t, client, lenient, request).Entry)
		wantViolation(t, fetch(t, client, strict, request), "allow", "the cached copy")
	})
	t.Run("two policies in one run", func(t *testing.T) {
		address := "git::" + front.URL + "/lib.git?ref=v1"
		results, _ := newClient(t, config).Fetch(t.Context(),
			modfetch.Request{Source: address, Dir: lenient, Dest: "lib"}, modfetch.Request{Source: address, Dir: strict, Dest: "lib"})
		if results[0].Err != nil {
			t.Error(results[0].Err)
		}
		wantViolation(t, results[1], "deny", "the redirect")
	})
	t.Run("branches", func(t *testing.T) {
		client, strict := newClient(t, config), dirWith(t, "deny_branches = true")
		request := modfetch.Request{Source: "git::" + ours.URL + "/lib.git?ref=main"}
		wantViolation(t, fetch(t, client, strict, request), "deny_branches", `"main"`)
		allowed := fetch(t, client, lenient, request)
		wantViolation(t, fetch(t, client.WithOffline(true), strict, request), "deny_branches", `"main"`)
		request.Lock = lock.New(allowed.Entry)
		wantViolation(t, fetch(t, client, strict, request), "deny_branches", `"main"`)
		if tagged := fetch(t, client, strict, modfetch.Request{Source: "git::" + ours.URL + "/lib.git?ref=v1"}); tagged.Err != nil {
			t.Error(tagged.Err)
		}
	})
}

// A clone and a mirror's commits come from the origin even if the cache has the files.
func TestClonesAndSeededCommits(t *testing.T) {
	testserver.Require(t, "git")
	theirs := testserver.NewGitServer(t, testserver.GitOptions{})
	theirs.NewRepo("lib.git").Commit("main", files{"main.tf": "# lib"})
	front := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, theirs.URL+r.URL.RequestURI(), http.StatusFound)
	}), testserver.Options{})
	options := modfetch.Options{CacheDir: t.TempDir(), Policy: &modfetch.Policy{}, Attempts: 1, Getters: map[string]getter.Getter{"git": git.New(git.Options{})}}
	client, err := modfetch.New(options)
	if err != nil {
		t.Fatal(err)
	}
	request := modfetch.Request{Source: "git::" + front.URL + "/lib.git?ref=main"}
	request.Lock = lock.New(fetch(t, client, t.TempDir(), request).Entry)
	dir := files{lock.FileName: string(request.Lock.Bytes())}.Write(t, dirWith(t, fmt.Sprintf("deny = [%q]", theirs.Host)))
	theirs.Reset()

	options.KeepGit = true
	cloning, err := modfetch.New(options)
	if err != nil {
		t.Fatal(err)
	}
	wantViolation(t, fetch(t, cloning, dir, request), "deny", "the redirect")

	// The snapshot stays, so only the commit has to be fetched.
	if err := os.RemoveAll(filepath.Join(cache.Dir(options.CacheDir), "remotes")); err != nil {
		t.Fatal(err)
	}
	to, err := mirror.Open(t.TempDir(), mirror.Options{Git: true})
	if err != nil {
		t.Fatal(err)
	}
	report, err := mirror.Seed(t.Context(), client, to, mirror.SeedOptions{}, dir)
	if err != nil || len(report.Commits) != 1 || !errors.Is(report.Commits[0].Err, getter.ErrPolicy) {
		t.Errorf("seeding: %v, %v", err, report.Err())
	}
	if got := theirs.Requests(); len(got) > 0 {
		t.Errorf("the denied server was asked for %s", got[0].URI)
	}
}

func TestGitFollowsARedirectThatIsAllowed(t *testing.T) {
	testserver.Require(t, "git")
	server := testserver.NewGitServer(t, testserver.GitOptions{User: "deploy", Password: "marzipan7otter"})
	server.NewRepo("new.git").Commit("main", files{"main.tf": "# new"})
	for from, to := range map[string]string{"/old.git": "/new.git", "/loop.git": "/loop.git"} {
		server.Inject(testserver.Fault{Match: from, Status: http.StatusMovedPermanently, Header: http.Header{"Location": {to + "/info/refs?service=git-upload-pack"}}})
	}
	base := "git::" + testserver.WithAuth(server.URL, "deploy", "marzipan7otter")
	client, dir := newClient(t, registry.Options{}), dirWith(t, fmt.Sprintf("allow = [%q]", server.Host))
	if moved := fetch(t, client, dir, modfetch.Request{Source: base + "/old.git?depth=1"}); moved.Err != nil || testserver.ReadFiles(t, moved.Dest)["main.tf"] != "# new" {
		t.Errorf("the moved repository: %v", moved.Err)
	}
	if loop := fetch(t, client, dir, modfetch.Request{Source: base + "/loop.git"}); !errors.Is(loop.Err, getter.ErrLimit) {
		t.Errorf("a loop: %v", loop.Err)
	}
}

func TestServersThatARegistryNames(t *testing.T) {
	theirs := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
	ours := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"modules.v1": "%s/v1/"}`, theirs.URL)
	}), testserver.Options{CA: testserver.NewCA(t)})
	client, dir := newClient(t, registry.Options{DefaultHost: ours.Host}), dirWith(t, fmt.Sprintf(`allow = ["%s/acme"]`, ours.Host))
	wantViolation(t, fetch(t, client, dir, modfetch.Request{Source: "acme/vpc/aws"}), "allow", "the registry's service at "+theirs.URL)
	wantViolation(t, fetch(t, client, dir, modfetch.Request{Source: "other/vpc/aws"}), "allow", "the source "+ours.Host+"/other")
	plain := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+theirs.URL+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	}), testserver.Options{})
	dir = dirWith(t, fmt.Sprintf(`allow = ["%s/acme"]`, plain.Host))
	wantViolation(t, fetch(t, client, dir, modfetch.Request{Source: "oci::" + plain.URL + "/acme/vpc?tag=1"}), "allow", theirs.URL)
	if len(theirs.Requests()) > 0 {
		t.Error("the denied server was asked")
	}
}

func TestMercurialSubrepositories(t *testing.T) {
	testserver.Require(t, "hg")
	theirs := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
	repo := files{".hgsub": "sub = " + theirs.URL + "/sub\n", "sub/a": "a"}.Write(t, t.TempDir())
	runHg(t, repo, "init")
	runHg(t, repo, "init", "sub")
	runHg(t, repo, "commit", "--addremove", "--subrepos", "--user=u", "--message=m")
	result := fetch(t, newClient(t, registry.Options{}), dirWith(t, `deny = ["evil.test"]`), modfetch.Request{Source: "hg::" + repo})
	wantViolation(t, result, "deny", "subrepositories")
	if len(theirs.Requests()) > 0 {
		t.Error("the subrepository's server was asked")
	}
}

func TestABookmarkIsNoChangesetID(t *testing.T) {
	testserver.Require(t, "hg")
	name := strings.Repeat("a", 40)
	repo := files{"main.tf": ""}.Write(t, t.TempDir())
	runHg(t, repo, "init")
	runHg(t, repo, "commit", "--addremove", "--user=u", "--message=m")
	runHg(t, repo, "bookmark", name)
	result := fetch(t, newClient(t, registry.Options{}), dirWith(t, "require_commit_ids = true"), modfetch.Request{Source: "hg::" + repo + "?rev=" + name})
	if !errors.Is(result.Err, getter.ErrNotFound) {
		t.Errorf("got %v", result.Err)
	}
}

func runHg(t *testing.T, dir string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "hg", args...)
	command.Dir = dir
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestWhichFilesApply(t *testing.T) {
	client := newClient(t, registry.Options{})
	top := files{
		policy.FileName:                             "version = 1\nallow = [\"good.test\"]",
		"team/" + policy.FileName:                   "version = 1\nallow = [\"*\"]\ndeny = [\"good.test/old\"]",
		".terragrunt-stack/unit/" + policy.FileName: "not a policy",
	}.Write(t, t.TempDir())
	check := func(dir, address string) modfetch.Result {
		return client.Check(modfetch.Request{Source: address, Dir: filepath.Join(top, dir), Dest: "out"})[0]
	}
	wantViolation(t, check("team", "https://evil.test/a.zip"), "allow", filepath.Join(top, policy.FileName))
	wantViolation(t, client.Check(modfetch.Request{Source: "https://evil.test/a.zip", Dest: filepath.Join(top, "out")})[0], "allow", "evil.test")
	if check("team", "https://good.test/old/a.zip").Err == nil || check(".", "https://good.test/old/a.zip").Err != nil {
		t.Error("the inner file must hold for its own directory alone")
	}
	if err := check(".terragrunt-stack/unit", "https://good.test/a.zip").Err; err != nil {
		t.Errorf("a generated unit's file was read: %v", err)
	}
	// Neither a record of modfetch's nor a marker of Terragrunt's turns a file off.
	if _, err := client.Fetch(t.Context(), modfetch.Request{Source: "./team", Dir: top, Dest: "fetched"}); err != nil {
		t.Fatal(err)
	}
	files{".terragrunt-stack-manifest": ""}.Write(t, top)
	for _, dir := range []string{"team", "fetched"} {
		if err := check(dir, "https://good.test/old/a.zip").Err; !errors.Is(err, getter.ErrPolicy) {
			t.Errorf("the file in %s was skipped: %v", dir, err)
		}
	}
	if err := os.Remove(filepath.Join(top, policy.FileName)); err != nil || check("team", "https://evil.test/a.zip").Err != nil {
		t.Errorf("the client kept a file that is gone (%v)", err)
	}
}
