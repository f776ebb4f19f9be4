package environ

import (
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
)

// A Key is equal for the calls that may share connections and logins. One getter may
// serve several clients, each with credentials of its own.
type Key struct {
	transport http.RoundTripper
	vars      string
	hasVars   bool
	insecure  bool
	stall     time.Duration
}

// KeyOf returns the key of a call.
func KeyOf(env getter.Env) Key {
	return Key{Comparable(env.Transport), strings.Join(env.Environ, "\x00"), env.Environ != nil, env.Insecure, env.StallTimeout}
}

// Comparable returns transport, or a pointer that stands for it if == would panic, as it
// does for a function.
func Comparable(transport http.RoundTripper) http.RoundTripper {
	if transport == nil || reflect.ValueOf(transport).Comparable() {
		return transport
	}
	return &struct{ http.RoundTripper }{transport}
}
