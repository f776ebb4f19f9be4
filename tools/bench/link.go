package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A link delays, paces and counts the traffic of every handler that it wraps.
type link struct {
	mu      sync.Mutex
	shaping shaping
	free    time.Time       // when all bytes so far will have crossed
	clients map[string]bool // the connections that have been used
	traffic traffic
}

type shaping struct {
	latency time.Duration
	mbits   float64   // zero means no limit
	record  bool      // keep the bodies of responses
	log     io.Writer // if set, gets a line for each request
}

type traffic struct {
	requests int
	bytes    int64
	bodies   []*bytes.Buffer
}

// A sender that wakes late may catch up by this much, as a real link's buffers
// would let it. Without that, every late timer would lower the bandwidth.
const catchUp = 5 * time.Millisecond

// reset starts a new measurement.
func (l *link) reset(s shaping) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shaping, l.free, l.clients, l.traffic = s, time.Time{}, map[string]bool{}, traffic{}
}

// total is the traffic since reset.
func (l *link) total() traffic {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.traffic
}

func (l *link) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		out := &pacedWriter{ResponseWriter: w, link: l}
		time.Sleep(l.admit(r.RemoteAddr, len(body), out))
		next.ServeHTTP(out, r)

		l.mu.Lock()
		defer l.mu.Unlock()
		if l.shaping.log != nil {
			fmt.Fprintf(l.shaping.log, "%s %5d ms %9d B  %s %s\n",
				start.Format("15:04:05.000"), time.Since(start).Milliseconds(), out.sent, r.Method, r.RequestURI)
		}
	})
}

// admit counts a request, and returns how long it takes to arrive and be answered.
func (l *link) admit(client string, size int, out *pacedWriter) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traffic.requests++
	l.traffic.bytes += int64(size)
	if l.shaping.record {
		out.record = new(bytes.Buffer)
		l.traffic.bodies = append(l.traffic.bodies, out.record)
	}
	if l.clients[client] {
		return l.shaping.latency
	}
	l.clients[client] = true
	return 3 * l.shaping.latency // the TCP and TLS handshakes come first
}

// reserve counts size bytes, and returns when they will have crossed.
func (l *link) reserve(size int, now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traffic.bytes += int64(size)
	if l.shaping.mbits <= 0 {
		return now
	}
	if earliest := now.Add(-catchUp); l.free.Before(earliest) {
		l.free = earliest
	}
	l.free = l.free.Add(time.Duration(float64(size) * 8 / l.shaping.mbits * float64(time.Microsecond)))
	return l.free
}

type pacedWriter struct {
	http.ResponseWriter
	link   *link
	record *bytes.Buffer
	sent   int
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) Write(p []byte) (int, error) {
	if w.record != nil {
		w.record.Write(p)
	}
	written := 0
	for chunk := range slices.Chunk(p, 32<<10) { // so that responses take turns
		time.Sleep(time.Until(w.link.reserve(len(chunk), time.Now())))
		n, err := w.ResponseWriter.Write(chunk)
		written += n
		w.sent += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
