package git_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// installHelper puts git-remote-forge on PATH. It serves the repository of server
// that the end of its address names. The result returns, and forgets, the addresses
// that it was started for.
func installHelper(t *testing.T, server *testserver.GitServer) (addresses func() []string) {
	t.Helper()
	testserver.Require(t, "sh")
	bin := t.TempDir()
	log := filepath.Join(bin, "log")
	script := fmt.Sprintf("#!/bin/sh\necho \"$2\" >> '%s'\nname=${2##*[/@]}\nexec git remote-http \"$1\" \"%s/${name%%%%[?]*}.git\"\n", log, server.URL)
	files{"git-remote-forge": testserver.Exec(script)}.Write(t, bin)
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func() []string {
		data, _ := os.ReadFile(log)
		must(t, os.RemoveAll(log))
		return strings.Fields(string(data))
	}
}

func TestARemoteHelperGetsTheUsersAddress(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	release(server.NewRepo("Infra.git"))
	addresses := installHelper(t, server)
	for address, want := range map[string]string{
		"forge://CI@Infra?ref=v1":                 "forge://CI@Infra",
		"forge::eu-west-1://Infra?ref=v1&depth=1": "eu-west-1://Infra",
		"forge://Infra?region=eu&ref=v1":          "forge://Infra?region=eu",
	} {
		newMachine(t).gives(address, version("v1"))
		if got := addresses(); len(got) == 0 || got[0] != want {
			t.Errorf("%s: the helper got %q, want %s", address, got, want)
		}
	}
	newMachine(t).fails("forge://Infra?access_token=word", getter.ErrInvalid, "no parameter")
	newMachine(t).fails("absent://Infra", nil, "git-remote-NAME")
}

func TestARepositoryStartsAHelperOnlyIfTheUserAllowsIt(t *testing.T) {
	testserver.Require(t, "git-lfs")
	server := serve(t, testserver.GitOptions{})
	link := testserver.Gitlink(server.NewRepo("lib.git").Commit("main", version("lib")))
	top := server.NewRepo("top.git")
	top.Commit("main", files{".gitmodules": testserver.Gitmodule("url", "forge://lib") + testserver.Gitmodule("forced", "forge::eu://lib"), "url": link, "forced": link})
	top.Commit("lfs", files{".lfsconfig": "[lfs]\nurl = forge://lib\n", ".gitattributes": testserver.LFSAttributes("*.bin"), "a.bin": top.LFS("large")})
	addresses := installHelper(t, server)
	home := testserver.Isolate(t)

	m := newMachine(t)
	m.fails(top.URL+"//url", getter.ErrInvalid, "protocol.NAME.allow")
	m.fails(top.URL+"//forced", getter.ErrInvalid, "protocol.NAME.allow")
	m.fails(top.URL+"?ref=lfs", getter.ErrInvalid, "cannot serve LFS")
	if got := addresses(); len(got) > 0 {
		t.Errorf("the helper was started for %q", got)
	}
	home.Config("protocol.forge.allow", "always")
	m.gives(top.URL+"//url", version("lib"))
	m.gives(top.URL+"//forced", version("lib"))
}

func TestParametersThatAskForNothingAreAccepted(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.zip")
	release(repo)
	newMachine(t).gives(repo.URL+"?archive=false&checksum=&ref=v1", version("v1"))
}
