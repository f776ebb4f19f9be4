package eval

import (
	"fmt"

	"github.com/modfetch/modfetch/internal/fault"
)

// maxChain bounds a chain of named values that each use the next.
const maxChain = 1000

// A Chain counts the named values that are being computed, each for the one before.
type Chain struct{ length int }

// A Name is the key of a value in a [Lazy], and stands for it in messages.
type Name interface {
	comparable
	fmt.Stringer
}

// A Lazy computes named values when they are first needed. The zero Lazy is
// empty. It is for one goroutine at a time.
type Lazy[K Name, V any] struct {
	// values has nil for those that are being computed.
	values map[K]*V
}

// Get returns the value of name. It fails only on a cycle, or if chain is too long.
func (l *Lazy[K, V]) Get(chain *Chain, name K, compute func() V) (V, error) {
	var value V
	earlier, started := l.values[name]
	switch {
	case earlier != nil:
		return *earlier, nil
	case started:
		return value, fault.Errorf(fault.ErrInvalid, "%s depends on itself", name)
	case chain.length >= maxChain:
		return value, fault.Errorf(fault.ErrLimit, "more than %d values depend on one another in a chain", maxChain)
	case l.values == nil:
		l.values = map[K]*V{}
	}
	l.values[name] = nil
	chain.length++
	value = compute()
	chain.length--
	l.values[name] = &value
	return value, nil
}

func (l *Lazy[K, V]) has(name K) bool {
	_, started := l.values[name]
	return started
}
