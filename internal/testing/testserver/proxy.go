package testserver

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
)

// A Proxy is an HTTP proxy, CONNECT included, that reaches only the servers it
// was given. Its log shows what went through it.
//
// Go never uses a proxy for a loopback address, so tests reach a server by a
// name such as "git.example.test", which only the proxy can resolve.
type Proxy struct {
	*Server

	routes sync.Map // host name or host:port -> host:port
}

// NewProxy starts a proxy with no routes.
func NewProxy(t T) *Proxy {
	t.Helper()
	p := &Proxy{}
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: &http.Transport{DialContext: p.dial, DisableKeepAlives: true, DisableCompression: true},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	p.Server = NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			p.tunnel(w, r)
		} else {
			forward.ServeHTTP(w, r)
		}
	}), Options{})
	return p
}

// Route sends requests for name, a host with or without a port, to a server's Host.
func (p *Proxy) Route(name, host string) { p.routes.Store(name, host) }

// Vars returns the variables that make git and Go programs use the proxy. A Go
// process reads its own once, at its first request.
func (p *Proxy) Vars() []string {
	return []string{"http_proxy=" + p.URL, "https_proxy=" + p.URL, "HTTP_PROXY=" + p.URL, "HTTPS_PROXY=" + p.URL}
}

func (p *Proxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	name, _, _ := net.SplitHostPort(address)
	for _, key := range []string{address, name} {
		value, _ := p.routes.Load(key)
		if host, ok := value.(string); ok {
			return new(net.Dialer).DialContext(ctx, network, host)
		}
	}
	return nil, fmt.Errorf("no route to %s", address)
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	origin, err := p.dial(r.Context(), "tcp", r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = origin.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(origin, buffered)
		_ = origin.Close()
	}()
	_, _ = io.Copy(client, origin)
}
