package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/httpx"
)

const (
	plainText = "text/plain; charset=utf-8"
	// statusClientGone is what the log has for a client that did not wait, as in nginx.
	statusClientGone = 499
)

// A refusal is an error whose text is meant for the client. That of any other error
// may name the server's files or its bucket, and goes only to the log.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// lacks returns the refusal for something that a seed with the given flags would add.
func lacks(what, flags string) error {
	return refuse(http.StatusNotFound, "the mirror lacks %s; to add it, run `modfetch mirror seed MIRROR%s` in a project that uses it", what, flags)
}

func refusalOf(err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	switch {
	case errors.Is(err, context.Canceled):
		return &refusal{statusClientGone, "the request was cancelled"}
	case httpx.IsTransient(err):
		return &refusal{http.StatusServiceUnavailable, "the mirror cannot be reached at present; try again"}
	case errors.Is(err, getter.ErrIntegrity):
		return &refusal{http.StatusInternalServerError, "this part of the mirror is damaged; seeding it again repairs it"}
	}
	return &refusal{http.StatusInternalServerError, "this cannot be served; the server's log says why"}
}

// A response notes what is sent, for the log and the metrics.
type response struct {
	http.ResponseWriter
	route  string
	status int
	bytes  int64
	err    error
}

func (w *response) WriteHeader(status int) {
	w.status = cmp.Or(w.status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.note(int64(n), err)
	return n, err
}

// ReadFrom lets the kernel send a file.
func (w *response) ReadFrom(r io.Reader) (int64, error) {
	// With the header still unsent, net/http would first copy the file's start by hand.
	if file, _ := filePart(r); file != nil {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // The copy fails too.
	}
	n, err := io.Copy(w.ResponseWriter, r)
	w.note(n, err)
	return n, err
}

func (w *response) note(n int64, err error) {
	if n > 0 {
		w.status = cmp.Or(w.status, http.StatusOK)
	}
	w.bytes += n
	w.err = cmp.Or(w.err, err)
}

// Unwrap serves http.ResponseController.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// fail answers with an error. If it is too late for that, it breaks the connection, so
// that the client cannot take a part for the whole.
func (w *response) fail(err error) {
	w.err = err
	if w.status != 0 {
		panic(http.ErrAbortHandler)
	}
	refused := refusalOf(err)
	if refused.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, refused.text, refused.status)
}

func sendJSON[T any](w http.ResponseWriter, value T) error {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // URLs hold "&".
	return encoder.Encode(value)
}
