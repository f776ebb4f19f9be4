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

type limits struct{ stage.Limits }

func newLimits(env getter.Env) limits {
	return limits{stage.LimitsOf(env.Limits)}
}

// checkArchiveLength refuses an archive that is too long for any content that is
// within the limits.
func (l limits) checkArchiveLength(length int64) error {
	entries := int64(min(max(l.MaxEntries, 0), 1<<30))
	return l.CheckSize(length - framingFixed - entries*framingPerEntry)
}

// CheckLength refuses a file of that format and length, before it is read, if
// it cannot be within env.Limits.
func CheckLength(env getter.Env, format Format, length int64) error {
	if format == "" {
		return newLimits(env).CheckSize(length)
	}
	return newLimits(env).checkArchiveLength(length)
}

// Bound returns a reader that fails once r is too long to be within env.Limits.
func Bound(ctx context.Context, env getter.Env, r io.Reader) io.Reader {
	return &limitedReader{ctx: ctx, r: r, limits: newLimits(env)}
}

// A limitedReader ends a stream that runs past the limits or is cancelled, and keeps
// the first failure, which decoders would otherwise report as their own.
type limitedReader struct {
	ctx    context.Context // Read has no parameter for it.
	r      io.Reader
	limits limits
	count  int64
	err    error
}

func (m *limitedReader) Read(p []byte) (int, error) {
	m.err = cmp.Or(m.err, m.ctx.Err(), m.limits.checkArchiveLength(m.count))
	if m.err != nil {
		return 0, m.err
	}
	n, err := m.r.Read(p)
	m.count += int64(n)
	if err != io.EOF {
		m.err = err
	}
	return n, err
}
