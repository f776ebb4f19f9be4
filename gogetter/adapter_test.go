package gogetter

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	upstream "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// adopt changes one entry of go-getter's map.
func adopt(name string, g upstream.Getter) upstream.ClientOption {
	getters := maps.Clone(upstream.Getters)
	getters[name] = g
	return upstream.WithGetters(getters)
}

// holds compares a directory, apart from ".git", after a download that must work.
func holds(t *testing.T, err error, dir string, want testserver.Files) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	got := testserver.ReadFiles(t, dir)
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, ".git/") })
	if diff := want.Diff(got); diff != "" {
		t.Error(diff)
	}
}

func TestGitGetter(t *testing.T) {
	testserver.Require(t, "git")
	const password = "plum-kettle-4417"
	srv := testserver.NewGitServer(t, testserver.GitOptions{User: "robin", Password: password})
	repo := srv.NewRepo("infra.git")
	v1 := testserver.Files{"main.tf": "one", "old.tf": "old", "m/run[1].sh": testserver.Exec("#!/bin/sh\n"), "link[1]": testserver.Link("m/run[1].sh")}
	first := repo.Commit("main", v1)
	repo.Tag("v1+build", first)
	address := "git::" + testserver.WithAuth(repo.URL, "robin", password)
	ours := adopt("git", new(GitGetter))
	dst := filepath.Join(t.TempDir(), "clone")

	holds(t, upstream.Get(dst, address, ours), dst, v1)
	second := repo.Replace("main", testserver.Files{"main.tf": "two"})
	holds(t, upstream.GetAny(dst, address, ours), dst, testserver.Files{"main.tf": "two"})
	if log := testserver.Git(t, dst, "rev-list", "HEAD"); log != second+"\n"+first {
		t.Errorf("the history is %q", log)
	}
	if origin := testserver.Git(t, dst, "remote", "get-url", "origin"); origin != repo.URL {
		t.Errorf("the origin is %s", origin)
	}
	holds(t, upstream.Get(dst, address+"?ref="+first[:8], ours), dst, v1)

	dir := t.TempDir()
	holds(t, upstream.Get(dir+"/sub", address+"//m?ref=v1+build&depth=1", ours), dir+"/sub", testserver.Files{"run[1].sh": v1["m/run[1].sh"]})
	holds(t, upstream.GetFile(dir+"/one/copy", address+"/main.tf", ours), dir+"/one", testserver.Files{"copy": "two"})
	holds(t, upstream.GetFile(dir+"/one/copy", address+"/link[1]?ref="+first, ours), dir+"/one", testserver.Files{"copy": v1["m/run[1].sh"]})
	if err := upstream.GetFile(dir+"/one/copy", address+"/absent.tf", ours); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("a missing file: %v", err)
	}

	err := upstream.Get(dir+"/refused", address+"?depth=1&ref="+first, ours)
	if !errors.Is(err, getter.ErrNotFound) || !strings.Contains(err.Error(), "hint: ") || strings.Contains(err.Error(), password) {
		t.Errorf("a commit id with depth: %v", err)
	}
	if _, err := os.Lstat(dir + "/refused"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a failed clone was left behind: %v", err)
	}

	srv.Inject(testserver.Fault{Stall: true})
	if err := upstream.Get(dir+"/late", address, adopt("git", &GitGetter{Timeout: 50 * time.Millisecond})); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent server: %v", err)
	}
}

func TestGitGetterRetriesThreeTimes(t *testing.T) {
	testserver.Require(t, "git")
	srv := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := srv.NewRepo("infra.git")
	repo.Commit("main", testserver.Files{"main.tf": "m"})
	dst, ours := filepath.Join(t.TempDir(), "clone"), adopt("git", new(GitGetter))
	srv.Inject(testserver.Fault{Status: http.StatusServiceUnavailable, Times: 4})
	if err := upstream.Get(dst, "git::"+repo.URL, ours); err == nil || len(srv.Requests()) != 3 {
		t.Fatalf("got %v after %d requests", err, len(srv.Requests()))
	}
	holds(t, upstream.Get(dst, "git::"+repo.URL, ours), dst, testserver.Files{"main.tf": "m"})
}

func TestGCSGetter(t *testing.T) {
	srv := testgcs.New(t, testgcs.Options{})
	srv.Setenv(t)
	large := strings.Repeat("0123456789", 100_000)
	for name, content := range map[string]string{
		"vpc/main.tf": "vpc", "vpc/sub/large": large, "vpc-old/main.tf": "old", "a.txt": "text", "m.tgz": tgz(t, plain("main.tf", "packed")),
	} {
		srv.Put("bucket", name, content)
	}
	const bucket = "www.googleapis.com/storage/v1/bucket"
	ours := adopt("gcs", new(GCSGetter))
	dir := t.TempDir()
	vpc := testserver.Files{"main.tf": "vpc", "sub/large": large}

	dst := testserver.Files{"stale.tf": "stale"}.Write(t, dir+"/vpc")
	holds(t, upstream.GetAny(dst, bucket+"/vpc", ours), dst, vpc)
	holds(t, upstream.GetAny(dir+"/any", bucket+"/a.txt?filename=b.txt", ours), dir+"/any", testserver.Files{"b.txt": "text"})
	holds(t, upstream.Get(dir+"/packed", bucket+"/m.tgz", ours), dir+"/packed", testserver.Files{"main.tf": "packed"})
	holds(t, upstream.GetFile(dir+"/one/copy", bucket+"/a.txt", ours), dir+"/one", testserver.Files{"copy": "text"})

	if err := upstream.Get(dst, bucket+"/vp", ours); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("a missing prefix: %v", err)
	}
	if err := upstream.Get(dst, bucket+"/vpc", adopt("gcs", &GCSGetter{Limits: getter.Limits{MaxSize: 1000}})); !errors.Is(err, getter.ErrLimit) {
		t.Errorf("a prefix past the limit: %v", err)
	}
	if err := upstream.GetFile(dst, bucket+"/a.txt", ours); err == nil {
		t.Error("a file replaced a directory")
	}
	holds(t, nil, dst, vpc)
	if entries, _ := os.ReadDir(dir); len(entries) != 4 {
		t.Errorf("something was left beside the destinations: %v", entries)
	}
}
