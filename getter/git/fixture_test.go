package git_test

import (
	"cmp"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

type files = testserver.Files

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

func serve(t *testing.T, opts testserver.GitOptions) *testserver.GitServer {
	t.Helper()
	testserver.Require(t, "git")
	return testserver.NewGitServer(t, opts)
}

// A machine is one cache.
type machine struct {
	t   *testing.T
	env getter.Env
}

func newMachine(t *testing.T) *machine { return &machine{t, gettertest.NewEnv(t)} }

// get resolves and fetches url, or fetches it at a pin as a lock file would.
func (m *machine) get(url string, pin ...string) (gettertest.Result, error) {
	m.t.Helper()
	return gettertest.Get(m.t, git.New(git.Options{NoPrompt: true}), gettertest.Request{Address: "git::" + url, Pin: getter.Pin(cmp.Or(pin...)), Env: &m.env})
}

func (m *machine) gives(url string, want files, pin ...string) gettertest.Result {
	m.t.Helper()
	result, err := m.get(url, pin...)
	if err != nil {
		m.t.Fatalf("%s: %v", url, err)
	}
	got := files{}
	for path, file := range result.Files {
		switch got[path] = file.Content; {
		case file.Link != "":
			got[path] = testserver.Link(file.Link)
		case file.Executable:
			got[path] = testserver.Exec(file.Content)
		}
	}
	if diff := want.Diff(got); diff != "" {
		m.t.Fatalf("%s:\n%s", url, diff)
	}
	return result
}

// fails wants an error of a kind, if one is given, whose text or hints say so.
func (m *machine) fails(url string, kind error, saying string, pin ...string) {
	m.t.Helper()
	_ = m.failure(url, kind, saying, pin...)
}

// failure is fails for a test that looks further at the error.
func (m *machine) failure(url string, kind error, saying string, pin ...string) error {
	m.t.Helper()
	_, err := m.get(url, pin...)
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(describe(err), saying) {
		m.t.Fatalf("%s: got %q, want %v saying %q", url, describe(err), kind, saying)
	}
	return err
}

func describe(err error) string {
	if err == nil {
		return "no error"
	}
	return strings.Join(append([]string{err.Error()}, getter.Hints(err)...), "\n")
}

func isTransient(err error) bool {
	_, ok := errors.AsType[*getter.TransientError](err)
	return ok
}

// repositories returns the cache's bare repositories.
func (m *machine) repositories() []string {
	found, _ := filepath.Glob(filepath.Join(m.env.Dir, "*", "*.sha*"))
	return found
}

// objects returns the ids of all objects of a kind that have reached the cache.
func (m *machine) objects(kind string) map[string]bool {
	ids := map[string]bool{}
	for _, dir := range m.repositories() {
		for line := range strings.Lines(testserver.Git(m.t, dir, "cat-file", "--batch-all-objects", "--batch-check")) {
			if fields := strings.Fields(line); fields[1] == kind {
				ids[fields[0]] = true
			}
		}
	}
	return ids
}

// requireNoTrace fails if any file below the directories holds secret.
func requireNoTrace(t *testing.T, secret string, dirs ...string) {
	t.Helper()
	for _, dir := range dirs {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			if strings.Contains(string(data), secret) {
				t.Errorf("%s holds %q", path, secret)
			}
			return err
		})
		must(t, err)
	}
}

// fetches returns the bodies of the requests that asked for objects.
func fetches(server *testserver.GitServer) (bodies []string) {
	for _, request := range server.Requests() {
		if strings.Contains(request.Body, "want ") {
			bodies = append(bodies, request.Body)
		}
	}
	return bodies
}

func parse(t *testing.T, url string) source.Source {
	t.Helper()
	src, err := source.Parse("git::" + url)
	must(t, err)
	return src
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noise is content that does not compress.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func version(name string) files { return files{"main.tf": name, "app/app.tf": "app " + name} }

// release gives repo three commits on main, of which the second is tagged v1,
// and one more on the branch next.
func release(repo *testserver.Repo) (first, v1 string) {
	first = repo.Commit("main", version("first"))
	v1 = repo.Commit("main", version("v1"))
	repo.AnnotatedTag("v1", v1)
	repo.Branch("next", v1)
	repo.Commit("next", version("next"))
	repo.Commit("main", version("main"))
	return first, v1
}
