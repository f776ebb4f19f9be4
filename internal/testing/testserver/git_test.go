package testserver_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMain(m *testing.M) { os.Exit(ts.Main(m)) }

// client runs git as a user would, in dir.
func client(dir string, env []string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func wantClone(t *testing.T, url string, want ts.Files, env []string, flags ...string) {
	t.Helper()
	dir := t.TempDir()
	if out, err := client(dir, env, slices.Concat([]string{"clone"}, flags, []string{url, "."})...); err != nil {
		t.Fatalf("clone %s: %v\n%s", url, err, out)
	}
	if err := os.RemoveAll(filepath.Join(dir, ".git")); err != nil {
		t.Fatal(err)
	}
	if diff := want.Diff(ts.ReadFiles(t, dir)); diff != "" {
		t.Errorf("clone %s:\n%s", url, diff)
	}
}

func wantRefusal(t *testing.T, url, message string, env []string) {
	t.Helper()
	if out, err := client(t.TempDir(), env, "ls-remote", url); err == nil || !strings.Contains(out, message) {
		t.Errorf("ls-remote %s = %v, want %q in:\n%s", url, err, message, out)
	}
}

func sample() ts.Files {
	return ts.Files{"a b/\"é\".tf": "one\n", "run": ts.Exec("#!/bin/sh\n"), "link": ts.Link("run"), "empty": ""}
}

func TestRepo(t *testing.T) {
	ts.Require(t, "git")
	for format, digits := range map[ts.ObjectFormat]int{"sha1": 40, ts.SHA256: 64} {
		repo := ts.NewRepo(t, format)
		first := repo.Commit("main", sample())
		repo.AnnotatedTag("v1", first)
		second := repo.Commit("main", ts.Files{"a b": ts.Deleted, "new": "x", "sub": ts.Gitlink(first)})
		repo.Replace("main", ts.Files{"only": "y"})
		if len(first) != digits || repo.RevParse("main~2") != first || repo.RevParse("v1") == first || repo.RevParse(second+":sub") != first {
			t.Errorf("%s: wrong history:\n%s", format, repo.Git("log", "--all", "--raw"))
		}
		if got := repo.Git("ls-tree", "--name-only", second); got != "empty\nlink\nnew\nrun\nsub" {
			t.Errorf("second commit holds %q", got)
		}
		if diff := sample().Diff(ts.ReadFiles(t, repo.Checkout("v1"))); diff != "" {
			t.Error(diff)
		}
		wantClone(t, repo.URL, ts.Files{"only": "y"}, nil)
	}
}

func TestGitServerCapabilities(t *testing.T) {
	ts.Require(t, "git")
	for name, c := range map[string]struct {
		opts             ts.GitOptions
		v2, filter, byID bool
	}{
		"default":    {ts.GitOptions{}, true, true, true},
		"no filter":  {ts.GitOptions{NoFilter: true}, true, false, true},
		"v0":         {ts.GitOptions{V0: true}, false, true, true},
		"only tips":  {ts.GitOptions{NoWantByID: true, NoFilter: true}, false, false, false},
		"plain HTTP": {ts.GitOptions{Dumb: true}, false, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			srv := ts.NewGitServer(t, c.opts)
			repo := srv.NewRepo("org/x.git")
			old := repo.Commit("main", ts.Files{"old": "x"})
			repo.Replace("main", sample())
			wantClone(t, repo.URL, sample(), nil, "--filter=blob:none")
			var sent string
			for _, r := range srv.Requests() {
				sent += r.Body
			}
			dir := ts.NewRepo(t).Dir
			_, err := client(dir, nil, "fetch", repo.URL, old)
			v2, filter := strings.Contains(sent, "command=fetch"), strings.Contains(sent, "filter blob:none")
			if v2 != c.v2 || filter != c.filter || (err == nil) != c.byID || srv.Bytes() == 0 {
				t.Errorf("v2 %v, filter %v, by id %v, %d bytes", v2, filter, err, srv.Bytes())
			}
		})
	}
}

func TestChunkedRequest(t *testing.T) {
	ts.Require(t, "git")
	srv := ts.NewGitServer(t, ts.GitOptions{})
	repo := srv.NewRepo("x.git")
	repo.Commit("main", sample())
	var stream strings.Builder
	for i := range 1500 { // more wants than fit the smallest http.postBuffer
		fmt.Fprintf(&stream, "commit refs/heads/b%d\ncommitter T <t@example.test> %d +0000\ndata 0\n\n", i, i)
	}
	repo.Import(strings.NewReader(stream.String()))
	wantClone(t, repo.URL, sample(), nil, "--config=http.postBuffer=65536")
	if !slices.ContainsFunc(srv.Requests(), func(r ts.Request) bool { return r.Body != "" && r.Header.Get("Content-Length") == "" }) {
		t.Error("git sent no chunked request")
	}
}

func TestAuthTLSAndProxy(t *testing.T) {
	ts.Require(t, "git")
	ca := ts.NewCA(t)
	srv := ts.NewGitServer(t, ts.GitOptions{User: "u", Password: "p@ss", CA: ca})
	repo := srv.NewRepo("x.git")
	repo.Commit("main", sample())
	wantRefusal(t, repo.URL, "certificate", nil)
	wantRefusal(t, ts.WithAuth(repo.URL, "u", "wrong"), "Authentication failed", ca.Vars())

	proxy := ts.NewProxy(t)
	proxy.Route("git.example.test", srv.Host)
	proxy.Route("plain.example.test", ts.NewGitServer(t, ts.GitOptions{Root: srv.Root}).Host)
	env := append(ca.Vars(), proxy.Vars()...)
	wantClone(t, ts.WithAuth("https://git.example.test/x.git", "u", "p@ss"), sample(), env)
	wantClone(t, "http://plain.example.test/x.git", sample(), env)
	wantRefusal(t, "http://other.example.test/x.git", "502", env)
}

func TestLFS(t *testing.T) {
	ts.Require(t, "git", "git-lfs")
	home := ts.Isolate(t)
	home.Config("filter.lfs.process", "git-lfs filter-process")
	home.Config("filter.lfs.required", "true")
	repo := ts.NewGitServer(t, ts.GitOptions{User: "u", Password: "p"}).NewRepo("x.git")
	attributes := ts.LFSAttributes("*.bin")
	repo.Commit("main", ts.Files{".gitattributes": attributes, "big.bin": repo.LFS("large")})
	wantClone(t, ts.WithAuth(repo.URL, "u", "p"), ts.Files{".gitattributes": attributes, "big.bin": "large"}, nil)
}

func TestSSH(t *testing.T) {
	ts.Require(t, "git", "ssh", "ssh-keygen", "sshd")
	srv := ts.NewSSHServer(t, ts.GitOptions{})
	defer func() { t.Log(srv.Log()) }()
	repo := srv.NewRepo("x.git")
	repo.Commit("main", sample())
	with := func(command string) []string { return []string{"GIT_SSH_COMMAND=" + command + " -o BatchMode=yes"} }
	wantClone(t, repo.URL, sample(), with(srv.Command))
	wantClone(t, "git@git.example.test:x.git", sample(), with(srv.Command))
	wantClone(t, "ssh://git.example.test/~/x.git", sample(), with(srv.CommandWithoutKey+" -i "+srv.KeyFile))
	wantRefusal(t, repo.URL, "Permission denied", with(srv.CommandWithoutKey))
	wantRefusal(t, repo.URL, "Host key verification failed", with(srv.CommandUnknownHost))
}

func TestDaemonAndShim(t *testing.T) {
	ts.Require(t, "git")
	shim := ts.CountGit(t)
	daemon := ts.NewDaemon(t, ts.GitOptions{})
	repo := daemon.NewRepo("x.git")
	repo.Commit("main", sample())
	wantClone(t, repo.URL, sample(), nil, "--config=a.b=c d")
	calls, want := shim.Calls(), []string{"clone", "--config=a.b=c d", repo.URL, "."}
	if len(calls) != 1 || !slices.Equal(calls[0], want) || daemon.Connections() != 1 {
		t.Errorf("%d connections, calls %q, want one and %q", daemon.Connections(), calls, want)
	}
	daemon.Close()
	wantRefusal(t, repo.URL, "refused", nil)
}
