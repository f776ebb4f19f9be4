package pipelinetest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

func TestARestoredSnapshotNamesItsSupplierToEveryTask(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p", one)
	f.publish("b/m", "q", one)
	results, err := f.run(from("mem://a/m"), from("mem://b/m"))
	f.must(err)

	f.opts.CacheDir = filepath.Join(t.TempDir(), "empty")
	run := f.begin()
	for _, placed := range results {
		request := lockedTo(placed.Entry.Source, placed)
		request.Dest = placed.Dest
		if got := run.Acquire(t.Context(), request)[0]; got.Err != nil || got.From != modfetch.FromDest {
			t.Errorf("%s came from the %s: %v", got.Source, got.From, got.Err)
		}
	}
}

// A signpost is a getter whose every source leads to one address.
type signpost struct {
	getter.Getter
	to string
}

func (s signpost) Resolve(_ context.Context, _ getter.Env, queries []*getter.Query) error {
	for _, query := range queries {
		query.Redirect, query.Err = source.Parse(s.to)
	}
	return nil
}

func TestOfflineFollowsNoRedirectFromALocalSource(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p", one)
	f.opts.Getters["file"] = signpost{to: "mem://a/m"}
	f.opts.Offline = true
	f.fails(from("./local"), modfetch.ErrOffline, "mem://a/m")
	f.called()
}

func TestAKeptPinReportsBothItsRegistryAndItsLocation(t *testing.T) {
	f := newFixture(t)
	down := errors.New("the registry is down")
	f.before = func(_ context.Context, call string) error {
		if call == "registry" {
			return down
		}
		return nil
	}
	request := modfetch.Request{Source: "example.test/ns/name/aws", Version: "<=1"}
	key, err := request.LockKey()
	f.must(err)
	request.Lock = lock.New(lock.Entry{Source: key.Source, Version: "1", Location: "mem://a/1//module", Pin: "gone"})
	f.fails(request, down, "no pin gone")
}

func TestManyRequestsCostTwoCallsForEachRemoteWithOneJob(t *testing.T) {
	const remotes, repeats = 50, 10
	f := newFixture(t)
	f.opts.Jobs = 1
	f.publish("r0/m", "p", one)
	var requests []modfetch.Request
	for i := range remotes * repeats {
		name := fmt.Sprint("r", i%remotes, "/m")
		f.heads[name] = "p"
		requests = append(requests, from("mem://"+name))
	}
	f.must(modfetch.Failures(f.begin().Acquire(t.Context(), requests...)))
	if len(f.calls) != 2*remotes {
		t.Errorf("there were %d calls", len(f.calls))
	}
}

func TestLoosenedConstraintsDoNotCopyTheLockForEachRequest(t *testing.T) {
	const modules, mostBytesEach = 2000, 100 << 10
	f := newFixture(t)
	var entries []lock.Entry
	for i := range modules {
		entries = append(entries, lock.Entry{Source: fmt.Sprint("example.test/ns/m", i, "/aws"), Version: "1", Pin: "p"})
	}
	file := lock.New(entries...)
	var requests []modfetch.Request
	for _, entry := range entries {
		requests = append(requests, modfetch.Request{Source: entry.Source, Version: "<=2", Lock: file})
	}
	run := f.begin()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	results := run.Resolve(t.Context(), requests...)
	runtime.ReadMemStats(&after)
	f.must(modfetch.Failures(results))
	f.called()
	if each := (after.TotalAlloc - before.TotalAlloc) / modules; each > mostBytesEach {
		t.Errorf("each request allocated %d bytes", each)
	}
}
