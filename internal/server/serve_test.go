package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// hugeFile adds a file that no socket's buffers hold, and returns its path.
func (s *site) hugeFile() string {
	files{"snapshots/huge": ""}.Write(s.t, s.dir)
	s.must(os.Truncate(filepath.Join(s.dir, "snapshots", "huge"), hugeSize))
	return "/snapshots/huge"
}

const hugeSize = 64 << 20

func (s *site) waitForLog(text string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(s.log.String(), text); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("the log lacks %q:\n%s", text, &s.log)
		}
	}
}

func TestManyClientsShareFewTurns(t *testing.T) {
	s := newSite(t)
	path := packagePath(s.seedLabel("2.0.0", files{"data": noise(100_000)}))
	want := s.start(Options{MaxRequests: 8}).want(200, path, "").body
	s.start(Options{MaxRequests: 8}) // This one has not checked the archive.
	var clients sync.WaitGroup
	for range 200 {
		clients.Go(func() {
			response, err := s.open(http.MethodGet, path)
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			if got, err := io.ReadAll(response.Body); err != nil || string(got) != want {
				t.Errorf("status %d, %d bytes of %d: %v", response.StatusCode, len(got), len(want), err)
			}
		})
	}
	clients.Wait()
}

func TestClientThatStopsReadingLosesItsTurn(t *testing.T) {
	s := newSite(t).start(Options{MaxRequests: 1, StallTimeout: 500 * time.Millisecond})
	stalled, err := s.open(http.MethodGet, s.hugeFile())
	s.must(err)
	defer stalled.Body.Close()
	s.waitForLog("i/o timeout")
	s.want(200, labelPath+"/versions", "")
	if n, err := io.Copy(io.Discard, stalled.Body); err == nil {
		t.Errorf("the download ended well, after %d bytes", n)
	}
}

func TestBusyServerRefusesButStaysObservable(t *testing.T) {
	s := newSite(t).start(Options{MaxRequests: 1, StallTimeout: 500 * time.Millisecond})
	s.must(s.server.takeTurn(t.Context()))
	if got := s.want(503, labelPath+"/versions", "busy"); got.header.Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	s.want(200, "/healthz", "ok")
	s.want(200, "/metrics", "modfetch_requests_active 1")
}

func TestSlowDownloadIsNotCutOff(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	name := filepath.Join(files{"file": "skipped" + content + "too much"}.Write(t, t.TempDir()), "file")
	for how, send := range map[string]func(*client, *os.File) (int64, error){
		"Write": func(c *client, _ *os.File) (int64, error) {
			n, err := c.Write([]byte(content))
			return int64(n), err
		},
		"ReadFrom": func(c *client, file *os.File) (int64, error) {
			_, _ = file.Seek(int64(len("skipped")), io.SeekStart)
			return c.ReadFrom(io.LimitReader(file, int64(len(content))))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			file, err := os.Open(name)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			near, far := net.Pipe()
			var got strings.Builder
			var reader sync.WaitGroup
			reader.Go(func() {
				for err := error(nil); err == nil; time.Sleep(37 * time.Second) {
					_, err = io.CopyN(&got, far, 1000)
				}
			})
			n, err := send(&client{Conn: near, stallTimeout: time.Minute}, file)
			near.Close()
			reader.Wait()
			if err != nil || n != int64(len(content)) || got.String() != content {
				t.Errorf("%s sent %d bytes, and %d arrived: %v", how, n, got.Len(), err)
			}
		})
	}
}

func TestStopLetsADownloadFinish(t *testing.T) {
	s := newSite(t).start(Options{})
	download, err := s.open(http.MethodGet, s.hugeFile())
	s.must(err)
	defer download.Body.Close()
	go s.stop()
	s.waitForLog("stopping: active_requests=1")
	if n, err := io.Copy(io.Discard, download.Body); err != nil || n != hugeSize {
		t.Errorf("got %d bytes: %v", n, err)
	}
}

// A flakyBucket refuses the first request for a snapshot, and breaks off the transfers.
type flakyBucket struct {
	mirrorformat.Directory
	mirrorformat.Bucket
	refusal sync.Once
}

func (b *flakyBucket) OpenVersion(ctx context.Context, name string) (file io.ReadCloser, version string, err error) {
	if name == mirrorformat.IndexName {
		file, err = b.Open(ctx, name)
		return file, "1", err
	}
	b.refusal.Do(func() { err = &getter.TransientError{Err: errors.New("not now")} })
	return io.NopCloser(io.MultiReader(strings.NewReader("the start"), iotest.ErrReader(io.ErrUnexpectedEOF))), "1", err
}

func TestBrokenTransferFromABucketDoesNotPassForWhole(t *testing.T) {
	s := newSite(t)
	s.start(Options{Store: &flakyBucket{Directory: mirrorformat.Directory(s.dir)}})
	response, err := s.open(http.MethodGet, "/snapshots/any")
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	if err == nil {
		t.Errorf("the client saw no failure, but status %d", response.StatusCode)
	}
	s.waitForLog("status=200 bytes=9")
}
