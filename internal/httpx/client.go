// Package httpx is the HTTP client that getters and mirrors share.
//
// It promises that bodies arrive as they were sent, that a transfer without
// progress ends, that requests are paced as their context says, that credentials
// stay with their origin, and that errors have a kind and hold no URL.
package httpx

import (
	"cmp"
	"crypto/x509"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/policy"
)

const (
	maxRedirects = 10
	userAgent    = "modfetch"
)

// NewClient returns a client that obeys env.StallTimeout, and either env.Transport or
// env.Insecure, the proxy variables and SSL_CERT_FILE. It does no I/O. Errors from
// reading a response's body are classified already.
func NewClient(env getter.Env) *http.Client { return NewClientTrusting(env, nil) }

// NewClientTrusting is [NewClient] with the given certificate authorities in place
// of the system's and SSL_CERT_FILE, unless they are nil.
func NewClientTrusting(env getter.Env, authorities *x509.CertPool) *http.Client {
	t := &transport{next: env.Transport, vars: env.Environ, stall: cmp.Or(env.StallTimeout, getter.DefaultStallTimeout)}
	if t.next == nil {
		t.next = newNetwork(env, authorities)
	}
	return &http.Client{CheckRedirect: checkRedirect, Transport: t}
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return getter.WithHint(getter.Errorf(getter.ErrLimit, "the server redirected more often than the limit of %d times", maxRedirects),
			"the redirects probably form a loop, as they may when a server wants a browser's sign-in")
	}
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return getter.Errorf(getter.ErrInvalid, "the server redirected to a %s: address, which is not HTTP", req.URL.Scheme)
	}
	if err := policy.CheckURL(req.Context(), "the redirect to", req.URL); err != nil {
		return err
	}
	req.Header.Del("Referer") // It would carry a signed query.
	// Go keeps credentials for another port, scheme or subdomain, and does not
	// know that a custom header may be one.
	isElsewhere := func(hop *http.Request) bool { return !SameOrigin(hop.URL, via[0].URL) }
	if isElsewhere(req) || slices.ContainsFunc(via, isElsewhere) {
		harmless := []string{"Accept", "Accept-Encoding", "Content-Type", "User-Agent", "Range", "If-Range", "If-None-Match", "If-Modified-Since"}
		maps.DeleteFunc(req.Header, func(name string, _ []string) bool { return !slices.Contains(harmless, name) })
	}
	return nil
}

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}
