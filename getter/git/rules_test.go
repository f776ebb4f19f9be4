package git_test

import (
	"errors"
	"fmt"
	"net/http"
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

// writeConfig replaces the user's global configuration.
func writeConfig(t *testing.T, home *testserver.Home, text string) {
	t.Helper()
	must(t, os.WriteFile(home.GitConfig, []byte(text), 0o600))
}

// job returns a job for url, whose files are wanted in dest.
func job(t *testing.T, url, dest string) *getter.Job {
	t.Helper()
	return &getter.Job{Source: parse(t, url), Dest: dest, Tree: stage.New(nil, stage.Limits{})}
}

func (m *machine) fetch(jobs ...*getter.Job) {
	m.t.Helper()
	if err := git.New(git.Options{NoPrompt: true}).Fetch(m.t.Context(), m.env, jobs); err != nil {
		for _, j := range jobs {
			j.Err = errors.Join(j.Err, err)
		}
	}
}

// withSubmoduleAndLFS returns a repository whose checkout takes every kind of
// transfer, and its files.
func withSubmoduleAndLFS(server *testserver.GitServer) (*testserver.Repo, files) {
	top, lib := server.NewRepo("top.git"), server.NewRepo("lib.git")
	plain := files{".gitmodules": testserver.Gitmodule("lib", "../lib.git"), ".gitattributes": testserver.LFSAttributes("*.bin")}
	top.Commit("main", merge(plain, files{"a.bin": top.LFS("large"), "lib": testserver.Gitlink(lib.Commit("main", files{"lib.tf": "lib"}))}))
	return top, merge(plain, files{"a.bin": "large", "lib/lib.tf": "lib"})
}

func TestRulesKeyedOnAUserNameApplyAndTheNameStaysOffCommandLines(t *testing.T) {
	testserver.Require(t, "git-lfs", "sh")
	const name = "s3cr-name"
	server := serve(t, testserver.GitOptions{User: name, Password: "job"})
	top, want := withSubmoduleAndLFS(server)
	home := testserver.Isolate(t)
	trace := filepath.Join(t.TempDir(), "trace")
	t.Setenv("GIT_TRACE", trace)
	named := "http://" + name + "@" + server.Host
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth(name, "job")
	header := "extraHeader = Authorization: " + request.Header.Get("Authorization") + "\n"
	files{"header.inc": "[http]\n" + header}.Write(t, home.Dir)

	for kind, rule := range map[string]string{
		"insteadOf":   fmt.Sprintf("[url \"http://%s:job@%s\"]\ninsteadOf = %s\n", name, server.Host, named),
		"extraHeader": fmt.Sprintf("[http %q]\n%s[http %q]\nextraHeader = Authorization: Bearer outranked\n", named, header, server.URL),
		"helper":      fmt.Sprintf("[credential %q]\nhelper = \"!f() { echo password=job; }; f\"\n", named),
		"hasconfig":   fmt.Sprintf("[includeIf \"hasconfig:remote.*.url:%s/**\"]\npath = ~/header.inc\n", named),
	} {
		t.Run(kind, func(t *testing.T) {
			writeConfig(t, home, rule)
			m := newMachine(t)
			m.gives(named+"/top.git", want)
			requireNoTrace(t, name, m.env.Dir, m.env.TempDir)
			if kind != "helper" { // git-lfs traces the user name that it gives a helper.
				requireNoTrace(t, name, trace)
			}
			for line := range strings.Lines(testserver.ReadFiles(t, filepath.Dir(trace))["trace"]) {
				if strings.Contains(line, name) && (strings.Contains(line, "run_command") || strings.Contains(line, "exec")) {
					t.Errorf("a command line holds the name: %s", line)
				}
			}
			must(t, os.Remove(trace))
			newMachine(t).fails(testserver.WithAuth(top.URL, "another", "")+"?depth=1", getter.ErrAuth, "")
		})
	}
}

func TestARuleForTheBareHostLeavesAnAddressWithALoginAlone(t *testing.T) {
	testserver.Require(t, "git-lfs")
	server := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"})
	top, want := withSubmoduleAndLFS(server)
	testserver.Isolate(t).Config("url."+server.URL+"/elsewhere/.insteadOf", server.URL+"/")
	newMachine(t).gives(testserver.WithAuth(top.URL, "deploy", "swordfish"), want)
}

func TestRulesMatchEverySpellingInOneBatch(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	home := testserver.Isolate(t)
	t.Setenv("GIT_ALLOW_PROTOCOL", "http") // An address that no rule matches reaches no host.
	for _, spellings := range [][]string{
		{"https://forge.example.test:443/a%7Eb", "https://Forge.example.test/a%7Eb", "https://forge.example.test/a%7Eb/"},
		{"git@Forge.example.test:c", "ssh://git@forge.example.test/c"},
		{"ssh://git@forge.example.test:22/d"},
	} {
		var jobs []*getter.Job
		var want []string
		for _, spelling := range spellings {
			repo := server.NewRepo(fmt.Sprintf("%x.git", spelling))
			want = append(want, repo.Commit("main", version(spelling)))
			home.Config("url."+repo.URL+".insteadOf", spelling)
			jobs = append(jobs, job(t, spelling, ""))
		}
		newMachine(t).fetch(jobs...)
		for i, j := range jobs {
			if j.Err != nil || string(j.Pin) != want[i] {
				t.Errorf("%s: got %s, %v; want %s", spellings[i], j.Pin, j.Err, want[i])
			}
		}
	}
}

func TestTheSCPStyleObeysRulesForEitherForm(t *testing.T) {
	testserver.Require(t, "git-lfs")
	server := serve(t, testserver.GitOptions{})
	_, want := withSubmoduleAndLFS(server)
	home := testserver.Isolate(t)
	t.Setenv("GIT_ALLOW_PROTOCOL", "http")
	rule := func(base, prefix string) string { return fmt.Sprintf("[url %q]\ninsteadOf = %s\n", base, prefix) }
	const scp, ssh = "git@forge.example.test:acme/", "ssh://git@forge.example.test/acme/"
	// With both, the result is that of the tools, which see only the URL.
	for _, rules := range []string{rule(server.URL+"/", scp), rule(server.URL+"/", ssh), rule(server.URL+"/wrong/", scp) + rule(server.URL+"/", ssh)} {
		writeConfig(t, home, rules)
		newMachine(t).gives(scp+"top.git/", want)
	}
}

func TestSSHGetsTheHostAndPortAsWritten(t *testing.T) {
	testserver.Require(t, "git", "sh")
	dir := t.TempDir()
	files{"ssh": testserver.Exec(fmt.Sprintf("#!/bin/sh\necho \"$*\" > '%s/said'\nexit 255\n", dir))}.Write(t, dir)
	t.Setenv("GIT_SSH_COMMAND", filepath.Join(dir, "ssh"))
	for address, want := range map[string]string{
		"ssh://Me@Forge.Example.test:22/a/": "-p 22 Me@Forge.Example.test git-upload-pack '/a/'",
		"git@Forge.Example.test:a/b.git":    " git@Forge.Example.test git-upload-pack '/a/b.git'",
		"Work.Alias:a/b.git":                " Work.Alias git-upload-pack 'a/b.git'",
	} {
		newMachine(t).fails(address+"?depth=1", nil, "", strings.Repeat("5", 40))
		if got := testserver.ReadFiles(t, dir)["said"]; !strings.HasSuffix(got, want+"\n") {
			t.Errorf("%s: ssh got %q, want %q", address, got, want)
		}
	}
}

func TestACloneKeepsAUserNameThatRulesNeed(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	repo.Commit("main", version("main"))
	home := testserver.Isolate(t)
	token := strings.Repeat("t", 40)
	for _, name := range []string{"acme", token} {
		home.Config("http."+testserver.WithAuth(server.URL, name, "")+".extraHeader", "X-Team: blue")
	}
	for name, want := range map[string]string{"acme": testserver.WithAuth(repo.URL, "acme", ""), "unknown": repo.URL, token: repo.URL} {
		dir := t.TempDir()
		must(t, newMachine(t).clone(testserver.WithAuth(repo.URL, name, ""), "", dir))
		requireClone(t, dir, version("main"), map[string]string{"config remote.origin.url": want})
	}
}

// Each condition is judged by a real clone in the same place too.
func TestIncludeIfAppliesAsForACloneInTheDestination(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	server.NewRepo("infra.git").Commit("main", version("main"))
	home := testserver.Isolate(t)
	files{
		"outer.inc": "[include]\npath = inc/middle\n", "inc/middle": "[includeIf \"gitdir:net/\"]\npath = inner\n",
		"inc/inner": "[http]\nextraHeader = X-Included: yes\n", "work/keep": "", "link": testserver.Link("work"),
	}.Write(t, home.Dir)
	url := server.RepoURL("infra.git")
	included := func() bool { return server.Requests()[0].Header.Get("X-Included") != "" }
	matched := 0
	for _, test := range [][2]string{
		{"gitdir:~/work/", "work/a/net"}, {"gitdir:~/work/", "workshop/net"}, {"gitdir:~/work/", "work/a/dns"}, {"gitdir:~/work/", "link/a/net"},
		{"gitdir:~/work", "work/a/net"}, {"gitdir:~/WORK/", "work/a/net"}, {"gitdir/i:~/WORK/", "work/a/net"}, {"gitdir:work/", "work/a/net"},
		{"gitdir:~/work/*/net/.git", "work/a/net"}, {"gitdir:~/work/*/.git", "work/a/net"}, {"gitdir:~/work/a/net/.git/", "work/a/net"},
		{"gitdir:~/**/[!b]/", "work/a/net"}, {"gitdir:./work/", "work/a/net"}, {"gitdir:" + filepath.ToSlash(home.Dir) + "/w?rk/", "work/a/net"},
		{"hasconfig:remote.*.url:" + server.URL + "/**", "work/a/net"}, {"hasconfig:remote.*.url:ssh://**", "work/a/net"},
	} {
		condition, dest := test[0], filepath.Join(home.Dir, test[1])
		writeConfig(t, home, fmt.Sprintf("[includeIf %q]\npath = ~/outer.inc\n", condition))
		server.Reset()
		j := job(t, url+"?depth=1", dest)
		newMachine(t).fetch(j)
		must(t, j.Err)
		ours := included()

		server.Reset()
		runGitAsUser(t, "clone", "--quiet", url, dest)
		must(t, os.RemoveAll(dest))
		if ours != included() {
			t.Errorf("%s for %s: included is %t, but %t for git", condition, test[1], ours, included())
		}
		if ours {
			matched++
		}
	}
	if matched < 8 {
		t.Errorf("only %d conditions held, so the test shows little", matched)
	}
}

func TestEachDestinationGetsItsOwnSettings(t *testing.T) {
	testserver.Require(t, "git-lfs", "sh")
	server := serve(t, testserver.GitOptions{User: "deploy", Password: "s3cr-work"})
	top, want := withSubmoduleAndLFS(server)
	home := testserver.Isolate(t)
	m := newMachine(t)
	helper := "[credential]\nhelper =\nhelper = \"!f() { echo username=deploy; echo password=$WORK_PASSWORD; }; f\"\n"
	t.Setenv("WORK_PASSWORD", "s3cr-work")
	files{"work.inc": helper + "[http]\nextraHeader = X-Key: s3cr-header\n"}.Write(t, home.Dir)
	// The rule for the cache's own directory must not count.
	writeConfig(t, home, fmt.Sprintf("[includeIf \"gitdir:~/work/\"]\npath = ~/work.inc\n[includeIf \"gitdir:%s/\"]\npath = ~/work.inc\n", filepath.ToSlash(m.env.Dir)))
	trace := filepath.Join(t.TempDir(), "trace")
	t.Setenv("GIT_TRACE", trace)
	work, play := filepath.Join(home.Dir, "work", "net"), filepath.Join(home.Dir, "play", "net")

	outside, inside := job(t, top.URL, play), job(t, top.URL, work)
	m.fetch(outside, inside)
	if !errors.Is(outside.Err, getter.ErrAuth) || inside.Err != nil || len(inside.Tree.(*stage.Tree).Package().Listing) != len(want) {
		t.Errorf("outside the directory: %v; inside: %v", outside.Err, inside.Err)
	}
	queries := []*getter.Query{{Source: parse(t, top.URL+"?depth=1"), Dest: work}, {Source: parse(t, top.URL+"?depth=1"), Dest: play}}
	must(t, git.New(git.Options{NoPrompt: true}).Resolve(t.Context(), m.env, queries))
	if queries[0].Err != nil || queries[0].Pin != inside.Pin || !errors.Is(queries[1].Err, getter.ErrAuth) {
		t.Errorf("resolving inside the directory: %v; outside: %v", queries[0].Err, queries[1].Err)
	}
	must(t, newMachine(t).clone(top.URL+"?depth=2", "", work))
	requireClone(t, work, want, map[string]string{})
	requireNoTrace(t, "s3cr", m.env.Dir, m.env.TempDir, work, trace)
}

func TestDestinationsCostOneProcessWithoutRules(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	pin := getter.Pin(repo.Commit("main", version("main")))
	// The configuration of a repository around the destinations is not a clone's.
	work := t.TempDir()
	testserver.Git(t, work, "init", "--quiet")
	testserver.Git(t, work, "config", "url."+server.URL+"/wrong/.insteadOf", server.URL+"/")
	t.Chdir(work)
	processes := testserver.CountGit(t)
	var jobs []*getter.Job
	for i := range 5 {
		j := job(t, repo.URL, filepath.Join(work, fmt.Sprint(i), "net"))
		j.Pin = pin
		jobs = append(jobs, j)
	}
	newMachine(t).fetch(jobs...)
	must(t, jobs[0].Err)
	if reads := strings.Count(processes.String(), "config --list"); reads != 1 || len(fetches(server)) != 1 {
		t.Errorf("%d fetches, and these processes:\n%s", len(fetches(server)), processes)
	}
}

// runGitAsUser runs git with the user's configuration, which testserver.Git shuts out.
func runGitAsUser(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), "git", args...).CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v: %s", args, err, out)
	}
}

func TestARefusedTokenIsNoArgumentOfAskpass(t *testing.T) {
	testserver.Require(t, "sh")
	repo := serve(t, testserver.GitOptions{User: "deploy", Password: "swordfish"}).NewRepo("infra.git")
	repo.Commit("main", version("main"))
	dir := t.TempDir()
	files{"askpass": testserver.Exec(fmt.Sprintf("#!/bin/sh\necho \"$*\" >> '%s/asked'\necho swordfish\n", dir))}.Write(t, dir)
	t.Setenv("GIT_ASKPASS", filepath.Join(dir, "askpass"))
	newMachine(t).gives(testserver.WithAuth(repo.URL, "deploy", ""), version("main"))
	newMachine(t).fails(testserver.WithAuth(repo.URL, strings.Repeat("s3cr", 10), ""), getter.ErrAuth, "")
	requireNoTrace(t, "s3cr", dir)
}

func TestARuleMayLeadToAnotherUsersLocalMirror(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	mirror := testserver.NewRepo(t)
	mirror.Commit("main", version("main"))
	home := testserver.Isolate(t)
	url := server.RepoURL("absent.git")
	writeConfig(t, home, "[safe]\ndirectory = *\n[includeIf \"gitdir:~/work/\"]\npath = work.inc\n")
	files{"work.inc": fmt.Sprintf("[url %q]\ninsteadOf = %s\n", mirror.URL, url)}.Write(t, filepath.Dir(home.GitConfig))
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	j := job(t, url, filepath.Join(home.Dir, "work", "net"))
	newMachine(t).fetch(j)
	must(t, j.Err)
}
