package git_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// tagged returns a repository with a commit for each tag, and a later one on main.
func tagged(server *testserver.GitServer, tags ...string) *testserver.Repo {
	repo := server.NewRepo("infra.git")
	for _, tag := range tags {
		repo.AnnotatedTag(tag, repo.Commit("main", version(tag)))
	}
	repo.Commit("main", version("main"))
	return repo
}

// fetchesTag expects a request to give the files, the name and the commit of a tag.
func fetchesTag(t *testing.T, options modfetch.Options, request modfetch.Request, repo *testserver.Repo, tag string) modfetch.Result {
	t.Helper()
	request.Dest = filepath.Join(t.TempDir(), "dest")
	results, err := newClient(t, options).Fetch(t.Context(), request)
	must(t, err)
	entry, content := results[0].Entry, testserver.ReadFiles(t, request.Dest)["main.tf"]
	if entry.Version != tag || string(entry.Pin) != repo.RevParse("refs/tags/"+tag+"^{commit}") || entry.Branch != "" || content != tag {
		t.Fatalf("got %+v with the files of %q, want %s", entry, content, tag)
	}
	return results[0]
}

func TestAVersionCostsWhatItsTagDoes(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := tagged(server, "v1.9.0", "v1.10.0", "v2.0.0")
	repo.Branch("v1.10.0", "main")
	repo.Branch("v1.11.0", "main")
	for _, query := range []string{"?depth=0", "?depth=1"} {
		address := "git::" + repo.URL + query
		var first modfetch.Result
		connections, fetchCount := costOf(server, func() {
			first = fetchesTag(t, modfetch.Options{}, modfetch.Request{Source: address, Version: "~> 1.0"}, repo, "v1.10.0")
		})
		// One connection lists the refs or fetches the history, and one fetches the files.
		if connections != 2 || fetchCount > 2 || len(first.Warnings) > 0 {
			t.Errorf("%s cost %d connections and %d fetches, and warns %q", query, connections, fetchCount, first.Warnings)
		}
		connections, _ = costOf(server, func() {
			fetchesTag(t, modfetch.Options{}, modfetch.Request{Source: address, Version: "~> 1.0", Lock: lock.New(first.Entry)}, repo, "v1.10.0")
		})
		if connections != 1 {
			t.Errorf("%s cost %d connections when it was locked", query, connections)
		}
	}
}

func TestConstraintsOnOneRemoteShareAListOfRefs(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	address := "git::" + tagged(server, "1.0.0", "v2.0.0-rc.1", "vpc/v0.3.0").URL
	tests := []struct {
		request modfetch.Request
		kind    error
		want    string
	}{
		{modfetch.Request{Source: address, Version: ">= 1"}, nil, "1.0.0"},
		{modfetch.Request{Source: address + "?version=2.0.0-rc.1&depth=1"}, nil, "v2.0.0-rc.1"},
		{modfetch.Request{Source: address + "//app", Version: "< 1", TagPrefix: "vpc/"}, nil, "vpc/v0.3.0"},
		{modfetch.Request{Source: address, Version: "~> 2.0"}, getter.ErrNotFound, "the nearest tags are v2.0.0-rc.1, 1.0.0; a prerelease must be named exactly"},
		{modfetch.Request{Source: address, Version: "0.3.0", TagPrefix: "vpc"}, getter.ErrNotFound, "it has v2.0.0-rc.1, vpc/v0.3.0"},
		{modfetch.Request{Source: address + "?ref=main", Version: "1.0.0"}, getter.ErrInvalid, "both a ref and a version"},
		{modfetch.Request{Source: address, Version: "newest"}, getter.ErrInvalid, "not a version constraint"},
		{modfetch.Request{Source: address, TagPrefix: "vpc/"}, getter.ErrInvalid, "needs a version"},
		{modfetch.Request{Source: address, Version: "1", TagPrefix: "vpc/*"}, getter.ErrInvalid, "no tag can begin with"},
	}
	var requests []modfetch.Request
	for _, test := range tests {
		requests = append(requests, test.request)
	}
	var results []modfetch.Result
	connections, fetchCount := costOf(server, func() { results, _ = newClient(t, modfetch.Options{}).Resolve(t.Context(), requests...) })
	if connections != 1 || fetchCount != 0 {
		t.Errorf("it cost %d connections and %d fetches", connections, fetchCount)
	}
	for i, test := range tests {
		got := results[i]
		if !errors.Is(got.Err, test.kind) || got.Entry.Version != test.want && !strings.Contains(describe(got.Err), test.want) {
			t.Errorf("%+v: got %q, %s; want %q", test.request, got.Entry.Version, describe(got.Err), test.want)
		}
	}
}

func TestALockedVersionNeedsNoHistoryFromAServerThatRefusesIDs(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{NoWantByID: true})
	repo := tagged(server, "v1.0.0")
	request := modfetch.Request{Source: "git::" + repo.URL + "?depth=1", Version: "~> 1.0"}
	request.Lock = lock.New(fetchesTag(t, modfetch.Options{}, request, repo, "v1.0.0").Entry)
	repo.Tag("v1.1.0", "main")
	fetchesTag(t, modfetch.Options{}, request, repo, "v1.0.0")
	for _, sent := range server.Requests() {
		if strings.Contains(sent.Body, "want "+repo.RevParse("main")) {
			t.Fatal("the whole repository was fetched")
		}
	}
}

func TestAShallowCloneOfAVersionHasItsTag(t *testing.T) {
	t.Parallel()
	repo := tagged(serve(t, testserver.GitOptions{}), "v1.0.0")
	request := modfetch.Request{Source: "git::" + repo.URL + "?depth=1", Version: "~> 1.0"}
	result := fetchesTag(t, modfetch.Options{KeepGit: true}, request, repo, "v1.0.0")
	if got := testserver.Git(t, result.Dest, "describe", "--tags"); strings.TrimSpace(got) != "v1.0.0" {
		t.Errorf("the clone is at %q", got)
	}
}
