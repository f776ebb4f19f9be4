package batch

import (
	"context"
	"sync"
	"time"
)

// Once does the work for each key once, and remembers its outcome. As in a [Queue],
// work whose context has ended counts for nothing, and the next caller does it again.
type Once[Key comparable, Value any] struct{ outcomes sync.Map }

type outcome[Value any] struct {
	// turn holds a value while a caller uses the other fields.
	turn  chan struct{}
	done  bool
	value Value
	err   error
}

// Do returns the outcome for key. It calls work unless another caller has done so.
func (o *Once[Key, Value]) Do(ctx context.Context, key Key, work func() (Value, error)) (value Value, err error) {
	stored, _ := o.outcomes.LoadOrStore(key, &outcome[Value]{turn: make(chan struct{}, 1)})
	out, _ := stored.(*outcome[Value])
	select {
	case out.turn <- struct{}{}:
		defer func() { <-out.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if !out.done {
		out.value, out.err = work()
		out.done = !HasEnded(ctx)
	}
	return out.value, out.err
}

// HasEnded reports whether ctx is cancelled or past its deadline. A connection may
// time out at that deadline a moment before ctx itself says so.
func HasEnded(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}
