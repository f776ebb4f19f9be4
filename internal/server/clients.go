package server

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

// A clientListener bounds the open connections. Further ones wait in the kernel's queue.
type clientListener struct {
	net.Listener
	stallTimeout time.Duration
	// open holds a value for each connection.
	open chan struct{}
	// closed is closed by closeOnce.
	closed    chan struct{}
	closeOnce sync.Once
}

func limitClients(inner net.Listener, limit int, stallTimeout time.Duration) net.Listener {
	return &clientListener{Listener: inner, stallTimeout: stallTimeout, open: make(chan struct{}, limit), closed: make(chan struct{})}
}

func (l *clientListener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	release := func() { <-l.open }
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return &client{conn, l.stallTimeout, sync.OnceFunc(release)}, nil
}

func (l *clientListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// A client is a connection whose writes fail only once they have stopped advancing.
// The server's own WriteTimeout would bound a whole download.
type client struct {
	net.Conn
	stallTimeout time.Duration
	release      func()
}

func (c *client) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// CloseWrite lets the HTTP server deliver a refusal to a client that is still sending.
func (c *client) CloseWrite() error {
	if conn, ok := c.Conn.(*net.TCPConn); ok {
		return conn.CloseWrite()
	}
	return nil
}

func (c *client) Write(p []byte) (int, error) {
	n, err := c.whileAdvancing(func(sent int64) (int64, error) {
		n, err := c.Conn.Write(p[sent:])
		return int64(n), err
	})
	return int(n), err
}

// ReadFrom has the kernel send a part of a file, which is what http.ServeContent passes.
func (c *client) ReadFrom(r io.Reader) (int64, error) {
	file, part := filePart(r)
	// Windows does not tell how much it had sent by a deadline.
	if file == nil || runtime.GOOS == "windows" {
		return io.Copy(struct{ io.Writer }{c}, r)
	}
	size := part.N
	return c.whileAdvancing(func(sent int64) (int64, error) {
		// Without sendfile, a copy that timed out has read more than it has sent.
		if unsent := size - sent - part.N; unsent > 0 {
			if _, err := file.Seek(-unsent, io.SeekCurrent); err != nil {
				return 0, err
			}
			part.N += unsent
		}
		return io.Copy(c.Conn, part)
	})
}

func filePart(r io.Reader) (*os.File, *io.LimitedReader) {
	part, ok := r.(*io.LimitedReader)
	if !ok {
		return nil, nil
	}
	file, _ := part.R.(*os.File)
	return file, part
}

// whileAdvancing calls send again, with the bytes sent so far, for as long as it times
// out after some progress.
func (c *client) whileAdvancing(send func(sent int64) (int64, error)) (sent int64, err error) {
	for {
		if err := c.SetWriteDeadline(time.Now().Add(c.stallTimeout)); err != nil {
			return sent, err
		}
		n, err := send(sent)
		sent += n
		if n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return sent, err
		}
	}
}
