package gcs_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"cloud.google.com/go/storage"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"google.golang.org/api/option"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gcs"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

type (
	files   = gettertest.Files
	request = gettertest.Request
)

// serve starts a server that the environment leads to.
func serve(t *testing.T, opts testgcs.Options) *testgcs.Server {
	srv := testgcs.New(t, opts)
	srv.Setenv(t)
	return srv
}

func get(t *testing.T, req request) (gettertest.Result, error) {
	t.Helper()
	return gettertest.Get(t, gcs.New(gcs.Options{}), req)
}

func expectFiles(t *testing.T, req request, want files) gettertest.Result {
	t.Helper()
	got, err := get(t, req)
	if err != nil || !maps.Equal(got.Files, want) {
		t.Fatalf("%s: got %.40v, %v; want %.40v", req.Address, got.Files, err, want)
	}
	return got
}

// A failure is an expected error, as the user and the pipeline see it.
type failure struct {
	text      string
	transient bool
}

// expectError looks for each of words in the error's text and hints.
func expectError(t *testing.T, req request, kind error, words ...string) failure {
	t.Helper()
	_, err := get(t, req)
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("%s: got the error %v, want the kind %v", req.Address, err, kind)
	}
	text := fmt.Sprint(err, getter.Hints(err))
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%s: %q is not in %s", req.Address, word, text)
		}
	}
	return failure{text, isTransient(err)}
}

func isTransient(err error) bool {
	_, ok := errors.AsType[*getter.TransientError](err)
	return ok
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func tarball(t testing.TB, content files) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for name, file := range content {
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(file.Content)), Linkname: file.Link}
		if file.Executable {
			header.Mode = 0o755
		}
		if file.Link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := w.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write([]byte(file.Content))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return gzipped(out.String())
}

func TestConformance(t *testing.T) {
	for _, versioned := range []bool{false, true} {
		srv := serve(t, testgcs.Options{Token: "a-token"})
		srv.Bucket("b", versioned)
		newGetter := func() getter.Getter { return gcs.New(gcs.Options{}) }
		t.Run(fmt.Sprintf("prefix,versioned=%t", versioned), func(t *testing.T) {
			gettertest.Run(t, gettertest.Suite{
				New:     newGetter,
				Address: func(name string) string { return "gs://b/" + name },
				Publish: func(_ testing.TB, name string, content files) {
					for _, old := range srv.Names("b", name+"/") {
						srv.Delete("b", old)
					}
					for path, file := range content {
						srv.Put("b", name+"/"+path, file.Content)
					}
				},
				OldVersions: versioned,
			})
		})
		t.Run(fmt.Sprintf("archive,versioned=%t", versioned), func(t *testing.T) {
			gettertest.Run(t, gettertest.Suite{
				New:     newGetter,
				Address: func(name string) string { return "gs://b/" + name + ".tgz" },
				Publish: func(t testing.TB, name string, content files) { srv.Put("b", name+".tgz", tarball(t, content)) },
				Links:   true, Executables: true, OldVersions: versioned,
			})
		})
	}
}

func TestAddressForms(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	srv.Put("b", "a dir/main.tf", "x")
	for _, address := range []string{
		"gs://b/a%20dir", "gs://b/a%20dir/", "gs://b//a dir",
		"gcs::https://www.googleapis.com/storage/v1/b/a%20dir",
		"www.googleapis.com/storage/v1/b/a%20dir",
		"gcs::https://storage.googleapis.com/b/a%20dir",
		"gcs::" + srv.Endpoint + "b/a%20dir",
	} {
		expectFiles(t, request{Address: address}, files{"main.tf": {Content: "x"}})
	}
	expectFiles(t, request{Address: "gs://b"}, files{"a dir/main.tf": {Content: "x"}})
	expectError(t, request{Address: "https://example.test/a.zip"}, getter.ErrInvalid)
}

func TestObjectOrPrefix(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	for name, content := range map[string]string{
		"both": "object", "both/main.tf": "member", "file.tf": "file", "file.tf.bak": "other", "dir.zip/main.tf": "member",
	} {
		srv.Put("b", name, content)
	}
	member := files{"main.tf": {Content: "member"}}
	expectFiles(t, request{Address: "gs://b/both"}, member)
	expectFiles(t, request{Address: "gs://b/both", Mode: getter.ModeFile}, files{"both": {Content: "object"}})
	expectFiles(t, request{Address: "gs://b/file.tf"}, files{"file.tf": {Content: "file"}})
	expectFiles(t, request{Address: "gs://b/file.tf?filename=main.tf"}, files{"main.tf": {Content: "file"}})
	expectFiles(t, request{Address: "gs://b/dir.zip"}, member)
	expectError(t, request{Address: "gs://b/file.tf", Mode: getter.ModeDir}, getter.ErrInvalid, "single file")
	expectError(t, request{Address: "gs://b/dir.zip", Mode: getter.ModeFile}, getter.ErrInvalid, "is a prefix")
	expectError(t, request{Address: "gs://b/dir.zip?archive=zip"}, getter.ErrInvalid, "is a prefix")
	expectError(t, request{Address: "gs://b/dir.zip?checksum=md5:" + strings.Repeat("0", 32)}, getter.ErrInvalid, "directory")
	expectError(t, request{Address: "gs://b/file.tf/"}, getter.ErrNotFound, "no object under")
}

func TestMissing(t *testing.T) {
	serve(t, testgcs.Options{}).Put("b", "modules/vpc/main.tf", "x")
	expectError(t, request{Address: "gs://b/modules/vp"}, getter.ErrNotFound, "none under gs://b/modules/vp/", "ls gs://b/modules/`")
	expectError(t, request{Address: "gs://b/modules/a.zip"}, getter.ErrNotFound, "no object gs://b/modules/a.zip")
	for _, name := range []string{"vpc", "vpc/", "vpc.zip"} {
		expectError(t, request{Address: "gs://absent/" + name}, getter.ErrNotFound, `no bucket named "absent"`, "buckets list")
	}
}

func TestGenerations(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	srv.Bucket("b", true)
	old := fmt.Sprint(srv.Put("b", "main.tf", "old"))
	live := fmt.Sprint(srv.Put("b", "main.tf", "new"))
	if got := expectFiles(t, request{Address: "gs://b/main.tf#" + old}, files{"main.tf": {Content: "old"}}); string(got.Pin) != old || len(srv.Requests()) != 1 {
		t.Errorf("the pin is %s after %d requests, want %s after 1", got.Pin, len(srv.Requests()), old)
	}
	if got := expectFiles(t, request{Address: "gs://b/main.tf"}, files{"main.tf": {Content: "new"}}); string(got.Pin) != live {
		t.Errorf("the pin is %s, want %s", got.Pin, live)
	}
	expectError(t, request{Address: "gs://b/main.tf#7"}, getter.ErrNotFound, "no generation 7", "versioning")
	for _, address := range []string{"gs://b/main.tf#0", "gs://b/dir/#7", "gs://b/main.tf#99999999999999999999"} {
		expectError(t, request{Address: address}, getter.ErrInvalid, "generation")
	}
	expectError(t, request{Address: "gs://b/dir/", Pin: "7"}, getter.ErrInvalid, "Update")
	expectError(t, request{Address: "gs://b/dir", Pin: "prefix2:anything"}, getter.ErrInvalid, "newer modfetch")
}

func TestChecksums(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	want := files{"main.tf": {Content: "x"}}
	packed := tarball(t, want)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(packed)))
	srv.Put("b", "dist/m", packed)
	srv.Put("b", "dist/SUMS", sum+"  m\n")
	expectFiles(t, request{Address: "gs://b/dist/m?archive=tgz&checksum=sha256:" + sum}, want)
	expectFiles(t, request{Address: "gs://b/dist/m?archive=tgz&checksum=file:gs://b/dist/SUMS"}, want)
	expectError(t, request{Address: "gs://b/dist/m?archive=tgz&checksum=sha256:" + strings.Repeat("0", 64)}, getter.ErrIntegrity, sum)

	// With a pin, the pipeline would reuse a snapshot without reading the list.
	src, err := source.Parse("gs://b/dist/m?checksum=file:gs://b/dist/SUMS")
	query := &getter.Query{Source: src}
	if err := errors.Join(err, gcs.New(gcs.Options{}).Resolve(t.Context(), gettertest.NewEnv(t), []*getter.Query{query}), query.Err); err != nil || query.Pin != "" {
		t.Errorf("a source with a checksum list resolved to %q, %v", query.Pin, err)
	}
}

func TestContentEncoding(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	want := files{"main.tf": {Content: "plain"}}
	packed := tarball(t, want)
	for name, stored := range map[string]string{
		"dir/main.tf": gzipped("plain"), "dir/empty": "", "dir/labelled.tgz": packed, "dir/twice.tgz": gzipped(packed), "broken": "not gzip at all",
	} {
		srv.PutObject(fakestorage.ObjectAttrs{BucketName: "b", Name: name, ContentEncoding: "gzip"}, stored)
	}
	checksum := fmt.Sprintf("?checksum=sha256:%x", sha256.Sum256([]byte(packed)))
	for _, name := range []string{"main.tf", "labelled.tgz" + checksum, "twice.tgz" + checksum} {
		expectFiles(t, request{Address: "gs://b/dir/" + name}, want)
	}
	expectFiles(t, request{Address: "gs://b/dir"},
		files{"main.tf": {Content: "plain"}, "empty": {}, "labelled.tgz": {Content: packed}, "twice.tgz": {Content: packed}})
	expectError(t, request{Address: "gs://b/broken"}, getter.ErrIntegrity, "Content-Encoding")

	srv.PutObject(fakestorage.ObjectAttrs{BucketName: "b", Name: "bomb/zeros", ContentEncoding: "gzip"}, gzipped(strings.Repeat("\x00", 1<<20)))
	env := gettertest.NewEnv(t)
	env.Limits.MaxSize = 64 << 10
	expectError(t, request{Address: "gs://b/bomb", Env: &env}, getter.ErrLimit, "Limits.MaxSize")
}

// flipLastByte damages each download on its way.
func flipLastByte(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		body := answer.Body.Bytes()
		if answer.Header().Get("X-Goog-Hash") != "" {
			body[len(body)-1] ^= 1
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body)
	})
}

func TestCRC32C(t *testing.T) {
	srv := serve(t, testgcs.Options{Wrap: flipLastByte})
	for _, object := range []struct{ name, encoding, stored string }{
		{"plain/main.tf", "", "x"}, {"encoded/main.tf", "gzip", gzipped("x")}, {"packed/m.tgz", "", tarball(t, files{"main.tf": {}})},
	} {
		srv.PutObject(fakestorage.ObjectAttrs{BucketName: "b", Name: object.name, ContentEncoding: object.encoding}, object.stored)
		dir, _, _ := strings.Cut(object.name, "/")
		for _, name := range []string{object.name, dir} {
			if got := expectError(t, request{Address: "gs://b/" + name}, getter.ErrIntegrity, "CRC32C", object.name); !got.transient {
				t.Errorf("%s: damage on the way is worth a retry, but %v is not transient", name, got.text)
			}
		}
	}
}

func TestReadingNeedsNoListing(t *testing.T) {
	srv := serve(t, testgcs.Options{Token: "a-token", DenyList: true})
	want := files{"main.tf": {Content: "x"}}
	srv.Put("b", "dir/main.tf", "x")
	srv.Put("b", "m.tgz", tarball(t, want))
	if expectFiles(t, request{Address: "gs://b/m.tgz"}, want); srv.Listings() != 0 {
		t.Errorf("an archive cost %d listings", srv.Listings())
	}
	expectFiles(t, request{Address: "gs://b/dir/main.tf"}, want)
	expectError(t, request{Address: "gs://b/dir"}, getter.ErrAuth, "needs the permission storage.objects.list", "GOOGLE_OAUTH_ACCESS_TOKEN")
	expectError(t, request{Address: "gs://b/absent.tgz"}, getter.ErrNotFound, "no object")
}

func TestToken(t *testing.T) {
	srv := serve(t, testgcs.Options{Token: "right-token"})
	srv.Put("b", "dir/main.tf", "x")
	expectFiles(t, request{Address: "gs://b/dir"}, files{"main.tf": {Content: "x"}})
	for _, r := range srv.Requests() {
		if got := r.Header.Get("Authorization"); got != "Bearer right-token" {
			t.Errorf("%s came with %q", r.URI, got)
		}
	}
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "stale-token")
	if got := expectError(t, request{Address: "gs://b/dir"}, getter.ErrAuth, "expired", "print-access-token"); strings.Contains(got.text, "stale-token") {
		t.Errorf("the token is in %s", got.text)
	}
}

func TestOptions(t *testing.T) {
	srv := testgcs.New(t, testgcs.Options{})
	srv.Put("b", "dir/main.tf", "x")
	client, err := storage.NewClient(t.Context(), option.WithEndpoint(srv.Endpoint), option.WithoutAuthentication(), option.WithUserAgent("the-caller"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "a-token")
	for header, opts := range map[string]gcs.Options{"the-caller": {Client: client}, "Bearer a-token": {Endpoint: srv.URL}} {
		srv.Reset()
		got, err := gettertest.Get(t, gcs.New(opts), request{Address: "gs://b/dir"})
		if err != nil || got.Files["main.tf"].Content != "x" {
			t.Fatalf("got %v, %v", got.Files, err)
		}
		if sent := fmt.Sprint(srv.Requests()[0].Header); !strings.Contains(sent, header) {
			t.Errorf("%q is not in %s", header, sent)
		}
	}

	// The caller's client would by itself retry without end.
	srv.Reset()
	srv.Inject(testserver.Fault{Status: 503})
	if _, err := gettertest.Get(t, gcs.New(gcs.Options{Client: client}), request{Address: "gs://b/dir"}); !isTransient(err) || len(srv.Requests()) != 3 {
		t.Errorf("got %v after %d requests, want a transient error after 3", err, len(srv.Requests()))
	}
}

func TestLockedObjectThatWasUploadedAgain(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	srv.Bucket("b", false)
	locked := getter.Pin(fmt.Sprint(srv.Put("b", "main.tf", "same")))
	current := getter.Pin(fmt.Sprint(srv.Put("b", "main.tf", "same")))
	if got := expectFiles(t, request{Address: "gs://b/main.tf", Pin: locked}, files{"main.tf": {Content: "same"}}); got.Pin != current || locked == current {
		t.Errorf("got the pin %s for %s, want %s", got.Pin, locked, current)
	}
	expectError(t, request{Address: "gs://b/absent.tf", Pin: locked}, getter.ErrNotFound, "no object")
}

func TestConcealedSources(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	g := gcs.New(gcs.Options{})
	for _, bucket := range []string{"one", "two"} {
		want := getter.Pin(fmt.Sprint(srv.Put(bucket, "m.zip", bucket)))
		src, err := source.Parse("gs://" + bucket + "/m.zip?grant")
		query := &getter.Query{Source: src.Concealed()}
		err = errors.Join(err, g.Resolve(t.Context(), gettertest.NewEnv(t), []*getter.Query{query}))
		if err != nil || query.Pin != want || len(query.Warnings) > 0 {
			t.Errorf("%s: got %q, %q, %v, %v", bucket, query.Pin, query.Warnings, query.Err, err)
		}
	}
}
