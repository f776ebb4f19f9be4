package httpx

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/pace"
)

// A transport paces requests, and cancels one that makes no progress.
type transport struct {
	next  http.RoundTripper
	stall time.Duration
	// vars says where the netrc file is.
	vars environ.Vars
}

// RoundTrip sees each hop of a redirect, so the host that is paced is the one that is asked.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	turn, err := pace.Request(req.Context(), pace.HostOf(req.URL))
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	resp, err := t.send(req)
	if err != nil {
		turn.End(transient(err))
		return nil, err
	}
	turn.End(Check(resp))
	return resp, nil
}

func (t *transport) send(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	watch := &watchdog{limit: t.stall, cancel: cancel}
	watch.timer = time.AfterFunc(t.stall, watch.fire)
	req = req.Clone(ctx)
	if req.Header.Get("User-Agent") == "" {
		req.Header.Set("User-Agent", userAgent)
	}
	if _, isOurs := t.next.(*network); !isOurs && req.Header.Get("Accept-Encoding") == "" {
		req.Header.Set("Accept-Encoding", "identity") // An http.Transport would inflate the body.
	}
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = &requestBody{req.Body, watch}
	}
	resp, err := t.next.RoundTrip(req)
	watch.answered.Store(true)
	watch.timer.Stop()
	if err != nil {
		cancel()
		return nil, watch.explain(err)
	}
	// http.Client lets a RoundTripper leave these out.
	resp.Request = req
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	resp.Body = &responseBody{resp.Body, watch}
	return resp, nil
}

// CloseIdleConnections serves the method of http.Client. It leaves a program's own
// connections alone.
func (t *transport) CloseIdleConnections() {
	if n, isOurs := t.next.(*network); isOurs {
		n.plain.CloseIdleConnections()
		n.secure.CloseIdleConnections()
	}
}

// A watchdog's timer runs only while the other side is waited for, so a slow
// disk is not taken for a stall.
type watchdog struct {
	limit    time.Duration
	timer    *time.Timer
	cancel   context.CancelFunc
	fired    atomic.Bool
	answered atomic.Bool
}

func (w *watchdog) fire() {
	w.fired.Store(true)
	w.cancel()
}

func (w *watchdog) explain(err error) error {
	if !w.fired.Load() {
		return err
	}
	return transient(getter.WithHint(fmt.Errorf("the transfer stalled: nothing arrived for %s", w.limit), "check the network and any proxy, and try again"))
}

// A requestBody counts each read of an upload as progress.
type requestBody struct {
	io.ReadCloser
	watch *watchdog
}

func (b *requestBody) Read(p []byte) (int, error) {
	if !b.watch.answered.Load() {
		b.watch.timer.Reset(b.watch.limit)
	}
	return b.ReadCloser.Read(p)
}

// A responseBody runs the watchdog during each read, and classifies its errors.
type responseBody struct {
	io.ReadCloser
	watch *watchdog
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.watch.timer.Reset(b.watch.limit)
	n, err := b.ReadCloser.Read(p)
	b.watch.timer.Stop()
	switch {
	case err == nil || err == io.EOF:
		return n, err
	case b.watch.fired.Load() || IsCancelled(err):
		return n, b.watch.explain(err)
	}
	return n, transient(fmt.Errorf("the connection broke before the end of the download: %w", err))
}

func (b *responseBody) Close() error {
	defer b.watch.cancel()
	return b.ReadCloser.Close()
}
