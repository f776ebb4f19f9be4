package gitmirror_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// An estate is a seeded world whose origin has stopped.
type estate struct {
	*world
	// tag, branch, head and unnamed are the commits that were locked in those ways.
	tag, branch, head, unnamed string
}

// newEstate's tag has a submodule with a relative URL, which has one in the scp style.
func newEstate(t *testing.T) estate {
	e := estate{world: newWorld(t)}
	deep := commit(e.origin.NewRepo("other/deep.git"), "main", files{"main.tf": "# deep"})
	lib := commit(e.origin.NewRepo("org/lib.git"), "main", files{
		"main.tf": "# lib", "deep": testserver.Gitlink(deep), ".gitmodules": testserver.Gitmodule("deep", "git@"+host+":other/deep.git"),
	})
	repo := e.origin.NewRepo("org/infra.git")
	e.unnamed = commit(repo, "main", files{"main.tf": "# unnamed"})
	e.head = commit(repo, "main", files{"main.tf": "# head"})
	e.branch = commit(repo, "team/next", files{"main.tf": "# branch"})
	e.tag = commit(repo, "release", files{
		"main.tf": "# tag", "vpc/main.tf": "# vpc", "lib": testserver.Gitlink(lib), ".gitmodules": testserver.Gitmodule("lib", "../lib.git"),
	})
	repo.AnnotatedTag("v1", e.tag)
	e.seed(true, e.project(infra+"//vpc?ref=v1", "ssh://deploy@"+host+"/org/infra.git?ref=team/next&depth=1", infra, infra+"?ref="+e.unnamed[:8]))
	e.origin.Close()
	return e
}

func TestGitClonesAndFetchesWhatWasLocked(t *testing.T) {
	e := newEstate(t)
	in := e.serve(gitmirror.Options{})
	for _, version := range []string{"0", "2"} {
		git := "git -c protocol.version=" + version + " "
		clone, fetch := git+"clone "+infra+" . ", git+"fetch "+infra+" "
		for want, ways := range map[string][][]string{
			e.head:    {{clone}, {clone + "--depth=1"}},
			e.branch:  {{clone + "--branch=team/next --depth=1"}, {clone, "git checkout team/next"}},
			e.unnamed: {{clone, "git checkout " + e.unnamed[:8]}, {"git init", fetch + e.unnamed + " --depth=1", "git checkout FETCH_HEAD"}},
			e.tag: {
				{clone + "--branch=v1 --depth=5"}, {clone + "--filter=blob:none", git + "checkout v1"},
				{clone, fetch + "v1", "git checkout FETCH_HEAD"}, {"git init", fetch + "v1 --update-shallow", "git checkout FETCH_HEAD"},
			},
		} {
			for _, commands := range ways {
				if got := testserver.Git(t, in.run(commands...), "rev-parse", "HEAD"); got != want {
					t.Errorf("%q gives %s, want %s", commands, got, want)
				}
			}
		}
		for _, depth := range []string{"", " --depth=1"} {
			dir := in.run(clone+"--branch=v1"+depth, git+"submodule update --init --recursive"+depth, "git fsck")
			wantFile(t, dir, "lib/deep/main.tf", "# deep")
		}
	}
}

func TestEverySpellingLeadsToTheMirror(t *testing.T) {
	e := newEstate(t)
	in := e.serve(gitmirror.Options{})
	for _, address := range []string{
		"https://HOST/org/infra", "https://git@HOST:443/org/infra.git/", "http://HOST/org/infra/.git", "git://HOST/org/infra.git",
		"ssh://git@HOST/org/infra.git", "ssh://deploy@HOST:22/~/org/infra", "git@HOST:org/infra.git", "deploy@HOST:/org/infra", "HOST:org/infra.git",
	} {
		if out, err := in.try(t.TempDir(), "git ls-remote "+strings.Replace(address, "HOST", host, 1)+" v1"); out != e.tag+"\trefs/tags/v1\n" {
			t.Errorf("%s: %v\n%s", address, err, out)
		}
	}
}

func TestTheToolsInstallThroughTheServer(t *testing.T) {
	testserver.Require(t, "tofu", "terraform")
	e := newEstate(t)
	in := e.serve(gitmirror.Options{})
	modules := []struct{ address, file, want string }{
		{"git::" + infra + "//vpc?ref=v1", "lib/deep/main.tf", "# deep"},
		{"git::" + infra + "?ref=v1&depth=1", "lib/deep/main.tf", "# deep"},
		{"git@" + host + ":org/infra.git?ref=team/next", "main.tf", "# branch"},
		{"git::" + infra + "?ref=" + e.unnamed, "main.tf", "# unnamed"},
		{"git::" + infra, "main.tf", "# head"},
		{"git::" + infra + "?depth=1", "main.tf", "# head"},
	}
	var text strings.Builder
	for i, module := range modules {
		fmt.Fprintf(&text, "module \"m%d\" { source = %q }\n", i, module.address)
	}
	for _, tool := range []string{"tofu", "terraform"} {
		dir := files{"main.tf": text.String()}.Write(t, t.TempDir())
		if out, err := in.try(dir, tool+" get"); err != nil {
			t.Fatalf("%s: %v\n%s", tool, err, out)
		}
		for i, module := range modules {
			wantFile(t, dir, fmt.Sprintf(".terraform/modules/m%d/%s", i, module.file), module.want)
		}
		// The default branch of this repository was never locked.
		dir = files{"main.tf": `module "m" { source = "git::https://` + host + `/org/lib.git" }`}.Write(t, t.TempDir())
		if out, err := in.try(dir, tool+" get"); err == nil || !strings.Contains(out, "mirror seed --git") {
			t.Errorf("%s: %v\n%s", tool, err, out)
		}
	}
}

func TestModfetchFetchesThroughTheServer(t *testing.T) {
	e := newEstate(t)
	e.serve(gitmirror.Options{}).configure(must(e.catalog(t.Context())), e.home.GitConfig)
	for address, want := range map[string]string{
		"//vpc?ref=v1": e.tag, "//lib/deep?ref=v1&depth=1": e.tag, "?ref=team/next": e.branch, "": e.head, "?ref=" + e.unnamed[:8]: e.unnamed,
	} {
		results, err := e.client(t.TempDir()).Fetch(t.Context(), modfetch.Request{Source: "git::" + infra + address, Dest: filepath.Join(t.TempDir(), "m")})
		if err != nil || string(results[0].Entry.Pin) != want {
			t.Errorf("%s gives %s, want %s: %v", address, results[0].Entry.Pin, want, err)
		}
	}
}

func TestANameGivesTheLatestSeed(t *testing.T) {
	w := newWorld(t)
	repo := w.origin.NewRepo("org/infra.git", testserver.SHA256)
	first := commit(repo, "main", files{"main.tf": "# first"})
	old := w.project(infra + "?ref=main")
	second := commit(repo, "main", files{"main.tf": "# second"})
	respelled := w.project("git@" + host + ":org/infra.git?ref=main&depth=1")
	w.seed(true, old)
	in := w.serve(gitmirror.Options{})
	wantMain := func(want string) {
		t.Helper()
		if out, err := in.try(t.TempDir(), "git ls-remote "+infra+" main"); err != nil || strings.TrimSuffix(out, "\trefs/heads/main\n") != want {
			t.Fatalf("main gives %q, want %q: %v", out, want, err)
		}
	}
	wantMain(first)
	w.seed(true, respelled)
	wantMain(second)
	wantFile(t, in.run("git clone "+infra+" .", "git checkout "+first), "main.tf", "# first")
	w.seed(true, old)
	wantMain(first)

	// A seed without commits moves the name to what cannot be served.
	w.seed(false, w.project(infra+"?ref=main"))
	wantMain("")
}

func TestTheCatalogSaysWhatCannotBeServed(t *testing.T) {
	testserver.Require(t, "git-lfs")
	w := newWorld(t)
	repo := w.origin.NewRepo("org/infra.git")
	repo.Tag("v1", commit(repo, "main", files{"main.tf": "# v1"}))
	repo.Tag("large", commit(repo, "large", files{".gitattributes": testserver.LFSAttributes("*.bin"), "a.bin": repo.LFS("content")}))
	local := testserver.NewRepo(t)
	local.Commit("main", files{"main.tf": "# local"})
	report := w.seed(true, w.project(infra+"?ref=main~1", infra+"?ref=large", local.URL, "https://alice@"+host+"/org/infra.git?ref=main"))
	w.seed(false, w.project(infra+"?ref=v1"))

	want := []string{"is local", "Git LFS", "needs history", "without its git commit"}
	unserved := must(w.catalog(t.Context())).Unserved
	if !slices.EqualFunc(unserved, want, func(got gitmirror.Unserved, want string) bool { return strings.Contains(got.Reason, want) }) {
		t.Errorf("got %q, want %q", unserved, want)
	}
	if !slices.EqualFunc(report.Warnings, append([]string{"add an insteadOf line"}, want[:3]...), strings.Contains) {
		t.Errorf("the seed warned: %q", report.Warnings)
	}
}

func TestWhatIsLackingOrForbiddenIsExplained(t *testing.T) {
	e := newEstate(t)
	in := e.serve(gitmirror.Options{})
	before := testserver.ReadFiles(t, e.to)
	in.wantFailure("git clone https://"+host+"/org/absent.git", `remote: the mirror has no commit of the repository "`+host+`/org/absent"; run `+"`modfetch mirror seed --git`")
	clone := "git -C " + in.run("git clone "+infra+" .")
	for _, version := range []string{"0", "2"} {
		in.wantFailure(clone+" -c protocol.version="+version+" fetch origin "+strings.Repeat("1", 40), "the mirror lacks this commit; run `modfetch mirror seed --git`")
	}
	in.wantFailure(clone+" push origin HEAD:new", "read-only mirror")

	var bomb bytes.Buffer
	compressor := gzip.NewWriter(&bomb)
	must(compressor.Write(make([]byte, 17<<20)))
	must(0, compressor.Close())
	const fetch = "org/infra.git/git-upload-pack"
	for _, c := range []struct {
		path, encoding, body string
		want                 int
	}{
		{"org/infra.git/info/refs", "", "", 404},
		{"org/infra.git/HEAD", "", "", 404},
		{"org/infra.git/objects/info/packs", "", "", 404},
		{"../commits/" + e.tag + ".pack", "", "", 404},
		{"org/%2e%2e/org/infra.git/info/refs?service=git-upload-pack", "", "", 404},
		{"org/infra.git/info/refs?service=git-upload-archive", "", "", 404},
		{"org/infra.git/git-receive-pack", "", "0000", 403},
		{fetch, "", "nonsense", 400},
		{fetch, "gzip", "nonsense", 400},
		{fetch, "gzip", bomb.String(), 413},
	} {
		if status, body := request(t, in.url+host+"/"+c.path, c.encoding, c.body); status != c.want {
			t.Errorf("%s: got %d, want %d: %s", c.path, status, c.want, body)
		}
	}
	if diff := before.Diff(testserver.ReadFiles(t, e.to)); diff != "" {
		t.Errorf("the mirror has changed:\n%s", diff)
	}
}

// request posts a body as git does, or gets the URL if there is none.
func request(t *testing.T, url, encoding, body string) (status int, answer string) {
	r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body)))
	if body == "" {
		r.Method = http.MethodGet
	}
	r.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	r.Header.Set("Content-Encoding", encoding)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

func TestADamagedCommitIsNotServed(t *testing.T) {
	e := newEstate(t)
	// This is a sound pack, of another commit.
	must(0, os.WriteFile(e.path(gitmirror.PackName(e.branch)), must(os.ReadFile(e.path(gitmirror.PackName(e.unnamed)))), 0o666))
	in := e.serve(gitmirror.Options{})
	in.wantFailure("git clone --branch=team/next "+infra, "team/next not found")
	wantFile(t, in.run("git clone "+infra+" .", "git checkout v1"), "main.tf", "# tag")

	must(0, os.Truncate(e.path(gitmirror.PackName(e.head)), 100))
	in = e.serve(gitmirror.Options{})
	if cloned := testserver.Git(t, in.run("git clone "+infra+" .", "git fsck --strict"), "ls-files"); cloned != "not-in-the-mirror.tf" {
		t.Errorf("the default branch has %q", cloned)
	}
	must(0, os.RemoveAll(e.path(gitmirror.PackDir)))
	in.wantFailure("git clone https://"+host+"/org/lib.git", "are missing or damaged in the mirror")
}

// A countingStore counts the files that are opened.
type countingStore struct {
	mirrorformat.Store
	opened atomic.Int32
}

func (s *countingStore) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	s.opened.Add(1)
	return s.Store.Open(ctx, name)
}

func TestManyClientsOfTwoServersGetOneAnswer(t *testing.T) {
	e := newEstate(t)
	store := &countingStore{Store: mirrorformat.Directory(e.to)}
	const path = host + "/org/infra/git-upload-pack"
	body := "0032want " + e.tag + "\n00000009done\n"
	_, want := request(t, e.serve(gitmirror.Options{}).url+path, "", body)
	url := e.serve(gitmirror.Options{Store: store}).url + path
	var clients sync.WaitGroup
	for range 200 {
		clients.Go(func() {
			if status, got := request(t, url, "", body); status != http.StatusOK || got != want || !strings.Contains(got, "PACK") {
				t.Errorf("got %d: %.100q", status, got)
			}
		})
	}
	clients.Wait()
	if got := store.opened.Load(); got != 4 {
		t.Errorf("the repository's 4 packs took %d reads", got)
	}
}

func TestTheDiskIsBoundedAndDisposable(t *testing.T) {
	w := newWorld(t)
	noise := func() files {
		data := make([]byte, 100_000)
		for i := range data {
			data[i] = byte(rand.Uint32())
		}
		return files{"noise": string(data)}
	}
	const a, b, large = "https://" + host + "/a.git", "https://" + host + "/b.git", "https://" + host + "/large.git"
	w.origin.NewRepo("a.git").Commit("main", noise())
	w.origin.NewRepo("b.git").Commit("main", noise())
	repo := w.origin.NewRepo("large.git")
	repo.Tag("v1", repo.Commit("main", noise()))
	repo.Commit("main", noise())
	w.seed(true, w.project(a, b, large, large+"?ref=v1"))

	in := w.serve(gitmirror.Options{MaxDisk: 150_000})
	for _, address := range []string{a, b, a} {
		in.run("git clone " + address)
		if packs := must(filepath.Glob(filepath.Join(in.tempDir, "*/*/objects/pack/*.pack"))); len(packs) != 1 {
			t.Errorf("the server keeps %q", packs)
		}
	}
	must(0, os.RemoveAll(must(filepath.Glob(filepath.Join(in.tempDir, "*")))[0]))
	in.run("git clone " + a)
	in.wantFailure("git clone "+large, "its log says why")
}
