package s3_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	web "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/tests3"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/mirror/s3"
	"github.com/modfetch/modfetch/source"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(address string) *mirror.Mirror {
	return must(mirror.Open(address, mirror.Options{Stores: map[string]mirror.Opener{"s3": s3.Open}}))
}

func store(server *tests3.Server) mirror.WritableStore {
	return must(s3.Open(must(source.Parse(server.Address("m", "seeder"))), getter.Env{})).(mirror.WritableStore)
}

// seed seeds a mirror with one source for each name.
func seed(t *testing.T, origin *testserver.FileServer, to string, names ...string) error {
	client := must(modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"http": web.New(web.Options{})}}))
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, "module %s { source = %q }\n", name, origin.URL+"/"+name+".tf")
	}
	dir := testserver.Files{manifest.FileName: text.String()}.Write(t, t.TempDir())
	must(manifest.Sync(t.Context(), client, manifest.Options{}, dir))
	report, err := mirror.Seed(t.Context(), client, open(to), mirror.SeedOptions{}, dir)
	return cmp.Or(report.Err(), err)
}

func newOrigin(t *testing.T) *testserver.FileServer {
	return testserver.NewFileServer(t, testserver.Files{"a.tf": "# a", "b.tf": "# b"}, testserver.Options{})
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if text := fmt.Sprint(err, getter.Hints(err)); !errors.Is(err, kind) || !strings.Contains(text, words) || strings.Contains(text, "s3cret") {
		t.Errorf("got %s, want %q", text, words)
	}
}

// intercept lets handle answer a write, or change it and return false.
func intercept(handle func(http.ResponseWriter, *http.Request) bool) tests3.Options {
	return tests3.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPut || !handle(w, r) {
				next.ServeHTTP(w, r)
			}
		})
	}}
}

func TestReadsAnUploadedMirror(t *testing.T) {
	for _, options := range []tests3.Options{{}, {DenyList: true}} {
		server := tests3.New(t, options)
		for name, text := range testserver.ReadFiles(t, "../testdata/v1") {
			server.Put("modules/"+name, text)
		}
		report, err := mirror.Verify(t.Context(), open(server.Address("modules", tests3.Reader)))
		if err != nil || len(report.Items) != 1 || report.Err() != nil {
			t.Fatalf("got %+v, %v", report, err)
		}
		digest := report.Items[0].Digest
		fetch := func(prefix, keyID string) error {
			return open(server.Address(prefix, keyID)).Fetch(t.Context(), digest, stage.New(nil, stage.Limits{}))
		}
		wantError(t, fetch("modules", tests3.Stranger), getter.ErrAuth, "s3:GetObject")
		if err := fetch("other", tests3.Reader); err == nil || errors.Is(err, getter.ErrNotFound) {
			t.Errorf("a wrong prefix passes for a missing archive: %v", err)
		}

		server.Delete("modules/" + mirrorformat.ArchiveName(digest))
		wantError(t, fetch("modules", tests3.Reader), getter.ErrNotFound, digest.Hex())
		if report, err := mirror.Verify(t.Context(), open(server.Address("modules/", tests3.Reader))); err != nil || report.Items[0].State != mirror.Missing {
			t.Errorf("a deleted archive: %+v, %v", report, err)
		}
	}
}

func TestSeedingWritesWhatADirectoryGets(t *testing.T) {
	origin, plain, temp := newOrigin(t), t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	must(0, seed(t, origin, plain, "a", "b"))
	for _, options := range []tests3.Options{{}, {DenyList: true}} {
		server := tests3.New(t, options)
		address := server.Address("a%20b", "seeder")
		server.Inject(testserver.Fault{Match: "PUT", Status: http.StatusInternalServerError, Times: 1})
		must(0, seed(t, origin, address, "b"))
		must(0, seed(t, origin, address, "a"))
		if diff := testserver.ReadFiles(t, plain).Diff(server.Files("a b/")); diff != "" {
			t.Error(diff)
		}

		// Whoever may only read can seed what is there already, so nothing is written.
		if err := seed(t, origin, server.Address("a%20b", tests3.Reader), "a", "b"); err != nil {
			t.Error(err)
		}
		wantError(t, seed(t, origin, server.Address("other", tests3.Reader), "a"), getter.ErrAuth, "s3:PutObject")
	}
	if left := testserver.ReadFiles(t, temp); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestSwapStartsAgainAfterEachKindOfConflict(t *testing.T) {
	var overlap atomic.Bool
	server := tests3.New(t, intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		refused := overlap.Swap(false)
		if refused {
			tests3.Refuse(w, http.StatusConflict, "ConditionalRequestConflict")
		}
		return refused
	}))
	others := []func(){
		func() { server.Put("m/index", "created") },
		func() { server.Delete("m/index") },
		func() { server.Put("m/index", "created again") },
		func() { overlap.Store(true) },
		func() { server.Put("m/index", "replaced") },
	}
	err := store(server).Swap(t.Context(), "index", func(old io.Reader) ([]byte, error) {
		if len(others) > 0 {
			others[0]()
			others = others[1:]
			return []byte("stale"), nil
		}
		return append(must(io.ReadAll(old)), ", and ours"...), nil
	})
	var statuses []int
	for _, request := range server.Requests() {
		if request.Method == http.MethodPut && strings.Contains(request.URI, "/index") {
			statuses = append(statuses, request.Status)
		}
	}
	if got := server.Files("m/")["index"]; err != nil || got != "replaced, and ours" || fmt.Sprint(statuses) != "[412 404 412 409 412 200]" {
		t.Errorf("got %q, %v after the answers %v", got, err, statuses)
	}
}

func TestAnIndexThatCannotBeReadIsNotReplaced(t *testing.T) {
	server := tests3.New(t, tests3.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				tests3.Refuse(w, http.StatusForbidden, "AccessDenied")
				return
			}
			next.ServeHTTP(w, r)
		})
	}})
	server.Put("m/index", "theirs")
	err := store(server).Swap(t.Context(), "index", func(io.Reader) ([]byte, error) { return []byte("ours"), nil })
	if wantError(t, err, mirrorformat.ErrConflict, "may read the file"); server.Files("m/")["index"] != "theirs" {
		t.Error("the index was replaced")
	}
}

func TestServersWithoutConditionalWrites(t *testing.T) {
	origin := newOrigin(t)
	ignore := func(header string) tests3.Options {
		return intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			r.Header.Del(header)
			return false
		})
	}
	refuse := intercept(func(w http.ResponseWriter, r *http.Request) bool {
		conditional := r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""
		if conditional {
			tests3.Refuse(w, http.StatusNotImplemented, "NotImplemented")
		}
		return conditional
	})
	for words, options := range map[string]tests3.Options{"ignores If-Match": ignore("If-Match"), "refuses conditional writes": refuse} {
		server := tests3.New(t, options)
		wantError(t, seed(t, origin, server.Address("m", "seeder"), "a"), getter.ErrInvalid, words)
		if _, written := server.Files("m/")[mirrorformat.IndexName]; written {
			t.Errorf("a server that %s got an index", words)
		}
	}

	address := tests3.New(t, ignore("If-None-Match")).Address("m", "seeder")
	wantError(t, seed(t, origin, address, "a"), getter.ErrInvalid, "ignores If-None-Match")
	if err := seed(t, origin, address, "b"); err != nil || len(must(open(address).Index(t.Context()))) != 2 {
		t.Errorf("once there is an index: %v", err)
	}
}

func TestAnUploadArrivesWholeOrNotAtAll(t *testing.T) {
	var moved atomic.Bool
	server := tests3.New(t, intercept(func(w http.ResponseWriter, r *http.Request) bool {
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(must(io.ReadAll(r.Body)), []byte("sound"), []byte("wound"))))
		misdirected := moved.Load() && !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/")
		if misdirected {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			tests3.Refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
		}
		return misdirected
	}))
	put := func(text string, failure error) error {
		return store(server).Put(t.Context(), mirrorformat.ArchiveName(dedup.Digest("mf1:1")), func(w io.Writer) error {
			must(io.WriteString(w, text))
			return failure
		})
	}
	wantError(t, put("part", io.ErrClosedPipe), io.ErrClosedPipe, "")
	if _, transient := errors.AsType[*getter.TransientError](put("sound", nil)); !transient || len(server.Files("")) > 0 {
		t.Errorf("transient: %t, and the bucket has %v", transient, server.Files(""))
	}
	moved.Store(true)
	if err := put("whole", nil); err != nil || server.Files("m/snapshots/")["1.tar.gz"] != "whole" {
		t.Errorf("in another region: %v, and the bucket has %v", err, server.Files(""))
	}
}

func ExampleOpen() {
	m, err := mirror.Open("s3::https://example.com/bucket/modules?aws_profile=ci", mirror.Options{Stores: map[string]mirror.Opener{"s3": s3.Open}})
	fmt.Println(m, err)
	// Output: s3::https://example.com/bucket/modules <nil>
}

func TestTakesTheClientsTransport(t *testing.T) {
	server, origin := tests3.New(t, tests3.Options{}), newOrigin(t)
	address := server.Address("m", "seeder")
	if err := seed(t, origin, address, "a"); err != nil {
		t.Fatal(err)
	}
	server.Reset()
	client := must(modfetch.New(modfetch.Options{
		CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"http": web.New(web.Options{})},
		Mirrors: []modfetch.Mirror{open(address)}, Offline: true, Transport: gettercheck.Marking(t),
	}))
	must(client.Fetch(t.Context(), modfetch.Request{Source: origin.URL + "/a.tf", Dir: t.TempDir(), Dest: "a"}))
	gettercheck.AllMarked(t, server.Server)
}

func TestAFileTellsItsLength(t *testing.T) {
	server := tests3.New(t, tests3.Options{})
	server.Put("m/file", "12345")
	file := must(store(server).Open(t.Context(), "file"))
	defer file.Close()
	if got := httpx.LengthOf(file); got != 5 {
		t.Errorf("got %d", got)
	}
}
