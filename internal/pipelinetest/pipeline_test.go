package pipelinetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestEachRemoteIsAskedOnce(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["git"] = f.shelf
	f.publish("a/repo.git", "p1", files{"x/main.tf": "x", "y/main.tf": "y"})
	f.publish("b/other", "p2", files{"main.tf": "x"})
	requests := []modfetch.Request{from("mem://b/other"), from("mem://b/absent")}
	for i := range 40 {
		requests = append(requests, from(fmt.Sprintf("git::https://a/repo.git//%c?ref=v%d", "xy"[i%2], i/20)))
	}
	results, err := f.run(requests...)
	f.called("resolve a 2", "fetch a 2", "resolve b 1", "resolve b 1", "fetch b 1")
	if !errors.Is(err, getter.ErrNotFound) || results[1].Err == nil {
		t.Fatalf("got %v", err)
	}
	for _, result := range slices.Delete(results, 1, 2) {
		if result.Err != nil || result.Placed != dedup.Linked || result.From != modfetch.FromOrigin {
			t.Fatalf("got %+v", result)
		}
	}
	if result := f.get(from("git::https://a/repo.git//y?ref=v0"), files{"main.tf": "y"}); result.From != modfetch.FromCache {
		t.Errorf("got %+v", result)
	}
	f.called("resolve a 1")
}

func TestJobsBoundsTheRemotesAtWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		var requests []modfetch.Request
		for i := range 10 {
			f.publish(fmt.Sprint("r", i, "/m"), "p", one)
			requests = append(requests, from(fmt.Sprint("mem://r", i, "/m")))
		}
		release := make(chan struct{})
		f.opts.Jobs, f.before = 3, func(context.Context, string) error { <-release; return nil }
		var run sync.WaitGroup
		run.Go(func() { _, err := f.run(requests...); f.must(err) })
		synctest.Wait()
		if len(f.calls) != 3 {
			t.Errorf("at work: %q", f.calls)
		}
		close(release)
		run.Wait()
	})
}

// Time is simulated here, so the pauses can be checked and cost nothing.
func TestRetries(t *testing.T) {
	busy := errors.New("busy")
	for name, test := range map[string]struct {
		err             error
		times, attempts int
		least           time.Duration
		works           bool
	}{
		"it passes":      {&getter.TransientError{Err: busy}, 2, 3, 750 * time.Millisecond, true},
		"it stays":       {&getter.TransientError{Err: busy}, 9, 4, 1750 * time.Millisecond, false},
		"Retry-After":    {&getter.TransientError{Err: busy, RetryAfter: time.Minute}, 1, 2, time.Minute, true},
		"too long":       {&getter.TransientError{Err: busy, RetryAfter: time.Hour}, 1, 1, 0, false},
		"it is no fluke": {busy, 1, 1, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.publish("a/m", "p", files{"stale": ""})
				attempts, start := 0, time.Now()
				f.before = func(_ context.Context, call string) error {
					if call != "fetch a 1" {
						return nil
					} else if attempts++; attempts > test.times {
						return nil
					}
					f.publish("a/m", "p", one) // What a failed attempt wrote must not stay.
					return test.err
				}
				if test.works {
					f.get(from("mem://a/m"), one)
				} else {
					f.fails(from("mem://a/m"), busy)
				}
				if waited := time.Since(start); attempts != test.attempts || waited < test.least || waited > 2*test.least {
					t.Errorf("%d attempts in %s", attempts, waited)
				}
			})
		})
	}
}

func TestCancellation(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p", one)
	ctx, cancel := context.WithCancel(t.Context())
	f.before = func(ctx context.Context, _ string) error {
		cancel()
		return &getter.TransientError{Err: ctx.Err()}
	}
	dest := filepath.Join(f.work, "d")
	if _, err := f.client().Fetch(ctx, modfetch.Request{Source: "mem://a/m", Dest: dest}); !errors.Is(err, context.Canceled) || dedup.Placed(dest) {
		t.Errorf("got %v", err)
	}
	f.called("resolve a 1")
}

func TestBadRequestsWriteNothing(t *testing.T) {
	f := newFixture(t)
	f.fails(from(""), getter.ErrInvalid)
	f.fails(from("svn::https://a/m"), getter.ErrInvalid, `"svn"`, "file, mem, registry")
	f.fails(modfetch.Request{Source: "mem://a/m", Version: "1"}, getter.ErrInvalid, "registry or git address")
	f.fails(modfetch.Request{Source: "./", Dest: "inside"}, getter.ErrInvalid, "its own source")
	results, _ := f.run(modfetch.Request{Source: "mem://a/m", Dest: "d"}, modfetch.Request{Source: "mem://a/n", Dest: "d/e"})
	if _, err := os.Stat(f.opts.CacheDir); !errors.Is(err, fs.ErrNotExist) || results[0].Err == nil || results[1].Err == nil {
		t.Errorf("got %+v, and the cache: %v", results, err)
	}
	f.called()
}

func TestAHintKeepsTheSubdirectory(t *testing.T) {
	testserver.Require(t, "git")
	f := newFixture(t)
	f.opts.Getters["git"] = git.New(git.Options{})
	repo := testserver.NewRepo(t)
	address := "git::" + repo.URL + "//m?ref=" + repo.Commit("main", files{"m/main.tf": ""})
	f.fails(from(address+"&depth=1"), getter.ErrNotFound, "try\n"+address+"]")
}

func TestLimits(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p", files{"a": "12345", "b": "67890"})
	f.opts.Limits = getter.Limits{MaxSize: 9}
	f.fails(from("mem://a/m"), getter.ErrLimit, "Limits.MaxSize")
	f.opts.Limits = getter.Limits{MaxEntries: 1}
	f.fails(from("mem://a/m"), getter.ErrLimit, "Limits.MaxEntries")
}

func TestRedirects(t *testing.T) {
	f := newFixture(t)
	f.publish("c/m", "p", files{"x/y/z/main.tf": "one"})
	f.redirects = map[string]string{"a/m": "mem://b/m//y", "b/m": "mem://c/m//x", "a/loop": "mem://a/loop", "a/local": f.dirs["p"], "a/sums": "mem://c/m?checksum=file:/sums"}
	if result := f.get(from("mem://a/m//z"), one); !strings.HasSuffix(result.Entry.Location, "c/m//x/y") {
		t.Errorf("got %+v", result.Entry)
	}
	f.fails(from("mem://a/loop"), getter.ErrLimit, "10 times")
	f.fails(from("mem://a/local"), getter.ErrInvalid, "on this machine")
	f.redirects["a/helper"] = "git::codecommit://net"
	f.fails(from("mem://a/helper"), getter.ErrInvalid, "remote helper")
	f.fails(from("mem://a/sums"), getter.ErrInvalid, "on this machine")
}

func TestARedirectNamesADirectory(t *testing.T) {
	f := newFixture(t)
	f.opts.Getters["http"] = httpgetter.New(httpgetter.Options{})
	f.publish("a/m", "p", one)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Terraform-Get", map[string]string{"/first/": "http://" + r.Host + "/second", "/second": "mem://a/m"}[r.URL.Path])
	}))
	defer server.Close()
	f.get(from(server.URL+"/first/"), one)
}

func TestEscapingLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it makes symbolic links")
	}
	f := newFixture(t)
	f.publish("a/m", "p", files{"m/main.tf": "one", "venv/python": testserver.Link("/usr/bin/python"), "venv/cfg": ""})
	rest := files{"m/main.tf": "one", "venv/cfg": ""}
	for range 2 { // The cache changes no verdict.
		f.fails(from("mem://a/m"), getter.ErrIntegrity, "venv/python", "SkipEscapingLinks")
		f.fails(modfetch.Request{Source: "mem://a/m//venv", Package: true}, getter.ErrIntegrity, "venv/python")
		f.get(from("mem://a/m//m"), one)
		if result := f.get(modfetch.Request{Source: "mem://a/m//m", Package: true}, rest); len(result.Warnings) != 1 || result.Subdir != "m" {
			t.Errorf("got %+v", result)
		}
	}
	f.opts.SkipEscapingLinks = true
	result := f.get(from("mem://a/m"), rest)
	f.opts.SkipEscapingLinks = false
	f.newMachine()
	f.get(lockedTo("mem://a/m", result), rest)
}

// A lazyShelf learns pins only by fetching.
type lazyShelf struct{ *shelf }

func (s lazyShelf) Resolve(ctx context.Context, _ getter.Env, _ []*getter.Query) error {
	return s.log(ctx, "resolve a 1")
}

func (s lazyShelf) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		job.Pin = cmp.Or(job.Pin, s.heads[name(job.Source)])
	}
	return s.shelf.Fetch(ctx, env, jobs)
}

func TestARunSeesOneWorld(t *testing.T) {
	eager, lazy := newFixture(t), newFixture(t)
	lazy.opts.Getters["mem"] = lazyShelf{lazy.shelf}
	seesOneWorld(t, eager)
	seesOneWorld(t, lazy)
}

func seesOneWorld(t *testing.T, f *fixture) {
	f.publish("a/m", "p1", files{"x/f": "1", "y/f": "1"})
	run, err := f.client().Begin(t.Context())
	f.must(err)
	defer run.Close()
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { f.must(modfetch.Failures(run.Acquire(t.Context(), from("mem://a/m//x")))) })
	}
	callers.Wait()
	f.called("resolve a 1", "fetch a 1")
	f.publish("a/m", "p2", files{"x/f": "2", "y/f": "2"})
	result := run.Acquire(t.Context(), from("mem://a/m//y"))[0]
	f.must(result.Err)
	if data, err := fs.ReadFile(result.Files(), "f"); err != nil || string(data) != "1" {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestEventsAndSecrets(t *testing.T) {
	const secret = "quince-harbour-5521"
	f := newFixture(t)
	f.publish("a/m", "p", one)
	var kinds []modfetch.EventKind
	var said strings.Builder
	f.opts.Logger = hclog.New(&hclog.LoggerOptions{Output: &said, Level: hclog.Trace})
	f.opts.OnEvent = func(e modfetch.Event) { kinds = append(kinds, e.Kind); fmt.Fprintln(&said, e) }
	f.before = func(context.Context, string) error {
		f.before = nil
		return &getter.TransientError{Err: errors.New("a careless getter says " + secret)}
	}
	fmt.Fprintln(&said, f.get(from("mem://me:"+secret+"@a/m"), one))
	if got := fmt.Sprint(kinds); got != "[resolve retry fetch progress done]" {
		t.Errorf("the events were %s", got)
	}
	results, err := f.run(from("mem://me:" + secret + "@a/absent"))
	fmt.Fprintln(&said, results, err, testserver.ReadFiles(t, f.opts.CacheDir), testserver.ReadFiles(t, f.work))
	if err == nil || strings.Contains(said.String(), secret) {
		t.Errorf("got %v, and:\n%s", err, &said)
	}
}

func TestThreeNamesArePathIfItExists(t *testing.T) {
	f := newFixture(t)
	one.Write(t, filepath.Join(f.work, "a", "b", "c"))
	f.get(from("a/b/c"), one)
	if stored := fmt.Sprint(testserver.ReadFiles(t, f.opts.CacheDir)); strings.Contains(stored, f.work) {
		t.Errorf("the cache holds a path: %s", stored)
	}
}

func TestClimbingOutOfALinkedDirectory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows climbs by text")
	}
	f := newFixture(t)
	top := files{
		"real/deep/keep": "", "real/shared/main.tf": "one", "shared/main.tf": "two", "out/keep": "",
		"link": testserver.Link("hop/deep"), "hop": testserver.Link("real"),
	}.Write(t, t.TempDir())
	f.work = filepath.Join(top, "link")
	for source, want := range map[string]files{"../shared": one, "../../shared": two} {
		f.get(modfetch.Request{Source: source, Dest: "../out"}, want)
		if diff := want.Diff(testserver.ReadFiles(t, filepath.Join(top, "real", "out"))); diff != "" {
			t.Error(diff)
		}
	}
	f.fails(modfetch.Request{Source: top + "//sh*", Dest: "../../shared/out"}, getter.ErrInvalid, "its own source")
}

func TestPipelineAndGitLinkNoCloudSDK(t *testing.T) {
	testserver.Require(t, "go")
	list := exec.CommandContext(t.Context(), "go", "list", "-C", "../..", "-deps", ".", "./getter/git", "./getter/http", "./getter/file", "./manifest", "./mirror")
	list.Env = userEnv
	out, err := list.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "modfetch/getter/git") {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, heavy := range []string{"hashicorp/go-getter", "cloud.google.com", "google.golang.org", "aws/aws-sdk", "oras.land"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("%s is linked", heavy)
		}
	}
}
