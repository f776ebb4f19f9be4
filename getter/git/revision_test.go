package git_test

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func refParam(ref string) string { return "ref=" + url.PathEscape(ref) }

func TestRevisionsAgreeWithAPlainCheckout(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	first, _ := release(repo)
	repo.Branch("origin/next", first)
	refs := []string{
		"main...origin/next", "v1...", "...origin/next", "...", first[:8] + "...v1~0", "v1^{tag}", "v1^{tag}~1", "v1^{object}",
		"@{u}", "main@{upstream}~1", "HEAD@{U}", "@{push}", "main@{0}", "HEAD@{0}~1", "@{now}", "origin/next",
	}
	clone := t.TempDir()
	testserver.Git(t, clone, "clone", "--quiet", repo.URL, ".")
	var params []string
	want := map[string]string{}
	for _, ref := range refs {
		testserver.Git(t, clone, "checkout", "--quiet", "main")
		testserver.Git(t, clone, "checkout", "--quiet", ref)
		params = append(params, refParam(ref))
		want[refParam(ref)] = strings.TrimSpace(testserver.Git(t, clone, "rev-parse", "HEAD"))
	}
	m := newMachine(t)
	for _, cache := range []string{"empty", "warm"} {
		for param, query := range m.resolve(repo.URL, params...) {
			if string(query.Pin) != want[param] || query.Err != nil {
				t.Errorf("%s cache, %s: got %q, %v; want %s", cache, param, query.Pin, query.Err, want[param])
			}
		}
	}
	m.fails(repo.URL+"?"+refParam("main^{tag}"), getter.ErrNotFound, "leads nowhere")
}

func TestMergeBases(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	release(repo)
	repo.Commit("orphan", version("orphan"))
	repo.SetRef("refs/pull/7/head", "next")
	proposal := repo.Commit("refs/pull/7/head", version("proposal"))
	for _, name := range []string{"left", "right"} {
		repo.Branch(name, strings.TrimSpace(repo.Git("commit-tree", "-m", name, "-p", "main", "-p", "next", "main^{tree}")))
	}
	m := newMachine(t)
	m.gives(repo.URL+"?ref=main...next", version("v1"))
	m.gives(repo.URL+"?ref=left...refs/pull/7/head", version("next"))
	m.fails(repo.URL+"?ref=left..."+proposal, getter.ErrNotFound, proposal) // As with an empty cache.
	m.fails(repo.URL+"?ref=main...orphan", getter.ErrNotFound, "no commit in common")
	m.fails(repo.URL+"?ref=left...right", getter.ErrInvalid, "2 merge bases")
	m.fails(repo.URL+"?ref=main...nxet", getter.ErrNotFound, "are: next")
	m.fails(repo.URL+"?ref=main...next&depth=1", getter.ErrNotFound, "depth works only")
}

func TestIdsAndSearchesDoNotDependOnTheCache(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	release(repo)
	commit := func(message, parent string) string {
		return strings.TrimSpace(repo.Git("commit-tree", "-m", message, "-p", parent, parent+"^{tree}"))
	}
	fix := commit("fix the bug", "next")
	repo.Branch("next", fix)
	repo.SetRef("refs/pull/7/head", commit("fix the bug again", fix))
	detached := commit("try it out", "main")
	repo.Git("update-ref", "--no-deref", "HEAD", detached)

	want := map[string]string{refParam(":/fix the"): fix, refParam(":/try it"): detached, refParam(detached[:8]): detached}
	warm := newMachine(t)
	warm.gives(repo.URL+"?ref=refs/pull/7/head", version("next"))
	for param, id := range want {
		for cache, m := range map[string]*machine{"empty": newMachine(t), "warm": warm} {
			if query := m.resolve(repo.URL, param)[param]; string(query.Pin) != id {
				t.Errorf("%s cache, %s: got %q, %v; want %s", cache, param, query.Pin, query.Err, id)
			}
		}
	}
}

// Such a source would float, though it seems to name a commit.
func TestAnIdIsNeverABranch(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	release(repo)
	long := strings.Repeat("b", 64)
	repo.Branch(long, "next")
	repo.Branch("abcdef012", "next")
	m := newMachine(t)
	for _, ref := range []string{long, "ABCDEF012", "v1-1-gabcdef012"} {
		m.fails(repo.URL+"?ref="+ref, getter.ErrNotFound, ref)
	}
}

func TestTheBranchThatASourceFollows(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	first, _ := release(repo)
	repo.Branch("v1", "next")
	shallow := map[string]string{"depth=1": "HEAD", "ref=next&depth=1": "next", "ref=v1&depth=1": "", "ref=heads/v1&depth=1": "v1"}
	full := map[string]string{
		"ref=": "HEAD", "ref=refs/heads/next": "next", "ref=origin/next": "next", "ref=main~1": "main", "ref=v1...next": "next",
		"ref=v1": "", "ref=" + first: "",
	}
	m := newMachine(t)
	for _, want := range []map[string]string{full, shallow} {
		for param, query := range m.resolve(repo.URL, slices.Collect(maps.Keys(want))...) {
			if query.Branch != want[param] || query.Pin == "" {
				t.Errorf("%s: the query has %q at %q, %v; want %q", param, query.Branch, query.Pin, query.Err, want[param])
			}
		}
	}

	// With an empty cache, it is Fetch that resolves names.
	for _, param := range []string{"depth=1", "ref=next&depth=1", "ref=v1&depth=1"} {
		job := &getter.Job{Source: parse(t, repo.URL+"?"+param), Tree: stage.New(nil, stage.Limits{})}
		must(t, git.New(git.Options{}).Fetch(t.Context(), newMachine(t).env, []*getter.Job{job}))
		if job.Branch != shallow[param] || job.Err != nil {
			t.Errorf("%s: the job has %q, %v; want %q", param, job.Branch, job.Err, shallow[param])
		}
	}
}

func TestAShortIdIsAmbiguousOnlyWhileTheRemoteHasBoth(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	var script strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&script, "commit refs/heads/main\ncommitter a <> %d +0000\ndata 0\n", i)
	}
	repo.Import(strings.NewReader(script.String()))
	var older, newer string
	byPrefix := map[string]string{}
	for _, newer = range strings.Fields(repo.Git("rev-list", "--reverse", "main")) {
		if older = byPrefix[newer[:4]]; older != "" {
			break
		}
		byPrefix[newer[:4]] = newer
	}
	m, param := newMachine(t), "ref="+newer[:4]
	m.fails(repo.URL+"?"+param, getter.ErrInvalid, "give more digits")
	m.fails(repo.URL+"?"+param, getter.ErrInvalid, "give more digits")
	repo.Branch("main", newer+"~1")
	if query := m.resolve(repo.URL, param)[param]; string(query.Pin) != older {
		t.Errorf("got %q, %v; want %s", query.Pin, query.Err, older)
	}
}

func TestStepsPastTheEndOfAShallowRemote(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	release(repo)
	clone := t.TempDir()
	testserver.Git(t, clone, "clone", "--quiet", "--depth=2", repo.URL, ".")
	m := newMachine(t)
	m.fails(clone+"?ref=main~2", getter.ErrNotFound, "--unshallow")
	m.gives(clone+"?ref=main~1", version("v1"))
}
