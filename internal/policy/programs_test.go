package policy_test

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/hg"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// clientIn returns a client that retries as by default, and whose programs get environ.
func clientIn(t *testing.T, environ []string) *modfetch.Client {
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Policy: &modfetch.Policy{}, Insecure: true, Environ: environ,
		Getters: map[string]getter.Getter{"git": git.New(git.Options{}), "hg": hg.New()}})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func wantFile(t *testing.T, result modfetch.Result, name, content string) {
	t.Helper()
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	if got := testserver.ReadFiles(t, result.Dest)[name]; got != content {
		t.Errorf("%s holds %q, want %q", name, got, content)
	}
}

func wantNoRequests(t *testing.T, servers ...*testserver.Server) {
	t.Helper()
	for _, server := range servers {
		if got := server.Requests(); len(got) > 0 {
			t.Errorf("%s was asked for %s", server.URL, got[0].URI)
		}
	}
}

// git-lfs uses no proxy for loopback, so the servers have names, which the user's proxy routes.
func TestWhereGitLFSGoes(t *testing.T) {
	testserver.Require(t, "git")
	testserver.Require(t, "git-lfs")
	origin := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := origin.NewRepo("large.git")
	repo.Commit("main", files{".gitattributes": testserver.LFSAttributes("*.bin"), "a.bin": repo.LFS("large")})
	handler := testserver.GitHandler(testserver.GitOptions{Root: origin.Root})
	plain := testserver.NewServer(t, handler, testserver.Options{})
	secure := testserver.NewServer(t, handler, testserver.Options{CA: testserver.NewCA(t)})
	ours := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isBatch := strings.HasSuffix(r.URL.Path, "/batch")
		switch {
		case r.Host == "names.test" && isBatch:
			r.Host = "storage.test" // The answer then names that host.
		case r.Host == "redirects.test" && !isBatch && strings.Contains(r.URL.Path, "/lfs/"):
			http.Redirect(w, r, "https://storage.test"+r.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		handler.ServeHTTP(w, r)
	}), testserver.Options{})
	proxy := testserver.NewProxy(t)
	proxy.Route("names.test", ours.Host)
	proxy.Route("redirects.test", ours.Host)
	proxy.Route("storage.test:80", plain.Host)
	proxy.Route("storage.test:443", secure.Host)
	home := testserver.NewHome(t)
	environ := home.Environ(proxy.Vars()...)

	for host, storage := range map[string]string{"names.test": "http://storage.test", "redirects.test": "https://storage.test"} {
		t.Run(host, func(t *testing.T) {
			for _, server := range []*testserver.Server{plain, secure, ours} {
				server.Reset()
			}
			client, request := clientIn(t, environ), modfetch.Request{Source: "git::http://" + host + "/large.git?ref=main"}
			strict := dirWith(t, fmt.Sprintf(`allow = ["%s/large"]`, host))
			wantViolation(t, fetch(t, clientIn(t, slices.Concat(environ, []string{"no_proxy=storage.test"})), strict, request), "allow", storage+" matches")
			wantNoRequests(t, plain, secure)
			batches := slices.DeleteFunc(ours.Requests(), func(r testserver.Request) bool { return !strings.HasSuffix(r.URI, "/batch") })
			if len(batches) != 1 {
				t.Errorf("the LFS server was asked %d times", len(batches))
			}
			wantFile(t, fetch(t, client, dirWith(t, fmt.Sprintf(`allow = ["%s/large", "storage.test"]`, host)), request), "a.bin", "large")
			wantViolation(t, fetch(t, client, strict, request), "allow", "the cached copy was fetched through "+storage)
		})
	}

	t.Run("the user's own routes", func(t *testing.T) {
		plain.Reset()
		home.Config("url.http://names.test/.insteadOf", "http://written.test/")
		home.Config("http.http://names.test.proxy", proxy.URL)
		home.Config("http.http://storage.test.proxy", testserver.WithAuth(proxy.URL, "me", "marzipan7otter"))
		client, request := clientIn(t, home.Environ()), modfetch.Request{Source: "git::http://written.test/large.git?ref=main"}
		wantViolation(t, fetch(t, client, dirWith(t, `allow = ["written.test"]`), request), "allow", "http://storage.test")
		wantNoRequests(t, plain)
		wantFile(t, fetch(t, client, dirWith(t, `allow = ["written.test", "storage.test"]`), request), "a.bin", "large")
		if !slices.ContainsFunc(proxy.Requests(), func(r testserver.Request) bool { return r.Header.Get("Proxy-Authorization") != "" }) {
			t.Error("the user's proxy did not get its login")
		}
	})
}

func TestWhereMercurialGoes(t *testing.T) {
	testserver.Require(t, "hg")
	repo := files{"main.tf": "# lib"}.Write(t, t.TempDir())
	runHg(t, repo, "init")
	runHg(t, repo, "commit", "--addremove", "--user=u", "--message=m")
	theirs := testserver.NewServer(t, serveHg(t, repo), testserver.Options{CA: testserver.NewCA(t)})
	ours := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to := theirs.URL + "/?" + r.URL.RawQuery
		if r.URL.Path == "/ftp" {
			to = "ftp://" + theirs.Host + "/"
		}
		http.Redirect(w, r, to, http.StatusFound)
	}), testserver.Options{})
	client, request := clientIn(t, nil), modfetch.Request{Source: "hg::" + ours.URL + "/lib"}

	strict := dirWith(t, fmt.Sprintf("deny = [%q]", theirs.Host))
	wantViolation(t, fetch(t, client, strict, request), "deny", theirs.URL)
	if asked := len(ours.Requests()); asked != 1 {
		t.Errorf("the source was asked %d times", asked)
	}
	wantViolation(t, fetch(t, client, strict, modfetch.Request{Source: "hg::" + ours.URL + "/ftp"}), "deny", "ftp://"+theirs.Host)
	wantNoRequests(t, theirs)
	wantFile(t, fetch(t, client, dirWith(t, fmt.Sprintf(`allow = ["%s/lib", %q]`, ours.Host, theirs.Host)), request), "main.tf", "# lib")

	t.Run("a clone bundle", func(t *testing.T) {
		bundles := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
		files{".hg/clonebundles.manifest": bundles.URL + "/all.hg\n"}.Write(t, repo)
		result := fetch(t, clientIn(t, nil), dirWith(t, fmt.Sprintf("deny = [%q]", bundles.Host)), modfetch.Request{Source: "hg::" + theirs.URL})
		wantViolation(t, result, "deny", bundles.URL)
		wantNoRequests(t, bundles)
	})
}

// serveHg runs `hg serve`, and returns a handler that passes requests to it.
func serveHg(t *testing.T, repo string) http.Handler {
	command := exec.CommandContext(t.Context(), "hg", "serve", "--address=127.0.0.1", "--port=0", "--accesslog="+os.DevNull, "--config=extensions.clonebundles=")
	command.Dir = repo
	out, err := command.StdoutPipe()
	if err := errors.Join(err, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	line, _ := bufio.NewReader(out).ReadString('\n')
	host := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
	if host == "" {
		t.Fatalf("hg serve said %q", line)
	}
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
}
