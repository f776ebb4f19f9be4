package batch

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnceSharesWorkButNoCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var once Once[string, int]
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, _ = once.Do(ctx, "key", func() (int, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			})
		}()
		synctest.Wait()

		calls := 0
		count := func() (int, error) {
			calls++
			return calls, nil
		}
		for range 3 {
			go func() {
				if got, err := once.Do(t.Context(), "key", count); got != 1 || err != nil {
					t.Errorf("got %d, %v", got, err)
				}
			}()
		}
		synctest.Wait()
		cancel()
		synctest.Wait()
		if calls != 1 {
			t.Errorf("the work was done %d times", calls)
		}
	})
}

// A lateContext learns of its deadline a moment after a connection would.
type lateContext struct{ context.Context }

func (c lateContext) Deadline() (time.Time, bool) {
	deadline, ok := c.Context.Deadline()
	return deadline.Add(-time.Millisecond), ok
}

func TestATimeoutAtOneCallersDeadlineIsNotRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := Queue[int, int, error]{
			Key:       func(n int) int { return n },
			Lane:      func(int) string { return "" },
			Cancelled: func(_ int, err error) error { return err },
			Work: func(ctx context.Context, _ []int) []error {
				deadline, ok := ctx.Deadline()
				if !ok {
					return []error{nil}
				}
				time.Sleep(time.Until(deadline))
				return []error{os.ErrDeadlineExceeded}
			},
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := queue.Do(lateContext{ctx}, []int{1})[0]; !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the caller with a deadline got %v", err)
		}
		if err := queue.Do(t.Context(), []int{1})[0]; err != nil {
			t.Errorf("the next caller got %v", err)
		}
	})
}
