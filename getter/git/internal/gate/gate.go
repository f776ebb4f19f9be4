// Package gate is an HTTP proxy on loopback for one child process that cannot be told which
// servers to leave alone. It has each request judged before its server is contacted, serves
// only those who know one of its random passwords, and never looks inside TLS.
package gate

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/modfetch/modfetch/getter"
)

// A Route returns the user's own proxy for a server, or nil to connect directly.
type Route func(server *url.URL) (*url.URL, error)

// A Gate is one listening proxy. It is safe for concurrent use.
type Gate struct {
	allows  func(server *url.URL) bool
	address string
	close   func()

	mu sync.Mutex
	// routes is keyed by the Proxy-Authorization header that selects each.
	routes map[string]Route
	// failure says why a server could not be reached, of which the client learns no more than 502.
	failure error
}

// Open starts a gate. allows is given the scheme and host of each request.
func Open(ctx context.Context, allows func(server *url.URL) bool) (*Gate, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("the policy needs a port on loopback: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	g := &Gate{allows: allows, address: listener.Addr().String(), routes: map[string]Route{}}
	server := &http.Server{
		Handler:           http.HandlerFunc(g.serve),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // It ends with Close.
	g.close = func() {
		cancel()
		_ = server.Close()
		serving.Wait()
	}
	return g, nil
}

// Close ends the gate and all its connections.
func (g *Gate) Close() { g.close() }

// URLFor returns a proxy URL, with a password, whose requests go on by route.
func (g *Gate) URLFor(route Route) string {
	login := "modfetch:" + rand.Text()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.routes[basicAuth(login)] = route
	return "http://" + login + "@" + g.address
}

func basicAuth(login string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
}

// Explain adds to the client's error why a server could not be reached, if one could not.
func (g *Gate) Explain(err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil || g.failure == nil {
		return err
	}
	return &getter.TransientError{Err: fmt.Errorf("%w: %s", err, g.failure.Error())}
}

func (g *Gate) serve(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	route := g.routes[r.Header.Get("Proxy-Authorization")]
	g.mu.Unlock()
	if route == nil {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	server := &url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host}
	if r.Method == http.MethodConnect {
		server = &url.URL{Scheme: "https", Host: strings.TrimSuffix(r.URL.Host, ":443")}
	}
	if !g.allows(server) {
		w.WriteHeader(http.StatusBadGateway) // After a 403, a client may drop its credentials.
		return
	}
	next, err := route(server)
	switch {
	case err != nil:
		// The cause would quote the proxy's password.
		g.fail(w, r, getter.Errorf(getter.ErrInvalid, "the address of your proxy is malformed"))
	case r.Method == http.MethodConnect:
		g.tunnel(w, r, next)
	default:
		forward := httputil.ReverseProxy{
			// The query may be signed, so it must not be tidied.
			Rewrite:      func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
			Transport:    &http.Transport{Proxy: http.ProxyURL(next), DisableKeepAlives: true, DisableCompression: true},
			ErrorHandler: g.fail,
			ErrorLog:     log.New(io.Discard, "", 0),
		}
		forward.ServeHTTP(w, r)
	}
}

func (g *Gate) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil {
		g.mu.Lock()
		g.failure = err
		g.mu.Unlock()
	}
	w.WriteHeader(http.StatusBadGateway)
}
