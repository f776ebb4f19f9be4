// Package tests3 runs gofakes3 on loopback, with one bucket.
//
// The fake itself obeys If-Match and If-None-Match on writes, in one step with the
// write. On top of it, this package adds what AWS does and the fake does not:
// permissions, and 404 for If-Match on a missing key. It checks no signature.
package tests3

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	// Bucket is the name of the bucket.
	Bucket = "bucket"
	// Reader is the id of an access key that may not write, and Stranger of one that may
	// not read either. Any other may do both.
	Reader, Stranger = "reader", "stranger"
)

// Options configure a [Server].
type Options struct {
	// DenyList answers 403 for a missing key, as AWS does without s3:ListBucket.
	DenyList bool
	// Wrap, if set, stands before the permissions and the fake.
	Wrap func(http.Handler) http.Handler
}

// A Server is an S3 service in memory.
type Server struct {
	*testserver.Server

	backend *s3mem.Backend
	t       testserver.T
}

// New starts a server with an empty bucket, until t ends.
func New(t testserver.T, opts Options) *Server {
	t.Helper()
	s := &Server{backend: s3mem.New(), t: t}
	if err := s.backend.CreateBucket(Bucket); err != nil {
		t.Fatalf("tests3: %v", err)
	}
	handler := s.guard(gofakes3.New(s.backend).Server(), opts)
	if opts.Wrap != nil {
		handler = opts.Wrap(handler)
	}
	s.Server = testserver.NewServer(t, handler, testserver.Options{})
	return s
}

// Address returns the address of a prefix, with an access key whose secret is "s3cret".
func (s *Server) Address(prefix, keyID string) string {
	return "s3::" + s.URL + "/" + Bucket + "/" + prefix + "?aws_access_key_id=" + keyID + "&aws_access_key_secret=s3cret"
}

// Put adds or replaces an object.
func (s *Server) Put(key, content string) {
	s.t.Helper()
	if _, err := s.backend.PutObject(Bucket, key, map[string]string{}, strings.NewReader(content), int64(len(content)), nil); err != nil {
		s.t.Fatalf("tests3: %v", err)
	}
}

// Delete removes an object.
func (s *Server) Delete(key string) {
	s.t.Helper()
	if _, err := s.backend.DeleteObject(Bucket, key); err != nil {
		s.t.Fatalf("tests3: %v", err)
	}
}

// Files returns the objects whose keys start with prefix, by the rest of their keys.
func (s *Server) Files(prefix string) testserver.Files {
	s.t.Helper()
	list, err := s.backend.ListBucket(Bucket, &gofakes3.Prefix{HasPrefix: true, Prefix: prefix}, gofakes3.ListBucketPage{})
	if err != nil {
		s.t.Fatalf("tests3: %v", err)
	}
	files := testserver.Files{}
	for _, item := range list.Contents {
		object, err := s.backend.GetObject(Bucket, item.Key, nil)
		if err != nil {
			s.t.Fatalf("tests3: %v", err)
		}
		content, _ := io.ReadAll(object.Contents) // It is in memory.
		files[strings.TrimPrefix(item.Key, prefix)] = string(content)
	}
	return files
}

func (s *Server) guard(next http.Handler, opts Options) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signedBy := func(keyID string) bool {
			return strings.Contains(r.Header.Get("Authorization"), "Credential="+keyID+"/")
		}
		writing := r.Method != http.MethodGet && r.Method != http.MethodHead
		_, err := s.backend.HeadObject(Bucket, strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/"))
		missing := err != nil
		switch {
		case signedBy(Stranger), writing && signedBy(Reader), !writing && missing && opts.DenyList:
			Refuse(w, http.StatusForbidden, "AccessDenied")
		case writing && missing && r.Header.Get("If-Match") != "":
			Refuse(w, http.StatusNotFound, "NoSuchKey")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Refuse answers with an error in S3's form.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}
