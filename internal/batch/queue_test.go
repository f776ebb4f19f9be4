package batch

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// A recorder is a queue of words, whose lanes are their first letters. Each batch
// waits for a value from proceed.
type recorder struct {
	Queue[string, string, string]
	proceed chan struct{}

	logMu   sync.Mutex
	batches []string
}

func newRecorder() *recorder {
	r := &recorder{proceed: make(chan struct{})}
	r.Key = func(word string) string { return word }
	r.Lane = func(word string) string { return word[:1] }
	r.Cancelled = func(_ string, err error) string { return err.Error() }
	r.Work = func(ctx context.Context, words []string) []string {
		r.logMu.Lock()
		r.batches = append(r.batches, strings.Join(words, " "))
		r.logMu.Unlock()
		select {
		case <-r.proceed:
			return Map(words, strings.ToUpper)
		case <-ctx.Done():
			return Map(words, func(string) string { return "spoilt" })
		}
	}
	return r
}

// start calls Do in the background, and waits until that is blocked.
func (r *recorder) start(ctx context.Context, words string) <-chan string {
	outcome := make(chan string, 1)
	go func() { outcome <- strings.Join(r.Do(ctx, strings.Fields(words)), " ") }()
	synctest.Wait()
	return outcome
}

func (r *recorder) want(t *testing.T, outcome <-chan string, want string, batches ...string) {
	t.Helper()
	if got := <-outcome; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	synctest.Wait()
	if got := slices.Sorted(slices.Values(r.batches)); len(batches) > 0 && !slices.Equal(got, batches) {
		t.Errorf("the batches were %q, want %q", got, batches)
	}
}

func TestWaitingCallersShareOneBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		first, second, third := r.start(t.Context(), "a1 a1 b1"), r.start(t.Context(), "a1 a2"), r.start(t.Context(), "a3 a2")
		close(r.proceed)
		r.want(t, first, "A1 A1 B1")
		r.want(t, second, "A1 A2")
		r.want(t, third, "A3 A2")
		r.want(t, r.start(t.Context(), "b1 a3"), "B1 A3", "a1", "a2 a3", "b1")
	})
}

func TestACancelledCallerFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		ctx, cancel := context.WithCancel(t.Context())
		leader, follower := r.start(ctx, "a1 a2"), r.start(t.Context(), "a1")
		cancel()
		r.want(t, leader, "context canceled context canceled")
		close(r.proceed)
		r.want(t, follower, "A1")
		r.want(t, r.start(t.Context(), "a2"), "A2")
	})
}

func TestWorkThatNobodyWaitsForIsNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		ctx, cancel := context.WithCancel(t.Context())
		leader, impatient, patient := r.start(t.Context(), "a1"), r.start(ctx, "a2"), r.start(t.Context(), "a3")
		cancel()
		r.want(t, impatient, "context canceled")
		close(r.proceed)
		r.want(t, leader, "A1")
		r.want(t, patient, "A3", "a1", "a3")
	})
}

func TestOnlySoManyLanesRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		r.Lane = r.Key
		var words []string
		for n := range 2 * maxLanes {
			words = append(words, "w"+strconv.Itoa(n))
		}
		outcome := r.start(t.Context(), strings.Join(words, " "))
		if len(r.batches) != maxLanes {
			t.Errorf("%d lanes have begun, want %d", len(r.batches), maxLanes)
		}
		close(r.proceed)
		r.want(t, outcome, strings.ToUpper(strings.Join(words, " ")))
	})
}
