package manifest_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

// A world is a repository behind a password, a cache and a project.
type world struct {
	*testing.T
	server     *testserver.GitServer
	repo       *testserver.Repo
	cache, dir string
}

func newWorld(t *testing.T) *world {
	testserver.Require(t, "git")
	t.Parallel()
	server := testserver.NewGitServer(t, testserver.GitOptions{User: "me", Password: "s3cret"})
	w := &world{t, server, server.NewRepo("infra.git"), t.TempDir(), filepath.Join(t.TempDir(), "my café")}
	w.release("1")
	return w
}

// release moves the tag v1 to new content, and returns its commit.
func (w *world) release(n string) getter.Pin {
	id := w.repo.Commit("main", testserver.Files{"vpc/main.tf": "vpc " + n, "dns/main.tf": "dns " + n})
	w.repo.Tag("v1", id)
	return getter.Pin(id)
}

func (w *world) module(name, subdir string) string {
	return fmt.Sprintf("module %q {\n  source = \"git::%s//%s?ref=v1\"\n}\n", name, testserver.WithAuth(w.repo.URL, "me", "s3cret"), subdir)
}

func (w *world) list(modules ...string) {
	testserver.Files{manifest.FileName: strings.Join(modules, "")}.Write(w, w.dir)
}

func (w *world) client(frozen bool) *modfetch.Client {
	client, err := modfetch.New(modfetch.Options{CacheDir: w.cache, Frozen: frozen, Getters: map[string]getter.Getter{"git": git.New(git.Options{}), "file": file.New()}})
	if err != nil {
		w.Fatal(err)
	}
	return client
}

func (w *world) try(frozen bool, options manifest.Options) manifest.Report {
	w.Helper()
	reports, err := manifest.Sync(w.Context(), w.client(frozen), options, w.dir)
	if err != nil {
		w.Fatal(err)
	}
	return reports[0]
}

func (w *world) sync(options manifest.Options) manifest.Report {
	w.Helper()
	report := w.try(false, options)
	if err := cmp.Or(report.Err, modfetch.Failures(report.Results)); err != nil {
		w.Fatal(err)
	}
	return report
}

// read returns a file of the project, or "" if there is none.
func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(data)
}

func (w *world) wantPlaced(want map[string]string) {
	w.Helper()
	for name, text := range want {
		if got := w.read("modules/" + name + "/main.tf"); got != text {
			w.Errorf("%s has %q, want %q", name, got, text)
		}
	}
}

func TestLockHoldsAMovedTagUntilUpdate(t *testing.T) {
	w := newWorld(t)
	w.list(w.module("vpc", "vpc"), w.module("again", "vpc"), w.module("dns", "dns"))
	first := w.sync(manifest.Options{})
	if !first.LockWritten || len(first.Changes) != 2 || strings.Contains(w.read(lock.FileName), "s3cret") {
		t.Fatalf("%+v wrote\n%s", first, w.read(lock.FileName))
	}

	moved := w.release("2")
	w.cache = t.TempDir()
	if err := os.RemoveAll(filepath.Join(w.dir, "modules")); err != nil {
		t.Fatal(err)
	}
	if report := w.sync(manifest.Options{}); report.LockWritten {
		t.Errorf("the lock file changed: %v", report.Changes)
	}
	w.wantPlaced(map[string]string{"vpc": "vpc 1", "again": "vpc 1", "dns": "dns 1"})

	changes := w.sync(manifest.Options{Only: []string{"vpc"}}).Changes
	if len(changes) != 1 || changes[0].Old.Pin != first.Results[0].Entry.Pin || changes[0].New.Pin != moved {
		t.Errorf("got the changes %v", changes)
	}
	w.wantPlaced(map[string]string{"vpc": "vpc 2", "again": "vpc 2", "dns": "dns 1"})

	w.sync(manifest.Options{Update: true})
	w.wantPlaced(map[string]string{"dns": "dns 2"})
	w.server.Reset()
	if report := w.try(true, manifest.Options{}); cmp.Or(report.Err, modfetch.Failures(report.Results)) != nil || len(w.server.Requests()) > 0 {
		t.Errorf("a frozen run gave %+v after %d requests", report, len(w.server.Requests()))
	}
}

func TestAFailureStopsNothingElseAndDropsNoEntry(t *testing.T) {
	w := newWorld(t)
	w.list(w.module("vpc", "vpc"))
	w.sync(manifest.Options{})

	w.list(w.module("vpc", "vpc-typo"), w.module("dns", "dns"))
	report := w.try(false, manifest.Options{})
	if !errors.Is(report.Results[0].Err, getter.ErrNotFound) || report.Results[1].Err != nil {
		t.Errorf("got %+v", report)
	}
	w.wantPlaced(map[string]string{"vpc": "vpc 1", "dns": "dns 1"})
	if text := w.read(lock.FileName); !strings.Contains(text, "//vpc?") || !strings.Contains(text, "//dns?") || strings.Contains(text, "typo") {
		t.Errorf("the lock file is\n%s", text)
	}

	w.list(w.module("dns", "dns"))
	w.sync(manifest.Options{})
	if text := w.read(lock.FileName); strings.Contains(text, "//vpc?") {
		t.Errorf("an unused entry stayed:\n%s", text)
	}
	w.wantPlaced(map[string]string{"vpc": "vpc 1"})
}

func TestFrozenPlacesNothingFromAWrongLock(t *testing.T) {
	w := newWorld(t)
	vpc, dns := w.module("vpc", "vpc"), w.module("dns", "dns")
	w.list(vpc, dns)
	w.sync(manifest.Options{})
	locked := w.read(lock.FileName)
	w.server.Reset()
	for name, c := range map[string]struct{ manifest, lock, want string }{
		"no lock": {vpc, "", "has no entry for"},
		"missing": {vpc + dns + w.module("all", "."), locked, "has no entry for"},
		"stale":   {vpc + strings.Replace(dns, "v1", "main", 1), locked, "//dns?ref=main"},
		"unused":  {vpc, locked, "nothing uses"},
	} {
		files := testserver.Files{manifest.FileName: c.manifest}
		if c.lock != "" {
			files[lock.FileName] = c.lock
		}
		w.dir = files.Write(t, t.TempDir())
		if err := w.try(true, manifest.Options{}).Err; !errors.Is(err, modfetch.ErrFrozen) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
		if diff := files.Diff(testserver.ReadFiles(t, w.dir)); diff != "" || len(w.server.Requests()) > 0 {
			t.Errorf("%s: %d requests, and %s", name, len(w.server.Requests()), diff)
		}
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	w := newWorld(t)
	vpc := w.module("vpc", "vpc")
	for name, c := range map[string]struct {
		manifest, lock, want string
		frozen               bool
		options              manifest.Options
	}{
		"syntax":         {manifest: vpc + "module", want: "modfetch.hcl:4: "},
		"unknown getter": {manifest: vpc + `module "b" { source = "svn::https://example.com/a" }`, want: `modfetch.hcl:4: module "b": `},
		"nesting":        {manifest: vpc + strings.Replace(w.module("b", "dns"), "}", "dest = \"modules/vpc/b\"\n}", 1), want: `modfetch.hcl:4: module "b": `},
		"newer lock":     {manifest: vpc, lock: "version = 3\n", want: "newer"},
		"unknown name":   {manifest: vpc, options: manifest.Options{Only: []string{"vcp"}}, want: `no module named "vcp"`},
		"frozen update":  {manifest: vpc, frozen: true, options: manifest.Options{Update: true}, want: "cannot be updated"},
	} {
		files := testserver.Files{"good/" + manifest.FileName: vpc, "bad/" + manifest.FileName: c.manifest, "bad/" + lock.FileName: cmp.Or(c.lock, "version = 1\n")}
		top := files.Write(t, t.TempDir())
		_, err := manifest.Sync(t.Context(), w.client(c.frozen), c.options, filepath.Join(top, "good"), filepath.Join(top, "bad"))
		if !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
		if diff := files.Diff(testserver.ReadFiles(t, top)); diff != "" || len(w.server.Requests()) > 0 {
			t.Errorf("%s: %d requests, and %s", name, len(w.server.Requests()), diff)
		}
	}
}

func TestDirectoriesShareOneBatch(t *testing.T) {
	w := newWorld(t)
	both := w.module("vpc", "vpc") + w.module("dns", "dns")
	w.list(both)
	w.sync(manifest.Options{})
	alone := len(w.server.Requests())

	w.server.Reset()
	w.cache = t.TempDir()
	w.dir = testserver.Files{"a/" + manifest.FileName: both, "b/" + manifest.FileName: both, "c/" + manifest.FileName: ""}.Write(t, t.TempDir())
	a := filepath.Join(w.dir, "a")
	reports, err := manifest.Sync(t.Context(), w.client(false), manifest.Options{}, a, filepath.Join(w.dir, "b"), a+"/.", filepath.Join(w.dir, "c"))
	if err != nil || len(reports) != 3 || len(w.server.Requests()) != alone {
		t.Fatalf("got %+v, %v after %d requests; one directory takes %d", reports, err, len(w.server.Requests()), alone)
	}
	if w.read("b/modules/dns/main.tf") != "dns 1" || w.read("a/"+lock.FileName) == "" || w.read("a/"+lock.FileName) != w.read("b/"+lock.FileName) || reports[2].LockWritten {
		t.Errorf("got %+v", reports)
	}
}

func TestVerifyNamesWhatDiffers(t *testing.T) {
	w := newWorld(t)
	w.list(w.module("vpc", "vpc"), w.module("dns", "dns"))
	w.sync(manifest.Options{})
	testserver.Files{"modules/dns/main.tf": "edited"}.Write(t, w.dir)
	reports, err := manifest.Verify(t.Context(), w.client(false), w.dir)
	if err != nil {
		t.Fatal(err)
	}
	drift, ok := errors.AsType[*dedup.Drift](reports[0].Results[1].Err)
	if reports[0].Results[0].Err != nil || !ok || fmt.Sprint(drift.Changed) != "[main.tf]" {
		t.Errorf("got %+v", reports)
	}
}
