package oci_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/getter/oci"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestConformance(t *testing.T) {
	srv := serve(t, nil)
	srv.SetAuth("me", "a-password")
	gettertest.Run(t, gettertest.Suite{
		New:     func() getter.Getter { return oci.New(oci.Options{}) },
		Address: func(name string) string { return "oci://me:a-password@" + srv.Host + "/org/modules?tag=" + name },
		Publish: func(t testing.TB, name string, content files) { srv.push(t, "org/modules", name, content) },
		Links:   true, Executables: true, OldVersions: true,
	})
}

func TestTagsAndDigests(t *testing.T) {
	srv := serve(t, nil)
	want := srv.push(t, "vpc", "latest", module())
	srv.push(t, "vpc", "v2", files{"other.tf": {}})
	for _, rest := range []string{"vpc", "vpc?tag=latest", "vpc?digest=" + want.String()} {
		srv.Reset()
		if got := expectModule(t, srv.address(rest)); string(got.Pin) != want.String() || len(srv.Requests()) != 2 {
			t.Errorf("%s: the pin is %s after %d requests, want %s after 2", rest, got.Pin, len(srv.Requests()), want)
		}
	}
	expectError(t, srv.address("vpc?tag=v3"), getter.ErrNotFound, `no tag "v3"`, "are: v2, latest")
	expectError(t, srv.address("vcp"), getter.ErrNotFound, `no repository "vcp"`)
	expectError(t, srv.address("vpc?digest="+digest.FromString("x").String()), getter.ErrNotFound, "no manifest sha256:")
}

func TestInvalidAddresses(t *testing.T) {
	srv, sum := serve(t, nil), digest.FromString("x").String()
	for rest, want := range map[string]string{
		"vpc:v1":                   "vpc?tag=v1",
		"vpc@" + sum:               "vpc?digest=" + sum,
		"VPC":                      "lower-case",
		"vpc?tag=v1&digest=" + sum: "both",
		"vpc?ref=v1":               `no parameter "ref"`,
		"vpc?archive=zip":          `no parameter "archive"`,
		"vpc?tag=":                 "exactly one value",
		"vpc?tag=../../x":          "not a tag",
		"vpc?tag=" + sum:           "not a tag",
		"vpc?digest=sha256:abc":    "not a digest",
		"vpc?digest=md5:" + strings.Repeat("0", 32): "not a digest",
	} {
		expectError(t, srv.address(rest), getter.ErrInvalid, want)
	}
	if len(srv.Requests()) != 0 {
		t.Errorf("invalid addresses cost %d requests", len(srv.Requests()))
	}
}

// An artifact is a module package with one edit, and the error that it earns.
type artifact struct {
	tag, refusal string
	edit         func(*ocispec.Manifest)
}

func artifacts() []artifact {
	return []artifact{
		{"plain", "", func(*ocispec.Manifest) {}},
		{"extra-layer", "", func(m *ocispec.Manifest) { m.Layers = append([]ocispec.Descriptor{m.Config}, m.Layers...) }},
		{"image", "no artifact type", func(m *ocispec.Manifest) { m.ArtifactType = "" }},
		{"provider", "opentofu.provider", func(m *ocispec.Manifest) { m.ArtifactType = "application/vnd.opentofu.provider-target" }},
		{"index", "an index", func(m *ocispec.Manifest) { m.MediaType = ocispec.MediaTypeImageIndex }},
		{"docker", "media type", func(m *ocispec.Manifest) { m.MediaType = "application/vnd.docker.distribution.manifest.v2+json" }},
		{"tar", "0 layers", func(m *ocispec.Manifest) { m.Layers[0].MediaType = ocispec.MediaTypeImageLayerGzip }},
		{"two-zips", "2 layers", func(m *ocispec.Manifest) { m.Layers = append(m.Layers, m.Layers[0]) }},
		{"bad-digest", "no valid digest", func(m *ocispec.Manifest) { m.Layers[0].Digest = "sha256:abc" }},
	}
}

func TestArtifacts(t *testing.T) {
	srv := serve(t, nil)
	for _, a := range artifacts() {
		srv.push(t, "vpc", a.tag, module(), a.edit)
		if address := srv.address("vpc?tag=" + a.tag); a.refusal == "" {
			expectModule(t, address)
		} else {
			expectError(t, address, getter.ErrInvalid, a.refusal, "oras push")
		}
	}
}

func TestOpenTofuTakesTheSameArtifacts(t *testing.T) {
	testserver.Require(t, "tofu")
	srv := serve(t, nil)
	for _, a := range artifacts() {
		srv.push(t, "vpc", a.tag, module(), a.edit)
		cmd := exec.CommandContext(t.Context(), "tofu", "get", "-no-color")
		cmd.Dir = testserver.Files{"main.tf": fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", srv.address("vpc?tag="+a.tag))}.Write(t, t.TempDir())
		out, err := cmd.CombinedOutput()
		got, _ := os.ReadFile(filepath.Join(cmd.Dir, ".terraform", "modules", "m", "main.tf"))
		if installed := err == nil && string(got) == module()["main.tf"].Content; installed != (a.refusal == "") {
			t.Errorf("%s: tofu installed it: %t\n%s", a.tag, installed, out)
		}
	}
}

func TestAlteredContent(t *testing.T) {
	var alter func(path string, header http.Header, body []byte) []byte
	srv := serve(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		_, _ = w.Write(alter(r.URL.Path, w.Header(), answer.Body.Bytes()))
	})
	byDigest := "vpc?digest=" + srv.push(t, "vpc", "latest", module()).String()
	forged := zipped(t, files{"main.tf": {Content: "# a forged\n"}}) // A sound zip file of the same length.

	for _, keepHeader := range []bool{true, false} {
		alter = func(_ string, header http.Header, body []byte) []byte {
			if !keepHeader {
				header.Del("Docker-Content-Digest")
			}
			return bytes.Replace(body, []byte(`"schemaVersion":2`), []byte(`"schemaVersion":3`), 1)
		}
		expectError(t, srv.address(byDigest), getter.ErrIntegrity, "the manifest that the registry sent")
	}
	for _, layer := range [][]byte{forged, forged[:len(forged)-1], append(bytes.Clone(forged), 0)} {
		for _, chunked := range []bool{true, false} {
			alter = func(path string, header http.Header, body []byte) []byte {
				if !strings.Contains(path, "/blobs/") {
					return body
				}
				if header.Del("Content-Length"); chunked {
					header.Set("Transfer-Encoding", "chunked")
				}
				return layer
			}
			expectError(t, srv.address("vpc"), getter.ErrIntegrity, "the layer that the registry sent")
		}
	}
}

func TestSizeLimits(t *testing.T) {
	srv := serve(t, nil)
	srv.push(t, "vpc", "manifest", module(), func(m *ocispec.Manifest) { m.Annotations = map[string]string{"a": strings.Repeat("x", 4<<20)} })
	srv.push(t, "vpc", "layer", module(), func(m *ocispec.Manifest) { m.Layers[0].Size = 1 << 40 })
	expectError(t, srv.address("vpc?tag=manifest"), getter.ErrLimit, "4 MiB")
	if expectError(t, srv.address("vpc?tag=layer"), getter.ErrLimit, "Limits.MaxSize"); len(srv.Requests()) != 2 {
		t.Errorf("%d requests, want one for each manifest", len(srv.Requests()))
	}
}

func TestTransientFailures(t *testing.T) {
	srv := serve(t, nil)
	srv.push(t, "vpc", "latest", module())
	for _, test := range []struct {
		fault testserver.Fault
		wait  time.Duration
	}{
		{testserver.Fault{Status: 429, Header: http.Header{"Retry-After": {"7"}}}, 7 * time.Second},
		{testserver.Fault{Match: "/blobs/", Status: 503}, 0},
		{testserver.Fault{Match: "/manifests/", Reset: true, After: 10}, 0},
		{testserver.Fault{Match: "/blobs/", Reset: true, After: 10}, 0},
		{testserver.Fault{Match: "/blobs/", Stall: true, After: 10}, 0},
	} {
		srv.Reset()
		srv.Inject(test.fault)
		env := gettertest.NewEnv(t)
		if test.fault.Stall {
			env.StallTimeout = 300 * time.Millisecond
		}
		_, err := gettertest.Get(t, oci.New(oci.Options{}), gettertest.Request{Address: srv.address("vpc"), Env: &env})
		if failure, ok := errors.AsType[*getter.TransientError](err); !ok || failure.RetryAfter != test.wait || len(srv.Requests()) > 2 {
			t.Errorf("%+v: got %v after %d requests", test.fault, err, len(srv.Requests()))
		}
	}
}

func TestTLS(t *testing.T) {
	srv := serve(t, nil)
	srv.push(t, "vpc", "latest", module())
	t.Setenv("SSL_CERT_FILE", testserver.NewCA(t).File)
	expectError(t, srv.address("vpc"), nil, "certificate", "SSL_CERT_FILE")

	env := gettertest.NewEnv(t)
	env.Insecure = true
	if got, err := gettertest.Get(t, oci.New(oci.Options{}), gettertest.Request{Address: srv.address("vpc"), Env: &env}); !maps.Equal(got.Files, module()) {
		t.Errorf("with Insecure: got %v, %v", got.Files, err)
	}

	plain := testserver.NewServer(t, srv.store, testserver.Options{})
	expectError(t, "oci://"+plain.Host+"/vpc", getter.ErrInvalid, "oci::"+plain.URL+"/vpc")
	expectModule(t, "oci::"+plain.URL+"/vpc")
}

// Registries hand layers over to a store, under a signed URL.
func TestRedirectedLayer(t *testing.T) {
	var store *testserver.Server
	srv := serve(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			http.Redirect(w, r, store.URL+r.URL.Path+"?signature=top-secret", http.StatusTemporaryRedirect)
			return
		}
		next.ServeHTTP(w, r)
	})
	store = testserver.NewServer(t, srv.store, testserver.Options{})
	srv.push(t, "vpc", "latest", module())
	srv.SetAuth("me", "a-password")
	address := "oci://me:a-password@" + srv.Host + "/vpc"
	if expectModule(t, address); store.Requests()[0].Header.Get("Authorization") != "" {
		t.Error("the credentials followed the redirect")
	}
	for _, fault := range []testserver.Fault{{Status: 403}, {Status: 400}, {Status: 200}, {Reset: true}} {
		store.Reset()
		store.Inject(fault)
		if _, err := get(t, address); err == nil || strings.Contains(fmt.Sprint(err, getter.Hints(err)), "top-secret") {
			t.Errorf("%+v: got %v", fault, err)
		}
	}
}
