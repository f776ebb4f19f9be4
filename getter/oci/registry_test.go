package oci_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

type files = gettertest.Files

func module() files { return files{"main.tf": {Content: "# a module\n"}} }

// A server is go-containerregistry's registry, behind TLS that the environment
// trusts.
type server struct {
	*testserver.Server
	store http.Handler
}

// serve starts a registry. wrap, which may be nil, stands in front of it.
func serve(t *testing.T, wrap func(w http.ResponseWriter, r *http.Request, next http.Handler)) *server {
	ca := testserver.NewCA(t)
	t.Setenv("SSL_CERT_FILE", ca.File)
	s := &server{store: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	handler := s.store
	if wrap != nil {
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { wrap(w, r, s.store) })
	}
	s.Server = testserver.NewServer(t, handler, testserver.Options{CA: ca})
	return s
}

func (s *server) address(rest string) string { return "oci://" + s.Host + "/" + rest }

func (s *server) upload(t testing.TB, method, path, mediaType string, data []byte) {
	t.Helper()
	req, answer := httptest.NewRequest(method, path, bytes.NewReader(data)), httptest.NewRecorder()
	req.Header.Set("Content-Type", mediaType)
	if s.store.ServeHTTP(answer, req); answer.Code != http.StatusCreated {
		t.Fatalf("%s %s: %d %s", method, path, answer.Code, answer.Body)
	}
}

func (s *server) blob(t testing.TB, repo, mediaType string, data []byte) ocispec.Descriptor {
	desc := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	s.upload(t, http.MethodPost, "/v2/"+repo+"/blobs/uploads/?digest="+desc.Digest.String(), "application/octet-stream", data)
	return desc
}

// push publishes a module package, after edits to its manifest.
func (s *server) push(t testing.TB, repo, tag string, content files, edits ...func(*ocispec.Manifest)) digest.Digest {
	m := ocispec.Manifest{
		MediaType:    ocispec.MediaTypeImageManifest,
		ArtifactType: "application/vnd.opentofu.modulepkg",
		Config:       s.blob(t, repo, ocispec.MediaTypeEmptyJSON, []byte("{}")),
		Layers:       []ocispec.Descriptor{s.blob(t, repo, "archive/zip", zipped(t, content))},
	}
	m.SchemaVersion = 2
	for _, edit := range edits {
		edit(&m)
	}
	data, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	s.upload(t, http.MethodPut, "/v2/"+repo+"/manifests/"+tag, m.MediaType, data)
	return digest.FromBytes(data)
}

func zipped(t testing.TB, content files) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, file := range content {
		header := &zip.FileHeader{Name: name}
		switch {
		case file.Link != "":
			header.SetMode(os.ModeSymlink | 0o777)
		case file.Executable:
			header.SetMode(0o755)
		default:
			header.SetMode(0o644)
		}
		entry, err := w.CreateHeader(header)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(entry, file.Content+file.Link)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func get(t *testing.T, address string) (gettertest.Result, error) {
	t.Helper()
	return gettertest.Get(t, oci.New(oci.Options{}), gettertest.Request{Address: address})
}

func expectModule(t *testing.T, address string) gettertest.Result {
	t.Helper()
	got, err := get(t, address)
	if err != nil || !maps.Equal(got.Files, module()) {
		t.Fatalf("%s: got %v, %v", address, got.Files, err)
	}
	return got
}

// expectError looks for each of words in the error's text and hints, and returns
// those.
func expectError(t *testing.T, address string, kind error, words ...string) string {
	t.Helper()
	_, err := get(t, address)
	if _, transient := errors.AsType[*getter.TransientError](err); err == nil || transient || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("%s: got the error %v, want a lasting one of the kind %v", address, err, kind)
	}
	text := fmt.Sprint(err, getter.Hints(err))
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%s: %q is not in %s", address, word, text)
		}
	}
	return text
}
