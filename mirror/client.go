package mirror

import (
	"context"
	"net/http"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/lock"
)

// lentMethods lends those of [forClient].
type lentMethods = hidden.Methods

// forClient has what a client needs of a mirror, beyond [modfetch.Mirror].
type forClient struct{ mirror *Mirror }

// UnpackedIndex is [Mirror.Index] for the entries that have a [lock.Entry.Unpack].
func (c forClient) UnpackedIndex(ctx context.Context) ([]lock.Entry, error) {
	return c.mirror.reader.UnpackedIndex(c.mirror.paced(ctx))
}

// Adapt returns a copy of given with transport and environment where its options have none.
// A program's own type that embeds a mirror stays as it is, since a copy would lack its methods.
func (forClient) Adapt(given modfetch.Mirror, transport http.RoundTripper, environment []string) (modfetch.Mirror, error) {
	m, isBare := given.(*Mirror)
	if !isBare {
		return given, nil
	}
	options := m.options
	if options.Transport == nil {
		options.Transport = transport
	}
	if options.Environ == nil {
		options.Environ = environment
	}
	copied, err := Open(m.address, options)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.copies = append(m.copies, copied)
	return copied, nil
}
