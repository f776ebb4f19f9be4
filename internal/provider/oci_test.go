package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestReadsOCIMirror(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	upload := func(method, path, mediaType string, data []byte) ocispec.Descriptor {
		desc := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
		req, answer := httptest.NewRequest(method, "/v2/mirror/acme-demo/"+path+"?digest="+desc.Digest.String(), bytes.NewReader(data)), httptest.NewRecorder()
		req.Header.Set("Content-Type", mediaType)
		if store.ServeHTTP(answer, req); answer.Code != http.StatusCreated {
			t.Fatalf("%s: %s", path, answer.Body)
		}
		return desc
	}
	manifest, err := json.Marshal(ocispec.Manifest{Layers: []ocispec.Descriptor{upload(http.MethodPost, "blobs/uploads/", "archive/zip", w.pkg.Zip)}})
	w.must(err)
	target := upload(http.MethodPut, "manifests/target", ocispec.MediaTypeImageManifest, manifest)
	target.ArtifactType, target.Platform = "application/vnd.opentofu.provider-target", &ocispec.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH}
	index, err := json.Marshal(ocispec.Index{Manifests: []ocispec.Descriptor{target}})
	w.must(err)
	upload(http.MethodPut, "manifests/1.0.0", ocispec.MediaTypeImageIndex, index)

	ca := testserver.NewCA(t)
	t.Setenv("SSL_CERT_FILE", ca.File)
	server := testserver.NewServer(t, store, testserver.Options{CA: ca})
	w.configure("provider_installation {\n  oci_mirror {\n    repository_template = \"" + server.Host + "/mirror/${namespace}-${type}\"\n  }\n}\n")
	w.options.Getters = map[string]getter.Getter{"oci": oci.New(oci.Options{})}
	var last modfetch.Event
	w.options.OnEvent = func(e modfetch.Event) { last = e }
	w.unpacked(modfetch.FromMirror)
	if last.Total != int64(len(w.pkg.Zip)) {
		t.Errorf("the last event for %d bytes is %+v", len(w.pkg.Zip), last)
	}

	other := testprovider.NewPackage(t, demo, "1.0.0", "plan9_arm", nil)
	if _, err := w.begin().Zip(t.Context(), w.request(other)); !errors.Is(err, getter.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
