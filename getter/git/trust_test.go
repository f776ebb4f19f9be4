package git_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestNothingPlantedInTheCacheCounts(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo, decoy := server.NewRepo("infra.git"), server.NewRepo("decoy.git")
	first, v1 := release(repo)
	decoy.Commit("main", version("decoy"))
	m := newMachine(t)
	m.gives(repo.URL+"?ref=v1", version("v1"))
	m.gives(repo.URL+"//app?ref=next", files{"app.tf": "app next"})

	outside := t.TempDir()
	script := testserver.Exec(fmt.Sprintf("#!/bin/sh\n: > '%s/ran'\n", outside))
	for _, dir := range m.repositories() {
		must(t, os.RemoveAll(filepath.Join(dir, "refs")))
		must(t, os.Remove(filepath.Join(dir, "config")))
		files{
			"hooks/reference-transaction": script,
			"config": fmt.Sprintf("[core]\nbare = true\nalternateRefsCommand = %[1]s/hooks/reference-transaction\n[url %[2]q]\ninsteadOf = %[3]s\n",
				filepath.ToSlash(dir), decoy.URL, repo.URL),
			"commondir":               decoy.Dir,
			"objects/info/alternates": decoy.Dir + "/objects\n",
			"info/attributes":         "* text eol=crlf\n",
			"info/grafts":             v1 + "\n",
			"refs/replace/" + v1:      first + "\n",
			"refs/heads/next":         "ref: refs/heads/main\n",
			"refs/snapshots":          testserver.Link(outside),
			"packed-refs.lock":        "",
			"shallow.lock":            "",
		}.Write(t, dir)
	}
	repo.Commit("main", version("later\n"))
	m.gives(repo.URL, version("later\n"))
	m.gives(repo.URL+"?ref=next", version("next"))
	m.gives(repo.URL+"?ref=v1", version("v1"))
	m.gives(repo.URL+"?ref=v1~1", version("first"))
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("%s was written outside the cache", left[0].Name())
	}
	if clones := strings.Count(strings.Join(fetches(server), ""), "filter tree:0"); clones != 2 {
		t.Errorf("the history was asked for %d times, want one clone and one update", clones)
	}
}

func TestForgedObjectsAreNoticed(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	first, v1 := release(repo)
	// forge writes a sound object under the id of another.
	forge := func(dir, id, kind, content string) {
		var data bytes.Buffer
		w := zlib.NewWriter(&data)
		fmt.Fprintf(w, "%s %d\x00%s", kind, len(content), content)
		must(t, w.Close())
		files{"objects/" + id[:2] + "/" + id[2:]: data.String()}.Write(t, dir)
	}

	m := newMachine(t)
	m.gives(repo.URL+"//app?ref=v1", files{"app.tf": "app v1"}, v1)
	forge(m.repositories()[0], repo.RevParse("v1:main.tf"), "blob", "forged")
	m.gives(repo.URL+"?ref=v1", version("v1"), v1)

	m.gives(repo.URL+"?ref=v1", version("v1"))
	forge(m.repositories()[1], repo.RevParse("main"), "commit", repo.Git("cat-file", "commit", first)+"\n")
	must(t, os.RemoveAll(m.repositories()[0]))
	m.gives(repo.URL, version("main"), repo.RevParse("main"))
}

func TestPasswordsStaySecret(t *testing.T) {
	const password = `s3cr'et $HOME%s\n`
	server := serve(t, testserver.GitOptions{User: "deploy", Password: password})
	repo := server.NewRepo("infra.git")
	release(repo)
	home := testserver.Isolate(t)
	home.Config("credential.helper", "store")
	// The trace has the command line of every process that git starts.
	trace := filepath.Join(t.TempDir(), "trace")
	t.Setenv("GIT_TRACE", trace)

	m := newMachine(t)
	m.gives(testserver.WithAuth(repo.URL, "deploy", password)+"//app", files{"app.tf": "app main"})
	wrong := m.failure(testserver.WithAuth(repo.URL, "deploy", "s3cr-wrong"), getter.ErrAuth, "")
	server.SetAuth("s3cr-token", "")
	m.gives(testserver.WithAuth(repo.URL, "s3cr-token", "")+"?ref=v1", version("v1"))
	expired := m.failure(testserver.WithAuth(repo.URL, "s3cr-expired", ""), getter.ErrAuth, "")

	if text := describe(wrong) + describe(expired); strings.Contains(text, "s3cr") {
		t.Errorf("an error holds a secret: %s", text)
	}
	if data, _ := os.ReadFile(trace); !strings.Contains(string(data), "git-remote-http") {
		t.Error("git traced none of its children")
	}
	requireNoTrace(t, "s3cr", m.env.Dir, m.env.TempDir, home.Dir, trace)
}

func TestTheUsersOwnCredentialsAndRulesApply(t *testing.T) {
	server := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"})
	repo := server.NewRepo("infra.git")
	repo.Commit("main", version("main"))
	home := testserver.Isolate(t)
	home.Config("credential.helper", "!f() { echo password=swordfish; }; f")
	newMachine(t).gives(testserver.WithAuth(repo.URL, "deploy", ""), version("main"))

	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url."+testserver.WithAuth(server.URL, "deploy", "swordfish")+"/.insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", server.URL+"/retired/")
	m := newMachine(t)
	m.gives(server.URL+"/retired/infra.git", version("main"))
	requireNoTrace(t, "swordfish", m.env.Dir)
}

func TestInsideAHook(t *testing.T) {
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	repo.Commit("main", files{".gitattributes": "*.bat eol=crlf\n", "a.bat": "a\n"})
	mine := t.TempDir()
	for name := range strings.FieldsSeq(repo.Git("rev-parse", "--local-env-vars")) {
		if !strings.HasPrefix(name, "GIT_CONFIG_") {
			t.Setenv(name, filepath.Join(mine, name))
		}
	}
	newMachine(t).gives(repo.URL, files{".gitattributes": "*.bat eol=crlf\n", "a.bat": "a\r\n"})
	if left, _ := os.ReadDir(mine); len(left) > 0 {
		t.Errorf("git obeyed %s", left[0].Name())
	}
}

func TestACacheOfAnotherOwner(t *testing.T) {
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	repo.Commit("main", version("main"))
	m := newMachine(t)
	m.gives(repo.URL, version("main"))
	repo.Commit("main", version("later"))
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	m.gives(repo.URL, version("later"))
}

func TestGitIsMissingOrOld(t *testing.T) {
	testserver.Require(t, "sh")
	url := filepath.Join(t.TempDir(), "infra.git")
	old := files{"git": testserver.Exec("#!/bin/sh\ncase \"$*\" in *version) echo git version 2.30.2;; *) exit 128;; esac\n")}
	t.Setenv("PATH", old.Write(t, t.TempDir()))
	newMachine(t).fails(url, nil, "git 2.30 is too old")
	t.Setenv("PATH", t.TempDir())
	newMachine(t).fails(url, nil, "install git 2.31 or later")
}
