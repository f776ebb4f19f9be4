package gcs_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func putMany(srv *testgcs.Server, count int) files {
	want := files{}
	for i := range count {
		name := fmt.Sprintf("%d/%d.tf", i%7, i)
		want[name] = gettertest.File{Content: name}
		srv.Put("b", "dir/"+name, name)
	}
	return want
}

func TestPagesAndPlaceholders(t *testing.T) {
	srv := serve(t, testgcs.Options{PageSize: 10})
	want := putMany(srv, 25)
	for _, name := range []string{"dir/", "dir/0/", "dir/empty/", "dir/.git/config", "dir-old/main.tf", "hollow/"} {
		srv.Put("b", name, "")
	}
	env := gettertest.NewEnv(t)
	var progress, size atomic.Int64
	env.Progress = func(n int64) { progress.Add(n) }
	for _, file := range want {
		size.Add(int64(len(file.Content)))
	}
	first := expectFiles(t, request{Address: "gs://b/dir", Env: &env}, want)
	if srv.Listings() != 3 || srv.Downloads() != 25 || len(srv.Requests()) != 28 || progress.Load() != size.Load() {
		t.Errorf("%d pages, %d downloads, %d requests and %d bytes; want 3, 25, 28 and %d",
			srv.Listings(), srv.Downloads(), len(srv.Requests()), progress.Load(), size.Load())
	}
	srv.Put("b", "dir/new-folder/", "")
	if again := expectFiles(t, request{Address: "gs://b/dir"}, want); again.Pin != first.Pin {
		t.Errorf("a placeholder changed the pin from %s to %s", first.Pin, again.Pin)
	}
	expectError(t, request{Address: "gs://b/hollow"}, getter.ErrNotFound)
}

func TestUnsafeNames(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	for i, name := range []string{"../escape", "a/../../escape", "/absolute", "ok//main.tf", "./ok/main.tf"} {
		dir := fmt.Sprint("dir", i)
		srv.Put("b", dir+"/ok/main.tf", "x")
		srv.Put("b", dir+"/"+name, "y")
		expectError(t, request{Address: "gs://b/" + dir}, getter.ErrIntegrity, name)
	}
	if srv.Downloads() != 0 {
		t.Errorf("%d objects were downloaded before the refusals", srv.Downloads())
	}
	expectFiles(t, request{Address: "gs://b/dir0//ok"}, files{"main.tf": {Content: "x"}})

	srv.Put("b", "clash/a", "file")
	srv.Put("b", "clash/a/b", "file")
	expectError(t, request{Address: "gs://b/clash"}, getter.ErrIntegrity, "both as a directory and as a file")
}

func TestPaths(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	for _, name := range []string{"README", "modules/vpc/main.tf", "modules/vpc-old/main.tf", "modules/[db]/main.tf"} {
		srv.Put("b", "dir/"+name, name)
	}
	for subdir, content := range map[string]string{"modules/vpc": "modules/vpc/main.tf", "mod*/*-old": "modules/vpc-old/main.tf", "modules/[db]": "modules/[db]/main.tf"} {
		srv.Reset()
		if expectFiles(t, request{Address: "gs://b/dir//" + subdir}, files{"main.tf": {Content: content}}); srv.Downloads() != 1 {
			t.Errorf("%s cost %d downloads", subdir, srv.Downloads())
		}
	}
	expectError(t, request{Address: "gs://b/dir//modules/vcp"}, getter.ErrNotFound, "vpc-old")
	expectError(t, request{Address: "gs://b/dir//*/vpc"}, getter.ErrNotFound, "matches 2 entries")
}

func TestLimitsRefuseBeforeDownloading(t *testing.T) {
	srv := serve(t, testgcs.Options{PageSize: 10})
	putMany(srv, 50)
	env := gettertest.NewEnv(t)
	env.Limits = getter.Limits{MaxEntries: 15}
	if expectError(t, request{Address: "gs://b/dir", Env: &env}, getter.ErrLimit, "Limits.MaxEntries"); srv.Listings() != 2 {
		t.Errorf("%d pages were listed, want 2", srv.Listings())
	}
	env.Limits = getter.Limits{MaxSize: 100}
	if expectError(t, request{Address: "gs://b/dir", Env: &env}, getter.ErrLimit, "Limits.MaxSize"); srv.Downloads() != 0 {
		t.Errorf("%d objects were downloaded", srv.Downloads())
	}
}

// onDownload calls do before each request for content.
func onDownload(do func(*http.Request)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.URL.Path, "/storage/") {
				do(r)
			}
			next.ServeHTTP(w, r)
		})
	}
}

func TestReplacedDuringFetch(t *testing.T) {
	state := func(content string) files { return files{"a": {Content: content}, "b": {Content: content}} }
	for _, versioned := range []bool{true, false} {
		var srv *testgcs.Server
		var once sync.Once
		publish := func(content string) { srv.Put("b", "dir/a", content); srv.Put("b", "dir/b", content) }
		srv = serve(t, testgcs.Options{Wrap: onDownload(func(*http.Request) { once.Do(func() { publish("new") }) })})
		srv.Bucket("b", versioned)
		publish("old")
		env := gettertest.NewEnv(t)
		req := request{Address: "gs://b/dir", Env: &env}
		if versioned {
			expectFiles(t, req, state("old"))
			continue
		}
		failed, err := get(t, req)
		if !isTransient(err) || !strings.Contains(err.Error(), "replaced") {
			t.Fatalf("got %v, %v; want a transient error", failed.Files, err)
		}
		req.Pin = failed.Pin
		if retried := expectFiles(t, req, state("new")); retried.Pin == failed.Pin {
			t.Errorf("the new files came under the old pin %s", failed.Pin)
		}
	}
}

func TestEveryPastStateOfAVersionedBucket(t *testing.T) {
	srv := serve(t, testgcs.Options{})
	srv.Bucket("b", true)
	var states []gettertest.Result
	for i, step := range []string{"+a", "+b", "+c", "-b", "+a", "-c", "+b", "-a", "+d", "+d"} {
		if step[0] == '+' {
			srv.Put("b", "dir/"+step[1:], fmt.Sprint(i))
		} else {
			srv.Delete("b", "dir/"+step[1:])
		}
		state, err := get(t, request{Address: "gs://b/dir"})
		if err != nil {
			t.Fatal(err)
		}
		states = append(states, state)
	}
	srv.Delete("b", "dir/b")
	srv.Delete("b", "dir/d")
	for _, state := range states {
		if got := expectFiles(t, request{Address: "gs://b/dir", Pin: state.Pin}, state.Files); got.Pin != state.Pin {
			t.Errorf("the pin became %s, from %s", got.Pin, state.Pin)
		}
	}
}

func TestDownloadsRunSideBySide(t *testing.T) {
	const atOnce = 64
	var arrived atomic.Int32
	full := make(chan struct{})
	srv := serve(t, testgcs.Options{Wrap: onDownload(func(r *http.Request) {
		if arrived.Add(1) == atOnce {
			close(full)
		}
		select {
		case <-full:
		case <-r.Context().Done():
		}
	})})
	env := gettertest.NewEnv(t)
	env.StallTimeout = 20 * time.Second // With fewer at once, none is answered.
	expectFiles(t, request{Address: "gs://b/dir", Env: &env}, putMany(srv, 2*atOnce))
}

func TestOneFailedRequestCostsOneRetry(t *testing.T) {
	srv := serve(t, testgcs.Options{PageSize: 10})
	want := putMany(srv, 20)
	srv.Inject(testserver.Fault{Match: "pageToken=dir", Status: 503, Times: 1})
	srv.Inject(testserver.Fault{Match: "13.tf?generation", Status: 500, Times: 1})
	if expectFiles(t, request{Address: "gs://b/dir"}, want); srv.Listings() != 3 || srv.Downloads() != 21 {
		t.Errorf("%d pages and %d downloads, want 3 and 21", srv.Listings(), srv.Downloads())
	}
}
