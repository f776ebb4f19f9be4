package git_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func merge(parts ...files) files {
	all := files{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

func under(dir string, tree files) files {
	moved := files{}
	for path, content := range tree {
		moved[dir+"/"+path] = content
	}
	return moved
}

// The second commit takes the file from memory, and its own attributes apply.
func TestCommitsOfOneBatchShareFilesButNotAttributes(t *testing.T) {
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	var jobs []*getter.Job
	for _, attributes := range []string{"", "*.bat text eol=crlf\n", "#"} {
		pin := repo.Commit("main", files{"run.bat": "one\n", "plain": "two\n", ".gitattributes": attributes})
		jobs = append(jobs, &getter.Job{Source: parse(t, repo.URL), Pin: getter.Pin(pin), Tree: stage.New(nil, stage.Limits{})})
	}
	must(t, git.New(git.Options{}).Fetch(t.Context(), newMachine(t).env, jobs))
	for i, want := range []string{"one\n", "one\r\n", "one\n"} {
		must(t, jobs[i].Err)
		got := jobs[i].Tree.(*stage.Tree).Package()
		if got.Find("run.bat").Sum != sha256.Sum256([]byte(want)) || got.Find("plain").Sum != sha256.Sum256([]byte("two\n")) {
			t.Errorf("commit %d: got %+v", i, got.Listing)
		}
	}
}

func TestContentIsThatOfACheckout(t *testing.T) {
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	repo.Commit("main", files{
		".gitattributes": "[attr]dos text eol=crlf\r\n* text=auto\r\n*.bat dos\r\n*.md ident export-subst\r\n" +
			"*.ps1 working-tree-encoding=UTF-16LE\r\ntests export-ignore\r\n*.tf filter=mine\r\n",
		"app/.gitattributes": "unix.bat eol=lf\n",
		"app/run me.bat":     testserver.Exec("one\ntwo\n"),
		"app/unix.bat":       "one\n",
		"app/id.md":          "$Id$ $Format:%H$\n",
		"app/plain.md":       "nothing\n",
		"app/wide.ps1":       "é\n",
		"app/main.tf":        "lf\n",
		"app/link.bat":       testserver.Link("main.tf"),
		"tests/a.tf":         "kept\n",
	})
	checkout := repo.Checkout("main")
	want := testserver.ReadFiles(t, checkout)
	if want["app/run me.bat"] != testserver.Exec("one\r\ntwo\r\n") || !strings.HasPrefix(want["app/id.md"], "$Id: ") {
		t.Fatalf("git converted nothing: %q", want)
	}

	home := testserver.Isolate(t)
	mine := files{"attributes": "* text eol=crlf\n"}.Write(t, t.TempDir())
	for key, value := range map[string]string{
		"core.autocrlf": "true", "core.eol": "crlf", "core.attributesFile": filepath.Join(mine, "attributes"),
		"filter.mine.smudge": "echo mine", "fetch.prune": "true", "fetch.pruneTags": "true", "clone.defaultRemoteName": "upstream",
	} {
		home.Config(key, value)
	}
	t.Setenv("GIT_CONFIG_PARAMETERS", "'core.autocrlf'='true'")
	newMachine(t).gives(repo.URL, want)
	newMachine(t).gives(repo.URL+"//app", testserver.ReadFiles(t, filepath.Join(checkout, "app")))
}

func TestSubdirectoriesBringWhatTheirLinksLeadTo(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	tree := files{
		"current":          testserver.Link("apps/web"),
		"apps/web/main.tf": "web",
		"apps/web/shared":  testserver.Link("../../alias/inner"),
		"alias":            testserver.Link("common"),
		"common/inner/a":   "a",
		"common/unwanted":  "unwanted",
		"chain/start":      testserver.Link("../hop0"),
		"hop9":             "end",
		"loop/a":           testserver.Link("b"),
		"loop/b":           testserver.Link("a"),
	}
	for i := range 9 {
		tree[fmt.Sprint("hop", i)] = testserver.Link(fmt.Sprint("hop", i+1))
	}
	repo.Commit("main", tree)

	m := newMachine(t)
	m.gives(repo.URL+"//ap*/*", files{"main.tf": "web", "shared/a": "a"})
	m.gives(repo.URL+"//current", files{"main.tf": "web", "shared/a": "a"})
	m.gives(repo.URL+"//loop", files{"a": testserver.Link("b"), "b": testserver.Link("a")})
	m.fails(repo.URL+"//apps/wbe", getter.ErrNotFound, "apps holds: web")
	m.fails(repo.URL+"//a*", getter.ErrNotFound, "alias, apps")
	if m.objects("blob")[repo.RevParse("main:common/unwanted")] {
		t.Error("a file that nothing leads to was moved")
	}
	server.Reset()
	m.gives(repo.URL+"//chain", files{"start": "end"})
	if got := len(fetches(server)); got > 4 {
		t.Errorf("a chain of ten links took %d fetches", got)
	}
}

func TestTreesThatRepeatEachOtherAreRefused(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("bomb.git")
	tree := repo.RevParse(repo.Commit("main", files{"a": "a"}) + "^{tree}")
	for range 4 {
		var script strings.Builder
		script.WriteString("commit refs/heads/main\ncommitter A <a@example.test> 0 +0000\ndata 0\nfrom refs/heads/main^0\ndeleteall\n")
		for i := range 200 {
			fmt.Fprintf(&script, "M 040000 %s d%d\n", tree, i)
		}
		repo.Import(strings.NewReader(script.String()))
		tree = repo.RevParse("main^{tree}")
	}
	m := newMachine(t)
	m.env.Limits.MaxEntries = 5000
	m.fails(repo.URL+"?depth=1", getter.ErrLimit, "Limits.MaxEntries")
}

// withSubmodules returns a repository that has lib, which has leaf, and the
// files of its checkout.
func withSubmodules(server *testserver.GitServer) (*testserver.Repo, files) {
	leaf, lib, top := server.NewRepo("other/leaf.git"), server.NewRepo("team/lib.git"), server.NewRepo("team/top.git")
	libFiles := files{".gitmodules": strings.ReplaceAll(testserver.Gitmodule("leaf", "../../other/leaf.git"), "\n", "\r"), "lib.tf": "lib"}
	pinned := lib.Commit("main", merge(libFiles, files{"leaf": testserver.Gitlink(leaf.Commit("main", version("leaf")))}))
	lib.Commit("main", files{"lib.tf": "moved on"})
	topFiles := files{
		".gitmodules": "\uFEFF" + strings.ReplaceAll(testserver.Gitmodule("vendor/lib", "../lib.git")+testserver.Gitmodule("off", "../gone.git"), "\n", "\r\n") +
			"\r\n\tUpdate = none\r\n",
		"app/lib.tf": testserver.Link("../vendor/lib/lib.tf"),
	}
	stray := testserver.Gitlink(strings.Repeat("5", 40))
	top.Commit("main", merge(topFiles, files{"vendor/lib": testserver.Gitlink(pinned), "stray": stray, "off": stray}))
	return top, merge(topFiles, under("vendor/lib", merge(libFiles, under("leaf", version("leaf")))))
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"})
	top, want := withSubmodules(server)
	url := testserver.WithAuth(top.URL, "deploy", "swordfish")
	m := newMachine(t)
	if warnings := m.gives(url, want).Warnings; len(warnings) != 1 || !strings.HasSuffix(warnings[0], `: "stray"`) {
		t.Errorf("the warnings are %q, want one that names the stray commit", warnings)
	}
	m.gives(url+"//vendor/lib/leaf/app", files{"app.tf": "app leaf"})
	requireNoTrace(t, "swordfish", m.env.Dir)

	server.Reset()
	newMachine(t).gives(url+"//app", files{"lib.tf": "lib"})
	for _, request := range server.Requests() {
		if strings.Contains(request.URI, "leaf") {
			t.Fatalf("a submodule that nothing leads to was fetched: %s", request.URI)
		}
	}
}

func TestSubmodulesAreNotTrusted(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"})
	other := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"})
	lib := other.NewRepo("lib.git")
	link := testserver.Gitlink(lib.Commit("main", version("lib")))
	repo := server.NewRepo("top.git")
	repo.Commit("main", files{
		".gitmodules": testserver.Gitmodule("local", lib.Dir) + testserver.Gitmodule("elsewhere", lib.URL) + testserver.Gitmodule("ext", "ext::true"),
		"local":       link, "elsewhere": link, "ext": link,
	})
	repo.Commit("malformed", files{".gitmodules": "[submodule\n", "lib": link})
	url := testserver.WithAuth(repo.URL, "deploy", "swordfish")
	m := newMachine(t)
	m.fails(url+"//local", getter.ErrInvalid, "submodule local: a remote repository may not name the local path")
	m.fails(url+"//ext", getter.ErrInvalid, `"ext" is not allowed`)
	m.fails(url+"//elsewhere", getter.ErrAuth, "submodule elsewhere")
	m.fails(url+"?ref=malformed", getter.ErrInvalid, ".gitmodules is malformed: bad config line")
	for _, request := range other.Requests() {
		if request.Header.Get("Authorization") != "" {
			t.Error("another origin was sent the credentials")
		}
	}
}

func TestSubmodulesNestOnlySoDeep(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git")
	repo := testserver.NewRepo(t)
	commit := repo.Commit("main", files{".gitmodules": testserver.Gitmodule("in", "./")})
	for range 11 {
		commit = repo.Commit("main", files{"in": testserver.Gitlink(commit)})
	}
	newMachine(t).fails(repo.URL, getter.ErrLimit, "limit of 10", commit)
}

func TestOfflineReachesNoSubmodule(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	lib, local := server.NewRepo("lib.git"), testserver.NewRepo(t)
	local.Commit("main", files{".gitmodules": testserver.Gitmodule("lib", lib.URL), "lib": testserver.Gitlink(lib.Commit("main", version("lib")))})
	m := newMachine(t)
	m.env.Offline = true
	m.fails(local.URL, nil, "run once without Offline")
	if got := len(server.Requests()); got > 0 {
		t.Errorf("got %d requests", got)
	}
}

func TestLFS(t *testing.T) {
	testserver.Require(t, "git-lfs")
	server := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"})
	repo, storage := server.NewRepo("infra.git"), server.NewRepo("storage.git")
	plain := files{".gitattributes": testserver.LFSAttributes("*.bin"), "app/raw.bin": "no pointer", "app/doc.txt": repo.LFS("not under LFS")}
	repo.Commit("main", merge(plain, files{"app/a.bin": testserver.Exec(repo.LFS(noise(1, 5000))), "app/b.bin": repo.LFS("b"), "lost/c.bin": storage.LFS("c")}))
	want := files{"raw.bin": "no pointer", "doc.txt": plain["app/doc.txt"], "a.bin": testserver.Exec(noise(1, 5000)), "b.bin": "b"}
	url := testserver.WithAuth(repo.URL, "deploy", "swordfish")

	m := newMachine(t)
	m.gives(url+"//app", want)
	objects, _ := filepath.Glob(filepath.Join(m.env.Dir, "*", "lfs", "objects", "*", "*", "*"))
	if len(objects) != 2 {
		t.Fatalf("the cache has the LFS objects %q, want two", objects)
	}
	must(t, os.WriteFile(objects[0], []byte("x"), 0o600))
	m.gives(url+"//app", want)
	m.fails(url+"//lost", getter.ErrNotFound, "")
	requireNoTrace(t, "swordfish", m.env.Dir)
	requireNoTrace(t, m.env.TempDir, m.env.Dir)

	repo.Commit("main", files{".lfsconfig": "[lfs]\n\turl = file://" + filepath.ToSlash(storage.Dir) + "\n"})
	m.fails(url+"//lost", getter.ErrInvalid, "local path")
	repo.Commit("main", files{".lfsconfig": "[lfs]\n\turl = " + storage.URL + "/info/lfs\n"})
	m.gives(url+"//lost", files{"c.bin": "c"})

	small := newMachine(t)
	small.env.Limits.MaxSize = 4000
	small.fails(url+"//app", getter.ErrLimit, "Limits.MaxSize")

	program, err := exec.LookPath("git")
	must(t, err)
	t.Setenv("PATH", files{"git": testserver.Link(program)}.Write(t, t.TempDir()))
	newMachine(t).fails(url+"//app", nil, "install git-lfs")
}
