package remote

import (
	"context"
	"fmt"
	"time"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/lock"
)

// mirrorTimeout is how long a mirror that throttles is tried by default, if the origin can
// be asked instead.
const mirrorTimeout = 15 * time.Second

// A MirrorReader is a modfetch.Mirror, which documents its methods.
type MirrorReader interface {
	Index(ctx context.Context) ([]lock.Entry, error)
	Fetch(ctx context.Context, digest dedup.Digest, tree getter.Tree) error
}

// A Mirror is a mirror with the name that messages give it.
type Mirror struct {
	MirrorReader
	Name string
}

// Entries returns the mirror's index, or the one that it has for the entries with options
// of unpacking.
func (m Mirror) Entries(ctx context.Context, unpacked bool) ([]lock.Entry, error) {
	type twoIndexes interface {
		UnpackedIndex(ctx context.Context) ([]lock.Entry, error)
	}
	if reader, ok := hidden.As[twoIndexes](m.MirrorReader); ok && unpacked {
		return reader.UnpackedIndex(ctx)
	}
	return m.Index(ctx)
}

// NewMirror names the mirror that stands at index in its list.
func NewMirror(index int, reader MirrorReader) Mirror {
	if named, ok := reader.(fmt.Stringer); ok {
		return Mirror{reader, "mirror " + named.String()}
	}
	return Mirror{reader, fmt.Sprint("mirror ", index+1)}
}

// BeginMirror reports that work of the given kind begins on a mirror, and returns
// the policy for it. The caller must release the progress.
func (v *Visitor) BeginMirror(mirror Mirror, kind string, requests ...*Requests) (*Progress, retry.Policy) {
	progress := v.Events.Track(mirror.Name, requests...)
	progress.Begin(kind)
	// A mirror's errors hold no secret.
	policy := progress.policy(v.Retry, func(text string) string { return text })
	if !v.Env.Offline && policy.Timeout == 0 && policy.Attempts == 0 {
		policy.Timeout = mirrorTimeout
	}
	return progress, policy
}
