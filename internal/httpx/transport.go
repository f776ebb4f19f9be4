package httpx

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modfetch/modfetch/getter"
)

var errStalled = errors.New("the transfer stalled")

// A transport cancels a request that makes no progress.
type transport struct {
	plain, secure *http.Transport
	loadRoots     func() error // before secure is used
	stall         time.Duration
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	next := t.plain
	var rootsErr error
	if req.URL.Scheme == "https" {
		// Like other Go programs, go on with the system's authorities alone.
		rootsErr = t.loadRoots()
		next = t.secure
	}
	ctx, cancel := context.WithCancel(req.Context())
	dog := &watchdog{limit: t.stall, cancel: cancel}
	dog.timer = time.AfterFunc(t.stall, dog.fire)
	req = req.Clone(ctx)
	if req.Header.Get("User-Agent") == "" {
		req.Header.Set("User-Agent", userAgent)
	}
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = &upload{req.Body, dog}
	}
	resp, err := next.RoundTrip(req)
	dog.answered.Store(true)
	dog.timer.Stop()
	if err != nil {
		cancel()
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted && rootsErr != nil {
			return nil, fmt.Errorf("%w, and %w", err, rootsErr)
		}
		return nil, dog.explain(err)
	}
	resp.Body = &body{resp.Body, dog}
	return resp, nil
}

// CloseIdleConnections serves the method of http.Client.
func (t *transport) CloseIdleConnections() {
	t.plain.CloseIdleConnections()
	t.secure.CloseIdleConnections()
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
	return transient(getter.WithHint(fmt.Errorf("%w: nothing arrived for %s", errStalled, w.limit), "check the network and any proxy, and try again"))
}

type upload struct {
	io.ReadCloser
	dog *watchdog
}

func (u *upload) Read(p []byte) (int, error) {
	if !u.dog.answered.Load() {
		u.dog.timer.Reset(u.dog.limit)
	}
	return u.ReadCloser.Read(p)
}

type body struct {
	io.ReadCloser
	dog *watchdog
}

func (b *body) Read(p []byte) (int, error) {
	b.dog.timer.Reset(b.dog.limit)
	n, err := b.ReadCloser.Read(p)
	b.dog.timer.Stop()
	switch {
	case err == nil || err == io.EOF:
		return n, err
	case b.dog.fired.Load() || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return n, b.dog.explain(err)
	}
	return n, transient(fmt.Errorf("the connection broke before the end of the download: %w", err))
}

func (b *body) Close() error {
	defer b.dog.cancel()
	return b.ReadCloser.Close()
}
