package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestOneWrongDownloadSpoilsALoad(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 20 {
			_, _ = io.WriteString(w, "wrong")
		} else {
			_, _ = io.WriteString(w, "right")
		}
	}))
	defer server.Close()
	if err := downloadAtOnce(t.Context(), server.URL, []byte("right"), 4, 3); err != nil || requests.Load() != 12 {
		t.Fatalf("%d requests: %v", requests.Load(), err)
	}
	if err := downloadAtOnce(t.Context(), server.URL, []byte("right"), 4, 3); err == nil {
		t.Error("the wrong download passed")
	}
}
