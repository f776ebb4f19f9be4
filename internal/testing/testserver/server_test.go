package testserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	ts "github.com/modfetch/modfetch/internal/testing/testserver"
)

func get(ctx context.Context, url string) (status int, body string, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	req.Close = true // Go repeats a request that fails on a reused connection
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), errors.Join(err, resp.Body.Close())
}

func TestStatusFault(t *testing.T) {
	srv := ts.NewFileServer(t, ts.Files{"a": "x", "b": "y"}, ts.Options{})
	srv.Inject(ts.Fault{Match: "/a", Skip: 1, Times: 2, Status: 503})
	var got, logged []int
	for _, name := range []string{"a", "a", "b", "a", "a"} {
		status, _, _ := get(t.Context(), srv.URL+"/"+name)
		got = append(got, status)
	}
	for _, r := range srv.Requests() {
		logged = append(logged, r.Status)
	}
	if want := []int{200, 503, 200, 503, 200}; !slices.Equal(got, want) || !slices.Equal(logged, want) {
		t.Errorf("got %v, logged %v, want %v", got, logged, want)
	}
}

func TestBrokenTransfers(t *testing.T) {
	srv := ts.NewFileServer(t, nil, ts.Options{})
	url := srv.Put("a", []byte("0123456789"))
	for after, want := range map[int64]string{0: "", 4: "0123"} {
		srv.Inject(ts.Fault{Reset: true, After: after, Times: 1})
		if _, body, err := get(t.Context(), url); err == nil || body != want {
			t.Errorf("reset after %d: %q, %v", after, body, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	srv.Inject(ts.Fault{Stall: true, After: 4, Hit: cancel})
	if _, _, err := get(ctx, url); !errors.Is(err, context.Canceled) {
		t.Errorf("stall: %v", err)
	}
	srv.Reset()
	if _, body, err := get(t.Context(), url); err != nil || body != "0123456789" || srv.Bytes() != 10 {
		t.Errorf("after Reset: %q, %v, %d bytes", body, err, srv.Bytes())
	}
}

type verdict struct{ text string }

func (*verdict) Helper()                          {}
func (v *verdict) Fatalf(format string, a ...any) { v.text = "fail: " + fmt.Sprintf(format, a...) }
func (v *verdict) Skipf(format string, a ...any)  { v.text = "skip: " + fmt.Sprintf(format, a...) }

func TestRequire(t *testing.T) {
	for ci, want := range map[string]string{"": "skip: no-such-program", "true": "fail: no-such-program"} {
		t.Setenv("CI", ci)
		var v verdict
		if ts.Require(&v, os.Args[0], "no-such-program"); !strings.HasPrefix(v.text, want) {
			t.Errorf("CI=%s: %q, want %q", ci, v.text, want)
		}
	}
}

func TestRunReportsAndCleansUp(t *testing.T) {
	var dir string
	err := ts.Run(func(t ts.T) {
		dir = t.TempDir()
		t.Fatalf("no %s", "luck")
	})
	if _, statErr := os.Stat(dir); err == nil || err.Error() != "no luck" || statErr == nil {
		t.Errorf("Run = %v; its directory: %v", err, statErr)
	}
}

func TestIsolate(t *testing.T) {
	t.Setenv("GIT_DIR", "elsewhere")
	home := ts.Isolate(t)
	if _, set := os.LookupEnv("GIT_DIR"); set || os.Getenv("HOME") != home.Dir {
		t.Errorf("GIT_DIR set: %v; HOME=%s", set, os.Getenv("HOME"))
	}
}

func TestDiff(t *testing.T) {
	got := ts.Files{"gone": "", "mode": "x", "same": "y"}.Diff(ts.Files{"mode": ts.Exec("x"), "same": "y", "new": ""})
	if want := "gone: missing\nmode: got 100755 \"x\", want 100644 \"x\"\nnew: extra"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
