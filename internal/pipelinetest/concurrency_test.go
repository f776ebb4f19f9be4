package pipelinetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modfetch/modfetch"
)

// acquireLater calls Acquire in the background, and waits until that is blocked.
func acquireLater(ctx context.Context, run *modfetch.Run, requests ...modfetch.Request) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- modfetch.Failures(run.Acquire(ctx, requests...)) }()
	synctest.Wait()
	return outcome
}

func (f *fixture) begin() *modfetch.Run {
	f.Helper()
	run, err := f.client().Begin(f.Context())
	f.must(err)
	f.Cleanup(func() { f.must(run.Close()) })
	return run
}

// block makes the calls that start with prefix wait until the returned function is
// called, or their context ends.
func (f *fixture) block(prefix string) (release func()) {
	released := make(chan struct{})
	f.before = func(ctx context.Context, call string) error {
		if !strings.HasPrefix(call, prefix) {
			return nil
		}
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return func() { close(released) }
}

func TestOneCallersCancellationFailsNoOther(t *testing.T) {
	for _, step := range []string{"registry", "resolve", "fetch"} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.publish("a/1", "p", files{"module/main.tf": "one"})
			f.registry.versions = []string{"1"}
			request := modfetch.Request{Source: "example.test/ns/name/aws", Version: "<=1"}
			release := f.block(step)
			run := f.begin()

			ctx, cancel := context.WithCancel(t.Context())
			impatient := acquireLater(ctx, run, request)
			same := acquireLater(t.Context(), run, request)
			sameRemote := acquireLater(t.Context(), run, from("mem://a/1//module"))
			cancel()
			if err := <-impatient; !errors.Is(err, context.Canceled) {
				t.Errorf("%s: the cancelled caller got %v", step, err)
			}
			release()
			if err := errors.Join(<-same, <-sameRemote, <-acquireLater(t.Context(), run, request)); err != nil {
				t.Errorf("%s: the others got %v", step, err)
			}
		})
	}
}

func TestASlowRegistryHoldsBackNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.publish("a/1", "p", files{"module/main.tf": "one"})
		f.publish("b/m", "q", one)
		f.registry.versions = []string{"1"}
		release := f.block("registry")

		done := acquireLater(t.Context(), f.begin(), modfetch.Request{Source: "example.test/ns/name/aws", Version: "<=1"}, from("mem://b/m"))
		f.called("registry", "resolve b 1", "fetch b 1")
		release()
		f.must(<-done)
	})
}

func TestModulesThatLeadToOneRemoteShareItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.opts.Getters["git"] = f.shelf
		f.publish("mono/repo.git", "p", one)
		var requests []modfetch.Request
		for i := range 20 {
			f.redirects[fmt.Sprint("r", i, "/m")] = fmt.Sprint("git::https://mono/repo.git?ref=v", i)
			requests = append(requests, from(fmt.Sprint("mem://r", i, "/m")))
		}
		release := f.block("resolve mono")
		done := acquireLater(t.Context(), f.begin(), requests...)
		release()
		f.must(<-done)

		// Whichever came first went alone, and all that waited meanwhile went together.
		calls := slices.DeleteFunc(f.calls, func(call string) bool { return !strings.HasPrefix(call, "resolve mono") })
		if len(calls) > 2 {
			t.Errorf("the calls were %q", calls)
		}
	})
}
