package gcsclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/storage"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

var content = strings.Repeat("0123456789", 1000)

// serve starts a server with the object gs://b/o, and sets the variables for it.
func serve(t *testing.T, opts testgcs.Options) *testgcs.Server {
	srv := testgcs.New(t, opts)
	srv.Put("b", "o", content)
	srv.Setenv(t)
	return srv
}

// read reads gs://b/o.
func read(t *testing.T, c *Connector, env getter.Env, server string) error {
	t.Helper()
	bucket, err := c.bucketAt(t.Context(), env, server, "b")
	if err != nil {
		return err
	}
	r, err := bucket.Open(t.Context(), "o", 0)
	if err != nil {
		return err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err == nil && string(data) != content {
		t.Errorf("read %d wrong bytes", len(data))
	}
	return err
}

func readDefault(t *testing.T) error {
	t.Helper()
	return read(t, New(Options{}), getter.Env{}, "")
}

func expect(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want the kind %v", err, kind)
	}
	for _, word := range words {
		if text := fmt.Sprint(err, getter.Hints(err)); !strings.Contains(text, word) {
			t.Errorf("%q is not in %s", word, text)
		}
	}
}

func lastHeader(srv *testserver.Server, name string) string {
	requests := srv.Requests()
	return requests[len(requests)-1].Header.Get(name)
}

func TestEndpoint(t *testing.T) {
	for _, test := range []struct {
		option, custom, emulator, want string
		emulated                       bool
	}{
		{want: "https://storage.googleapis.com/storage/v1/"},
		{emulator: "localhost:9023", want: "http://localhost:9023/storage/v1/", emulated: true},
		{emulator: "https://localhost:9023/\r", want: "https://localhost:9023/storage/v1/", emulated: true},
		{custom: "gcs.example.test", emulator: "localhost:9023", want: "https://gcs.example.test/storage/v1/"},
		{custom: "https://gcs.example.test/storage/v1", want: "https://gcs.example.test/storage/v1/"},
		{option: "http://[::1]:80", custom: "gcs.example.test", want: "http://[::1]:80/storage/v1/"},
		{custom: "ftp://gcs.example.test"}, {custom: "https://me:secret@gcs.example.test"}, {emulator: "http://"},
	} {
		t.Setenv(endpointVar, test.custom)
		t.Setenv(emulatorVar, test.emulator)
		u, emulated, err := New(Options{Endpoint: test.option}).endpoint(nil)
		if test.want == "" {
			expect(t, err, getter.ErrInvalid, "STORAGE_")
		} else if err != nil || u.String() != test.want || emulated != test.emulated {
			t.Errorf("%+v: got %v, %t, %v", test, u, emulated, err)
		}
	}
}

func TestTokenGoesToTheEndpointAlone(t *testing.T) {
	other := testgcs.New(t, testgcs.Options{})
	other.Put("b", "o", content)
	srv := serve(t, testgcs.Options{Token: "a-token"})
	expect(t, read(t, New(Options{}), getter.Env{}, srv.URL), nil)
	expect(t, read(t, New(Options{}), getter.Env{}, other.URL), nil)

	srv.Inject(testserver.Fault{Status: http.StatusFound, Header: http.Header{"Location": {other.URL + "/b/o"}}})
	expect(t, readDefault(t), nil)

	t.Setenv(endpointVar, "")
	t.Setenv(emulatorVar, other.Host)
	expect(t, readDefault(t), nil)
	if requests := other.Requests(); len(requests) != 3 || strings.Contains(fmt.Sprint(requests), "a-token") {
		t.Errorf("a named server, a redirect's target and an emulator got %v", requests)
	}
	srv.Heal()
	expect(t, read(t, New(Options{}), getter.Env{}, srv.URL), getter.ErrAuth, endpointVar)
}

func TestTLS(t *testing.T) {
	ca := testserver.NewCA(t)
	serve(t, testgcs.Options{Token: "a-token", CA: ca})
	c := New(Options{})
	if err := read(t, c, getter.Env{}, ""); !strings.Contains(fmt.Sprint(getter.Hints(err)), "SSL_CERT_FILE") || httpx.IsTransient(err) {
		t.Errorf("an unknown authority: got %v", err)
	}
	expect(t, read(t, c, getter.Env{Insecure: true}, ""), nil)
	t.Setenv("SSL_CERT_FILE", ca.File)
	expect(t, readDefault(t), nil)
}

func TestFaults(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	for name, test := range map[string]struct {
		fault     testserver.Fault
		stall     time.Duration
		want      string // in a transient error, or "" for success
		atMost    int
		waitAfter time.Duration
	}{
		"503 twice":            {fault: testserver.Fault{Status: 503, Times: 2}, atMost: 3},
		"503 for ever":         {fault: testserver.Fault{Status: 503}, want: "503", atMost: Attempts},
		"resets for ever":      {fault: testserver.Fault{Reset: true}, want: "gs://b/o", atMost: Attempts},
		"cut after every 1000": {fault: testserver.Fault{Reset: true, After: 1000}, atMost: 10},
		"Retry-After": {
			fault: testserver.Fault{Status: 429, Header: http.Header{"Retry-After": {"7"}}}, want: "429", atMost: 1, waitAfter: 7 * time.Second,
		},
		"no answer": {fault: testserver.Fault{Stall: true}, stall: 100 * time.Millisecond, want: "stalled", atMost: 1},
	} {
		srv.Reset()
		srv.Inject(test.fault)
		err := read(t, New(Options{}), getter.Env{StallTimeout: test.stall}, "")
		failure, transient := errors.AsType[*getter.TransientError](err)
		switch {
		case test.want == "" && err != nil,
			test.want != "" && (!transient || !strings.Contains(err.Error(), test.want) || failure.RetryAfter != test.waitAfter):
			t.Errorf("%s: got %v", name, err)
		case len(srv.Requests()) > test.atMost:
			t.Errorf("%s: %d requests, want at most %d", name, len(srv.Requests()), test.atMost)
		}
	}
}

// The SDK alone would ask this server again for ever.
func TestBodyThatNeverComes(t *testing.T) {
	srv := serve(t, testgcs.Options{Wrap: func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") })
	}})
	if err := readDefault(t); !httpx.IsTransient(err) || !strings.Contains(err.Error(), "keeps breaking") || len(srv.Requests()) > maxRequestsPerRead+2 {
		t.Errorf("got %v after %d requests", err, len(srv.Requests()))
	}
}

func TestStallInMidTransfer(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	srv.Inject(testserver.Fault{Stall: true, After: 10, Times: 1})
	srv.Inject(testserver.Fault{Stall: true})
	if err := read(t, New(Options{}), getter.Env{StallTimeout: 200 * time.Millisecond}, ""); !httpx.IsTransient(err) || !strings.Contains(err.Error(), "stalled") {
		t.Errorf("got %v", err)
	}
}

func TestCancelInMidTransfer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	serve(t, testgcs.Options{}).Inject(testserver.Fault{Stall: true, After: 10})
	bucket, err := New(Options{}).bucketAt(ctx, getter.Env{}, "", "b")
	expect(t, err, nil)
	r, err := bucket.Open(ctx, "o", 0)
	expect(t, err, nil)
	defer r.Close()
	cancel()
	if _, err := io.ReadAll(r); !errors.Is(err, context.Canceled) || httpx.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	var status int
	var details string
	serve(t, testgcs.Options{Token: "a-token", Wrap: func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<?xml version='1.0' encoding='UTF-8'?><Error><Message>No.</Message><Details>%s</Details></Error>", details)
		})
	}})
	status, details = 403, "ci@example.test\nhas no access"
	expect(t, readDefault(t), getter.ErrAuth, "403 Forbidden: No. ci@example.test has no access", "storage.objects.get", "roles/storage.objectViewer")
	status, details = 404, ""
	expect(t, readDefault(t), getter.ErrNotFound, "no object gs://b/o")
	status, details = 400, "Bucket is a requester pays bucket but no user project provided."
	if err := readDefault(t); !strings.Contains(fmt.Sprint(getter.Hints(err)), "GOOGLE_CLOUD_QUOTA_PROJECT") {
		t.Errorf("got %v, %q", err, getter.Hints(err))
	}
}

func TestWrites(t *testing.T) {
	write := func(bucketName, name string) error {
		bucket, err := New(Options{}).bucketAt(t.Context(), getter.Env{}, "", bucketName)
		expect(t, err, nil)
		w := bucket.Object(name).If(storage.Conditions{DoesNotExist: true}).NewWriter(t.Context())
		w.ChunkSize = 0
		_, _ = io.WriteString(w, "new") // Close returns its error too.
		return bucket.Classify(w.Close(), Write, name)
	}
	srv := serve(t, testgcs.Options{Token: "a-token"})
	expect(t, write("b", "fresh"), nil)
	if got, _ := srv.Get("b", "fresh"); got != "new" {
		t.Errorf("wrote %q", got)
	}
	if err := write("b", "o"); !IsConflict(err) {
		t.Errorf("a failed precondition: got %v", err)
	}
	expect(t, write("absent", "o"), getter.ErrNotFound, "no bucket")
	serve(t, testgcs.Options{Token: "a-token", DenyWrite: true})
	expect(t, write("b", "fresh"), getter.ErrAuth, "roles/storage.objectUser")
}
