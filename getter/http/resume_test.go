package http_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// The variables that make the test binary a client that waits to be killed.
const victimAddress, victimCache = "VICTIM_ADDRESS", "VICTIM_CACHE"

func fetchAsVictim(address string) (exitCode int) {
	cache := os.Getenv(victimCache)
	client, err := modfetch.New(modfetch.Options{CacheDir: cache, Getters: map[string]getter.Getter{"http": httpgetter.New(httpgetter.Options{})}})
	if err == nil {
		_, err = client.Fetch(context.Background(), modfetch.Request{Source: address, Dest: filepath.Join(cache, "dest")})
	}
	fmt.Fprintln(os.Stderr, "the victim was not killed:", err)
	return 1
}

func partsIn(options modfetch.Options) []string {
	parts, _ := filepath.Glob(filepath.Join(options.CacheDir, "v1", "remotes", "*", "*.part"))
	return parts
}

// kill has another process fetch address, and kills it once it has kept half.
func (s *site) kill(options modfetch.Options, address string) {
	s.t.Helper()
	s.Inject(testserver.Fault{Stall: true, After: size / 2})
	victim := exec.Command(os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), victimAddress+"="+address, victimCache+"="+options.CacheDir), os.Stderr
	must(s.t, victim.Start())
	ended := make(chan error)
	go func() { ended <- victim.Wait() }()
	hasAll := func(path string) bool {
		data, _ := os.ReadFile(path)
		return len(data) >= 8 && binary.BigEndian.Uint64(data) == size/2
	}
	for !slices.ContainsFunc(partsIn(options), hasAll) {
		select {
		case err := <-ended:
			s.t.Fatal(err)
		case <-time.After(5 * time.Millisecond):
		}
	}
	must(s.t, victim.Process.Kill())
	<-ended
	s.Reset()
}

// breakOff leaves the first third of address in the cache.
func (s *site) breakOff(options modfetch.Options, request modfetch.Request) {
	s.t.Helper()
	options.Attempts = 1
	s.Inject(testserver.Fault{Reset: true, After: size / 3})
	_ = transient(s.t, fetch(s.t, options, request)[0].Err)
	s.Reset()
}

func TestResumeAfterKill(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	address := s.put("/a", noise(1))
	s.kill(options, address)
	holds(t, fetch(t, options, modfetch.Request{Source: address})[0], "a", string(noise(1)))
	s.answered(206)
	if parts := partsIn(options); len(parts) > 0 {
		t.Errorf("%q stayed", parts)
	}
}

func TestPruneTakesWhatAKillLeaves(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	address := s.put("/a", noise(1))
	s.kill(options, address+"?token=hunter2hunter2")
	client, err := modfetch.New(options)
	must(t, err)
	pruned, err := client.PruneCache(t.Context(), modfetch.PruneOptions{MaxSize: size / 4})
	must(t, err)
	if len(pruned) != 1 || pruned[0].Size < size/2 || !strings.HasPrefix(pruned[0].Sources[0], address+"?token=redacted") || len(partsIn(options)) > 0 {
		t.Errorf("pruned %+v, and left %q", pruned, partsIn(options))
	}
}

func TestEveryConnectionIsCut(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	packed := tgz(t, one("noise", string(noise(1))))
	address := s.put("/m.tgz", packed, "ETag", "") + "?checksum=" + sumOf(packed)
	s.Inject(testserver.Fault{Reset: true, After: 80 << 10})
	var events []modfetch.Event
	options.Attempts, options.OnEvent = 2, func(e modfetch.Event) { events = append(events, e) }
	holds(t, fetch(t, options, modfetch.Request{Source: address})[0], "noise", string(noise(1)))
	s.answered(200, 206, 206, 206)
	isSorted := slices.IsSortedFunc(events, func(a, b modfetch.Event) int { return int(a.Bytes - b.Bytes) })
	if last := events[len(events)-1]; !isSorted || last.Bytes != int64(len(packed)) || last.Total != last.Bytes {
		t.Errorf("the events of %d bytes are %+v", len(packed), events)
	}
}

func TestResumeByLockedPin(t *testing.T) {
	s := newSite(t)
	request := modfetch.Request{Source: s.put("/a", noise(1), "ETag", "")}
	request.Lock = lockOf(t, fetch(t, newOptions(t), request))

	options := newOptions(t)
	s.breakOff(options, request)
	holds(t, fetch(t, options, request)[0], "a", string(noise(1)))
	s.answered(206)

	// The start came from a server that had another file. One attempt is enough all the same.
	options = newOptions(t)
	options.Attempts = 1
	s.put("/a", noise(2), "ETag", "")
	s.breakOff(options, request)
	s.put("/a", noise(1), "ETag", "")
	holds(t, fetch(t, options, request)[0], "a", string(noise(1)))
	s.answered(206, 200)
}

func lockOf(t *testing.T, results []modfetch.Result) *lock.File {
	t.Helper()
	must(t, modfetch.Failures(results))
	return modfetch.Reconcile(nil, lock.KindSource, results)
}

func TestNoResumeWithoutETagOrHash(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	request := modfetch.Request{Source: s.put("/a", noise(1), "ETag", "")}
	s.breakOff(options, request)
	holds(t, fetch(t, options, request)[0], "a", string(noise(1)))
	s.answered(200)
}

func TestWrongResumeRestartsOnlyOnce(t *testing.T) {
	s := newSite(t)
	address := s.put("/a", noise(1)) + "?checksum=" + sumOf(noise(2))
	s.Inject(testserver.Fault{Reset: true, After: 2 * size / 3})
	err := fetch(t, newOptions(t), modfetch.Request{Source: address})[0].Err
	if _, ok := errors.AsType[*getter.ChecksumError](err); !ok {
		t.Errorf("got %v", err)
	}
	s.answered(200, 206, 200, 206)
}

func TestWholeDownloadThatWasNotUnpacked(t *testing.T) {
	s, options := newSite(t), newOptions(t)
	address := s.put("/a", noise(1))
	client, err := modfetch.New(options)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	hook := &getter.Hook{BeforeUnpack: func(ctx context.Context, _ getter.Download) error {
		cancel()
		<-ctx.Done()
		return ctx.Err()
	}}
	if _, err := client.Fetch(ctx, modfetch.Request{Source: address, Dest: filepath.Join(t.TempDir(), "a"), Hook: hook}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.Reset()
	holds(t, fetch(t, options, modfetch.Request{Source: address})[0], "a", string(noise(1)))
	if s.Bytes() != 1 {
		t.Errorf("%d bytes were sent again", s.Bytes())
	}
}
