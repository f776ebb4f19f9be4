package oci_test

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestResume(t *testing.T) {
	// The registry by itself does not announce that it takes ranges.
	srv := serve(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path, "/blobs/") {
			next.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, httptest.NewRequest(r.Method, r.URL.Path, nil))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(whole.Body.Bytes()))
	})
	noise := make([]byte, 150_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	want, env := files{"noise": {Content: string(noise)}}, gettertest.NewEnv(t)
	srv.push(t, "vpc", "latest", want)
	request := gettertest.Request{Address: srv.address("vpc"), Env: &env}
	srv.Inject(testserver.Fault{Match: "/blobs/", Reset: true, After: 100_000})
	gettercheck.Refuses(t, oci.New(oci.Options{}), request, gettercheck.ErrTransient, "broke")
	gettercheck.Gives(t, oci.New(oci.Options{}), request, want)
}
