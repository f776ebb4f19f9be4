package httpx_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

const secret = "walnut7731lantern"

func serve(t *testing.T, options testserver.Options) *testserver.Server {
	return testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.Write([]byte("the content"))
	}), options)
}

func get(t *testing.T, env getter.Env, address string) error {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	client := httpx.NewClient(env)
	defer client.CloseIdleConnections()
	resp, err := httpx.Get(t.Context(), client, u, http.Header{"Private-Token": {secret}})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := httpx.CheckLogin(resp); err != nil {
		return err
	}
	body, err := io.ReadAll(resp.Body)
	if err == nil && string(body) != "the content" {
		t.Fatalf("got %q", body)
	}
	return err
}

func mustGet(t *testing.T, env getter.Env, address string) {
	t.Helper()
	if err := get(t, env, address); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, err error, transient bool, saying string) {
	t.Helper()
	_, is := errors.AsType[*getter.TransientError](err)
	if text := fmt.Sprint(err, getter.Hints(err)); err == nil || is != transient || !strings.Contains(text, saying) || strings.Contains(text, secret) {
		t.Errorf("got %s (transient: %t), want %q (transient: %t) and no secret", text, is, saying, transient)
	}
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	home, other := serve(t, testserver.Options{User: "u", Password: secret}), serve(t, testserver.Options{})
	login := testserver.WithAuth(home.URL, "u", secret)
	mustGet(t, getter.Env{}, login+"/?to=/moved")
	mustGet(t, getter.Env{}, login+"/?sig="+secret+"&to="+other.URL)
	if header := other.Requests()[0].Header; header.Get("Authorization") != "" || strings.Contains(fmt.Sprint(header), secret) {
		t.Errorf("another port got %v", header)
	}
	expect(t, get(t, getter.Env{}, login+"/?to="+url.QueryEscape(other.URL+"/?to="+home.URL)), false, "never follow")
}

func TestNetrcFile(t *testing.T) {
	server := serve(t, testserver.Options{User: "u", Password: secret})
	path := filepath.Join(testserver.Files{"netrc": "machine 127.0.0.1 login u password " + secret}.Write(t, t.TempDir()), "netrc")
	t.Setenv("NETRC", path+"-absent")
	expect(t, get(t, getter.Env{}, server.URL), false, "machine 127.0.0.1 login")
	t.Setenv("NETRC", path)
	mustGet(t, getter.Env{}, server.URL)
	expect(t, get(t, getter.Env{}, testserver.WithAuth(server.URL, "u", "wrong")), false, "refused")
}

func TestPrivateAuthority(t *testing.T) {
	ca := testserver.NewCA(t)
	address := serve(t, testserver.Options{CA: ca}).URL + "/?sig=" + secret
	expect(t, get(t, getter.Env{}, address), false, "SSL_CERT_FILE")
	mustGet(t, getter.Env{Insecure: true}, address)
	t.Setenv("SSL_CERT_FILE", ca.File)
	mustGet(t, getter.Env{}, address)
	t.Setenv("SSL_CERT_FILE", ca.File+"-absent")
	expect(t, get(t, getter.Env{}, address), false, "cannot be read")
}

func TestProxy(t *testing.T) {
	ca, proxy := testserver.NewCA(t), testserver.NewProxy(t)
	proxy.Route("plain.example.test", serve(t, testserver.Options{}).Host)
	proxy.Route("tls.example.test", serve(t, testserver.Options{CA: ca}).Host)
	t.Setenv("SSL_CERT_FILE", ca.File)
	t.Setenv("HTTP_PROXY", proxy.URL)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	mustGet(t, getter.Env{}, "http://plain.example.test/")
	mustGet(t, getter.Env{}, "https://tls.example.test/")
	proxy.Inject(testserver.Fault{Status: http.StatusProxyAuthRequired})
	expect(t, get(t, getter.Env{}, "http://plain.example.test/"), false, "HTTPS_PROXY")
	expect(t, get(t, getter.Env{}, "https://tls.example.test/"), false, "HTTPS_PROXY")
}

func TestFailures(t *testing.T) {
	location := func(to string) testserver.Fault {
		return testserver.Fault{Status: http.StatusFound, Header: http.Header{"Location": {to}}}
	}
	for _, c := range []struct {
		fault     testserver.Fault
		transient bool
		saying    string
	}{
		{testserver.Fault{Status: 403}, false, "expired"},
		{testserver.Fault{Status: 404}, false, "404 Not Found"},
		{testserver.Fault{Status: 501}, false, "501"},
		{testserver.Fault{Status: 503}, true, "503"},
		{testserver.Fault{Reset: true}, true, ""},
		{testserver.Fault{Reset: true, After: 3}, true, "broke"},
		{testserver.Fault{Stall: true}, true, "stalled"},
		{testserver.Fault{Stall: true, After: 3}, true, "stalled"},
		{location("/?sig=" + secret), false, "loop"},
		{location("/%zz?sig=" + secret), false, "not valid"},
		{location("file:///absent?sig=" + secret), false, "not HTTP"},
	} {
		server, env := serve(t, testserver.Options{}), getter.Env{}
		if server.Inject(c.fault); c.fault.Stall {
			env.StallTimeout = 50 * time.Millisecond
		}
		expect(t, get(t, env, server.URL+"/?sig="+secret), c.transient, c.saying)
	}
	plain := serve(t, testserver.Options{})
	expect(t, get(t, getter.Env{}, "https://"+plain.Host), false, "does not speak TLS")
}

func TestAnUnknownHostIsNoMissingFile(t *testing.T) {
	lookup := &net.DNSError{Err: "no such host", Name: "example.test", IsNotFound: true}
	err := httpx.Classify(&url.Error{Op: "Get", URL: "https://example.test/?" + secret, Err: &net.OpError{Op: "dial", Err: lookup}})
	_, transient := errors.AsType[*getter.TransientError](err)
	if text := fmt.Sprint(err, getter.Hints(err)); !transient || errors.Is(err, getter.ErrNotFound) || !strings.Contains(text, "VPN") || strings.Contains(text, secret) {
		t.Errorf("got %s (transient: %t)", text, transient)
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "-1": 0, "soon": 0, "Sun, 06 Nov 1994 08:50:00 GMT": time.Minute, "Sun, 06 Nov 1994 08:00:00 GMT": 0,
	} {
		err := httpx.Check(&http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {value}, "Date": {"Sun, 06 Nov 1994 08:49:00 GMT"}}})
		if transient, ok := errors.AsType[*getter.TransientError](err); !ok || transient.RetryAfter != want {
			t.Errorf("Retry-After: %s gives %#v, want %s", value, err, want)
		}
	}
}

func TestUnusableCertificateFileStopsNothingElse(t *testing.T) {
	t.Setenv("SSL_CERT_FILE", "absent.pem")
	// This port does not speak TLS, which only a request that was sent can find out.
	address := "https://" + serve(t, testserver.Options{}).Host
	expect(t, get(t, getter.Env{}, address), false, "does not speak TLS")
}
