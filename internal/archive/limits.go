package archive

import (
	"cmp"
	"context"
	"io"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/stage"
)

// An archive may be larger than its content by this much for headers and
// padding.
const (
	framingPerEntry = 2 << 10
	framingFixed    = 1 << 20
)

// checkArchiveLength refuses an archive that is too long for any content that is
// within the limits.
func checkArchiveLength(l stage.Limits, length int64) error {
	entries := int64(min(max(l.MaxEntries, 0), 1<<30))
	return l.CheckSize(length - framingFixed - entries*framingPerEntry)
}

// CheckLength refuses a file of that format and length, before it is read, if
// it cannot be within env.Limits.
func CheckLength(env getter.Env, format Format, length int64) error {
	if format == "" {
		return stage.LimitsOf(env.Limits).CheckSize(length)
	}
	return checkArchiveLength(stage.LimitsOf(env.Limits), length)
}

// Bound returns a reader that fails once ctx has ended, or r is too long to be
// within env.Limits.
func Bound(ctx context.Context, env getter.Env, r io.Reader) io.Reader {
	return &limitedReader{ctx: ctx, r: r, limits: stage.LimitsOf(env.Limits)}
}

// A limitedReader ends a stream that runs past the limits or is cancelled, and keeps
// the first failure, which decoders would otherwise report as their own.
type limitedReader struct {
	ctx    context.Context // Read has no parameter for it.
	r      io.Reader
	limits stage.Limits
	count  int64
	// unwanted is how much of count was, or is about to be, of entries that are passed over.
	unwanted int64
	err      error
	ended    bool // r is not read again after its end
}

func (l *limitedReader) Read(p []byte) (int, error) {
	if l.ended {
		return 0, io.EOF
	}
	l.err = cmp.Or(l.err, l.ctx.Err(), checkArchiveLength(l.limits, l.count-l.unwanted))
	if l.err != nil {
		return 0, l.err
	}
	n, err := l.r.Read(p)
	l.count += int64(n)
	l.ended = err == io.EOF
	if !l.ended {
		l.err = err
	}
	return n, err
}
