package archive

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
)

// errTrailingData takes the place of io.EOF when all that was decoded has passed
// its checks, and what follows does not begin like another compressed stream.
var errTrailingData = errors.New("other data follows the compressed stream")

const gzipMagic = "\x1f\x8b"

func windowError(limit int64) error {
	return hint.With(
		getter.Errorf(getter.ErrLimit, "the file needs a decompression window past the limit of %s", humanize.IBytes(uint64(limit))),
		"if you trust it, raise the limit with {}", hint.MaxWindow)
}

// decompress reads all the streams that follow each other in r. maxWindow bounds
// the history that a decoder keeps.
func decompress(format Format, r *bufio.Reader, maxWindow int64) (io.ReadCloser, error) {
	if _, err := r.Peek(1); err != nil {
		return nil, err // zstd would take no bytes for a valid stream.
	}
	switch format {
	case Gzip:
		member, err := gzip.NewReader(r)
		if err != nil {
			return nil, err
		}
		member.Multistream(false)
		return &gzipReader{member, r}, nil
	case Xz:
		return newXzReader(r, maxWindow)
	case Zstd:
		return newZstdReader(r, maxWindow)
	default:
		return newBzip2Reader(r), nil
	}
}

type gzipReader struct {
	member *gzip.Reader
	input  *bufio.Reader
}

func (g *gzipReader) Read(p []byte) (int, error) {
	n, err := g.member.Read(p)
	if err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		return n, err
	}
	if err := g.findNextMember(); err != nil {
		return n, err
	}
	err = g.member.Reset(g.input)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	g.member.Multistream(false)
	return n, err
}

// findNextMember skips the zeros that bsdtar pads its output with. It returns nil
// if another member begins, even one that is cut short, and otherwise io.EOF or
// errTrailingData.
func (g *gzipReader) findNextMember() error {
	for {
		next, err := g.input.Peek(1)
		if err != nil {
			return err
		}
		if next[0] != 0 {
			break
		}
		_, _ = g.input.Discard(1) // The byte is buffered.
	}
	head, _ := g.input.Peek(len(gzipMagic)) // The next read meets the error again.
	if !strings.HasPrefix(gzipMagic, string(head)) {
		return errTrailingData
	}
	return nil
}

func (g *gzipReader) Close() error { return g.member.Close() }

// A bzip2Reader adds a filler to its input. Without it, the decoder gives the same
// error for one byte after the stream, such as a line break, as for a cut stream.
type bzip2Reader struct {
	decoder io.Reader
	filler  *strings.Reader
}

func newBzip2Reader(r io.Reader) io.ReadCloser {
	// A stream begins with "BZ". With this filler, one that is cut after its "B"
	// still counts as a stream, and fails.
	filler := strings.NewReader("Z\x00")
	return io.NopCloser(bzip2Reader{bzip2.NewReader(io.MultiReader(r, filler)), filler})
}

func (b bzip2Reader) Read(p []byte) (int, error) {
	n, err := b.decoder.Read(p)
	reachedFiller := b.filler.Len() == 0
	noNextStream := errors.Is(err, bzip2.StructuralError("bad magic value in continuation file"))
	switch {
	case noNextStream && reachedFiller:
		return n, io.EOF
	case noNextStream:
		return n, errTrailingData
	case err != nil && reachedFiller:
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// An xzReader keeps one window for all blocks and streams.
type xzReader struct {
	decoder   *xz.Reader
	maxWindow int64
}

// newXzReader needs a buffered reader, because the decoder would miss a last stream
// that came together with io.EOF.
func newXzReader(r *bufio.Reader, maxWindow int64) (io.ReadCloser, error) {
	fitted, err := fitWindow(Xz, r, maxWindow)
	if err != nil {
		return nil, err
	}
	decoder, err := xz.NewReader(fitted, uint32(min(maxWindow, math.MaxUint32)))
	decoder.Multistream(false)
	x := &xzReader{decoder, maxWindow}
	return io.NopCloser(x), x.explain(err)
}

func (x *xzReader) Read(p []byte) (int, error) {
	n, err := x.decoder.Read(p)
	if err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		return n, x.explain(err)
	}
	err = x.decoder.Reset(nil) // This reads the next stream's header.
	x.decoder.Multistream(false)
	if errors.Is(err, xz.ErrFormat) || errors.Is(err, xz.ErrBuf) {
		return n, errTrailingData
	}
	return n, x.explain(err)
}

func (x *xzReader) explain(err error) error {
	if errors.Is(err, xz.ErrMemlimit) {
		return windowError(x.maxWindow)
	}
	return err
}

type zstdReader struct {
	io.ReadCloser
	maxWindow int64
}

func newZstdReader(r *bufio.Reader, maxWindow int64) (io.ReadCloser, error) {
	fitted, err := fitWindow(Zstd, r, maxWindow)
	if err != nil {
		return nil, err
	}
	window := min(max(maxWindow, zstd.MinWindowSize), math.MaxUint32) // The decoder takes no others.
	decoder, err := zstd.NewReader(fitted, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(window)))
	if err != nil {
		return nil, err
	}
	return zstdReader{decoder.IOReadCloser(), maxWindow}, nil
}

func (z zstdReader) Read(p []byte) (int, error) {
	n, err := z.ReadCloser.Read(p)
	switch {
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return n, windowError(z.maxWindow)
	case errors.Is(err, zstd.ErrMagicMismatch):
		return n, errTrailingData
	}
	return n, err
}
