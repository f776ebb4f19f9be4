package pipelinetest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/lock"
)

const address = "mem://a/m"

func TestALockOutlastsAMovedTag(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	request := lockedTo(address, f.get(from(address), one))
	f.publish("a/m", "p2", two)

	f.work = t.TempDir()
	f.get(request, one)
	f.called()

	f.must(os.RemoveAll(f.opts.CacheDir))
	if result := f.get(request, one); result.From != modfetch.FromDest || result.Placed != dedup.Kept {
		t.Errorf("got %+v", result)
	}
	f.called()
	f.must(os.RemoveAll(f.opts.CacheDir))
	_, err := f.run(modfetch.Request{Source: address, Lock: request.Lock, Dest: "new"}, modfetch.Request{Source: address, Lock: request.Lock, Dest: "d0"})
	f.must(err)
	f.called()

	f.newMachine()
	f.get(request, one)
	f.called("fetch a 1")

	request.Update = true
	f.get(request, two)
}

func TestAnOriginThatLostThePin(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p2", two)
	other := f.get(from(address), two)
	f.publish("a/m", "p1", one)
	first := f.get(from(address), one)
	request, digests := lockedTo(address, first), []string{string(first.Entry.Digest), string(other.Entry.Digest)}

	f.newMachine()
	f.publish("a/m", "p1", two)
	f.fails(request, getter.ErrIntegrity, digests...)

	delete(f.dirs, "p1")
	f.publish("a/m", "p2", two)
	f.fails(request, getter.ErrIntegrity, digests...)

	delete(f.heads, "a/m")
	f.fails(request, getter.ErrIntegrity, digests[0], "no longer")

	f.publish("a/m", "p3", one)
	if result := f.get(request, one); result.Entry != first.Entry {
		t.Errorf("the entry changed to %+v", result.Entry)
	}
}

func TestAnEditedLocalSourceIsPointedOut(t *testing.T) {
	f := newFixture(t)
	dir := files{"m/main.tf": "one"}.Write(t, t.TempDir())
	request := lockedTo(dir+"//m", f.get(from(dir+"//m"), one))
	for warnings, edit := range []files{{"other": ""}, {"m/main.tf": "two"}} {
		edit.Write(t, dir)
		if result := f.get(request, one); len(result.Warnings) != warnings {
			t.Errorf("after %v: %q", edit, result.Warnings)
		}
	}
}

func TestFrozen(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	request := lockedTo(address, f.get(from(address), one))
	f.opts.Frozen = true
	f.get(request, one)
	request.Source += "//sub"
	f.fails(request, modfetch.ErrFrozen)
	f.called()
}

func TestRegistryVersionsStayLocked(t *testing.T) {
	f := newFixture(t)
	f.publish("a/1", "p1", files{"module/sub/main.tf": "one"})
	f.publish("a/2", "p2", files{"module/sub/main.tf": "two"})
	f.publish("a/3", "p3", files{"module/sub/main.tf": "three"})
	f.registry.versions = []string{"1", "2"}
	request := modfetch.Request{Source: "example.test/ns/name/aws//sub", Version: "<=3"}
	request.Lock = lock.New(f.get(request, two).Entry)
	f.registry.versions = []string{"1", "2", "3"}

	f.newMachine()
	f.get(request, two)
	f.called("registry", "fetch a 1")

	request.Version = "<=4"
	if result := f.get(request, two); !strings.HasSuffix(result.Entry.Source, "4") {
		t.Errorf("got %+v", result.Entry)
	}
	request.Version = "<=1"
	f.get(request, one)

	request.Package = true
	if result := f.get(request, files{"module/sub/main.tf": "one"}); result.Subdir != "module/sub" || result.Entry.Subdir != "module" {
		t.Errorf("got %+v", result)
	}
}

func TestALockNeverLeadsToLocalFiles(t *testing.T) {
	f := newFixture(t)
	private := one.Write(t, t.TempDir())
	entry := f.get(from(private), one).Entry
	entry.Source, entry.Location = address, entry.Source
	f.newMachine()
	f.fails(modfetch.Request{Source: address, Lock: lock.New(entry)}, getter.ErrNotFound)
}

func TestOffline(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	old := f.get(from(address), one)
	f.publish("a/m", "p2", two)
	f.get(from(address), two)
	f.get(lockedTo(address, old), one)

	f.opts.Offline = true
	if result := f.get(from(address), two); len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "last resolution") {
		t.Errorf("got %+v", result)
	}
	f.called()
	f.get(from(f.dirs["p1"]), one)
	f.newMachine()
	f.fails(lockedTo(address, old), modfetch.ErrOffline, string(old.Entry.Digest))
	f.fails(from(address), modfetch.ErrOffline)
	f.called()
}

// A dirMirror supplies one directory for any digest.
type dirMirror struct {
	entry lock.Entry
	dir   string
	err   error
}

func (m *dirMirror) Index(context.Context) ([]lock.Entry, error) { return []lock.Entry{m.entry}, m.err }

func (m *dirMirror) Fetch(ctx context.Context, _ dedup.Digest, tree getter.Tree) error {
	return errors.Join(m.err, getter.AddFS(ctx, tree, os.DirFS(m.dir)))
}

func TestMirrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.publish("a/m", "p1", one)
		first := f.get(from(address), one)
		f.publish("a/m", "p2", two)
		sound, lying := &dirMirror{first.Entry, f.dirs["p1"], nil}, &dirMirror{first.Entry, f.dirs["p2"], nil}
		down := &dirMirror{first.Entry, f.dirs["p1"], &getter.TransientError{Err: errors.New("down")}}
		use := func(offline bool, mirrors ...modfetch.Mirror) {
			f.newMachine()
			f.opts.Offline, f.opts.Mirrors = offline, mirrors
		}

		use(true, lying, sound)
		if result := f.get(from(address), one); result.From != modfetch.FromMirror || len(result.Warnings) != 1 {
			t.Errorf("got %+v", result)
		}
		use(true, lying)
		f.fails(lockedTo(address, first), getter.ErrIntegrity, "mirror 1")
		f.called()

		for _, bad := range []modfetch.Mirror{lying, down} {
			use(false, bad)
			if result := f.get(lockedTo(address, first), one); result.From != modfetch.FromOrigin || len(result.Warnings) != 1 {
				t.Errorf("got %+v", result)
			}
		}
		use(false, sound)
		f.get(modfetch.Request{Source: address, Update: true}, two)
		f.get(from(address), one)
		f.opts.Offline, f.opts.Mirrors = true, nil
		f.get(from(address), two)
	})
}

func TestAThrottledMirrorIsGivenUpSoonerIfTheOriginCanBeAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.publish("a/m", "p1", one)
		first := f.get(from(address), one)
		retries := map[bool]int{}
		for _, offline := range []bool{false, true} {
			f.newMachine()
			f.opts.Offline = offline
			f.opts.Mirrors = []modfetch.Mirror{&dirMirror{first.Entry, f.dirs["p1"], pace.Throttled(errors.New("busy"), 0)}}
			f.opts.OnEvent = func(event modfetch.Event) {
				if event.Kind == modfetch.EventRetry {
					retries[offline]++
				}
			}
			if _, err := f.run(lockedTo(address, first)); (err != nil) != offline {
				t.Errorf("offline %t: got %v", offline, err)
			}
		}
		if retries[false] == 0 || retries[true] < 2*retries[false] {
			t.Errorf("it was tried again %d times online and %d times offline", retries[false], retries[true])
		}
	})
}

func TestVerify(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	result := f.get(from(address), one)
	request := lockedTo(address, result)
	request.Dest = result.Dest
	f.must(modfetch.Failures(f.client().Verify(t.Context(), request)))
	f.must(os.WriteFile(filepath.Join(result.Dest, "main.tf"), nil, 0o666))
	err := modfetch.Failures(f.client().Verify(t.Context(), request))
	if drift, ok := errors.AsType[*dedup.Drift](err); !ok || len(drift.Changed) != 1 || !errors.Is(err, getter.ErrIntegrity) {
		t.Errorf("got %v", err)
	}
}

func TestALockedSourceThatMayBeHiddenIsNoIntegrityFailure(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	request := lockedTo(address, f.get(from(address), one))
	f.newMachine()
	f.opts.Getters["mem"] = hidden{}
	_, err := f.run(request)
	if hints := strings.Join(getter.Hints(err), "\n"); !errors.Is(err, getter.ErrNotFound) || errors.Is(err, getter.ErrIntegrity) ||
		!strings.Contains(hints, "access") || strings.Contains(hints, "--update") {
		t.Errorf("got %v, with the hints %q", err, hints)
	}
}

// hidden is a getter whose host answers 404 to everything.
type hidden struct{}

func (hidden) Resolve(context.Context, getter.Env, []*getter.Query) error {
	return fault.MaybeHidden(getter.Errorf(getter.ErrNotFound, "404"))
}

func (h hidden) Fetch(ctx context.Context, env getter.Env, _ []*getter.Job) error {
	return h.Resolve(ctx, env, nil)
}

func TestALockedRedirectIsAskedAgain(t *testing.T) {
	f := newFixture(t)
	f.publish("b/m", "p1", one)
	f.redirects["a/m"] = "mem://b/m"
	request := lockedTo(address, f.get(from(address), one))
	f.publish("b/m", "p2", two)

	f.newMachine()
	f.get(request, one)
	f.called("resolve a 1", "fetch b 1")

	f.newMachine()
	f.redirects["a/m"] = "mem://c/m"
	f.publish("c/m", "p3", two)
	f.fails(request, getter.ErrIntegrity)
}

func TestADigestOfALaterSchemeAsksForAnUpgrade(t *testing.T) {
	f := newFixture(t)
	entry := lock.Entry{Source: address, Pin: "p1", Digest: dedup.Digest("mf3:" + strings.Repeat("1", 64))}
	f.fails(modfetch.Request{Source: address, Lock: lock.New(entry)}, getter.ErrInvalid, "upgrade")
	f.called()
}
