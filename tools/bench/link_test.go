package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestLinkChargesHandshakesOncePerConnection(t *testing.T) {
	var l link
	l.reset(shaping{latency: 30 * time.Millisecond})
	for i, c := range []struct {
		client string
		want   int64
	}{{"a", 90}, {"a", 30}, {"b", 90}} {
		if got := l.admit(c.client, 0, &pacedWriter{}); got.Milliseconds() != c.want {
			t.Errorf("request %d waits %v, want %d ms", i, got, c.want)
		}
	}
}

func TestLinkSharesItsBandwidth(t *testing.T) {
	var l link
	l.reset(shaping{mbits: 200})
	now := time.Unix(1000, 0)
	l.reserve(25e6, now)
	if got := l.reserve(25e6, now).Sub(now); got != 2*time.Second-catchUp {
		t.Errorf("the second of two 25 MB bodies arrives after %v", got)
	}
	later := now.Add(time.Hour)
	if got := l.reserve(25e6, later).Sub(later); got != time.Second-catchUp {
		t.Errorf("after a pause, 25 MB take %v", got)
	}
}

func TestLinkCountsBothDirections(t *testing.T) {
	var l link
	l.reset(shaping{record: true})
	srv := testserver.NewServer(t, l.wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, r.Body)
	})), testserver.Options{})
	sent := strings.Repeat("x", 100_000)
	resp, err := http.Post(srv.URL, "text/plain", strings.NewReader(sent))
	must(t, err)
	defer resp.Body.Close()
	echo, err := io.ReadAll(resp.Body)
	must(t, err)
	if got := l.total(); string(echo) != sent || got.requests != 1 || got.bytes != 200_000 || got.bodies[0].String() != sent {
		t.Errorf("%d bytes came back; counted %d requests and %d bytes", len(echo), got.requests, got.bytes)
	}
}
