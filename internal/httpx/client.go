// Package httpx is the HTTP client that getters and mirrors share.
//
// It promises that bodies arrive as they were sent, that a transfer without
// progress ends, that requests are paced as their context says, that credentials
// stay with their origin, and that errors have a kind and hold no URL.
package httpx

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/modfetch/modfetch/getter"
)

const (
	maxRedirects = 10
	userAgent    = "modfetch"
)

// NewClient returns a client that obeys env.Insecure, env.StallTimeout, the
// proxy variables and SSL_CERT_FILE. It does no I/O. Errors from reading a
// response's body are classified already.
func NewClient(env getter.Env) *http.Client { return NewClientTrusting(env, nil) }

// NewClientTrusting is [NewClient] with the given certificate authorities in place
// of the system's and SSL_CERT_FILE, unless they are nil.
func NewClientTrusting(env getter.Env, authorities *x509.CertPool) *http.Client {
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	base := &http.Transport{
		Proxy:       func(req *http.Request) (*url.URL, error) { return proxy(req.URL) },
		DialContext: new(net.Dialer).DialContext,
		// Inflating would change the checksum of a .tgz that is labelled gzip.
		DisableCompression:     true,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: env.Insecure, RootCAs: authorities},
	}
	secure := base.Clone()
	certFile := os.Getenv("SSL_CERT_FILE")
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &transport{
			plain:  base,
			secure: secure,
			stall:  cmp.Or(env.StallTimeout, getter.DefaultStallTimeout),
			loadAuthorities: sync.OnceValue(func() (err error) {
				if certFile != "" && authorities == nil && !env.Insecure {
					secure.TLSClientConfig.RootCAs, err = readAuthorities(certFile)
				}
				return err
			}),
		},
	}
}

// readAuthorities returns the system's authorities and those in file. Go by itself reads
// SSL_CERT_FILE on Unix alone, not on macOS, and does not tell if it is unusable.
func readAuthorities(file string) (*x509.CertPool, error) {
	data, err := os.ReadFile(file) // The user names it.
	if err != nil {
		return nil, getter.Errorf(getter.ErrInvalid, "SSL_CERT_FILE cannot be read: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !pool.AppendCertsFromPEM(data) {
		return nil, getter.Errorf(getter.ErrInvalid, "SSL_CERT_FILE names %s, which holds no PEM certificate", file)
	}
	return pool, nil
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return getter.WithHint(getter.Errorf(getter.ErrLimit, "the server redirected more often than the limit of %d times", maxRedirects),
			"the redirects probably form a loop, as they may when a server wants a browser's sign-in")
	}
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return getter.Errorf(getter.ErrInvalid, "the server redirected to a %s: address, which is not HTTP", req.URL.Scheme)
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
