package git_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func (m *machine) clone(url, pin, dir string) error {
	m.t.Helper()
	return git.New(git.Options{NoPrompt: true}).Clone(m.t.Context(), m.env, parse(m.t, url), getter.Pin(pin), dir)
}

// requireClone checks a clone's files, and what git commands print in it.
func requireClone(t *testing.T, dir string, want files, outputs map[string]string) {
	t.Helper()
	got := testserver.ReadFiles(t, dir)
	maps.DeleteFunc(got, func(path, _ string) bool { return slices.Contains(strings.Split(path, "/"), ".git") })
	if diff := want.Diff(got); diff != "" {
		t.Fatal(diff)
	}
	outputs["status --porcelain"] = ""
	for command, want := range outputs {
		if got := testserver.Git(t, dir, strings.Fields(command)...); got != want {
			t.Errorf("git %s: got %q, want %q", command, got, want)
		}
	}
}

func TestCloneIsRealAndSelfContained(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"})
	repo := server.NewRepo("infra.git")
	_, v1 := release(repo)
	url := testserver.WithAuth(repo.URL, "deploy", "swordfish")
	m, work := newMachine(t), t.TempDir()
	m.env.WillClone = true
	pin := m.gives(url, version("main")).Pin
	must(t, m.clone(url, string(pin), filepath.Join(work, "main")))
	must(t, m.clone(url+"?ref=v1", v1, filepath.Join(work, "v1")))
	if got := len(fetches(server)); got != 1 {
		t.Errorf("a fetch and two clones asked for objects %d times", got)
	}

	must(t, os.RemoveAll(m.env.Dir))
	requireNoTrace(t, "swordfish", work)
	requireNoTrace(t, m.env.TempDir, work)
	requireClone(t, filepath.Join(work, "main"), version("main"), map[string]string{
		"rev-list --count --all": "4", "fsck --no-progress": "", "show v1~1:main.tf": "first",
		"rev-parse --abbrev-ref @{upstream}": "origin/main", "remote get-url origin": repo.URL,
	})
	requireClone(t, filepath.Join(work, "v1"), version("v1"), map[string]string{"describe": "v1", "branch --show-current": ""})
}

func TestCloneUpdatesAndLosesNothing(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	release(repo)
	orphan := repo.Commit("refs/pull/7/head", version("orphan"))
	m, dir := newMachine(t), filepath.Join(t.TempDir(), "clone")

	must(t, m.clone(repo.URL+"?ref=v1&depth=1", "", dir))
	requireClone(t, dir, version("v1"), map[string]string{"rev-list --count --all": "1", "describe --tags": "v1"})
	must(t, m.clone(repo.URL+"?depth=2", "", dir))
	requireClone(t, dir, version("main"), map[string]string{"rev-list --count HEAD": "2", "branch --show-current": "main"})

	testserver.Git(t, dir, "tag", "mine")
	repo.Commit("main", version("later"))
	must(t, m.clone(repo.URL, "", dir))
	requireClone(t, dir, version("later"), map[string]string{"rev-parse --is-shallow-repository": "false", "branch --show-current": "main", "tag": "mine\nv1"})

	testserver.Git(t, dir, "-c", "user.name=A", "-c", "user.email=a@example.test", "commit", "--allow-empty", "--message=unpushed")
	must(t, m.clone(repo.URL, "", dir))
	must(t, m.clone(repo.URL+"?ref="+orphan, "", dir))
	requireClone(t, dir, version("orphan"), map[string]string{"log -1 --format=%s main": "unpushed"})

	files{"main.tf": "edited"}.Write(t, dir)
	if err := m.clone(repo.URL+"?ref=v1", "", dir); err == nil || testserver.ReadFiles(t, dir)["main.tf"] != "edited" {
		t.Errorf("an edit was overwritten (error: %v)", err)
	}
	if err := m.clone(repo.URL, "", files{"mine": ""}.Write(t, t.TempDir())); !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("a directory that is no clone: %v", err)
	}
}

func TestCloneHasSubmodulesAndLFSContent(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git-lfs")
	top, want := withSubmodules(serve(t, testserver.GitOptions{}))
	attributes := files{".gitattributes": testserver.LFSAttributes("*.bin")}
	m, dir := newMachine(t), t.TempDir()
	for _, depth := range []string{"1", "0"} {
		top.Commit("main", merge(attributes, files{"a.bin": top.LFS("large " + depth)}))
		must(t, m.clone(top.URL+"?depth="+depth, "", dir))
		requireClone(t, dir, merge(want, attributes, files{"a.bin": "large " + depth}), map[string]string{
			"-C vendor/lib rev-parse --is-shallow-repository": map[string]string{"1": "true", "0": "false"}[depth],
			"-C vendor/lib/leaf show HEAD:main.tf":            "leaf",
			"config submodule.vendor/lib.url":                 strings.Replace(top.URL, "top", "lib", 1),
		})
	}
}

func TestCloneMendsTheCache(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git", testserver.SHA256)
	repo.Commit("main", files{"old": noise(1, 20<<10)})
	pin := repo.Replace("main", version("main"))
	m := newMachine(t)
	m.env.WillClone = true
	m.gives(repo.URL, version("main"))
	// The damage is in the old file, which only a clone reads.
	packs, _ := filepath.Glob(filepath.Join(m.repositories()[0], "objects", "pack", "*.pack"))
	data, err := os.ReadFile(packs[0])
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, errors.Join(os.Remove(packs[0]), os.WriteFile(packs[0], data, 0o600)))

	dir := t.TempDir()
	must(t, m.clone(repo.URL, pin, dir))
	requireClone(t, dir, version("main"), map[string]string{"cat-file -s HEAD~1:old": "20480"})
}
