package gate

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func open(t *testing.T, allowed *atomic.Bool) *Gate {
	g, err := Open(t.Context(), func(*url.URL) bool { return allowed.Load() })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

// reaches reports whether a request through proxy gets the answer of the test's server.
func reaches(t *testing.T, proxy, address string) bool {
	transport := &http.Transport{
		Proxy:             func(*http.Request) (*url.URL, error) { return url.Parse(proxy) },
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives: true,
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusNotFound
}

func TestPassesOnlyAllowedRequestsWithThePassword(t *testing.T) {
	for _, options := range []testserver.Options{{}, {CA: testserver.NewCA(t)}} {
		server := testserver.NewServer(t, http.NotFoundHandler(), options)
		var allowed atomic.Bool
		g := open(t, &allowed)
		proxy := g.URLFor(func(*url.URL) (*url.URL, error) { return nil, nil })
		const uri = "/a%2Fb?signature=x;y"
		passed := reaches(t, proxy, server.URL+uri)
		allowed.Store(true)
		for _, stranger := range []string{"http://" + g.address, "http://modfetch:guess@" + g.address} {
			passed = passed || reaches(t, stranger, server.URL+uri)
		}
		if passed || len(server.Requests()) > 0 {
			t.Fatalf("%s got a request that was forbidden, or a stranger's", server.URL)
		}
		if !reaches(t, proxy, server.URL+uri) {
			t.Fatalf("%s was not reached", server.URL)
		}
		if got := server.Requests()[0]; got.URI != uri || got.Header.Get("Proxy-Authorization") != "" {
			t.Errorf("%s got %s with %v", server.URL, got.URI, got.Header)
		}
	}
}

func TestExplainsARefusalByTheUsersProxy(t *testing.T) {
	var allowed atomic.Bool
	allowed.Store(true)
	g, own := open(t, &allowed), testserver.NewProxy(t)
	proxy := g.URLFor(func(*url.URL) (*url.URL, error) { return url.Parse(own.URL) })
	if reaches(t, proxy, "https://unrouted.test") {
		t.Fatal("a server without a route was reached")
	}
	err := g.Explain(errors.New("it failed"))
	if _, ok := errors.AsType[*getter.TransientError](err); !ok || !strings.Contains(err.Error(), "your proxy answered 502") {
		t.Errorf("got %v", err)
	}
}
