// Package testregistry is a module registry on loopback, for tests. Terraform,
// OpenTofu and modfetch can all use it, through the host blocks of
// [Registry.CLIConfig] or, with TLS, through discovery.
package testregistry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// Host is a name for the registry that only a host block can lead to.
const Host = "registry.example.test"

// Options say how a registry behaves.
type Options struct {
	// Token is demanded of every request to the API, but not for archives.
	Token string
	// JSON puts locations in the body, as OpenTofu's registry does, instead of
	// the X-Terraform-Get header.
	JSON bool
	// TLS serves HTTPS, with a certificate that nothing trusts.
	TLS bool
}

// A Request is one that the registry has seen.
type Request struct {
	Path          string
	Authorization string
}

// A Registry is a running registry. It stops with its test, or with Close.
type Registry struct {
	*httptest.Server
	options Options

	mu        sync.Mutex
	locations map[string]map[string]string // by module, then version
	archives  map[string][]byte
	requests  []Request
}

// New starts an empty registry.
func New(t testing.TB, options Options) *Registry {
	t.Helper()
	r := &Registry{options: options, locations: map[string]map[string]string{}, archives: map[string][]byte{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, map[string]string{"modules.v1": "/v1/modules/"})
	})
	mux.HandleFunc("GET /v1/modules/{namespace}/{name}/{system}/versions", r.serveVersions)
	mux.HandleFunc("GET /v1/modules/{namespace}/{name}/{system}/{version}/download", r.serveLocation)
	mux.HandleFunc("GET /archives/", r.serveArchive)
	r.Server = testserver.NewUnstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests = append(r.requests, Request{req.URL.Path, req.Header.Get("Authorization")})
		mux.ServeHTTP(w, req)
	}))
	if options.TLS {
		r.StartTLS()
	} else {
		r.Start()
	}
	t.Cleanup(r.Close)
	return r
}

// Add publishes a version of module, which is NAMESPACE/NAME/SYSTEM, as kept at
// location.
func (r *Registry) Add(module, version, location string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.locations[module] == nil {
		r.locations[module] = map[string]string{}
	}
	r.locations[module][version] = location
}

// AddFiles publishes a version that the registry serves itself, as an archive
// at a relative location.
func (r *Registry) AddFiles(t testing.TB, module, version string, files map[string]string) {
	t.Helper()
	archive, err := pack(files)
	if err != nil {
		t.Fatal(err)
	}
	path := "/archives/" + module + "/" + version + ".tar.gz"
	r.Add(module, version, path)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.archives[path] = archive
}

// Requests returns what the registry has been asked so far.
func (r *Registry) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// CLIConfig returns a CLI configuration that leads [Host] and the public
// registries of both tools here, with the token if there is one.
func (r *Registry) CLIConfig() string {
	var text strings.Builder
	for _, host := range []string{Host, "registry.terraform.io", "registry.opentofu.org"} {
		fmt.Fprintf(&text, "host %q {\n  services = {\n    \"modules.v1\" = %q\n  }\n}\n", host, r.URL+"/v1/modules/")
		if r.options.Token != "" {
			fmt.Fprintf(&text, "credentials %q {\n  token = %q\n}\n", host, r.options.Token)
		}
	}
	return text.String()
}

// ConfigFile writes CLIConfig to a new file, for TF_CLI_CONFIG_FILE.
func (r *Registry) ConfigFile(t testing.TB) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "cli.tfrc")
	if err := os.WriteFile(name, []byte(r.CLIConfig()), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// module returns the versions of the module that req names. If it returns nil,
// it has answered.
func (r *Registry) module(w http.ResponseWriter, req *http.Request) map[string]string {
	if r.options.Token != "" && req.Header.Get("Authorization") != "Bearer "+r.options.Token {
		http.Error(w, "a token is needed", http.StatusUnauthorized)
		return nil
	}
	versions := r.locations[req.PathValue("namespace")+"/"+req.PathValue("name")+"/"+req.PathValue("system")]
	if versions == nil {
		http.NotFound(w, req)
	}
	return versions
}

func (r *Registry) serveVersions(w http.ResponseWriter, req *http.Request) {
	versions := r.module(w, req)
	if versions == nil {
		return
	}
	var list []map[string]string
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		list = append(list, map[string]string{"version": version})
	}
	type module = map[string][]map[string]string
	writeJSON(w, map[string][]module{"modules": {{"versions": list}}})
}

func (r *Registry) serveLocation(w http.ResponseWriter, req *http.Request) {
	versions := r.module(w, req)
	if versions == nil {
		return
	}
	switch location, ok := versions[req.PathValue("version")]; {
	case !ok:
		http.NotFound(w, req)
	case r.options.JSON:
		writeJSON(w, map[string]string{"location": location})
	default:
		w.Header().Set("X-Terraform-Get", location)
		w.WriteHeader(http.StatusNoContent)
	}
}

func (r *Registry) serveArchive(w http.ResponseWriter, req *http.Request) {
	archive, ok := r.archives[req.URL.Path]
	if !ok {
		http.NotFound(w, req)
		return
	}
	_, _ = w.Write(archive) // A client that hung up reports that itself.
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // A client that hung up reports that itself.
}

func pack(files map[string]string) ([]byte, error) {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := entries.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := entries.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	if err := entries.Close(); err != nil {
		return nil, err
	}
	if err := compressed.Close(); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}
