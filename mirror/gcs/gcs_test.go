package gcs_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	web "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/mirror/gcs"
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
	return must(mirror.Open(address, mirror.Options{Stores: map[string]mirror.Opener{"gcs": gcs.Open}}))
}

func serve(t *testing.T, options testgcs.Options) *testgcs.Server {
	options.Token, options.DenyList = "s3cret", true
	server := testgcs.New(t, options)
	server.Bucket("bucket", false)
	server.Setenv(t)
	return server
}

// projects returns a client, and directories that each pin one source.
func projects(t *testing.T, count int) (*modfetch.Client, []string) {
	origin := testserver.NewFileServer(t, nil, testserver.Options{})
	client := must(modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"http": web.New(web.Options{})}}))
	var dirs []string
	for i := range count {
		text := fmt.Sprintf("module m { source = %q }", origin.Put(fmt.Sprintf("%d.tf", i), fmt.Append(nil, "# ", i)))
		dirs = append(dirs, testserver.Files{manifest.FileName: text}.Write(t, t.TempDir()))
	}
	must(manifest.Sync(t.Context(), client, manifest.Options{}, dirs...))
	return client, dirs
}

func TestSeedersWriteWhatADirectoryGets(t *testing.T) {
	// The fake checks a precondition apart from writing; the service does both at once.
	var one sync.Mutex
	server := serve(t, testgcs.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			one.Lock()
			defer one.Unlock()
			next.ServeHTTP(w, r)
		})
	}})
	client, dirs := projects(t, 4)
	seed := func(to string, dirs ...string) mirror.Report {
		report, err := mirror.Seed(t.Context(), client, open(to), mirror.SeedOptions{}, dirs...)
		if err = cmp.Or(err, report.Err()); err != nil {
			t.Error(err)
		}
		return report
	}
	plain := t.TempDir()
	archive := "a b/snapshots/" + seed(plain, dirs...).Items[0].Digest.Hex() + ".tar.gz"
	compare := func() {
		t.Helper()
		got := testserver.Files{}
		for _, name := range server.Names("bucket", "") {
			got[strings.TrimPrefix(name, "a b/")], _ = server.Get("bucket", name)
		}
		if diff := testserver.ReadFiles(t, plain).Diff(got); diff != "" || len(got) != 5 {
			t.Errorf("the bucket has %d objects: %s", len(got), diff)
		}
	}

	const address = "gs://bucket/a%20b/"
	server.Inject(testserver.Fault{Match: "POST", Status: http.StatusServiceUnavailable, Times: 2})
	var seeders sync.WaitGroup
	for _, dir := range dirs {
		seeders.Go(func() { seed(address, dir) })
	}
	seeders.Wait()
	compare()

	server.Put("bucket", archive, "damaged")
	if report := must(mirror.Verify(t.Context(), open(address))); !errors.Is(report.Err(), getter.ErrIntegrity) {
		t.Errorf("got %v", report.Err())
	}
	server.Reset()
	seed(address, dirs...)
	compare()
	uploads := 0
	for _, request := range server.Requests() {
		if request.Method != http.MethodGet {
			uploads++
		}
	}
	if uploads != 1 {
		t.Errorf("one repair took %d uploads", uploads)
	}
}

func store() mirror.WritableStore {
	return must(gcs.Open(must(source.Parse("gs://bucket")), getter.Env{})).(mirror.WritableStore)
}

func TestSwapStartsAgainAfterAnotherWriter(t *testing.T) {
	server := serve(t, testgcs.Options{})
	others := []string{"created", "replaced"}
	err := store().Swap(t.Context(), "index", func(old io.Reader) ([]byte, error) {
		if len(others) > 0 {
			server.Put("bucket", "index", others[0])
			others = others[1:]
			return []byte("stale"), nil
		}
		return append(must(io.ReadAll(old)), ", and ours"...), nil
	})
	if got, _ := server.Get("bucket", "index"); err != nil || got != "replaced, and ours" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFailedWriteLeavesNoObject(t *testing.T) {
	server := serve(t, testgcs.Options{})
	failure := errors.New("no more")
	for range 100 { // A wrong way of ending the upload commits it only now and then.
		err := store().Put(t.Context(), "archive", func(w io.Writer) error {
			must(w.Write(bytes.Repeat([]byte("x"), 1<<17)))
			return failure
		})
		if names := server.Names("bucket", ""); !errors.Is(err, failure) || len(names) > 0 {
			t.Fatalf("got %v and the objects %q", err, names)
		}
	}
}

func TestAnUploadDamagedOnTheWayIsWorthRepeating(t *testing.T) {
	serve(t, testgcs.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(must(io.ReadAll(r.Body)), []byte("sound"), []byte("wound"))))
			next.ServeHTTP(w, r)
		})
	}})
	err := store().Put(t.Context(), "archive", func(w io.Writer) error {
		_, err := io.WriteString(w, "sound")
		return err
	})
	if _, transient := errors.AsType[*getter.TransientError](err); !transient || !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("got %v", err)
	}
}

func TestAnAddressThatNamesItsServer(t *testing.T) {
	configured, named := serve(t, testgcs.Options{}), testgcs.New(t, testgcs.Options{})
	named.Bucket("bucket", false)
	client, dirs := projects(t, 1)
	report := must(mirror.Seed(t.Context(), client, open("gcs::"+named.Endpoint+"bucket/m"), mirror.SeedOptions{}, dirs...))
	if names := named.Names("bucket", "m/"); report.Err() != nil || len(names) != 2 || len(configured.Requests()) > 0 {
		t.Errorf("got %v and the objects %q, with %d requests to the configured endpoint", report.Err(), names, len(configured.Requests()))
	}
	for _, request := range named.Requests() {
		if request.Header.Get("Authorization") != "" {
			t.Errorf("%s had the token", request.URI)
		}
	}
}

func TestARefusalNamesThePermission(t *testing.T) {
	serve(t, testgcs.Options{DenyWrite: true})
	client, dirs := projects(t, 1)
	err := must(mirror.Seed(t.Context(), client, open("gs://bucket"), mirror.SeedOptions{}, dirs...)).Err()
	if text := fmt.Sprint(err, getter.Hints(err)); !errors.Is(err, getter.ErrAuth) || !strings.Contains(text, "storage.objects.create") || strings.Contains(text, "s3cret") {
		t.Errorf("got %s", text)
	}
}

func ExampleOpen() {
	m, err := mirror.Open("gs://bucket/modules", mirror.Options{Stores: map[string]mirror.Opener{"gcs": gcs.Open}})
	fmt.Println(m, err)
	// Output: gs://bucket/modules <nil>
}

func TestTakesTheClientsTransport(t *testing.T) {
	const address = "gs://bucket/m"
	server := serve(t, testgcs.Options{})
	seeder, dirs := projects(t, 1)
	report := must(mirror.Seed(t.Context(), seeder, open(address), mirror.SeedOptions{}, dirs...))
	server.Reset()
	client := must(modfetch.New(modfetch.Options{
		CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"http": web.New(web.Options{})},
		Mirrors: []modfetch.Mirror{open(address)}, Offline: true, Transport: gettercheck.Marking(t),
	}))
	must(client.Fetch(t.Context(), modfetch.Request{Source: report.Items[0].Sources[0], Dir: t.TempDir(), Dest: "a"}))
	gettercheck.AllMarked(t, server.Server)
}

func TestAFileTellsItsLength(t *testing.T) {
	serve(t, testgcs.Options{}).Put("bucket", "file", "12345")
	file := must(store().Open(t.Context(), "file"))
	defer file.Close()
	if got := httpx.LengthOf(file); got != 5 {
		t.Errorf("got %d", got)
	}
}
