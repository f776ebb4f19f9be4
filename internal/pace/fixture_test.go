package pace_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/getter/hg"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// These tests take a whole client to real servers. Those of package retry cover long
// outages and many sources, on a fake clock.

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

type files = testserver.Files

// A run is one fetch with an empty cache.
type run struct {
	results []modfetch.Result
	err     error
	// retries holds the error of each EventRetry.
	retries []string
}

func fetch(t *testing.T, options modfetch.Options, sources ...string) *run {
	t.Helper()
	r := &run{}
	options.CacheDir = t.TempDir()
	if options.Getters == nil {
		options.Getters = map[string]getter.Getter{
			"git": git.New(git.Options{NoPrompt: true}), "hg": hg.New(), "http": httpgetter.New(httpgetter.Options{}), "oci": oci.New(oci.Options{}),
		}
	}
	options.OnEvent = func(event modfetch.Event) {
		if event.Kind == modfetch.EventRetry {
			r.retries = append(r.retries, event.Err.Error())
		}
	}
	client, err := modfetch.New(options)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	var requests []modfetch.Request
	for i, source := range sources {
		requests = append(requests, modfetch.Request{Source: source, Dest: filepath.Join(dir, fmt.Sprint(i))})
	}
	r.results, r.err = client.Fetch(t.Context(), requests...)
	return r
}

func (r *run) mustWork(t *testing.T) {
	t.Helper()
	if r.err != nil {
		t.Fatalf("%v\nafter: %q", r.err, r.retries)
	}
}

// mustFail wants the first source to fail with an error or hints that say all these things.
func (r *run) mustFail(t *testing.T, saying ...string) {
	t.Helper()
	err := r.results[0].Err
	for _, words := range saying {
		if text := fmt.Sprint(err, getter.Hints(err)); !strings.Contains(text, words) {
			t.Fatalf("got %q, want it to say %q", text, words)
		}
	}
}

// A gate answers 429 to the requests that admit turns down. Calls of admit never overlap.
type gate struct {
	next  http.Handler
	admit func() bool

	mu                sync.Mutex
	admitted, refused int
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	ok := g.admit()
	if ok {
		g.admitted++
	} else {
		g.refused++
	}
	g.mu.Unlock()
	if ok {
		g.next.ServeHTTP(w, r)
	} else {
		http.Error(w, "slow down", http.StatusTooManyRequests)
	}
}

func (g *gate) counts() (admitted, refused int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.admitted, g.refused
}

// closedFor admits nothing for that long after the first request.
func closedFor(outage time.Duration) func() bool {
	began := sync.OnceValue(time.Now)
	return func() bool { return time.Since(began()) > outage }
}
