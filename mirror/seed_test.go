package mirror

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
)

func TestAirGap(t *testing.T) {
	testserver.Require(t, "git")
	w := newWorld(t)
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	repo.Tag("v1", repo.Commit("main", testserver.Files{"vpc/main.tf": "1", "vpc/run": testserver.Exec("#!"), "vpc/same.tf": testserver.Link("main.tf")}))
	dir := w.project("git::"+repo.URL+"//vpc?ref=v1", "a.tf")
	repo.Tag("v1", repo.Commit("main", testserver.Files{"vpc/main.tf": "2"}))

	w.cache = t.TempDir()
	w.seed("added added", dir)
	server.Close()
	w.origin.Close()
	if index := w.files()[mirrorformat.IndexName]; strings.Contains(index, "s3cret") {
		t.Errorf("the index holds a secret:\n%s", index)
	}

	synced := testserver.ReadFiles(t, dir)
	web := testserver.ServeDir(t, filepath.Dir(w.to), testserver.Options{})
	for _, address := range []string{w.to, web.URL + "/mirror"} {
		options := modfetch.Options{CacheDir: t.TempDir(), Offline: true, Frozen: true, Mirrors: []modfetch.Mirror{must(Open(address, Options{}))}}
		inside := testserver.Files{manifest.FileName: synced[manifest.FileName], lock.FileName: synced[lock.FileName]}.Write(t, t.TempDir())
		if err := w.sync(options, inside); err != nil {
			t.Fatal(err)
		}
		for _, module := range []string{"/modules/m0", "/modules/m1"} {
			if diff := testserver.ReadFiles(t, dir+module).Diff(testserver.ReadFiles(t, inside+module)); diff != "" {
				t.Errorf("%s from %s: %s", module, address, diff)
			}
		}
	}
}

func TestSeedIsIncrementalAndReproducible(t *testing.T) {
	w := newWorld(t)
	one, two := w.project("a.tf", "b.tf"), w.project("b.tf", "c.tf")
	w.seed("added added added", one, two)
	want := w.files()

	w.to, w.cache = t.TempDir(), t.TempDir()
	w.seed("added added", two)
	w.origin.Reset()
	w.cache = t.TempDir()
	w.seed("added present", one)
	for _, request := range w.origin.Requests() {
		if !strings.Contains(request.URI, "a.tf") {
			t.Errorf("asked the origin for %s, which the mirror has", request.URI)
		}
	}
	w.wantFiles(want)

	before := must(os.Stat(filepath.Join(w.to, mirrorformat.IndexName)))
	w.seed("present present present", one, two)
	if !os.SameFile(before, must(os.Stat(filepath.Join(w.to, mirrorformat.IndexName)))) {
		t.Error("an unchanged index was written again")
	}
}

func TestAReaderWithoutALockGetsTheLatestSeed(t *testing.T) {
	w := newWorld(t)
	older := w.project("a.tf")
	w.origin.Put("a.tf", []byte("# a, later"))
	newer := w.project("a.tf")
	w.origin.Close()
	for _, c := range []struct{ dir, state, want string }{{older, "added", "# a"}, {newer, "added", "# a, later"}, {older, "present", "# a"}} {
		w.seed(c.state, c.dir)
		client := newClient(modfetch.Options{CacheDir: t.TempDir(), Offline: true, Mirrors: []modfetch.Mirror{w.mirror()}})
		dest := must(client.Fetch(t.Context(), modfetch.Request{Source: w.address("a.tf"), Dest: filepath.Join(t.TempDir(), "a")}))[0].Dest
		if got := testserver.ReadFiles(t, dest)["a.tf"]; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := states(must(Verify(t.Context(), w.mirror()))); got != "present present" {
		t.Errorf("the index covers %q", got)
	}
}

func TestVerifyFindsDamageAndSeedRepairsIt(t *testing.T) {
	w := newWorld(t)
	dir := w.project("a.tf", "b.tf", "c.tf")
	items := w.seed("added added added", dir).Items
	sound := w.files()

	// A well-formed archive under the wrong name is the hardest damage to see.
	testserver.Files{mirrorformat.ArchiveName(items[0].Digest): sound[mirrorformat.ArchiveName(items[2].Digest)]}.Write(t, w.to)
	if err := os.Remove(filepath.Join(w.to, mirrorformat.ArchiveName(items[1].Digest))); err != nil {
		t.Fatal(err)
	}
	if report := must(Verify(t.Context(), w.mirror())); states(report) != "damaged missing present" || !errors.Is(report.Items[1].Err, getter.ErrIntegrity) {
		t.Errorf("got %q: %v", states(report), report.Err())
	}
	fresh := testserver.Files{manifest.FileName: fmt.Sprintf("module a { source = %q }", w.address("a.tf"))}.Write(t, t.TempDir())
	err := w.sync(modfetch.Options{CacheDir: t.TempDir(), Offline: true, Mirrors: []modfetch.Mirror{w.mirror()}}, fresh)
	if _, statErr := os.Lstat(fresh + "/modules/a"); !errors.Is(err, getter.ErrIntegrity) || statErr == nil {
		t.Errorf("reading the damaged archive gave %v, and its destination %v", err, statErr)
	}
	w.seed("repaired added present", dir)
	w.wantFiles(sound)

	testserver.Files{mirrorformat.IndexName: strings.Replace(sound[mirrorformat.IndexName], "a.tf", "e.tf", 1)}.Write(t, w.to)
	report, err := Verify(t.Context(), w.mirror(), must(lock.Read(filepath.Join(dir, lock.FileName))))
	if !errors.Is(err, getter.ErrIntegrity) || states(report) != "present present present" {
		t.Errorf("a damaged index gave %q, %v", states(report), err)
	}
	if warnings := w.seed("present present present", dir).Warnings; len(warnings) != 1 {
		t.Errorf("got the warnings %q", warnings)
	}
	w.wantFiles(sound)
}

func TestADamagedCacheNeverReachesTheMirror(t *testing.T) {
	w := newWorld(t)
	w.origin.Put("a.tf", []byte("# the content"))
	dir := w.project("a.tf")
	spoilt := 0
	for name, text := range testserver.ReadFiles(t, w.cache) {
		if strings.Contains(text, "# the content") {
			_ = os.Remove(filepath.Join(w.cache, name)) // It is read-only.
			testserver.Files{name: strings.Replace(text, "# the content", "# THE content", 1)}.Write(t, w.cache)
			spoilt++
		}
	}
	w.seed("added", dir)
	if got := states(must(Verify(t.Context(), w.mirror()))); got != "present" || spoilt == 0 {
		t.Errorf("got %q after spoiling %d files", got, spoilt)
	}
}

func TestAFailedSourceStopsNothingElse(t *testing.T) {
	w := newWorld(t)
	dir := w.project("a.tf", "b.tf")
	w.origin.Put("a.tf", []byte("# not what was locked"))
	w.cache = t.TempDir()
	if err := w.seed("failed added", dir).Err(); !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("got %v", err)
	}
	if got := states(must(Verify(t.Context(), w.mirror()))); got != "present" {
		t.Errorf("the index covers %q", got)
	}
}

func TestCallersLendSecrets(t *testing.T) {
	w := newWorld(t)
	var packed bytes.Buffer
	must(0, mirrorformat.Pack(t.Context(), &packed, fixtureFiles, digestOf(fixtureFiles)))
	w.origin.Put("a.tar.gz", packed.Bytes())
	request := modfetch.Request{Source: w.address("a.tar.gz//scripts"), Package: true, Dest: filepath.Join(t.TempDir(), "a")}
	entry := must(newClient(modfetch.Options{CacheDir: t.TempDir()}).Fetch(t.Context(), request))[0].Entry
	root := testserver.Files{lock.FileName: string(lock.New(entry).Bytes())}.Write(t, t.TempDir())

	if err := w.seed("failed", root).Err(); !errors.Is(err, getter.ErrAuth) || !strings.Contains(fmt.Sprint(getter.Hints(err)), "holds no secrets") {
		t.Errorf("got %v, %q", err, getter.Hints(err))
	}
	if report, err := w.trySeed(SeedOptions{Requests: []modfetch.Request{request}}, root); err != nil || states(report) != "added" {
		t.Errorf("got %v, %v", err, report.Err())
	}
}

func TestBadInputWritesNothing(t *testing.T) {
	w := newWorld(t)
	dir := w.project("a.tf")
	if _, err := w.trySeed(SeedOptions{}, dir, t.TempDir()); !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("no lock file: %v", err)
	}
	if _, err := os.Stat(w.to); err == nil {
		t.Error("the mirror was made")
	}

	newer := testserver.Files{mirrorformat.IndexName: `{"version": 3, "entries": {}}`}
	top := newer.Write(t, w.to)
	for address, want := range map[string]string{top: "newer", filepath.Join(top, mirrorformat.IndexName): "not a directory", w.origin.URL: "can only be read"} {
		w.to = address
		if _, err := w.trySeed(SeedOptions{}, dir); !errors.Is(err, getter.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	w.to = top
	w.wantFiles(newer)
}

func TestASeederThatHangsInAnArchiveBlocksNobody(t *testing.T) {
	w := newWorld(t)
	dir := w.project("a.tf")
	digest := must(lock.Read(filepath.Join(dir, lock.FileName))).Entries()[0].Digest
	hung := errors.New("it hung")
	err := mirrorformat.Directory(w.to).Put(t.Context(), mirrorformat.ArchiveName(digest), func(io.Writer) error {
		w.seed("added", dir)
		return hung
	})
	if w.seed("present", dir); !errors.Is(err, hung) || len(w.files()) != 2 {
		t.Errorf("got %v, and %d files", err, len(w.files()))
	}
}

func TestSeedersAndAReaderAtOnce(t *testing.T) {
	w := newWorld(t)
	var dirs []string
	for i := range 8 {
		name := fmt.Sprintf("own%d.tf", i)
		w.origin.Put(name, []byte(name))
		dirs = append(dirs, w.project("a.tf", name))
	}
	w.seed(strings.Repeat("added ", 8)+"added", dirs...)
	want := w.files()

	w.to = t.TempDir()
	var seeders sync.WaitGroup
	for _, dir := range dirs {
		seeders.Go(func() {
			if report, err := w.trySeed(SeedOptions{}, dir); cmp.Or(err, report.Err()) != nil {
				t.Error(err, report.Err())
			}
			if report, err := Verify(t.Context(), w.mirror()); cmp.Or(err, report.Err()) != nil {
				t.Error("a reader got", err, report.Err())
			}
		})
	}
	seeders.Wait()
	w.wantFiles(want)
}
