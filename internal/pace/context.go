// Package pace keeps a client from asking more of a host than the host admits.
package pace

import (
	"context"
	"time"
)

// Hosts holds the pacers of one client. The zero value is ready for use.
type Hosts struct{}

// A caller is who makes requests. It travels in the context, since requests are made
// far below the functions that know the client.
type caller struct {
	hosts  *Hosts
	report func(reason error, pause time.Duration)
}

type callerKey struct{}

// NewContext returns a context whose requests are paced by hosts. report may be nil,
// and is told of a long wait.
func NewContext(ctx context.Context, hosts *Hosts, report func(reason error, pause time.Duration)) context.Context {
	return context.WithValue(ctx, callerKey{}, caller{hosts, report})
}

// IsPaced reports whether ctx comes from [NewContext].
func IsPaced(ctx context.Context) bool { return ctx.Value(callerKey{}) != nil }
