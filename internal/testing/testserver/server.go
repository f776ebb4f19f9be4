package testserver

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"sync"
)

// Options are what every HTTP server here can be told.
type Options struct {
	// User and Password, if either is set, are demanded through basic
	// authentication. A token used as the user name has an empty Password.
	User, Password string
	// CA, if set, makes the server speak TLS with a certificate from it.
	CA *CA
}

// A Server is an HTTP server on loopback that logs requests and takes faults.
type Server struct {
	URL  string // such as "http://127.0.0.1:4321"
	Host string // such as "127.0.0.1:4321"

	handler http.Handler
	server  *httptest.Server
	closing chan struct{}
	stop    sync.Once

	mu             sync.Mutex
	user, password string
	log            []*Request
	faults         []*Fault
}

// A Request is one entry of a server's log. It is entered on arrival and kept
// up to date, so a client that has its answer finds it complete.
type Request struct {
	Method string
	URI    string // path and query, as sent
	Header http.Header
	Body   string // inflated, if it was sent with gzip
	Status int
	Bytes  int64 // of the response's body
}

// NewServer serves handler until the test ends.
func NewServer(t T, handler http.Handler, opts Options) *Server {
	t.Helper()
	s := &Server{handler: handler, closing: make(chan struct{}), user: opts.User, password: opts.Password}
	s.server = NewUnstarted(t, http.HandlerFunc(s.serve))
	if opts.CA != nil {
		s.server.TLS = &tls.Config{Certificates: []tls.Certificate{opts.CA.leaf}, MinVersion: tls.VersionTLS12}
		s.server.StartTLS()
	} else {
		s.server.Start()
	}
	s.URL, s.Host = s.server.URL, s.server.Listener.Addr().String()
	t.Cleanup(s.Close)
	return s
}

// Close stops the server early: later connections are refused.
func (s *Server) Close() {
	s.stop.Do(func() {
		close(s.closing)
		s.server.CloseClientConnections()
		s.server.Close()
	})
}

// SetAuth changes the credentials that the server demands. Two empty strings
// let everybody in.
func (s *Server) SetAuth(user, password string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.user, s.password = user, password
}

// WithAuth returns rawURL with credentials in it. An empty password is left out.
func WithAuth(rawURL, user, password string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		panic(err)
	}
	u.User = url.UserPassword(user, password)
	if password == "" {
		u.User = url.User(user)
	}
	return u.String()
}

// Requests returns the log, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := make([]Request, len(s.log))
	for i, r := range s.log {
		requests[i] = *r
	}
	return requests
}

// Bytes is the size of all response bodies in the log.
func (s *Server) Bytes() int64 {
	var total int64
	for _, r := range s.Requests() {
		total += r.Bytes
	}
	return total
}

// Reset empties the log and removes all faults.
func (s *Server) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log, s.faults = nil, nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	entry := &Request{Method: r.Method, URI: r.RequestURI, Header: r.Header.Clone(), Body: inflate(r.Header, body)}

	s.mu.Lock()
	s.log = append(s.log, entry)
	user, password, _ := r.BasicAuth()
	admitted := s.user+s.password == "" || user == s.user && password == s.password
	out := &response{ResponseWriter: w, server: s, request: r, entry: entry}
	if admitted {
		out.fault = s.takeFault(entry)
	}
	s.mu.Unlock()

	switch fault := out.fault; {
	case !admitted:
		w.Header().Set("WWW-Authenticate", `Basic realm="testserver"`)
		http.Error(out, "credentials are needed", http.StatusUnauthorized)
	case fault != nil && fault.Status != 0:
		for name, values := range fault.Header {
			w.Header()[name] = slices.Clone(values)
		}
		http.Error(out, http.StatusText(fault.Status), fault.Status)
	case out.breaks() && fault.After == 0:
		out.abort()
	default:
		s.handler.ServeHTTP(out, r)
		out.count(http.StatusOK, 0)
		if out.broken {
			panic(http.ErrAbortHandler)
		}
	}
}

func inflate(header http.Header, body []byte) string {
	if header.Get("Content-Encoding") == "gzip" {
		if r, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, _ = io.ReadAll(r) // only the log sees it; the handler reports damage
		}
	}
	return string(body)
}

// A FileServer serves a directory, with ranges and Last-Modified.
type FileServer struct {
	*Server
	Dir string

	t T
}

// NewFileServer serves files from a temporary directory.
func NewFileServer(t T, files Files, opts Options) *FileServer {
	t.Helper()
	return ServeDir(t, files.Write(t, t.TempDir()), opts)
}

// ServeDir serves dir.
func ServeDir(t T, dir string, opts Options) *FileServer {
	t.Helper()
	return &FileServer{Server: NewServer(t, http.FileServerFS(os.DirFS(dir)), opts), Dir: dir, t: t}
}

// Put adds or replaces a file, and returns its URL.
func (s *FileServer) Put(name string, data []byte) string {
	s.t.Helper()
	Files{name: string(data)}.Write(s.t, s.Dir)
	return s.URL + "/" + name
}
