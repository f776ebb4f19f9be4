package gogetter

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const privateText = "only on this machine"

// requireNoCopy fails if a regular file below dir holds privateText.
func requireNoCopy(t *testing.T, dir string) {
	t.Helper()
	for name, content := range testserver.ReadFiles(t, dir) {
		if strings.Contains(content, privateText) {
			t.Errorf("the local file was copied to %s", name)
		}
	}
}

// redirectTo returns the URL of a server that answers with X-Terraform-Get.
func redirectTo(t *testing.T, address string) string {
	return testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", address)
	}), testserver.Options{}).URL + "/module"
}

func TestGitGetterCopiesNoLocalFileThroughALink(t *testing.T) {
	testserver.Require(t, "git")
	private := testserver.Files{"note": privateText, "inner/note": privateText}.Write(t, t.TempDir())
	repo := testserver.NewGitServer(t, testserver.GitOptions{}).NewRepo("infra.git")
	climbing := strings.Repeat("../", 30) + strings.TrimPrefix(filepath.ToSlash(private), "/")
	repo.Commit("main", testserver.Files{
		"absolute": testserver.Link(private), "climbing": testserver.Link(climbing), "chain": testserver.Link("absolute"),
		"mod/note": testserver.Link(private + "/note"), "deep/a/b": testserver.Link(climbing + "/note"),
		"file": testserver.Link(private + "/note"), "plain/main.tf": "plain", "alias": testserver.Link("plain"),
	})
	address, ours := "git::"+repo.URL, adopt("git", new(GitGetter))
	for _, source := range []string{
		address + "//absolute", address + "//absolute/inner", address + "//climbing", address + "//chain", address + "//mod", address + "//mo*",
		address + "//deep", redirectTo(t, address+"//mod"), redirectTo(t, address) + "//mod",
	} {
		dir := t.TempDir()
		if err := upstream.Get(dir+"/dst", source, ours); !errors.Is(err, upstream.ErrSymlinkCopy) {
			t.Errorf("%s: got %v", source, err)
		}
		requireNoCopy(t, dir)
	}

	dir := t.TempDir()
	if err := upstream.Get(dir+"/up", address+"//../..", ours); err == nil {
		t.Error("a subdirectory led out of the repository")
	}
	if err := upstream.GetFile(dir+"/file", address+"/file", ours); err == nil {
		t.Error("GetFile followed a link out of the repository")
	}
	holds(t, upstream.Get(dir+"/alias", address+"//alias", ours), dir+"/alias", testserver.Files{"main.tf": "plain"})
	if err := upstream.Get(dir+"/whole", address, ours); err != nil {
		t.Errorf("a whole clone keeps its links as links, but: %v", err)
	}
	requireNoCopy(t, dir)
}

func TestGCSGetterWritesThroughNoLink(t *testing.T) {
	srv := testgcs.New(t, testgcs.Options{})
	srv.Setenv(t)
	srv.Put("bucket", "vpc/mod/note", "remote")
	const address = "www.googleapis.com/storage/v1/bucket/vpc"
	ours := adopt("gcs", new(GCSGetter))
	mine := testserver.Files{"note": privateText}
	private := mine.Write(t, t.TempDir())
	dir := testserver.Files{
		"linked": testserver.Link(private), "holding/mod": testserver.Link(private), "one/file": testserver.Link(private + "/note"),
	}.Write(t, t.TempDir())

	holds(t, upstream.Get(dir+"/linked", address, ours), dir+"/linked", testserver.Files{"mod/note": "remote"})
	holds(t, upstream.Get(dir+"/holding", address, ours), dir+"/holding", testserver.Files{"mod/note": "remote"})
	holds(t, upstream.GetFile(dir+"/one/file", address+"/mod/note", ours), dir+"/one", testserver.Files{"file": "remote"})
	holds(t, upstream.Get(dir+"/sub", address+"//mod", ours), dir+"/sub", testserver.Files{"note": "remote"})
	if err := upstream.Get(dir+"/up", address+"//../..", ours); err == nil {
		t.Error("a subdirectory led out of the prefix")
	}
	holds(t, nil, private, mine)
}

func TestGitGetterLeavesAnotherRepositoryAlone(t *testing.T) {
	testserver.Require(t, "git")
	srv := testserver.NewGitServer(t, testserver.GitOptions{})
	first, second := srv.NewRepo("first.git"), srv.NewRepo("second.git")
	first.Commit("main", testserver.Files{"first.tf": "first"})
	second.Commit("main", testserver.Files{"second.tf": "second"})
	ours, dst := adopt("git", new(GitGetter)), filepath.Join(t.TempDir(), "clone")
	testserver.Git(t, filepath.Dir(dst), "clone", "--quiet", first.URL, dst)

	refused := func(saying string) {
		t.Helper()
		before := testserver.ReadFiles(t, dst)
		if err := upstream.Get(dst, "git::"+second.URL, ours); !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error(), saying) {
			t.Errorf("got %v, want a refusal that says %q", err, saying)
		}
		if after := testserver.ReadFiles(t, dst); !maps.Equal(before, after) {
			t.Errorf("the clone changed:\n%s", before.Diff(after))
		}
	}
	refused("clone of another repository")
	testserver.Git(t, dst, "remote", "set-url", "origin", testserver.WithAuth(strings.TrimSuffix(first.URL, ".git"), "me", "word")+"/")
	holds(t, upstream.Get(dst, "git::"+first.URL, ours), dst, testserver.Files{"first.tf": "first"})
	testserver.Git(t, dst, "remote", "remove", "origin")
	refused("without an origin")
}

func TestGitGetterStartsAHelperOnlyForTheUsersAddress(t *testing.T) {
	testserver.Require(t, "git", "sh")
	repo := testserver.NewGitServer(t, testserver.GitOptions{}).NewRepo("infra.git")
	want := testserver.Files{"main.tf": "main"}
	repo.Commit("main", want)
	bin, dir := t.TempDir(), t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\n: > '%s/ran'\nexec git remote-http \"$1\" %s\n", bin, repo.URL)
	testserver.Files{"git-remote-forge": testserver.Exec(script)}.Write(t, bin)
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	const address = "git::forge::eu-west-1://infra"
	ours := adopt("git", new(GitGetter))

	if err := upstream.Get(dir+"/refused", redirectTo(t, address), ours); !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("a server's address: got %v", err)
	}
	if _, err := os.Stat(bin + "/ran"); !errors.Is(err, fs.ErrNotExist) {
		t.Error("a server's address started the helper")
	}
	holds(t, upstream.Get(dir+"/clone", address, ours), dir+"/clone", want)
	holds(t, upstream.Get(dir+"/clone", address+"?ref=main", ours), dir+"/clone", want)
}

func TestGitGetterObeysTheRulesForItsDestination(t *testing.T) {
	testserver.Require(t, "git")
	srv := testserver.NewGitServer(t, testserver.GitOptions{})
	want := testserver.Files{"main.tf": "main"}
	srv.NewRepo("infra.git").Commit("main", want)
	home := testserver.Isolate(t)
	home.Config("includeIf.gitdir:~/work/.path", "~/work.inc")
	testserver.Files{"work.inc": fmt.Sprintf("[url %q]\ninsteadOf = %s/work/\n", srv.URL+"/", srv.URL)}.Write(t, home.Dir)
	address, ours, work := "git::"+srv.URL+"/work/infra.git", adopt("git", new(GitGetter)), home.Dir+"/work"

	holds(t, upstream.Get(work+"/clone", address, ours), work+"/clone", want)
	holds(t, upstream.GetFile(work+"/one/main.tf", address+"/main.tf", ours), work+"/one", want)
	if err := upstream.Get(home.Dir+"/play", address, ours); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("outside the rule's directory: got %v", err)
	}
}
