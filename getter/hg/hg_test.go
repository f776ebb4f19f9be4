package hg

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

// hgRepos builds repositories under one directory.
type hgRepos struct{ hg *commandServer }

func newHgRepos(t *testing.T) hgRepos {
	testserver.Require(t, "hg")
	r := hgRepos{&commandServer{dir: t.TempDir()}}
	t.Cleanup(r.hg.stop)
	return r
}

func (r hgRepos) path(name string) string { return filepath.Join(r.hg.dir, name) }

func (r hgRepos) run(t testing.TB, name string, args ...string) string {
	t.Helper()
	if _, err := os.Stat(r.path(name)); err != nil && name != "." {
		r.run(t, ".", "init", name)
	}
	// The process outlives each subtest, so it cannot take a subtest's context.
	out, err := r.hg.run(context.WithoutCancel(t.Context()), append([]string{"--cwd", r.path(name), "--config", "ui.username=test"}, args...))
	if err != nil {
		t.Fatalf("hg %q: %v", args, err)
	}
	return out
}

// commit makes files the whole content of a new changeset, and returns its id.
func (r hgRepos) commit(t testing.TB, name string, files gettertest.Files) getter.Pin {
	t.Helper()
	for file := range strings.SplitSeq(r.run(t, name, "status", "--clean", "--no-status", "--print0"), "\x00") {
		if file != "" {
			if err := os.Remove(filepath.Join(r.path(name), file)); err != nil {
				t.Fatal(err)
			}
		}
	}
	gettercheck.OnDisk(files).Write(t, r.path(name))
	r.run(t, name, "debugrebuilddirstate") // A file of the same size and second would pass for unchanged.
	r.run(t, name, "commit", "--addremove", "--message=change")
	return getter.Pin(r.run(t, name, "log", "--rev=.", "--template={node}"))
}

// serve runs `hg serve` for every repository, behind a server that takes faults.
func (r hgRepos) serve(t *testing.T, opts testserver.Options) *testserver.Server {
	config := testserver.Files{"web": "[paths]\n/ = " + r.path("*") + "\n"}.Write(t, t.TempDir())
	cmd := exec.CommandContext(t.Context(), "hg", "serve", "--address=127.0.0.1", "--port=0", "--accesslog="+os.DevNull, "--web-conf="+filepath.Join(config, "web"))
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := bufio.NewReader(out).ReadString('\n')
	host := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
	if host == "" {
		t.Fatalf("hg serve said %q", line)
	}
	return testserver.NewServer(t, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host}), opts)
}

// forkHg puts Mercurial's own fast client, where it is installed, in the place of
// hg. It forks each process from one that has loaded Python, which is most of
// the cost of a command. That one ends when its socket is removed.
func forkHg(t *testing.T) {
	hg, hgErr := exec.LookPath("hg")
	chg, chgErr := exec.LookPath("chg")
	if hgErr != nil || chgErr != nil {
		return
	}
	dir := t.TempDir()
	if err := os.Symlink(chg, filepath.Join(dir, "hg")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CHGHG", hg)
	t.Setenv("CHGSOCKNAME", filepath.Join(dir, "s"))
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func TestConforms(t *testing.T) {
	forkHg(t)
	repos := newHgRepos(t)
	gettertest.Run(t, gettertest.Suite{
		New:     func() getter.Getter { return New() },
		Address: func(name string) string { return "hg::" + repos.path(name) },
		Publish: func(t testing.TB, name string, files gettertest.Files) { repos.commit(t, name, files) },
		Links:   true, Executables: true, OldVersions: true,
	})
}

func TestRevisions(t *testing.T) {
	repos := newHgRepos(t)
	first := repos.commit(t, "r", gettercheck.Plain("main.tf", "first"))
	repos.run(t, "r", "bookmark", "--inactive", "--", "-mark")
	second := repos.commit(t, "r", gettercheck.Plain("main.tf", "second", "other.tf", "other"))
	repos.run(t, "r", "branch", "next")
	next := repos.commit(t, "r", gettercheck.Plain("main.tf", "next"))
	repos.run(t, "r", "tag", "--rev="+string(first), "v1.0+build")
	tip := getter.Pin(repos.run(t, "r", "log", "--rev=tip", "--template={node}"))
	srv := repos.serve(t, testserver.Options{})
	address := "hg::" + srv.URL + "/r"

	marker := filepath.Join(t.TempDir(), "marker")
	want := map[string]getter.Pin{
		"": second, "next": tip, "v1.0+build": first, "-mark": first, string(next[:12]): next,
		"next~1": "", // Only Fetch can tell.
		"absent": "not found", "--config=hooks.pre-identify=touch " + marker: "not found",
	}
	base, err := source.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	var queries []*getter.Query
	for rev := range want {
		queries = append(queries, &getter.Query{Source: base.WithParam("rev", rev)})
	}
	if err := New().Resolve(t.Context(), gettertest.NewEnv(t), queries); err != nil {
		t.Fatal(err)
	}
	for _, q := range queries {
		if errors.Is(q.Err, getter.ErrNotFound) {
			q.Pin, q.Err = "not found", nil
		}
		if rev := q.Source.Param("rev"); q.Pin != want[rev] || q.Err != nil || (q.Branch != "") != (rev == "") {
			t.Errorf("rev=%s: got %s, %v, branch %q; want %s", rev, q.Pin, q.Err, q.Branch, want[rev])
		}
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("a rev was taken for an option")
	}

	if pin := gettercheck.Gives(t, New(), request{Address: address + "?rev=next~1"}, gettercheck.Plain("main.tf", "next")); pin != next {
		t.Errorf("next~1 is %s, want %s", pin, next)
	}
	gettercheck.Gives(t, New(), request{Address: address + "?rev=next", Pin: second}, gettercheck.Plain("main.tf", "second", "other.tf", "other"))
	gettercheck.Refuses(t, New(), request{Address: address, Pin: getter.Pin(strings.Repeat("5a", 20))}, getter.ErrNotFound, string(hint.Update))
	gettercheck.Refuses(t, New(), request{Address: address + "?ref=next"}, getter.ErrInvalid, "?rev=")
	gettercheck.Refuses(t, New(), request{Address: address + "-absent"}, getter.ErrNotFound, "")
	srv.Inject(testserver.Fault{Status: http.StatusNotFound})
	gettercheck.Refuses(t, New(), request{Address: address}, fault.ErrMaybeHidden, "without access")
	srv.Heal()

	srv.Inject(testserver.Fault{Status: http.StatusServiceUnavailable})
	gettercheck.Refuses(t, New(), request{Address: address}, gettercheck.ErrTransient, "503")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	srv.Heal()
	srv.Inject(testserver.Fault{Stall: true, Hit: cancel})
	q := &getter.Query{Source: base}
	if _ = New().Resolve(ctx, gettertest.NewEnv(t), []*getter.Query{q}); !errors.Is(q.Err, context.Canceled) {
		t.Errorf("cancelled while the server was silent: %v", q.Err)
	}
}

func TestLoginAndSubrepositories(t *testing.T) {
	repos := newHgRepos(t)
	repos.commit(t, "lib", gettercheck.Plain("lib.tf", "lib"))
	for name, location := range map[string]string{"top": "../lib", "leaky": repos.path("lib")} {
		repos.run(t, name, "clone", repos.path("lib"), "lib")
		repos.commit(t, name, gettercheck.Plain(".hgsub", "lib = "+location+"\n"))
	}
	const password = "plum kettle/4417"
	srv := repos.serve(t, testserver.Options{User: "robin", Password: password})
	address := "hg::" + testserver.WithAuth(srv.URL, "robin", password)
	shim := testserver.NewShim(t, "hg")
	t.Setenv("PATH", shim.Path())

	got, err := gettertest.Get(t, New(), request{Address: address + "/top"})
	if err != nil || got.Files["lib/lib.tf"].Content != "lib" || len(got.Files) != 3 {
		t.Errorf("got %v, %v; want .hgsub, .hgsubstate and lib/lib.tf", got.Files, err)
	}
	if len(shim.Calls()) != 2 || strings.Contains(shim.String(), "kettle") {
		t.Errorf("want one process to resolve and one to fetch, with no password:\n%s", shim)
	}
	gettercheck.Refuses(t, New(), request{Address: address + "/leaky"}, getter.ErrIntegrity, "path on this machine")
	srv.SetAuth("robin", "rotated")
	if text := gettercheck.Refuses(t, New(), request{Address: address + "/top"}, getter.ErrAuth, "password"); strings.Contains(text, "kettle") {
		t.Error(text)
	}
}

func TestWithPrivateAuthority(t *testing.T) {
	repos := newHgRepos(t)
	pin := repos.commit(t, "r", gettercheck.Plain("main.tf", "m"))
	env := gettertest.NewEnv(t)
	r := request{Address: "hg::" + repos.serve(t, testserver.Options{CA: testserver.NewCA(t)}).URL + "/r", Env: &env, Pin: pin}
	gettercheck.Refuses(t, New(), r, nil, "web.cacerts")
	env.Insecure = true
	gettercheck.Gives(t, New(), r, gettercheck.Plain("main.tf", "m"))
}

func TestMissing(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	gettercheck.Refuses(t, New(), request{Address: "hg::" + t.TempDir()}, nil, "install Mercurial")
}

func TestHgRunsInTheGivenEnvironment(t *testing.T) {
	repos := newHgRepos(t)
	repos.commit(t, "m", gettercheck.Plain("main.tf", "a"))
	config := testserver.Files{"hgrc": "this is no configuration\n"}.Write(t, t.TempDir())
	env := gettertest.NewEnv(t)
	env.Environ = os.Environ()
	t.Setenv("HGRCPATH", filepath.Join(config, "hgrc"))
	gettercheck.Gives(t, New(), gettertest.Request{Address: "hg::" + repos.path("m"), Env: &env}, gettercheck.Plain("main.tf", "a"))
}
