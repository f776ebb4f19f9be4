package gcsclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"cloud.google.com/go/storage"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/httpx"
)

// maxRequestsPerRead is how many requests one Read may send without getting a byte.
const maxRequestsPerRead = 2 * Attempts

// A Reader reads an object's bytes as they are stored. It resumes a broken
// transfer at the same generation, checks the CRC32C at the end, and returns
// errors that are classified already.
type Reader struct {
	// Attrs describe the stored bytes, unless Attrs.Decompressed is set.
	Attrs storage.ReaderObjectAttrs

	bucket *Bucket
	name   string
	inner  *storage.Reader
	cancel context.CancelCauseFunc
	cause  func() error
	timer  *time.Timer
	// requests counts those sent since the last byte.
	requests atomic.Int32
	err      error
}

// Open starts to read a generation of an object, or with 0 the live one.
func (b *Bucket) Open(ctx context.Context, name string, generation int64) (*Reader, error) {
	return b.OpenAt(ctx, name, generation, 0)
}

// OpenAt is Open from an offset on. The CRC32C is checked only if that is 0.
func (b *Bucket) OpenAt(ctx context.Context, name string, generation, offset int64) (*Reader, error) {
	object := b.Object(name).ReadCompressed(true)
	if generation != 0 {
		object = object.Generation(generation)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	r := &Reader{bucket: b, name: name, cancel: cancel, cause: func() error { return context.Cause(ctx) }}

	// Whenever a body breaks, the SDK asks for the rest, without limit and
	// without counting that as a retry. A trace and a timer bound it, whatever
	// transport the client has.
	r.timer = time.AfterFunc(b.stall, func() { r.giveUp(fmt.Errorf("the transfer stalled: nothing arrived for %s", b.stall)) })
	trace := &httptrace.ClientTrace{WroteHeaders: func() {
		if r.requests.Add(1) > maxRequestsPerRead {
			r.giveUp(errors.New("the connection keeps breaking before any more data arrives"))
		}
	}}
	inner, err := object.NewRangeReader(httptrace.WithClientTrace(ctx, trace), offset, -1)
	r.timer.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, r.classify(err)
	}
	r.inner, r.Attrs = inner, inner.Attrs
	return r, nil
}

func (r *Reader) giveUp(reason error) {
	r.cancel(&getter.TransientError{Err: getter.WithHint(reason, "check the network and any proxy, and try again")})
}

func (r *Reader) classify(err error) error {
	if cause := r.cause(); httpx.IsTransient(cause) {
		err = cause
	}
	return r.bucket.Classify(err, Read, r.name)
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	r.requests.Store(0)
	r.timer.Reset(r.bucket.stall)
	n, err := r.inner.Read(p)
	r.timer.Stop()
	r.err = err
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		r.err = r.classify(err)
	}
	return n, r.err
}

// Close ends the transfer.
func (r *Reader) Close() error {
	defer r.cancel(nil)
	return r.inner.Close()
}
