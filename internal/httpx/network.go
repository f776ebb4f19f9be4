package httpx

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
)

// A network sends the requests of a program that has no transport of its own.
type network struct {
	plain, secure   *http.Transport
	loadAuthorities func() error // runs before secure is used
}

func newNetwork(env getter.Env, authorities *x509.CertPool) *network {
	vars := environ.Vars(env.Environ)
	proxy := proxyConfig(vars).ProxyFunc()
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
	certFile := vars.Get("SSL_CERT_FILE")
	return &network{plain: base, secure: secure, loadAuthorities: sync.OnceValue(func() (err error) {
		if certFile != "" && authorities == nil && !env.Insecure {
			secure.TLSClientConfig.RootCAs, err = readAuthorities(certFile)
		}
		return err
	})}
}

// proxyConfig is httpproxy.FromEnvironment for any environment.
func proxyConfig(vars environ.Vars) *httpproxy.Config {
	return &httpproxy.Config{
		HTTPProxy:  cmp.Or(vars.Get("http_proxy"), vars.Get("HTTP_PROXY")),
		HTTPSProxy: cmp.Or(vars.Get("https_proxy"), vars.Get("HTTPS_PROXY")),
		NoProxy:    cmp.Or(vars.Get("no_proxy"), vars.Get("NO_PROXY")),
		CGI:        vars.Get("REQUEST_METHOD") != "",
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

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" {
		return n.plain.RoundTrip(req)
	}
	// Like other Go programs, go on with the system's authorities alone.
	authoritiesErr := n.loadAuthorities()
	resp, err := n.secure.RoundTrip(req)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted && authoritiesErr != nil {
		return nil, fmt.Errorf("%w, and %w", err, authoritiesErr)
	}
	return resp, err
}
