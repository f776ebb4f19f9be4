package git_test

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestEveryKindOfServer(t *testing.T) {
	t.Parallel()
	overHTTP := func(opts testserver.GitOptions, format ...testserver.ObjectFormat) func(*testing.T) *testserver.Repo {
		return func(t *testing.T) *testserver.Repo { return serve(t, opts).NewRepo("infra.git", format...) }
	}
	for name, newRepo := range map[string]func(*testing.T) *testserver.Repo{
		"no filters":  overHTTP(testserver.GitOptions{NoFilter: true}),
		"only tips":   overHTTP(testserver.GitOptions{NoWantByID: true}),
		"protocol v0": overHTTP(testserver.GitOptions{V0: true}),
		"dumb":        overHTTP(testserver.GitOptions{Dumb: true}),
		"SHA-256":     overHTTP(testserver.GitOptions{}, testserver.SHA256),
		"filters forbidden": func(t *testing.T) *testserver.Repo {
			repo := overHTTP(testserver.GitOptions{})(t)
			repo.Git("config", "uploadpackfilter.allow", "false")
			return repo
		},
		"git daemon": func(t *testing.T) *testserver.Repo {
			return testserver.NewDaemon(t, testserver.GitOptions{}).NewRepo("infra.git")
		},
		"local": func(t *testing.T) *testserver.Repo {
			repo := testserver.InitRepo(t, filepath.Join(t.TempDir(), "100%25 café.git"))
			repo.URL = repo.Dir
			return repo
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testserver.Require(t, "git")
			repo := newRepo(t)
			first, _ := release(repo)

			m := newMachine(t)
			m.gives(repo.URL+"//app?ref=v1&depth=1", files{"app.tf": "app v1"})
			if commits := len(m.objects("commit")); commits != 1 && name != "dumb" {
				t.Errorf("depth=1 moved %d commits", commits)
			}
			m.gives(repo.URL+"//app?ref=v1~1", files{"app.tf": "app first"})
			repo.Commit("main", version("later"))
			m.gives(repo.URL, version("later"))
			newMachine(t).gives(repo.URL+"?ref=main", version("first"), first)
		})
	}
}

func TestAPinThatIsGoneFailsAlone(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	first, _ := release(repo)
	good := &getter.Job{Source: parse(t, repo.URL), Pin: getter.Pin(first), Tree: stage.New(nil, stage.Limits{})}
	gone := &getter.Job{Source: parse(t, repo.URL), Pin: getter.Pin(strings.Repeat("5", 40)), Tree: stage.New(nil, stage.Limits{})}
	must(t, git.New(git.Options{}).Fetch(t.Context(), newMachine(t).env, []*getter.Job{gone, good}))
	if good.Err != nil || !errors.Is(gone.Err, getter.ErrNotFound) || !strings.Contains(describe(gone.Err), "again with Update") {
		t.Errorf("got %v and %s", good.Err, describe(gone.Err))
	}
}

func TestServerTrouble(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	want := files{"noise": noise(1, 200<<10)}
	repo.Commit("main", want)

	for status, kind := range map[int]error{401: getter.ErrAuth, 403: getter.ErrAuth, 404: getter.ErrNotFound, 429: nil, 503: nil} {
		// A server of its own, since a request that git abandoned may arrive late.
		refusing := serve(t, testserver.GitOptions{})
		refusing.Inject(testserver.Fault{Status: status, Header: http.Header{"Www-Authenticate": {`Basic realm="x"`}}})
		if err := newMachine(t).failure(refusing.RepoURL("infra.git"), kind, ""); isTransient(err) != (kind == nil) || len(refusing.Requests()) > 2 {
			t.Errorf("%d: %v (transient: %v) after %d requests", status, err, isTransient(err), len(refusing.Requests()))
		}
	}

	m := newMachine(t)
	server.Inject(testserver.Fault{Reset: true, After: 100 << 10})
	if err := m.failure(repo.URL, nil, ""); !isTransient(err) {
		t.Errorf("a reset is not transient: %v", err)
	}
	server.Reset()
	server.Inject(testserver.Fault{Stall: true, After: 100 << 10})
	m.env.StallTimeout = 300 * time.Millisecond
	if err := m.failure(repo.URL, nil, "stalled"); !isTransient(err) {
		t.Errorf("a stall is not transient: %v", err)
	}

	server.Reset()
	var received atomic.Int64
	m.env.StallTimeout, m.env.Progress = time.Minute, func(n int64) { received.Add(n) }
	m.gives(repo.URL, want)
	if got := received.Load(); got < 200<<10 || got > server.Bytes()+4<<10 {
		t.Errorf("progress reported %d bytes; the server sent %d", got, server.Bytes())
	}
}

func TestCancellingHangsUp(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git")
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	server := testserver.NewServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done() // Only the end of git's child closes the connection.
		close(hungUp)
	}), testserver.Options{})
	job := &getter.Job{Source: parse(t, server.URL+"/infra.git"), Pin: getter.Pin(strings.Repeat("5", 40))}
	must(t, git.New(git.Options{}).Fetch(ctx, newMachine(t).env, []*getter.Job{job}))
	if !errors.Is(job.Err, context.Canceled) {
		t.Errorf("got %v", job.Err)
	}
	select {
	case <-hungUp:
	case <-time.After(time.Minute):
		t.Fatal("git-remote-http is still connected")
	}
}

func TestPrivateCA(t *testing.T) {
	ca := testserver.NewCA(t)
	repo := serve(t, testserver.GitOptions{CA: ca}).NewRepo("infra.git")
	repo.Commit("main", version("main"))
	if err := newMachine(t).failure(repo.URL, nil, "GIT_SSL_CAINFO"); isTransient(err) {
		t.Errorf("an unknown authority is transient: %v", err)
	}
	insecure := newMachine(t)
	insecure.env.Insecure = true
	insecure.gives(repo.URL, version("main"))
	t.Setenv("GIT_SSL_CAINFO", ca.File)
	newMachine(t).gives(repo.URL, version("main"))
}

func TestProxy(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	server.NewRepo("infra.git").Commit("main", version("main"))
	proxy := testserver.NewProxy(t)
	proxy.Route("git.example.test", server.Host)
	for _, entry := range proxy.Vars() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	newMachine(t).gives("http://git.example.test/infra.git", version("main"))
	if got, want := len(proxy.Requests()), len(server.Requests()); got != want {
		t.Errorf("the proxy saw %d of %d requests", got, want)
	}
}

func TestSSH(t *testing.T) {
	testserver.Require(t, "git", "ssh", "ssh-keygen", "sshd")
	server := testserver.NewSSHServer(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	_, v1 := release(repo)
	key := "&sshkey=" + server.KeyParam()

	t.Setenv("GIT_SSH_COMMAND", server.Command)
	newMachine(t).gives("git.example.test:infra.git?ref=v1", version("v1"))

	t.Setenv("GIT_SSH_COMMAND", server.CommandUnknownHost)
	newMachine(t).fails(repo.URL, getter.ErrAuth, "known_hosts", v1)

	t.Setenv("GIT_SSH_COMMAND", server.CommandWithoutKey)
	newMachine(t).fails(repo.URL, getter.ErrAuth, "sshkey=", v1)
	m, systemTemp := newMachine(t), t.TempDir()
	t.Setenv("TMPDIR", systemTemp)
	m.gives(repo.URL+"?ref=v1&depth=1"+key, version("v1"))
	// Submodules are fetched side by side, each with a key file of its own.
	top, want := files{}, files{}
	for _, name := range []string{"a", "b"} {
		lib := server.NewRepo(name + ".git")
		top[name], want[name+"/lib.tf"] = testserver.Gitlink(lib.Commit("main", files{"lib.tf": name})), name
		top[".gitmodules"] += testserver.Gitmodule(name, "../"+name+".git")
	}
	want[".gitmodules"] = top[".gitmodules"]
	m.gives(repo.URL+"?ref=top"+key, want, repo.Commit("top", top))
	requireNoTrace(t, "PRIVATE KEY", m.env.Dir, m.env.TempDir, systemTemp)

	home := testserver.Isolate(t)
	t.Setenv("GIT_SSH_COMMAND", "")
	home.Config("core.sshCommand", server.CommandWithoutKey)
	newMachine(t).gives(repo.URL+"?ref=v1"+key, version("v1"), v1)
}

func TestTracingChangesNoMessage(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	empty := server.NewRepo("empty.git")
	plain := describe(newMachine(t).failure(server.RepoURL("absent.git"), getter.ErrNotFound, "not found"))
	for _, name := range []string{"GIT_TRACE", "GIT_TRACE2", "GIT_TRACE2_EVENT", "GIT_TRACE_CURL"} {
		t.Setenv(name, "1")
	}
	newMachine(t).fails(empty.URL, getter.ErrNotFound, "is empty")
	if traced := describe(newMachine(t).failure(server.RepoURL("absent.git"), getter.ErrNotFound, "not found")); traced != plain {
		t.Errorf("got %q, want %q", traced, plain)
	}
}
