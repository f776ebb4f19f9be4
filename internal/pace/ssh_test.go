package pace_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func newSSHServer(t *testing.T, repositories int) (server *testserver.SSHServer, names []string) {
	testserver.Require(t, "git", "ssh", "ssh-keygen", "sshd")
	server = testserver.NewSSHServer(t, testserver.GitOptions{})
	for i := range repositories {
		names = append(names, fmt.Sprint("m", i, ".git"))
		server.NewRepo(names[i]).Commit("main", files{"main.tf": names[i]})
	}
	return server, names
}

func TestAStockSSHDRefusesNothing(t *testing.T) {
	server, names := newSSHServer(t, 8)
	daemon := server.Listen("")
	home := testserver.Isolate(t)
	t.Setenv("GIT_SSH_COMMAND", server.Command+daemon.Options+" -q")
	// Half of the addresses lead to the host only through a rule.
	home.Config("url.git.example.test:.insteadOf", "https://other.example.test/")
	var sources []string
	for i, name := range names {
		sources = append(sources, []string{"git::git.example.test:", "git::https://other.example.test/"}[i%2]+name+"?ref=main")
	}
	fetch(t, modfetch.Options{Attempts: 1}, sources...).mustWork(t)
	// The relay may see the next connection begin before it sees the last one end.
	if got := daemon.Counts(); got.Refused > 0 || got.MostAtOnce > 10 || got.Connections != 16 {
		t.Errorf("got %+v", got)
	}
}

func TestAnSSHDThatAdmitsTwoHandshakes(t *testing.T) {
	server, names := newSSHServer(t, 5)
	var sources []string
	for _, name := range names {
		sources = append(sources, "git::git.example.test:"+name+"?ref=main")
	}
	for _, option := range []string{"-o LogLevel=INFO", "-q"} {
		daemon := server.Listen("2")
		t.Setenv("GIT_SSH_COMMAND", server.Command+daemon.Options+" "+option)
		fetch(t, modfetch.Options{}, sources...).mustWork(t)
		if got := daemon.Counts(); got.Refused == 0 || got.Refused > 30 {
			t.Errorf("%s: got %+v", option, got)
		}
	}
}

func TestAQuietSSHIsExplained(t *testing.T) {
	server, names := newSSHServer(t, 1)
	source := "git::git.example.test:" + names[0] + "?ref=main~0" // This ref needs one connection.
	t.Setenv("GIT_SSH_COMMAND", server.CommandWithoutKey+" -q")
	r := fetch(t, modfetch.Options{}, source)
	r.mustFail(t, "Permission denied", "ssh-agent")
	if !errors.Is(r.err, getter.ErrAuth) || len(r.retries) > 0 || server.Connections() != 2 {
		t.Errorf("%v, after %d connections and the retries %q", r.err, server.Connections(), r.retries)
	}

	t.Setenv("GIT_SSH_COMMAND", server.CommandWithoutKey+" 2>/dev/null")
	fetch(t, modfetch.Options{Attempts: 2}, source).mustFail(t, "after 2 attempts", "git.example.test:22, and did not say why", "print its errors")

	home := testserver.Isolate(t)
	home.Config("core.sshCommand", server.Command+" -o LogLevel=QUIET")
	server.Close()
	fetch(t, modfetch.Options{}, source).mustFail(t, "after 4 attempts", "Connection refused")
}
