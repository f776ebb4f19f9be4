package gettercheck

import (
	"crypto/tls"
	"net/http"
	"slices"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A roundTripFunc cannot be a key of a map.
type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Marking returns a transport whose requests have the header X-Via. It checks no certificate.
func Marking(t *testing.T) http.RoundTripper {
	next := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // It serves tests.
	t.Cleanup(next.CloseIdleConnections)
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set("X-Via", "mine")
		return next.RoundTrip(req)
	})
}

// AllMarked checks that the server had requests, and only through a [Marking] transport.
func AllMarked(t *testing.T, server *testserver.Server) {
	t.Helper()
	requests := server.Requests()
	if len(requests) == 0 || slices.ContainsFunc(requests, func(r testserver.Request) bool { return r.Header.Get("X-Via") == "" }) {
		t.Errorf("not all of %+v went through the transport", requests)
	}
}
