package git_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// newClient returns a client with an empty cache.
func newClient(t *testing.T, options modfetch.Options) *modfetch.Client {
	t.Helper()
	options.CacheDir = t.TempDir()
	options.Getters = map[string]getter.Getter{"git": git.New(git.Options{NoPrompt: true})}
	client, err := modfetch.New(options)
	must(t, err)
	return client
}

// costOf counts the connections that do makes to the server, and the requests among
// them that ask for objects.
func costOf(server *testserver.GitServer, do func()) (connections, fetchCount int) {
	requestsBefore, fetchesBefore := len(server.Requests()), len(fetches(server))
	do()
	for _, request := range server.Requests()[requestsBefore:] {
		if strings.Contains(request.URI, "/info/refs") {
			connections++
		}
	}
	return connections, len(fetches(server)) - fetchesBefore
}

func TestResolvingNamesCostsOneListOfRefs(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	first, v1 := release(repo)
	repo.Branch("v1", "next")
	repo.Branch("deadbeef", first)
	repo.Branch("origin/next", first)
	repo.SetRef("refs/pull/7/head", v1)
	params := []string{
		"ref=", "depth=1", "ref=HEAD", "ref=main", "ref=next&depth=1", "ref=v1", "ref=heads/v1", "ref=deadbeef", "ref=origin/next",
		"ref=origin", "ref=refs/pull/7/head", "ref=mian", "ref=refs/pull/8/head", "ref=refs/pull/7/head&depth=1", "ref=" + first + "&depth=1",
	}
	// A ref with a step makes this batch resolve in the history, as a fetch would.
	want := newMachine(t).resolve(repo.URL, append(params, "ref=main~1")...)

	batches := append(slices.Collect(slices.Chunk(params, 1)), params)
	for _, batch := range batches {
		var requests []modfetch.Request
		for _, param := range batch {
			requests = append(requests, modfetch.Request{Source: "git::" + repo.URL + "?" + param})
		}
		var results []modfetch.Result
		connections, fetchCount := costOf(server, func() { results, _ = newClient(t, modfetch.Options{}).Resolve(t.Context(), requests...) })
		if connections != 1 || fetchCount != 0 || len(results) != len(batch) {
			t.Fatalf("%q: %d results cost %d connections and %d fetches", batch, len(results), connections, fetchCount)
		}
		for i, got := range results {
			query := want[batch[i]]
			sameError := errors.Is(got.Err, getter.ErrNotFound) == (query.Err != nil) && slices.Equal(getter.Hints(got.Err), getter.Hints(query.Err))
			if got.Entry.Pin != query.Pin || got.Entry.Branch != query.Branch || !sameError || !slices.Equal(got.Warnings, query.Warnings) {
				t.Errorf("%s: got %q, %q, %s; want %q, %q, %s", batch[i], got.Entry.Pin, got.Warnings, describe(got.Err), query.Pin, query.Warnings, describe(query.Err))
			}
		}
	}
}

func TestResolvingFetchesTheHistoryForRefsThatNeedIt(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	first, v1 := release(repo)
	for _, test := range []struct {
		ref, want   string
		connections int
	}{
		{"v1~1", first, 1},
		{"main...next", v1, 1},
		{first, first, 1},
		{first[:8], first, 2}, // It might have been a branch.
	} {
		connections, fetchCount := costOf(server, func() {
			results, err := newClient(t, modfetch.Options{}).Resolve(t.Context(),
				modfetch.Request{Source: "git::" + repo.URL + "?ref=" + test.ref}, modfetch.Request{Source: "git::" + repo.URL + "?ref=v1"})
			must(t, err)
			if string(results[0].Entry.Pin) != test.want || string(results[1].Entry.Pin) != v1 {
				t.Errorf("%s: got %s and %s", test.ref, results[0].Entry.Pin, results[1].Entry.Pin)
			}
		})
		if connections != test.connections || fetchCount != 1 {
			t.Errorf("%s cost %d connections and %d fetches", test.ref, connections, fetchCount)
		}
	}
}

func TestVersionsAreTheTagsAndCostOneListOfRefs(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	first, v1 := release(repo)
	repo.Tag("app/v0", first)
	client := newClient(t, modfetch.Options{})
	connections, fetchCount := costOf(server, func() {
		got, err := client.Versions(t.Context(), modfetch.Request{Source: "git::" + repo.URL + "//app?ref=absent"})
		want := []getter.Version{{Name: "app/v0", Pin: getter.Pin(first)}, {Name: "v1", Pin: getter.Pin(v1)}}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
	if connections != 1 || fetchCount != 0 {
		t.Errorf("it cost %d connections and %d fetches", connections, fetchCount)
	}
	if _, err := client.Versions(t.Context(), modfetch.Request{Source: "git::" + server.URL + "/absent.git"}); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("a missing repository: %v", err)
	}
}

// A clone is made in a temporary directory, which the rule must not be judged by.
func TestIncludeIfAppliesToTheDestinationOfAKeptClone(t *testing.T) {
	server := serve(t, testserver.GitOptions{User: "robin", Password: "job"})
	repo := server.NewRepo("infra.git")
	release(repo)
	home, dir := testserver.Isolate(t), t.TempDir()
	files{"work.inc": "[credential]\nhelper = \"!f() { echo username=robin; echo password=job; }; f\"\n"}.Write(t, home.Dir)
	writeConfig(t, home, fmt.Sprintf("[includeIf \"gitdir:%s/work/.git\"]\npath = ~/work.inc\n", filepath.ToSlash(dir)))

	fetchTo := func(name string) error {
		// With this depth the clone itself talks to the remote, whatever is cached.
		request := modfetch.Request{Source: "git::" + repo.URL + "?ref=main&depth=2", Dest: filepath.Join(dir, name)}
		_, err := newClient(t, modfetch.Options{KeepGit: true}).Fetch(t.Context(), request)
		return err
	}
	must(t, fetchTo("work"))
	requireClone(t, filepath.Join(dir, "work"), version("main"), map[string]string{"rev-list --count HEAD": "2"})
	if err := fetchTo("other"); !errors.Is(err, getter.ErrAuth) {
		t.Errorf("outside the rule's directory: %v", err)
	}
}
