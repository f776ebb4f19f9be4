package pace_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/mirror"
)

func TestAGitHostThatIsClosedForLongerThanFourAttempts(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git")
	origin := testserver.NewGitServer(t, testserver.GitOptions{})
	front := &gate{next: testserver.GitHandler(testserver.GitOptions{Root: origin.Root}), admit: closedFor(4 * time.Second)}
	server := testserver.NewServer(t, front, testserver.Options{})
	var sources []string
	for i := range 8 {
		name := fmt.Sprint("m", i, ".git")
		origin.NewRepo(name).Commit("main", files{"main.tf": name})
		sources = append(sources, "git::"+server.URL+"/"+name+"?ref=main")
	}
	r := fetch(t, modfetch.Options{}, sources...)
	r.mustWork(t)
	// Sixteen may be under way before the first answer.
	if _, refused := front.counts(); refused > 16+6 || len(r.retries) == 0 {
		t.Errorf("%d requests were refused, and %d retries reported", refused, len(r.retries))
	}
}

func TestARegistryThatAllowsThirtyRequestsASecond(t *testing.T) {
	t.Parallel()
	const modules = 50
	origin := testregistry.New(t, testregistry.Options{})
	var recent []time.Time
	front := &gate{next: origin.Config.Handler, admit: func() bool {
		recent = slices.DeleteFunc(recent, func(at time.Time) bool { return time.Since(at) > time.Second })
		if len(recent) == 30 {
			return false
		}
		recent = append(recent, time.Now())
		return true
	}}
	server := testserver.NewServer(t, front, testserver.Options{})
	var sources []string
	for i := range modules {
		name := fmt.Sprint("acme/m", i, "/aws")
		origin.AddFiles(t, name, "1.0.0", files{"main.tf": name})
		sources = append(sources, testregistry.Host+"/"+name)
	}
	dir := files{"cli.tfrc": strings.ReplaceAll(origin.CLIConfig(), origin.URL, server.URL)}.Write(t, t.TempDir())
	fetch(t, modfetch.Options{Getters: map[string]getter.Getter{
		"registry": registry.New(registry.Options{ConfigFiles: []string{filepath.Join(dir, "cli.tfrc")}}),
		"http":     httpgetter.New(httpgetter.Options{}),
	}}, sources...).mustWork(t)
	if admitted, refused := front.counts(); admitted < 3*modules || refused > admitted/2 {
		t.Errorf("%d requests were admitted, and %d refused", admitted, refused)
	}
}

func TestEachProtocolIsTriedUntilTheTimeout(t *testing.T) {
	t.Parallel()
	for name, address := range map[string]string{"git": "git::%s/a.git", "hg": "hg::%s/a", "http": "%s/a.zip", "oci": "oci::%s/a?tag=v1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "git" || name == "hg" {
				testserver.Require(t, name)
			}
			server := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
			server.Inject(testserver.Fault{Status: http.StatusServiceUnavailable})
			fetch(t, modfetch.Options{RetryTimeout: 500 * time.Millisecond}, fmt.Sprintf(address, server.URL)).
				mustFail(t, "throttles for more than 500ms", "503", "wait longer with RetryTimeout")
		})
	}
}

func TestGitObeysRetryAfterOnceItsHostHasRefused(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git")
	server := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
	server.Inject(testserver.Fault{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}, "Set-Cookie": {"secret"}}})
	r := fetch(t, modfetch.Options{}, "git::"+server.URL+"/a.git")
	r.mustFail(t, "a pause of 1h0m0s", "429")
	if text := fmt.Sprint(r.err, r.retries); len(server.Requests()) > 3 || strings.Contains(text, "secret") || strings.Contains(text, "header") {
		t.Errorf("%d requests: %s", len(server.Requests()), text)
	}
}

func TestAnLFSServerThatThrottles(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git", "git-lfs")
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		server := testserver.NewGitServer(t, testserver.GitOptions{})
		repo := server.NewRepo("a.git")
		repo.Commit("main", files{".gitattributes": testserver.LFSAttributes("*.bin"), "a.bin": repo.LFS("large")})
		server.Inject(testserver.Fault{Match: "objects/batch", Status: status})
		fetch(t, modfetch.Options{RetryTimeout: time.Millisecond}, "git::"+repo.URL).mustFail(t, "git lfs", "throttles for more than")
	}
}

func TestLFSFilesThatArriveAreAnAdvance(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git", "git-lfs")
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := server.NewRepo("a.git")
	tree := files{".gitattributes": testserver.LFSAttributes("*.bin")}
	for i := range 3 {
		content := strings.Repeat(fmt.Sprint(i), 100<<10)
		tree[fmt.Sprint(i, ".bin")] = repo.LFS(content)
		if i > 0 { // git-lfs asks twice in each attempt.
			path := fmt.Sprintf("/objects/%x", sha256.Sum256([]byte(content)))
			server.Inject(testserver.Fault{Match: path, Status: http.StatusInternalServerError, Times: 2 * i})
		}
	}
	repo.Commit("main", tree)
	r := fetch(t, modfetch.Options{Attempts: 2}, "git::"+repo.URL)
	r.mustWork(t)
	if len(r.retries) != 2 {
		t.Errorf("got the retries %q, want two", r.retries)
	}
}

func TestAMirrorIsTriedUntilItsTimeout(t *testing.T) {
	t.Parallel()
	server := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
	server.Inject(testserver.Fault{Status: http.StatusServiceUnavailable})
	m, err := mirror.Open(server.URL, mirror.Options{RetryTimeout: 300 * time.Millisecond})
	if err == nil {
		_, err = mirror.Verify(t.Context(), m)
	}
	if !strings.Contains(fmt.Sprint(err), "throttles for more than 300ms") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheHostThatARedirectLeadsToIsLeftAlone(t *testing.T) {
	t.Parallel()
	busy := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
	busy.Inject(testserver.Fault{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}})
	front := testserver.NewFileServer(t, files{"own.txt": "own"}, testserver.Options{})
	front.Inject(testserver.Fault{Match: "/moved", Status: http.StatusFound, Header: http.Header{"Location": {busy.URL + "/a.txt"}}})
	var sources []string
	for i := range 20 {
		sources = append(sources, fmt.Sprint(front.URL, "/moved", i, ".txt"))
	}
	r := fetch(t, modfetch.Options{Jobs: 1}, append(sources, front.URL+"/own.txt")...)
	r.mustFail(t, "a pause of")
	if err := r.results[20].Err; err != nil || len(busy.Requests()) != 1 || len(front.Requests()) != 21 {
		t.Errorf("%d and %d requests: %v", len(front.Requests()), len(busy.Requests()), err)
	}
}

func TestADownloadThatIsCutAgainAndAgain(t *testing.T) {
	t.Parallel()
	content := make([]byte, 640<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for name, resumes := range map[string]bool{"resumes": true, "starts again": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !resumes {
					r.Header.Del("Range")
				}
				w.Header().Set("ETag", `"1"`)
				http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
			}), testserver.Options{})
			server.Inject(testserver.Fault{Reset: true, After: 100 << 10})
			r := fetch(t, modfetch.Options{}, server.URL+"/a.bin")
			wantRequests := 4
			if resumes {
				wantRequests = 7
				r.mustWork(t)
				if got, err := os.ReadFile(filepath.Join(r.results[0].Dest, "a.bin")); err != nil || !bytes.Equal(got, content) {
					t.Errorf("the file differs: %v", err)
				}
			} else {
				r.mustFail(t, "gave up after 4 attempts")
			}
			if got := len(server.Requests()); got != wantRequests {
				t.Errorf("%d requests, want %d", got, wantRequests)
			}
		})
	}
}
