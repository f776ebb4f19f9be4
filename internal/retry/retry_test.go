package retry_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/waiting"
)

// These tests run the policy and the pacer together on synctest's clock, so that minutes
// pass at once, and the same on every machine.

var errBusy = errors.New("429")

// A host answers each request after 20 ms, as admit decides when it arrives.
type host struct {
	began  time.Time
	admit  func(age time.Duration, source int) error
	policy retry.Policy

	mu                sync.Mutex
	requests, refused int
}

func newHost(policy retry.Policy, admit func(age time.Duration, source int) error) *host {
	policy.Hosts = new(pace.Hosts)
	return &host{began: time.Now(), admit: admit, policy: policy}
}

func (h *host) age() time.Duration { return time.Since(h.began) }

func (h *host) request(ctx context.Context, source int) error {
	turn, err := pace.Request(ctx, pace.Host{Address: "example.test:443"})
	if err != nil {
		return err
	}
	h.mu.Lock()
	h.requests++
	if err = h.admit(h.age(), source); err != nil {
		h.refused++
	}
	h.mu.Unlock()
	time.Sleep(20 * time.Millisecond)
	turn.End(err)
	return err
}

// fetch gets sources of two requests each, and returns the failures. As in the pipeline,
// eight make an attempt at a time, and one that has paused goes to the end of the line.
func (h *host) fetch(t *testing.T, sources int) []error {
	slots := make(chan struct{}, 8)
	errs := parallel.Map(sources, numbers(sources), func(source int) error {
		ctx := h.policy.Context(t.Context())
		return h.policy.Do(ctx, func() error {
			slots <- struct{}{}
			defer func() { <-slots }()
			if err := h.request(ctx, source); err != nil {
				return err
			}
			return h.request(ctx, source)
		})
	})
	t.Logf("%d requests, %d refused, in %s", h.requests, h.refused, h.age())
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func numbers(count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all
}

func closedFor(outage, retryAfter time.Duration) func(time.Duration, int) error {
	return func(age time.Duration, _ int) error {
		if age < outage {
			return pace.Throttled(errBusy, retryAfter)
		}
		return nil
	}
}

// perSecond admits that many requests in each second of the clock.
func perSecond(limit int, retryAfter time.Duration) func(time.Duration, int) error {
	admitted := map[time.Duration]int{}
	return func(age time.Duration, _ int) error {
		if admitted[age/time.Second]++; admitted[age/time.Second] > limit {
			return pace.Throttled(errBusy, retryAfter)
		}
		return nil
	}
}

// evenly is a token bucket that holds one second's requests.
func evenly(limit float64) func(time.Duration, int) error {
	var used float64
	return func(age time.Duration, _ int) error {
		allowed := limit * (age.Seconds() + 1)
		if used = max(used, allowed-limit); used+1 > allowed {
			return pace.Throttled(errBusy, 0)
		}
		used++
		return nil
	}
}

func byChance(oneIn int) func(time.Duration, int) error {
	random := rand.New(rand.NewPCG(1, 2))
	return func(time.Duration, int) error {
		if random.IntN(oneIn) == 0 {
			return pace.Throttled(errBusy, 0)
		}
		return nil
	}
}

func namesTheTimeout(err error) bool {
	return slices.ContainsFunc(hint.Of(err), func(h hint.Hint) bool { return slices.Contains(h.Settings, hint.RetryTimeout) })
}

func TestHostsThatServeInTheEnd(t *testing.T) {
	for name, test := range map[string]struct {
		admit       func(time.Duration, int) error
		mostRefused int
		longest     time.Duration
	}{
		"healthy":                       {closedFor(0, 0), 0, 38 * 40 * time.Millisecond},
		"closed for 10 s":               {closedFor(10*time.Second, 0), 20, 22 * time.Second},
		"closed for 50 s":               {closedFor(50*time.Second, 0), 30, 62 * time.Second},
		"closed for 90 s, and says so":  {closedFor(90*time.Second, 90*time.Second), 8, 94 * time.Second},
		"30 a second":                   {perSecond(30, 0), 120, 30 * time.Second},
		"30 a second, with Retry-After": {perSecond(30, time.Second), 70, 40 * time.Second},
		"30 a second, evenly":           {evenly(30), 90, 30 * time.Second},
		"fails one in 20 by chance":     {byChance(20), 60, 30 * time.Second},
		"3 a second":                    {perSecond(3, 0), 120, 400 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHost(retry.Policy{}, test.admit)
				if errs := h.fetch(t, 300); len(errs) > 0 || h.refused > test.mostRefused || h.age() > test.longest {
					t.Errorf("want at most %d refused within %s; failures: %v", test.mostRefused, test.longest, errs)
				}
			})
		})
	}
}

func TestTheTimeoutSparesARunThatAHostServesSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(retry.Policy{}, perSecond(30, 0))
		if errs := h.fetch(t, 3000); len(errs) > 0 {
			t.Errorf("%d sources failed, the first with: %v", len(errs), errs[0])
		}
	})
}

func TestEachSourceSaysOnceThatItIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports atomic.Int32
		h := newHost(retry.Policy{OnRetry: func(err error, _ time.Duration) {
			if errors.Is(err, pace.ErrHeldBack) {
				reports.Add(1)
			}
		}}, closedFor(50*time.Second, 0))
		if errs := h.fetch(t, 20); len(errs) > 0 || reports.Load() == 0 || reports.Load() > 20 {
			t.Errorf("%d reports; failures: %v", reports.Load(), errs)
		}
	})
}

func TestAllSourcesShareOneTimeout(t *testing.T) {
	requests := map[int]int{}
	for name, admit := range map[string]func(time.Duration, int) error{
		"closed":           closedFor(time.Hour, 0),
		"with Retry-After": closedFor(time.Hour, time.Second),
		"refuses each source's second request": func(_ time.Duration, source int) error {
			if requests[source]++; requests[source]%2 == 0 {
				return pace.Throttled(errBusy, 0)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHost(retry.Policy{}, admit)
				errs := h.fetch(t, 100)
				if len(errs) != 100 || h.age() < time.Minute || h.age() > 2*time.Minute {
					t.Errorf("%d sources failed", len(errs))
				}
				for _, err := range errs {
					if !strings.Contains(err.Error(), "throttles for more than 1m0s") || !namesTheTimeout(err) {
						t.Fatalf("got %v with %v", err, hint.Of(err))
					}
				}

				// The same client, some time later, is patient again.
				time.Sleep(2 * time.Minute)
				h.admit = closedFor(h.age()+10*time.Second, 0)
				if errs := h.fetch(t, 20); len(errs) > 0 {
					t.Error(errs)
				}
			})
		})
	}
}

func TestSourcesThatAreAlwaysRefusedFailNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(retry.Policy{}, func(_ time.Duration, source int) error {
			if source < 8 {
				return pace.Throttled(errBusy, 0)
			}
			return nil
		})
		if errs := h.fetch(t, 100); len(errs) != 8 {
			t.Errorf("%d failures, want 8: %v", len(errs), errs)
		}
	})
}

func TestWhatBoundsTheAttempts(t *testing.T) {
	unreachable := func(time.Duration, int) error { return &getter.TransientError{Err: errors.New("no such host")} }
	for name, test := range map[string]struct {
		policy   retry.Policy
		admit    func(time.Duration, int) error
		requests int // for each source
		longest  time.Duration
		saying   string
	}{
		"a host that is not there": {retry.Policy{}, unreachable, 4, 3 * time.Second, "after 4 attempts"},
		"one attempt":              {retry.Policy{Attempts: 1}, closedFor(time.Hour, time.Minute), 1, time.Second, "429"},
		"twenty attempts":          {retry.Policy{Attempts: 20}, closedFor(time.Hour, 0), 20, 4 * time.Minute, "after 20 attempts"},
		"attempts and a timeout":   {retry.Policy{Attempts: 20, Timeout: 100 * time.Millisecond}, closedFor(time.Hour, 0), 2, time.Second, "more than 100ms"},
		"too long a pause":         {retry.Policy{}, closedFor(time.Hour, time.Hour), 1, time.Second, "a pause of 1h0m0s"},
		"a pause past the timeout": {retry.Policy{Timeout: 5 * time.Second}, closedFor(time.Hour, time.Minute), 1, time.Second, "a pause of 1m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHost(test.policy, test.admit)
				errs := h.fetch(t, 1)
				if len(errs) != 1 || h.requests != test.requests || h.age() > test.longest || !strings.Contains(errs[0].Error()+strings.Join(getter.Hints(errs[0]), ""), test.saying) {
					t.Errorf("got %v", errs)
				}
			})
		})
	}
}

func TestOnlyATransferThatAdvancesGetsMoreAttempts(t *testing.T) {
	for name, test := range map[string]struct {
		attempts, step, start, want int
	}{
		"advances":          {step: 1 << 20, want: 50},
		"dies at one point": {start: 10 << 20, want: 4},
		"trickles":          {step: 100, want: 4},
		"two attempts":      {attempts: 2, step: 1 << 20, want: 50},
		"one attempt":       {attempts: 1, step: 1 << 20, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tries := 0
				err := retry.Policy{Attempts: test.attempts}.Do(t.Context(), func() error {
					if tries++; tries == 50 {
						return nil
					}
					return retry.Resumable(&getter.TransientError{Err: errors.New("cut")}, int64(test.start+tries*test.step))
				})
				if tries != test.want || (err == nil) != (tries == 50) {
					t.Errorf("%d attempts, want %d: %v", tries, test.want, err)
				}
			})
		})
	}
}

func TestOneRefusalCostsManyParallelRequestsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h *host
		h = newHost(retry.Policy{}, func(time.Duration, int) error {
			if h.requests == 1000 {
				return pace.Throttled(errBusy, 0)
			}
			return nil
		})
		ctx := h.policy.Context(t.Context())
		errs := parallel.Map(64, numbers(6400), func(int) error {
			_, err := retry.WhileThrottled(ctx, func() (int, error) { return 0, h.request(ctx, 0) })
			return err
		})
		// Without the refusal it takes two seconds.
		if err := errors.Join(errs...); err != nil || h.requests != 6401 || h.age() > 3*time.Second {
			t.Errorf("%d requests in %s: %v", h.requests, h.age(), err)
		}
	})
}

func TestALongWaitForAConnectionIsReportedAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports atomic.Int32
		policy := retry.Policy{Hosts: new(pace.Hosts), OnRetry: func(err error, _ time.Duration) {
			if strings.Contains(err.Error(), "waiting for a turn at example.test:22") {
				reports.Add(1)
			}
		}}
		ctx, server := policy.Context(t.Context()), pace.Host{Address: "example.test:22", SSH: true}
		var last *pace.Turn
		for range 8 {
			last, _ = pace.Connect(ctx, server)
		}
		impatient, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		if _, err := pace.Connect(impatient, server); !errors.Is(err, context.DeadlineExceeded) || reports.Load() != 1 {
			t.Errorf("the ninth connection: %v, after %d reports", err, reports.Load())
		}
		last.End(nil)
		if _, err := pace.Connect(ctx, server); err != nil {
			t.Error(err)
		}
	})
}

func TestAllGoOnOnceTheHostAnswersAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answeredAt time.Duration
		closed := closedFor(10*time.Second, 0)
		h := newHost(retry.Policy{}, func(age time.Duration, source int) error {
			err := closed(age, source)
			if err == nil && answeredAt == 0 {
				answeredAt = age
			}
			return err
		})
		// The last source that was refused may pause for longer, so the median counts.
		ends := parallel.Map(20, numbers(20), func(source int) time.Duration {
			time.Sleep(time.Duration(source) * 30 * time.Millisecond)
			ctx := h.policy.Context(t.Context())
			if err := h.policy.Do(ctx, func() error { return h.request(ctx, source) }); err != nil {
				t.Error(err)
			}
			return h.age()
		})
		slices.Sort(ends)
		if median := ends[len(ends)/2]; median > answeredAt+time.Second {
			t.Errorf("the host answered after %s, and half the sources were not done until %s", answeredAt, median)
		}
	})
}

func TestAPauseWithinAnAttemptHoldsNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(retry.Policy{}, closedFor(time.Second, time.Second))
		unlockedAt := time.Hour
		ctx := waiting.WithUnlock(h.policy.Context(t.Context()), func() { unlockedAt = min(unlockedAt, h.age()) })
		_, err := retry.WhileThrottled(ctx, func() (int, error) { return 0, h.request(ctx, 0) })
		if err != nil || unlockedAt >= time.Second {
			t.Errorf("unlocked after %s: %v", unlockedAt, err)
		}
	})
}
