package pipelinetest

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

func (f *fixture) resolve(request modfetch.Request) modfetch.Result {
	f.Helper()
	f.calls = nil
	results, err := f.client().Resolve(f.Context(), request)
	f.must(err)
	return results[0]
}

func TestResolveFetchesNothing(t *testing.T) {
	f := newFixture(t)
	f.publish("a/2", "p2", files{"module/main.tf": "two"})
	f.registry.versions = []string{"1", "2"}
	request := modfetch.Request{Source: "example.test/ns/name/aws", Version: "<=3"}

	result := f.resolve(request)
	key, err := request.LockKey()
	f.must(err)
	want := lock.Entry{Source: key.Source, Version: "2", Location: "mem://a/2//module", Pin: "p2"}
	if result.Entry != want || result.From != modfetch.FromOrigin {
		t.Errorf("got %+v, want %+v", result, want)
	}
	f.called("registry", "resolve a 1")

	request.Lock = lock.New(f.get(request, two).Entry)
	if result := f.resolve(request); result.From != modfetch.FromLock || result.Entry != request.Lock.Entries()[0] {
		t.Errorf("with a lock: got %+v", result)
	}
	f.called()

	f.opts.Offline, request.Lock = true, nil
	if result := f.resolve(request); result.From != modfetch.FromCache || result.Entry.Pin != "p2" {
		t.Errorf("offline: got %+v", result)
	}
	f.called()
}

func TestResolveDownloadsOnlyForAPinThatItCannotHaveOtherwise(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["mem"] = lazyShelf{f.shelf}
	f.publish("a/m", "p1", one)
	if result := f.resolve(from(address)); result.Entry.Pin != "p1" || result.Entry.Digest == "" {
		t.Errorf("got %+v", result)
	}
	f.called("resolve a 1", "fetch a 1")
}

func TestARunPlacesWhatItHasResolved(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	run := f.begin()
	request := modfetch.Request{Source: address, Dir: f.work, Dest: "d"}
	f.must(modfetch.Failures(run.Resolve(t.Context(), request)))
	f.publish("a/m", "p2", two)
	if result := run.Place(t.Context(), request)[0]; result.Err != nil || result.Entry.Pin != "p1" {
		t.Errorf("got %+v", result)
	}
	f.called("resolve a 1", "fetch a 1")
}

// A listingShelf has the versions "1" and "2" of every source.
type listingShelf struct{ *shelf }

func (s listingShelf) ListVersions(ctx context.Context, _ getter.Env, query getter.Query) ([]getter.Version, error) {
	return []getter.Version{{Name: "1"}, {Name: "2"}}, s.log(ctx, "list "+query.Source.String())
}

func TestVersions(t *testing.T) {
	f := newFixture(t)
	request := from(address + "//sub")
	if _, err := f.client().Versions(t.Context(), request); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a getter that lists nothing gave %v", err)
	}
	f.opts.Getters["mem"] = listingShelf{f.shelf}
	if versions, err := f.client().Versions(t.Context(), request); err != nil || !slices.Equal(versions, []getter.Version{{Name: "1"}, {Name: "2"}}) {
		t.Errorf("got %v, %v", versions, err)
	}
	f.opts.Offline = true
	if _, err := f.client().Versions(t.Context(), request); !errors.Is(err, modfetch.ErrOffline) {
		t.Errorf("offline: got %v", err)
	}
	f.called("list " + address)
}
