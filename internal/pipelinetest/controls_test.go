package pipelinetest

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/warning"
)

func TestEventsNameTheirRequests(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	f.publish("c/m", "p2", two)
	f.redirects["b/m"] = "mem://c/m"
	f.publish("e/m", "p3", two)
	named := map[string][]string{}
	f.opts.OnEvent = func(e modfetch.Event) {
		named[e.Remote] = append(named[e.Remote], strings.Join(e.Requests(), " "))
	}
	_, err := f.run(
		modfetch.Request{Source: "mem://a/m", Name: "first"}, from("mem://a/m"),
		modfetch.Request{Source: "mem://b/m", Name: "redirected"},
		withFallbacks(modfetch.Request{Source: "mem://d/m", Name: "failing"}, "mem://e/m"))
	f.must(err)
	want := map[string]string{
		"mem://a/m": "first " + filepath.Join(f.work, "d1"),
		"mem://b/m": "redirected", "mem://c/m": "redirected", "mem://d/m": "failing", "mem://e/m": "failing",
	}
	if !maps.EqualFunc(named, want, func(got []string, want string) bool { return slices.Equal(slices.Compact(got), []string{want}) }) {
		t.Errorf("the events name %q", named)
	}
}

func TestBytesGoOnAfterAResume(t *testing.T) {
	const size, cutAt = 100_000, 60_000
	f := newFixture(t)
	f.opts.Getters["http"] = httpgetter.New(httpgetter.Options{})
	content := strings.Repeat("x", size)
	server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}), testserver.Options{})
	server.Inject(testserver.Fault{Match: "GET", Times: 1, Reset: true, After: cutAt})
	var events []modfetch.Event
	f.opts.OnEvent = func(e modfetch.Event) { events = append(events, e) }
	f.get(from(server.URL+"/tool"), files{"tool": content})

	last := events[len(events)-1]
	if last.Kind != modfetch.EventDone || last.Bytes != size || last.Total != size {
		t.Errorf("the last event is %+v", last)
	}
	// A reset may discard what was sent before it, so how much was resumed varies.
	if !slices.IsSortedFunc(events, func(a, b modfetch.Event) int { return int(a.Bytes - b.Bytes) }) {
		t.Errorf("Bytes fell in %+v", events)
	}
}

func TestOneClientServesCallsWithOtherSettings(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	files{manifest.FileName: "module a { source = \"mem://a/m\" }\nmodule b { source = \"mem://a/m\" }\n"}.Write(f, f.work)
	sync := func(client *modfetch.Client) (isShared bool, err error) {
		reports, err := manifest.Sync(t.Context(), client, manifest.Options{}, f.work)
		f.must(err)
		results := reports[0].Results
		return len(results) > 0 && results[0].Shared, errors.Join(reports[0].Err, modfetch.Failures(results))
	}
	client := f.client()
	offline := client.WithOffline(true)
	if _, err := sync(offline); !errors.Is(err, modfetch.ErrOffline) {
		t.Errorf("offline: %v", err)
	}
	if _, err := sync(client.WithFrozen(true)); !errors.Is(err, modfetch.ErrFrozen) {
		t.Errorf("frozen: %v", err)
	}
	f.called()

	copying := offline.WithOffline(false).WithLink(dedup.LinkCopy)
	if isShared, err := sync(copying); isShared || err != nil {
		t.Errorf("copying: shared is %t, %v", isShared, err)
	}
	if isShared, err := sync(client); !isShared || err != nil {
		t.Errorf("the client itself: shared is %t, %v", isShared, err)
	}
	if _, err := client.WithLink("hard").Fetch(t.Context(), modfetch.Request{Source: "mem://a/m", Dir: f.work, Dest: "c"}); !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("an unknown mode: %v", err)
	}
}

func TestClientsWithOtherSettingsSharePacing(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	// Each call takes a turn at the host, which then asks for an hour's pause.
	var wasHeldBack bool
	f.before = func(ctx context.Context, _ string) error {
		turn, err := pace.Request(ctx, pace.HostOf(&url.URL{Scheme: "https", Host: "a"}))
		if err == nil {
			turn.End(pace.Throttled(errors.New("too many requests"), time.Hour))
		}
		wasHeldBack = errors.Is(err, pace.ErrHeldBack)
		return nil
	}
	isHeldBack := func(client *modfetch.Client) bool {
		_, err := client.Resolve(t.Context(), from("mem://a/m"))
		f.must(err)
		return wasHeldBack
	}
	client := f.client()
	derived := client.WithOffline(false).WithFrozen(false).WithLink(dedup.LinkCopy)
	if got := []bool{isHeldBack(client), isHeldBack(derived), isHeldBack(f.client())}; !slices.Equal(got, []bool{false, true, false}) {
		t.Errorf("a client, one made from it and a new one were held back: %v", got)
	}
}

// A countingMirror is a program's own type around a mirror.
type countingMirror struct {
	*mirror.Mirror
	reads int
}

func (m *countingMirror) Index(context.Context) ([]lock.Entry, error) {
	m.reads++
	return nil, nil
}

func TestAWrappedMirrorKeepsItsWrapper(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	bare, err := mirror.Open(f.TempDir(), mirror.Options{})
	f.must(err)
	wrapped := &countingMirror{Mirror: bare}
	f.opts.Mirrors, f.opts.Environ = []modfetch.Mirror{wrapped}, []string{}
	f.get(from("mem://a/m"), one)
	if wrapped.reads != 1 {
		t.Errorf("its Index was called %d times", wrapped.reads)
	}
}

func TestALockedVersionOutlastsANewConstraintWithOtherFiles(t *testing.T) {
	f := newFixture(t)
	f.publish("a/1", "p1", files{"module/main.tf": "one", "module/README": ""})
	f.publish("a/2", "p2", files{"module/main.tf": "two", "module/README": ""})
	f.registry.versions = []string{"1", "2"}
	first := f.get(modfetch.Request{Source: "registry::a/b/c", Version: "<=1"}, files{"main.tf": "one", "README": ""})
	request := lockedTo("registry::a/b/c", first)
	request.Version, request.Unpack = "<=2", &getter.Unpack{Exclude: []string{"README"}}
	got := f.get(request, one)
	if key, _ := request.LockKey(); got.Entry.Key() != key || got.Entry.Version != "1" {
		t.Errorf("the entry is %+v", got.Entry)
	}
}

// A talkativeShelf warns as getters of both kinds do.
type talkativeShelf struct{ *shelf }

func (s talkativeShelf) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	jobs[0].Warnings = append(jobs[0].Warnings, "plain")
	jobs[0].Warn(warning.LeftOut, "typed, for s3cret-word")
	return s.shelf.Fetch(ctx, env, jobs)
}

func TestWarningsHaveKinds(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["mem"] = talkativeShelf{f.shelf}
	f.publish("a/m", "p1", one)
	request := from("mem://me:s3cret-word@a/m")
	request.Private = true
	got := f.get(request, one)
	if !slices.Equal(kindsOf(got), []warning.Kind{warning.Other, warning.LeftOut}) {
		t.Fatalf("got %v", kindsOf(got))
	}
	for i, w := range got.TypedWarnings {
		if w.Text != got.Warnings[i] || strings.Contains(w.Text, "s3cret") {
			t.Errorf("got %q beside %q", w, got.Warnings[i])
		}
	}

	f.opts.Offline = true
	if got := f.get(request, one); !slices.Equal(kindsOf(got), []warning.Kind{warning.OriginNotAsked}) {
		t.Errorf("offline: got %v", kindsOf(got))
	}

	f.opts.Offline, f.opts.Getters["mem"] = false, f.shelf
	files{"added": ""}.Write(f, got.Dest)
	f.publish("a/m", "p2", two)
	if got := f.get(request, two); !slices.Equal(kindsOf(got), []warning.Kind{warning.FilesRemoved}) {
		t.Errorf("an upgrade: got %v", kindsOf(got))
	}
}
