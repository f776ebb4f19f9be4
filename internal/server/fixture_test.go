package server

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

type files = testserver.Files

const (
	testToken   = "marzipan7otter-marzipan7otter"
	labelSource = "registry.example.com/acme/label/null"
	labelPath   = "/modules/" + labelSource
)

// A site is a mirror in a directory, and a server of it.
type site struct {
	t      *testing.T
	dir    string
	server *Server
	// base is where the server listens, whatever its public URL.
	base string
	log  syncBuffer
	// stop stops the server, and returns once it has.
	stop func()
}

// newSite returns a mirror that has version 1.0.0 of one module, and is not served yet.
func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir()}
	s.seedLabel("1.0.0", files{"main.tf": "# 1.0.0"})
	return s
}

func (s *site) seedLabel(version string, content files) dedup.Digest {
	return s.seed(lock.Entry{Source: labelSource + "?version=" + version, Package: true, Version: version}, content)
}

func (s *site) seed(entry lock.Entry, content files) dedup.Digest {
	s.t.Helper()
	ctx, store := s.t.Context(), mirrorformat.Directory(s.dir)
	written, tree := os.DirFS(content.Write(s.t, s.t.TempDir())), stage.New(nil, stage.Limits{})
	s.must(getter.AddFS(ctx, tree, written))
	entry.Digest = dedup.Digest(tree.Digest())
	s.must(store.Put(ctx, mirrorformat.ArchiveName(entry.Digest), func(w io.Writer) error {
		return mirrorformat.Pack(ctx, w, written, entry.Digest)
	}))
	_, err := mirrorformat.UpdateIndex(ctx, store, []lock.Entry{entry})
	s.must(err)
	return entry.Digest
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) start(options Options) *site {
	s.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	own := DefaultURL("127.0.0.1", listener, nil)
	s.base, options.URL = own.String(), cmp.Or(options.URL, own)
	if options.Store == nil {
		options.Store = mirrorformat.Directory(s.dir)
	}
	options.Logger = hclog.New(&hclog.LoggerOptions{Output: &s.log, Level: hclog.Debug})
	s.server, err = New(s.t.Context(), options)
	s.must(err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.server.Serve(ctx, listener); err != nil {
			s.t.Error(err)
		}
	})
	s.stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(s.stop)
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

// open sends target as it is written. header is names and values in turn.
func (s *site) open(method, target string, header ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.base, nil)
	if err != nil {
		return nil, err
	}
	request.URL.Opaque = target
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

func (s *site) ask(method, target string, header ...string) reply {
	s.t.Helper()
	response, err := s.open(method, target, header...)
	s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.must(err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// want gets target, and fails the test unless the reply has the status and holds text.
func (s *site) want(status int, target, text string, header ...string) reply {
	s.t.Helper()
	got := s.ask(http.MethodGet, target, header...)
	if got.status != status || !strings.Contains(got.body, text) {
		s.t.Fatalf("GET %s: got %d %.500q, want %d with %q", target, got.status, got.body, status, text)
	}
	return got
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
