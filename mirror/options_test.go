package mirror

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

func TestVerifyObeysAttempts(t *testing.T) {
	server := testserver.NewFileServer(t, testserver.ReadFiles(t, fixture), testserver.Options{})
	server.Inject(testserver.Fault{Status: http.StatusServiceUnavailable})
	if _, err := Verify(t.Context(), must(Open(server.URL, Options{Attempts: 2}))); err == nil || len(server.Requests()) != 2 {
		t.Errorf("got %v after %d requests, want 2", err, len(server.Requests()))
	}
}

// A recordingStore notes how often the index is opened, and whether calls overlap.
type recordingStore struct {
	mirrorformat.Directory
	indexReads, active atomic.Int32
	overlapped         atomic.Bool
}

func (s *recordingStore) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if name == mirrorformat.IndexName {
		s.indexReads.Add(1)
	}
	defer s.active.Add(-1)
	if s.active.Add(1) > 1 {
		s.overlapped.Store(true)
	}
	time.Sleep(10 * time.Millisecond)
	return s.Directory.Open(ctx, name)
}

func TestOneJobAndOneReadOfTheIndex(t *testing.T) {
	w := newWorld(t)
	w.seed("added added added", w.project("a.tf", "b.tf", "c.tf"))
	m, store := must(Open(w.to, Options{Jobs: 1})), &recordingStore{Directory: mirrorformat.Directory(w.to)}
	m.reader.Store = store
	must(Verify(t.Context(), m))
	err := m.Fetch(t.Context(), digestOf(fixtureFiles), nil)
	if !errors.Is(err, getter.ErrNotFound) || store.indexReads.Load() != 1 || store.overlapped.Load() {
		t.Errorf("got %v after %d reads of the index; reads overlapped: %t", err, store.indexReads.Load(), store.overlapped.Load())
	}
}

func TestFindRequestsIsCalledOnlyAfterAFailure(t *testing.T) {
	w := newWorld(t)
	dir := w.project("a.tf")
	archive := testserver.Files{"b.tgz": gettercheck.Tgz(t, gettercheck.Plain("main.tf", "# b"))}
	server := testserver.NewFileServer(t, archive, testserver.Options{User: "me", Password: "s3cret"})
	private := modfetch.Request{Source: testserver.WithAuth(server.URL, "me", "s3cret") + "/b.tgz", Package: true, Dest: filepath.Join(t.TempDir(), "b")}
	entry := must(newClient(modfetch.Options{CacheDir: t.TempDir()}).Fetch(t.Context(), private))[0].Entry
	root := t.TempDir()
	testserver.Files{lock.FileName: string(lock.New(entry).Bytes())}.Write(t, root)

	calls := 0
	options := SeedOptions{FindRequests: func(_ context.Context, roots []string) ([]modfetch.Request, error) {
		calls++
		if !slices.Equal(roots, []string{root}) {
			t.Errorf("got the roots %q", roots)
		}
		return []modfetch.Request{private}, errors.New("one call could not be read")
	}}
	for _, want := range []string{"added added", "present present"} {
		report := must(w.trySeed(options, dir, root))
		if states(report) != want || calls != 1 || len(report.Warnings) > 0 {
			t.Errorf("got %+v after %d calls, want %s", report, calls, want)
		}
	}
}
