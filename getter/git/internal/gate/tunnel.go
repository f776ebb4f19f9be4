package gate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// tunnel answers a CONNECT. next is the user's own proxy, or nil.
func (g *Gate) tunnel(w http.ResponseWriter, r *http.Request, next *url.URL) {
	server, err := dial(r.Context(), r.URL.Host, next)
	if err != nil {
		g.fail(w, r, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		g.fail(w, r, err)
		return
	}
	defer client.Close()
	defer context.AfterFunc(r.Context(), func() { _ = server.Close() })()
	// The client sees any failure from here on as a broken connection.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, buffered)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// dial connects to address, through next unless that is nil.
func dial(ctx context.Context, address string, next *url.URL) (net.Conn, error) {
	if next == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	var dialer proxy.ContextDialer = new(net.Dialer)
	port := "80"
	switch next.Scheme {
	case "http":
	case "https":
		dialer, port = new(tls.Dialer), "443"
	default:
		socks, err := proxy.FromURL(next, proxy.Direct)
		if dialer, ok := socks.(proxy.ContextDialer); ok {
			return dialer.DialContext(ctx, "tcp", address)
		}
		return nil, fmt.Errorf("your proxy cannot be used: %w", err)
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(next.Hostname(), cmp.Or(next.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := requestTunnel(conn, address, next.User); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, address string, login *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		request.Header.Set("Proxy-Authorization", basicAuth(login.Username()+":"+password))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// Nothing is lost in the buffer, since in TLS the client speaks first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 1<<20)), request) //nolint:bodyclose // The body is the tunnel.
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("your proxy answered %d %s for %s", response.StatusCode, http.StatusText(response.StatusCode), address)
	}
	return err
}
