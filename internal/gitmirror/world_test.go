package gitmirror_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/proc"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/mirror"
)

type files = testserver.Files

// host is the origin's name in addresses. Only git's rewrites lead from it to a server.
const (
	host  = "git.example.test"
	infra = "https://" + host + "/org/infra.git"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A world is an origin behind a password, a seeder that can reach it, and a mirror's
// directory. The seeder is this process.
type world struct {
	*testing.T
	origin    *testserver.GitServer
	home      *testserver.Home
	cache, to string
}

func newWorld(t *testing.T) *world {
	testserver.Require(t, "git")
	origin := testserver.NewGitServer(t, testserver.GitOptions{User: "me", Password: "s3cret"})
	w := &world{t, origin, testserver.Isolate(t), t.TempDir(), t.TempDir()}
	for _, prefix := range []string{"https://" + host + "/", "https://alice@" + host + "/", "ssh://deploy@" + host + "/", "git@" + host + ":"} {
		w.home.Config("url."+testserver.WithAuth(origin.URL, "me", "s3cret")+"/.insteadOf", prefix)
	}
	return w
}

// commit adds two commits to a branch, so that the second has a parent which no mirror has.
func commit(repo *testserver.Repo, branch string, content files) string {
	repo.Commit(branch, files{"main.tf": "# never locked"})
	return repo.Commit(branch, content)
}

func (w *world) client(cache string) *modfetch.Client {
	return must(modfetch.New(modfetch.Options{CacheDir: cache, Getters: map[string]getter.Getter{"git": git.New(git.Options{})}}))
}

// project returns a directory in which the git addresses have been synced.
func (w *world) project(addresses ...string) string {
	w.Helper()
	var text strings.Builder
	for i, address := range addresses {
		fmt.Fprintf(&text, "module \"m%d\" { source = %q }\n", i, "git::"+address)
	}
	dir := files{manifest.FileName: text.String()}.Write(w, w.TempDir())
	report := must(manifest.Sync(w.Context(), w.client(w.cache), manifest.Options{}, dir))[0]
	if err := cmp.Or(report.Err, modfetch.Failures(report.Results)); err != nil {
		w.Fatal(err)
	}
	return dir
}

func (w *world) trySeed(withGit bool, dirs ...string) (mirror.Report, error) {
	return mirror.Seed(w.Context(), w.client(w.cache), must(mirror.Open(w.to, mirror.Options{Git: withGit})), mirror.SeedOptions{}, dirs...)
}

func (w *world) seed(withGit bool, dirs ...string) mirror.Report {
	w.Helper()
	report, err := w.trySeed(withGit, dirs...)
	if err := cmp.Or(err, report.Err()); err != nil {
		w.Fatal(err)
	}
	return report
}

func (w *world) verify(dirs ...string) (mirror.Report, error) {
	var locks []*lock.File
	for _, dir := range dirs {
		locks = append(locks, must(lock.Read(filepath.Join(dir, lock.FileName))))
	}
	return mirror.Verify(w.Context(), must(mirror.Open(w.to, mirror.Options{Git: true})), locks...)
}

// wantStates checks the states of all of a report's commits, by their ids.
func (w *world) wantStates(report mirror.Report, want map[string]mirror.State) {
	w.Helper()
	got := map[string]mirror.State{}
	for _, commit := range report.Commits {
		got[commit.ID] = commit.State
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("got %v\nwant %v\n%v", got, want, report.Err())
	}
}

func (w *world) path(name string) string { return filepath.Join(w.to, filepath.FromSlash(name)) }

func (w *world) catalog(ctx context.Context) (*gitmirror.Catalog, error) {
	store := mirrorformat.Directory(w.to)
	entries, err := (&mirrorformat.Reader{Store: store}).Index(ctx)
	if err != nil {
		return nil, err
	}
	return gitmirror.Load(ctx, store, entries)
}

// An inside is a server over the mirror, and a user whose git can reach nothing else.
type inside struct {
	*testing.T
	url, tempDir string
	home         *testserver.Home
	env          []string
}

func (w *world) serve(options gitmirror.Options) *inside {
	options.Catalog, options.TempDir = w.catalog, w.TempDir()
	if options.Store == nil {
		options.Store = mirrorformat.Directory(w.to)
	}
	handler := must(gitmirror.NewHandler(options))
	server := httptest.NewServer(http.StripPrefix("/git", handler))
	w.Cleanup(func() {
		server.Close()
		if err := handler.Close(); err != nil || len(must(os.ReadDir(options.TempDir))) > 0 {
			w.Errorf("the handler has left its files: %v", err)
		}
	})
	proxy := testserver.NewProxy(w)
	proxy.Route(server.Listener.Addr().String(), server.Listener.Addr().String())
	in := &inside{w.T, server.URL + "/git/", options.TempDir, testserver.NewHome(w), append(proxy.Vars(), "GIT_ALLOW_PROTOCOL=http", "CHECKPOINT_DISABLE=1")}
	in.configure(must(w.catalog(w.Context())), in.home.GitConfig)
	return in
}

// configure makes a file of git's configuration hold nothing but the catalog's rewrites.
func (in *inside) configure(catalog *gitmirror.Catalog, path string) {
	var text strings.Builder
	for _, rewrite := range catalog.Rewrites {
		fmt.Fprintf(&text, "[url \"%s\"]\n", in.url+rewrite.Path)
		for _, prefix := range rewrite.Prefixes {
			fmt.Fprintf(&text, "\tinsteadOf = \"%s\"\n", prefix)
		}
	}
	files{filepath.Base(path): text.String()}.Write(in, filepath.Dir(path))
}

// try runs a command, which is split at its spaces, and returns all that it printed.
func (in *inside) try(dir, command string) (string, error) {
	args := strings.Fields(command)
	// A git that goes wrong may start itself over and over, so all its children must end.
	ctx, cancel := context.WithTimeout(in.Context(), time.Minute)
	defer cancel()
	cmd := proc.Command(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, in.home.Environ(in.env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// run runs commands in a new directory, and returns it.
func (in *inside) run(commands ...string) string {
	in.Helper()
	dir := in.TempDir()
	for _, command := range commands {
		if out, err := in.try(dir, command); err != nil {
			in.Fatalf("%s: %v\n%s", command, err, out)
		}
	}
	return dir
}

func (in *inside) wantFailure(command, message string) {
	in.Helper()
	if out, err := in.try(in.TempDir(), command); err == nil || !strings.Contains(out, message) {
		in.Errorf("%s: got %v, want a failure with %q:\n%s", command, err, message, out)
	}
}

func wantFile(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, filepath.FromSlash(name))); string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", name, got, want, err)
	}
}
