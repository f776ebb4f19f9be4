package http_test

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/mirror"
)

func TestOwnTransport(t *testing.T) {
	s, elsewhere, options := newSite(t), newSite(t), newOptions(t)
	options.Transport = gettercheck.Marking(t)
	s.route("/a", http.RedirectHandler(elsewhere.put("/a", []byte("text")), http.StatusFound).ServeHTTP)
	list := s.put("/SUMS", []byte(sumOf([]byte("text"))+"  a\n"))
	holds(t, fetch(t, options, modfetch.Request{Source: testserver.WithAuth(s.URL, "me", "secret") + "/a?checksum=file:" + list})[0], "a", "text")
	gettercheck.AllMarked(t, s.Server)
	gettercheck.AllMarked(t, elsewhere.Server)
	if got := elsewhere.Requests()[0].Header.Get("Authorization"); got != "" {
		t.Errorf("the redirect carried %q", got)
	}

	s.env.Transport, s.env.StallTimeout = options.Transport, 50*time.Millisecond
	s.Inject(testserver.Fault{Stall: true})
	_, err := s.get(s.URL + "/a")
	_ = transient(t, err)
}

func TestMirrorTakesTheClientsTransport(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	request := modfetch.Request{Source: s.put("/a", []byte("text"))}
	web := testserver.NewServer(t, http.FileServer(http.Dir(seeded(t, request))), testserver.Options{})
	m, err := mirror.Open(web.URL, mirror.Options{})
	must(t, err)
	defer m.Close()
	options.Mirrors, options.Transport, options.Offline = []modfetch.Mirror{m}, gettercheck.Marking(t), true
	holds(t, fetch(t, options, request)[0], "a", "text")
	gettercheck.AllMarked(t, web)
}

func TestOwnEnvironment(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	address := s.put("/a", []byte("text"), "ETag", "")
	dir := testserver.Files{"process": "default login process password p", ".netrc": "default login given password p"}.Write(t, t.TempDir())
	t.Setenv("NETRC", filepath.Join(dir, "process"))
	// One getter serves all these clients.
	for want, environ := range map[string][]string{"process": nil, "given": {"HOME=" + dir, "USERPROFILE=" + dir}, "": {}} {
		s.Reset()
		options.Environ = environ
		holds(t, fetch(t, options, modfetch.Request{Source: address})[0], "a", "text")
		if got, _, _ := (&http.Request{Header: s.Requests()[0].Header}).BasicAuth(); got != want {
			t.Errorf("with %q the login was %q", environ, got)
		}
	}

	proxy := testserver.NewProxy(t)
	proxy.Route("files.example.test", s.Host)
	options.Environ = proxy.Vars()
	holds(t, fetch(t, options, modfetch.Request{Source: "http://files.example.test/a"})[0], "a", "text")
}
