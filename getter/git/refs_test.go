package git_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestDepthMovesOneCommitAndNoDepthTheHistory(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	_, v1 := release(repo)

	shallow := newMachine(t)
	if got := shallow.gives(repo.URL+"?ref=v1&depth=1", version("v1")); string(got.Pin) != v1 {
		t.Errorf("the pin is %s, want the commit %s", got.Pin, v1)
	}
	if commits := shallow.objects("commit"); !maps.Equal(commits, map[string]bool{v1: true}) {
		t.Errorf("depth=1 moved the commits %v, want only %s", commits, v1)
	}

	full := newMachine(t)
	full.gives(repo.URL+"?ref=v1", version("v1"))
	if commits, blobs := len(full.objects("commit")), len(full.objects("blob")); commits != 4 || blobs != 2 {
		t.Errorf("no depth moved %d commits and %d files, want all 4 commits and the tag's 2 files", commits, blobs)
	}

	locked := newMachine(t)
	locked.gives(repo.URL+"?ref=main", version("v1"), v1)
	if commits := len(locked.objects("commit")); commits != 1 {
		t.Errorf("a locked pin moved %d commits", commits)
	}
}

// resolve returns the queries for refs, after one call on a cache that is not empty.
func (m *machine) resolve(url string, params ...string) map[string]*getter.Query {
	m.t.Helper()
	byParam := map[string]*getter.Query{}
	var queries []*getter.Query
	for _, param := range params {
		byParam[param] = &getter.Query{Source: parse(m.t, url+"?"+param)}
		queries = append(queries, byParam[param])
	}
	must(m.t, git.New(git.Options{}).Resolve(m.t.Context(), m.env, queries))
	return byParam
}

func TestRefsMeanWhatTheyMeanToCheckout(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	first, v1 := release(repo)
	repo.Branch("v1", "next")
	proposal := repo.Commit("refs/pull/7/head", version("proposal"))
	repo.Tag("a-tree", "main^{tree}")
	want := map[string]string{
		"ref=": repo.RevParse("main"), "ref=v1": v1, "ref=v1~1": first, "ref=origin/v1": repo.RevParse("next"),
		"ref=" + first[:7]: first, "ref=" + strings.ToUpper(first): first, "ref=v1-1-g" + first[:8]: first,
		"ref=" + repo.RevParse("refs/tags/v1"): v1, "ref=HEAD^": v1, "ref=main^0~^1": first, "ref=main^{}~2": first, "ref=v1&depth=1": v1,
		"ref=refs/pull/7/head": proposal, "ref=" + proposal: proposal,
		// These must fail.
		"ref=v1~9": "", "ref=main^2": "", "ref=main~x": "", "ref=" + proposal[:9]: "", "ref=refs/pull/8/head": "", "ref=a-tree": "", "ref=main:app": "",
		"ref=" + strings.Repeat("5", 40): "", "ref=" + first + "&depth=1": "", "ref=refs/pull/7/head&depth=1": "",
	}
	m := newMachine(t)
	for _, cache := range []string{"empty", "warm"} {
		var params []string
		for param := range want {
			params = append(params, param)
		}
		for param, query := range m.resolve(repo.URL, params...) {
			if string(query.Pin) != want[param] || (query.Err == nil) != (want[param] != "") {
				t.Errorf("%s cache, %s: got %q, %v; want %q", cache, param, query.Pin, query.Err, want[param])
			}
			if warns := strings.HasPrefix(param, "ref=v1") && param != "ref=v1-1-g"+first[:8] && query.Err == nil; warns != (len(query.Warnings) == 1) {
				t.Errorf("%s cache, %s: the warnings are %q", cache, param, query.Warnings)
			}
		}
	}
}

func TestAWarmCacheFollowsTheRemote(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	first, _ := release(repo)
	dropped := repo.RevParse("next")
	repo.SetRef("refs/pull/7/head", first)
	m := newMachine(t)
	m.gives(repo.URL, version("main"))
	m.gives(repo.URL+"?ref="+dropped, version("next"))
	m.gives(repo.URL+"?ref=refs/pull/7/head", version("first"))

	repo.DeleteRef("refs/heads/next")
	repo.DeleteRef("refs/pull/7/head")
	repo.Commit("next/trunk", version("trunk"))
	repo.SetHead("next/trunk")
	repo.Tag("v1", first)
	repo.Prune()
	m.gives(repo.URL, version("trunk"))
	m.gives(repo.URL+"?ref=v1", version("first"))
	for param, query := range m.resolve(repo.URL, "ref=next", "ref=refs/pull/7/head", "ref="+dropped, "ref="+dropped[:8]) {
		if query.Err == nil {
			t.Errorf("%s still resolves, though it would not with an empty cache", param)
		}
	}

	repo.SetHead("gone")
	m.fails(repo.URL, getter.ErrNotFound, "no default branch")
	m.fails(repo.URL+"?depth=1", getter.ErrNotFound, "no default branch")
	newMachine(t).fails(repo.URL, getter.ErrNotFound, "no default branch")
}

func TestTheCommitHintIsShownThenAndOnlyThen(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	first, _ := release(repo)
	m := newMachine(t)
	m.gives(repo.URL+"?ref="+first, version("first"))
	address := repo.URL + "?ref=" + first
	m.fails(address+"&depth=1", getter.ErrNotFound, "depth works only with a branch or tag; try\ngit::"+address)

	others := []error{m.failure(repo.URL+"?ref=nxet&depth=1", getter.ErrNotFound, "are: next")}
	server.Inject(testserver.Fault{Status: http.StatusForbidden})
	others = append(others, m.failure(address+"&depth=1", getter.ErrAuth, "credential helper"))
	server.Close()
	others = append(others, m.failure(address+"&depth=1", nil, "check the host"))
	for _, err := range others {
		if strings.Contains(describe(err), "commit") {
			t.Errorf("it speaks of a commit: %s", describe(err))
		}
	}
}

func TestBadAddressesCostNoRequest(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	url := server.RepoURL("infra.git")
	m := newMachine(t)
	m.fails(url+"?tag=v1", getter.ErrInvalid, `no parameter "tag"`)
	m.fails(url+"?ref=--upload-pack=x", getter.ErrInvalid, "cannot be a ref")
	m.fails(url+"?ref=a%0Ab", getter.ErrInvalid, "cannot be a ref")
	m.fails(url+"?sshkey=abcd", getter.ErrInvalid, "base64 -w0")
	m.fails(url+"?archive=zip", getter.ErrInvalid, `no parameter "archive"`)
	m.fails(url, getter.ErrInvalid, "not a full commit id", "main")
	if requests := server.Requests(); len(requests) > 0 {
		t.Errorf("got %d requests", len(requests))
	}
}

func TestMissingAndEmptyRepositories(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	newMachine(t).fails(server.RepoURL("absent.git"), getter.ErrNotFound, "check the address")
	newMachine(t).fails(t.TempDir(), getter.ErrNotFound, "check the address")
	newMachine(t).fails(server.NewRepo("empty.git").URL, getter.ErrNotFound, "is empty")
}
