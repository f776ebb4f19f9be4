package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testmirror"
	"github.com/modfetch/modfetch/internal/testing/tests3"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// A fleet is jobs that share a mirror in a bucket.
type fleet struct {
	*sandbox
	address string
	server  *testserver.Server
	origin  *testserver.FileServer
	// put stores a file of the mirror.
	put func(name, content string)
	// peak is the most requests that the bucket had at once.
	active, peak atomic.Int32
}

// onEachCloud runs a test on GCS and on S3, there without the permission to list.
func onEachCloud(t *testing.T, test func(*testing.T, *fleet)) {
	t.Parallel()
	for _, cloud := range []string{"gcs", "s3"} {
		t.Run(cloud, func(t *testing.T) {
			t.Parallel()
			f := &fleet{sandbox: newSandbox(t), origin: testserver.NewFileServer(t, nil, testserver.Options{})}
			if cloud == "gcs" {
				server := testgcs.New(t, testgcs.Options{Wrap: func(next http.Handler) http.Handler { return f.count(oneAtATime(next)) }})
				server.Bucket(bucket, false)
				f.address, f.server, f.env = "gs://bucket/m", server.Server, server.Vars()
				f.put = func(name, content string) { server.Put(bucket, "m/"+name, content) }
			} else {
				server := tests3.New(t, tests3.Options{DenyList: true, Wrap: f.count})
				f.address, f.server = server.Address("m", "seeder"), server.Server
				f.put = func(name, content string) { server.Put("m/"+name, content) }
			}
			test(t, f)
		})
	}
}

// oneAtATime makes fake-gcs-server check a precondition and write in one step, as the
// service does.
func oneAtATime(next http.Handler) http.Handler {
	var mu sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			mu.Lock()
			defer mu.Unlock()
		}
		next.ServeHTTP(w, r)
	})
}

// count holds each request for a moment, so that those which can overlap do.
func (f *fleet) count(next http.Handler) http.Handler {
	var mu sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		f.peak.Store(max(f.peak.Load(), f.active.Add(1)))
		mu.Unlock()
		time.Sleep(20 * time.Millisecond)
		f.active.Add(-1)
		next.ServeHTTP(w, r)
	})
}

// project writes a manifest in dir, with one source for each name.
func (f *fleet) project(dir string, names ...string) {
	var text strings.Builder
	for _, name := range names {
		f.origin.Put(name+".tf", []byte("# "+name))
		fmt.Fprintf(&text, "module %q { source = %q }\n", name, f.origin.URL+"/"+name+".tf")
	}
	f.write(testserver.Files{dir + "/modfetch.hcl": text.String()})
}

// listed returns the sources that the index lists, whose archives must be sound.
func (f *fleet) listed() (sources []string) {
	f.t.Helper()
	var report struct{ Archives []struct{ Sources []string } }
	if err := json.Unmarshal(f.run(0, "mirror", "verify", f.address, "--json").stdout.Bytes(), &report); err != nil {
		f.t.Fatal(err)
	}
	for _, archive := range report.Archives {
		sources = append(sources, archive.Sources...)
	}
	return sources
}

func (f *fleet) writes() int {
	return len(slices.DeleteFunc(f.server.Requests(), func(r testserver.Request) bool { return r.Method == http.MethodGet }))
}

func TestTwentySeeders(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		var dirs []string
		for i := range 20 {
			dirs = append(dirs, fmt.Sprint("job", i))
			f.project(dirs[i], "shared", dirs[i])
		}
		f.run(0, "sync", "--recursive")
		var seeders []*process
		for _, dir := range dirs {
			seeders = append(seeders, f.command("mirror", "seed", f.address, dir).start())
		}
		for _, seeder := range seeders {
			seeder.want(0)
		}
		if sources := f.listed(); len(sources) != 21 {
			t.Errorf("the index lists %d of 21 sources: %q", len(sources), sources)
		}

		f.server.Reset()
		if f.run(0, "mirror", "seed", f.address, "--recursive"); f.writes() > 0 {
			t.Errorf("a seed that adds nothing made %d writes", f.writes())
		}
	})
}

func TestASeederThatHangsOrDiesBlocksNobody(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		f.project("first", "shared", "a")
		f.project("second", "shared", "b")
		f.run(0, "sync", "--recursive")
		writing := make(chan struct{})
		f.server.Inject(testserver.Fault{Match: `"entries"`, Times: 1, Stall: true, Hit: func() { close(writing) }})
		first := f.command("mirror", "seed", f.address, "first").start()
		<-writing

		f.run(0, "mirror", "seed", f.address, "second")
		if err := first.Process.Kill(); err != nil || first.wait() == 0 {
			t.Fatalf("the first seeder was not killed: %v", err)
		}
		f.run(0, "mirror", "seed", f.address, "first")
		if sources := f.listed(); len(sources) != 3 {
			t.Errorf("the index lists %q", sources)
		}
	})
}

func TestSeedAndVerifyObeyJobsAndAttempts(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		f.project(".", "a", "b", "c", "d", "e", "f")
		f.run(0, "sync")
		for _, command := range []string{"seed", "verify"} {
			f.peak.Store(0)
			if f.run(0, "mirror", command, f.address, "--jobs=2"); f.peak.Load() > 2 {
				t.Errorf("%s made %d requests at once", command, f.peak.Load())
			}
			f.server.Reset()
			f.server.Inject(testserver.Fault{Status: http.StatusInternalServerError})
			if f.run(1, "mirror", command, f.address, "--attempts=2"); len(f.server.Requests()) != 2 {
				t.Errorf("%s made %d attempts", command, len(f.server.Requests()))
			}
			f.server.Reset()
		}

		f.project(".", "g")
		f.run(0, "sync")
		f.server.Inject(testserver.Fault{Match: "\x1f\x8b", Status: http.StatusInternalServerError}) // The upload of an archive.
		if f.run(1, "mirror", "seed", f.address, "--attempts=2"); f.writes() != 2 {
			t.Errorf("an upload was tried %d times", f.writes())
		}
	})
}

func TestAJobGoesOnWithoutTheBucket(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		f.project("seeded", "a")
		f.project("job", "b", "c", "d")
		f.run(0, "sync", "--recursive")
		job := func() (warns bool) {
			f.cache = filepath.Join(t.TempDir(), "cache")
			if err := os.RemoveAll(f.path("job/modules")); err != nil {
				t.Fatal(err)
			}
			p := f.run(0, "sync", "--frozen", "--attempts=1", "--mirror", f.address, "job")
			f.wantFiles("job/modules/b", testserver.Files{"b.tf": "# b"})
			return strings.Contains(p.stderr.String(), "warning")
		}
		if !job() {
			t.Error("no warning of an empty bucket")
		}
		if f.run(0, "mirror", "seed", f.address, "seeded"); job() {
			t.Error("a warning of sources that are not seeded yet")
		}
		f.server.Inject(testserver.Fault{Status: http.StatusForbidden})
		if !job() {
			t.Error("no warning of a refusal")
		}
		if f.server.Close(); !job() {
			t.Error("no warning of a bucket that is down")
		}
	})
}

func TestAFullIndexStopsNobody(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		f.project("old", "old")
		f.project("one", "one")
		f.project("two", "two")
		f.run(0, "sync", "--recursive")
		f.run(0, "mirror", "seed", f.address, "old")
		locked, err := lock.Read(f.path("old/" + lock.FileName))
		if err != nil {
			t.Fatal(err)
		}
		old := locked.Entries()[0]
		entries := append(testmirror.Entries(66000, old.Digest), old)
		entries[0].Source += strings.Repeat("0", mirrorformat.MaxIndexSize-len(testmirror.Index(entries...)))
		f.put(mirrorformat.IndexName, testmirror.Index(entries...))

		one, two := f.command("mirror", "seed", f.address, "one").start(), f.command("mirror", "seed", f.address, "two").start()
		one.want(0)
		two.want(0)
		if got := len(f.listed()); got != len(entries)+2 {
			t.Errorf("the index lists %d sources, want %d", got, len(entries)+2)
		}

		f.cache = filepath.Join(t.TempDir(), "cache")
		f.run(0, "get", "--offline", "--mirror", f.address, old.Source, "unlocked")
		f.wantFiles("unlocked", testserver.Files{"old.tf": "# old"})

		f.server.Reset()
		manifest, lockFile := readText(t, f.path("one/modfetch.hcl")), readText(t, f.path("one/"+lock.FileName))
		f.write(testserver.Files{"job/modfetch.hcl": manifest, "job/" + lock.FileName: lockFile})
		f.run(0, "sync", "--frozen", "--offline", "--mirror", f.address, "job")
		if requests := f.server.Requests(); len(requests) != 1 || !strings.Contains(requests[0].URI, ".tar.gz") {
			t.Errorf("a locked reader made the requests %v", requests)
		}
	})
}
