// Package testgcs runs fake-gcs-server on loopback, for tests and the benchmark.
//
// On top of the fake it adds what the real service does and the fake does not:
// tokens, permissions and pages of limited size. The request log and the faults
// are those of [testserver.Server]. Code without a testing.T passes a
// [testserver.Scope].
//
//	srv := testgcs.New(t, testgcs.Options{})
//	srv.Put("bucket", "modules/vpc/main.tf", "…")
//	srv.Setenv(t) // or give srv.Vars() to a child process
//	// Fetch "gs://bucket/modules/vpc", then look at srv.Requests().
package testgcs

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// Options configure a [Server].
type Options struct {
	// Token, if set, is demanded as a bearer token.
	Token string
	// PageSize is the most objects in one page of a listing. The default is the
	// real service's, 1,000.
	PageSize int
	// DenyList and DenyWrite answer 403 to listings and to changes.
	DenyList, DenyWrite bool
	// CA, if set, makes the server speak TLS.
	CA *testserver.CA
	// Wrap, if set, stands between the permissions and the fake.
	Wrap func(http.Handler) http.Handler
}

// A Server is a storage service in memory.
type Server struct {
	*testserver.Server
	// Endpoint is the URL of the JSON API.
	Endpoint string

	fake     *fakestorage.Server
	shortcut shortcut
	t        testserver.T
	opts     Options

	mu         sync.Mutex
	generation int64
}

const (
	apiPath = "/storage/v1/"
	// The fake serves the XML API under one host name, which must be known
	// before there is a port.
	publicHost = "storage.example.test"
)

// New starts a server with no buckets, until t ends.
func New(t testserver.T, opts Options) *Server {
	t.Helper()
	s := &Server{fake: newFake(t), shortcut: shortcut{fake: newFake(t)}, t: t, opts: opts}
	handler := s.shortcut.before(s.fake.HTTPHandler())
	if opts.Wrap != nil {
		handler = opts.Wrap(handler)
	}
	s.Server = testserver.NewServer(t, s.guard(handler), testserver.Options{CA: opts.CA})
	s.Endpoint = s.URL + apiPath
	return s
}

func newFake(t testserver.T) *fakestorage.Server {
	t.Helper()
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, PublicHost: publicHost})
	if err != nil {
		t.Fatalf("testgcs: %v", err)
	}
	return fake
}

// Vars returns the variables, as NAME=value, that lead a client to the server.
// Without a token that is STORAGE_EMULATOR_HOST, which go-getter obeys too.
func (s *Server) Vars() []string {
	if s.opts.Token == "" {
		return []string{"STORAGE_EMULATOR_HOST=" + s.URL}
	}
	return []string{"GOOGLE_STORAGE_CUSTOM_ENDPOINT=" + s.Endpoint, "GOOGLE_OAUTH_ACCESS_TOKEN=" + s.opts.Token}
}

// Setenv sets [Server.Vars] in a *testing.T or a script test's environment.
func (s *Server) Setenv(env interface{ Setenv(name, value string) }) {
	for _, entry := range s.Vars() {
		name, value, _ := strings.Cut(entry, "=")
		env.Setenv(name, value)
	}
}

// Bucket makes an empty bucket. A versioned one keeps replaced generations.
func (s *Server) Bucket(name string, versioned bool) {
	s.fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: name, VersioningEnabled: versioned})
}

// Put adds or replaces an object, in a new bucket if need be, and returns its
// generation.
func (s *Server) Put(bucket, name, content string) int64 {
	return s.PutObject(fakestorage.ObjectAttrs{BucketName: bucket, Name: name}, content)
}

// PutObject is Put for an object with attributes, such as a ContentEncoding.
func (s *Server) PutObject(attrs fakestorage.ObjectAttrs, content string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation = max(s.generation+1, time.Now().UnixMicro())
	attrs.Generation = s.generation
	object := fakestorage.Object{ObjectAttrs: attrs, Content: []byte(content)}
	s.fake.CreateObject(object)
	s.shortcut.put(object)
	return attrs.Generation
}

// Get returns an object's content, and whether there is such an object.
func (s *Server) Get(bucket, name string) (string, bool) {
	object, err := s.fake.GetObject(bucket, name)
	return string(object.Content), err == nil
}

// Names lists the objects that start with prefix, in order. A bucket that is not
// there has none.
func (s *Server) Names(bucket, prefix string) []string {
	all, _ := s.fake.ListObjectsWithOptionsPaginated(bucket, fakestorage.ListOptions{Prefix: prefix})
	names := make([]string, len(all.Objects))
	for i := range all.Objects {
		names[i] = all.Objects[i].Name
	}
	return names
}

// Delete removes an object.
func (s *Server) Delete(bucket, name string) {
	s.t.Helper()
	s.shortcut.live.Delete("/" + bucket + "/" + name)
	if err := s.fake.Backend().DeleteObject(bucket, name); err != nil {
		s.t.Fatalf("testgcs: deleting gs://%s/%s: %v", bucket, name, err)
	}
}

// Listings counts the pages of listings in the request log.
func (s *Server) Listings() int { return s.count(isListing) }

// Downloads counts the requests for content in the request log.
func (s *Server) Downloads() int { return s.count(isDownload) }

func (s *Server) count(match func(method, uri string) bool) (n int) {
	for _, r := range s.Requests() {
		if match(r.Method, r.URI) {
			n++
		}
	}
	return n
}

func isListing(method, uri string) bool {
	path, _, _ := strings.Cut(uri, "?")
	rest, ok := strings.CutPrefix(path, apiPath+"b/")
	_, rest, _ = strings.Cut(rest, "/")
	return method == http.MethodGet && ok && rest == "o"
}

func isDownload(method, uri string) bool {
	return method == http.MethodGet && (!strings.HasPrefix(uri, apiPath) || strings.Contains(uri, "alt=media"))
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		listing := isListing(r.Method, r.RequestURI)
		reading := r.Method == http.MethodGet || r.Method == http.MethodHead
		switch given := r.Header.Get("Authorization"); {
		case s.opts.Token != "" && given == "":
			refuse(w, http.StatusUnauthorized, "Anonymous caller does not have access to the bucket.")
		case s.opts.Token != "" && given != "Bearer "+s.opts.Token:
			refuse(w, http.StatusUnauthorized, "Invalid Credentials")
		case s.opts.DenyList && listing:
			refuse(w, http.StatusForbidden, "The caller does not have storage.objects.list access to the bucket.")
		case s.opts.DenyWrite && !reading:
			refuse(w, http.StatusForbidden, "The caller does not have storage.objects.create access to the object.")
		default:
			if listing {
				s.limitPage(r)
			}
			if reading && !strings.HasPrefix(r.URL.Path, apiPath) {
				r.Host = publicHost
			}
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) limitPage(r *http.Request) {
	query, size := r.URL.Query(), cmp.Or(s.opts.PageSize, 1000)
	if asked, err := strconv.Atoi(query.Get("maxResults")); err != nil || asked > size {
		query.Set("maxResults", strconv.Itoa(size))
		r.URL.RawQuery = query.Encode()
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	type problem struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]problem{"error": {status, message}}) // The client may be gone.
}
