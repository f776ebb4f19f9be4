package testserver

import (
	"net"
	"net/http"
	"strings"
)

// A Fault spoils requests that have passed authentication. Set one of Status,
// Reset and Stall.
type Fault struct {
	// Match picks the requests whose "METHOD URI\nBODY" contains it, such as
	// "info/refs", "POST" or "command=fetch". Empty picks all.
	Match string
	// Skip is how many of them pass first.
	Skip int
	// Times is how many are then spoilt. Zero means all.
	Times int

	// Status answers with this code and Header (Retry-After, Location).
	Status int
	Header http.Header

	// Reset drops the connection. Stall keeps it open and silent until the
	// client or the server gives up.
	Reset, Stall bool
	// After lets the headers and this many bytes of the body through before a
	// Reset or Stall. A shorter response is not spoilt.
	After int64

	// Hit, if set, is called as a Reset or Stall takes effect: the moment to
	// cancel or kill a client in mid-transfer.
	Hit func()
}

// Inject adds a fault. Of several that match a request, the first applies.
func (s *Server) Inject(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.Times == 0 {
		f.Times = -1
	}
	s.faults = append(s.faults, &f)
}

// Heal removes all faults and keeps the log.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

// takeFault is called with s.mu held.
func (s *Server) takeFault(r *Request) *Fault {
	for _, f := range s.faults {
		switch {
		case f.Times == 0 || !strings.Contains(r.Method+" "+r.URI+"\n"+r.Body, f.Match):
		case f.Skip > 0:
			f.Skip--
		default:
			f.Times--
			return f
		}
	}
	return nil
}

// A response counts what is written, and breaks off where its fault says.
type response struct {
	http.ResponseWriter
	server  *Server
	request *http.Request
	entry   *Request
	fault   *Fault
	sent    int64
	broken  bool
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) Flush() {
	if !w.broken {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
}

func (w *response) WriteHeader(status int) {
	w.count(status, 0)
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	if w.broken {
		return 0, net.ErrClosed
	}
	if !w.breaks() || w.sent+int64(len(p)) <= w.fault.After {
		return w.send(p)
	}
	n, _ := w.send(p[:w.fault.After-w.sent])
	w.Flush()
	w.abort()
	return n, net.ErrClosed
}

func (w *response) send(p []byte) (int, error) {
	w.count(http.StatusOK, len(p))
	return w.ResponseWriter.Write(p)
}

func (w *response) count(status, n int) {
	w.sent += int64(n)
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	w.entry.Bytes = w.sent
	if w.entry.Status == 0 {
		w.entry.Status = status
	}
}

func (w *response) breaks() bool { return w.fault != nil && (w.fault.Reset || w.fault.Stall) }

func (w *response) abort() {
	w.broken = true
	if w.fault.Hit != nil {
		w.fault.Hit()
	}
	if w.fault.Stall {
		select {
		case <-w.request.Context().Done():
		case <-w.server.closing:
		}
	}
	conn, _, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return
	}
	// A true reset may discard what the client has not read yet, so a response
	// that has begun is cut short instead.
	if tcp, ok := conn.(*net.TCPConn); ok && w.sent == 0 {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
