package pipelinetest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/file"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

type files = testserver.Files

// userEnv is the environment in which the go command finds its modules.
var userEnv = os.Environ()

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(testserver.Main(m))
}

// A shelf is a getter for mem://REMOTE/NAME, as a user might write one. It logs
// each call.
type shelf struct {
	mu        sync.Mutex
	heads     map[string]getter.Pin
	dirs      map[getter.Pin]string
	redirects map[string]string
	calls     []string
	// before may fail a call, which it is told as it is logged.
	before func(ctx context.Context, call string) error
}

func name(src source.Source) string { return src.URL().Host + src.URL().Path }

func (s *shelf) log(ctx context.Context, call string) error {
	s.mu.Lock()
	s.calls = append(s.calls, call)
	s.mu.Unlock()
	if s.before == nil {
		return nil
	}
	return s.before(ctx, call)
}

func (s *shelf) Resolve(ctx context.Context, _ getter.Env, queries []*getter.Query) error {
	for _, q := range queries {
		if to, ok := s.redirects[name(q.Source)]; ok {
			q.Redirect, q.Err = source.Parse(to)
		} else if q.Pin = s.heads[name(q.Source)]; q.Pin == "" {
			q.Err = getter.Errorf(getter.ErrNotFound, "nothing at %s", q.Source.URL())
		}
	}
	return s.log(ctx, fmt.Sprint("resolve ", queries[0].Source.URL().Host, " ", len(queries)))
}

func (s *shelf) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		if dir, ok := s.dirs[job.Pin]; ok {
			job.Err = getter.AddFS(ctx, job.Tree, os.DirFS(dir))
			env.Progress(100)
		} else {
			job.Err = getter.Errorf(getter.ErrNotFound, "no pin %s", job.Pin)
		}
	}
	return s.log(ctx, fmt.Sprint("fetch ", jobs[0].Source.URL().Host, " ", len(jobs)))
}

// A catalogue is a registry whose constraint "<=N" admits versions up to N, and
// whose version V of any module is mem://a/V//module.
type catalogue struct {
	*shelf
	versions []string
}

func (c *catalogue) Best(src source.Source, versions []string) (best string) {
	for _, v := range versions {
		if v <= strings.TrimLeft(src.Param("version"), "<= ") {
			best = max(best, v)
		}
	}
	return best
}

func (c *catalogue) Resolve(ctx context.Context, _ getter.Env, queries []*getter.Query) error {
	for _, q := range queries {
		if q.Version == "" {
			q.Version = c.Best(q.Source, c.versions)
		}
		q.Redirect, q.Err = source.Parse("mem://a/" + q.Version + "//module")
	}
	return c.log(ctx, "registry")
}

type fixture struct {
	*testing.T
	*shelf
	registry *catalogue
	opts     modfetch.Options
	work     string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	s := &shelf{heads: map[string]getter.Pin{}, dirs: map[getter.Pin]string{}, redirects: map[string]string{}}
	f := &fixture{T: t, shelf: s, registry: &catalogue{shelf: s}}
	f.opts.Getters = map[string]getter.Getter{"mem": s, "registry": f.registry, "file": file.New()}
	f.newMachine()
	return f
}

// newMachine starts afresh, with an empty cache and workspace.
func (f *fixture) newMachine() {
	f.opts.CacheDir, f.work = filepath.Join(f.TempDir(), "cache"), f.TempDir()
}

func (f *fixture) publish(name string, pin getter.Pin, content files) {
	f.heads[name], f.dirs[pin] = pin, content.Write(f, f.TempDir())
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) client() *modfetch.Client {
	f.Helper()
	client, err := modfetch.New(f.opts)
	f.must(err)
	return client
}

// run fetches into the workspace. A request without a destination gets "d0",
// "d1" and so on.
func (f *fixture) run(requests ...modfetch.Request) ([]modfetch.Result, error) {
	f.calls = nil
	for i := range requests {
		if requests[i].Dir = f.work; requests[i].Dest == "" {
			requests[i].Dest = fmt.Sprint("d", i)
		}
	}
	return f.client().Fetch(f.Context(), requests...)
}

// get expects one request to give the files.
func (f *fixture) get(request modfetch.Request, want files) modfetch.Result {
	f.Helper()
	results, err := f.run(request)
	f.must(err)
	if diff := want.Diff(testserver.ReadFiles(f, results[0].Dest)); diff != "" {
		f.Fatal(diff)
	}
	return results[0]
}

// fails expects one request to fail, with the words in its error or hints.
func (f *fixture) fails(request modfetch.Request, kind error, words ...string) {
	f.Helper()
	before := testserver.ReadFiles(f, f.work)
	_, err := f.run(request)
	text := fmt.Sprint(err, getter.Hints(err))
	if !errors.Is(err, kind) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
		f.Fatalf("got %s\nwant %v with %q", text, kind, words)
	}
	if diff := before.Diff(testserver.ReadFiles(f, f.work)); diff != "" {
		f.Fatalf("the failure changed the workspace:\n%s", diff)
	}
}

// called expects the calls of the last run, in any order.
func (f *fixture) called(want ...string) {
	f.Helper()
	if got := slices.Sorted(slices.Values(f.calls)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.Fatalf("the calls were %q, want %q", got, want)
	}
}

func from(address string) modfetch.Request { return modfetch.Request{Source: address} }

func lockedTo(address string, result modfetch.Result) modfetch.Request {
	return modfetch.Request{Source: address, Lock: lock.New(result.Entry)}
}

var (
	one = files{"main.tf": "one"}
	two = files{"main.tf": "two"}
)
