package testserver

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"time"
)

// NewUnstarted is httptest.NewUnstartedServer for a server that a test may close early.
func NewUnstarted(t T, handler http.Handler) *httptest.Server {
	t.Helper()
	silent := log.New(io.Discard, "", 0) // refused handshakes are what tests ask for
	return &httptest.Server{Listener: listen(t), Config: &http.Server{Handler: handler, ErrorLog: silent}}
}

// A listener can be relied on to refuse connections once it is closed.
type listener struct{ *net.TCPListener }

// listen opens a port on loopback. No other test is given that port until this one ends,
// even after Close, because one connection to it stays open.
func listen(t T) listener {
	t.Helper()
	inner, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	client, err := net.Dial("tcp", inner.Addr().String())
	check(t, err)
	accepted, err := inner.Accept()
	check(t, err)
	t.Cleanup(func() {
		_ = client.Close()
		_ = accepted.Close()
	})
	return listener{inner}
}

// Close returns when the port refuses connections. That may be later than the socket is
// closed here: a process that a parallel test is starting has a copy until it calls exec.
func (l listener) Close() error {
	if err := l.TCPListener.Close(); err != nil {
		return err
	}
	for l.accepts() {
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (l listener) accepts() bool {
	conn, err := net.Dial("tcp", l.Addr().String())
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
