package http

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/httpx"
)

// gzipEncoded reports whether the body is labelled as gzip. Servers do that
// although they were asked not to, for files that they store compressed.
func gzipEncoded(resp *http.Response) bool {
	encoding := strings.ToLower(resp.Header.Get("Content-Encoding"))
	return encoding == "gzip" || encoding == "x-gzip"
}

// isGzipFile reports whether the file that is wanted is itself in gzip format.
func (t *transfer) isGzipFile() bool {
	byName, _ := archive.Detect(t.spec.Name, "") // Only a parameter can be wrong.
	return t.spec.Format.Compression() == archive.Gzip || t.spec.Format == "" && byName.Compression() == archive.Gzip
}

// decode undoes resp's Content-Encoding on body, and returns its size or -1. On a
// gzip file the label mostly just describes the file, and is undone only if another
// gzip file is inside.
func decode(resp *http.Response, body io.Reader, size int64, gzipFile bool) (io.Reader, int64, error) {
	if !gzipEncoded(resp) {
		return body, size, nil
	}
	const enough = 4096 // to inflate the first bytes from
	buffered := bufio.NewReaderSize(body, enough)
	head, err := buffered.Peek(enough)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, -1, err
	}
	layers := archive.GzipLayers(head)
	if layers == 0 || layers == 1 && gzipFile {
		return buffered, -1, nil
	}
	inflated, err := gzip.NewReader(buffered)
	return inflater{inflated}, -1, err
}

// An inflater reports a damaged encoding as ErrIntegrity.
type inflater struct{ r io.Reader }

func (i inflater) Read(p []byte) (int, error) {
	n, err := i.r.Read(p)
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	if !httpx.IsTransient(err) && (corrupt || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)) {
		err = getter.Errorf(getter.ErrIntegrity, "the server's gzip encoding is damaged: %s", err.Error())
	}
	return n, err
}
