// Package testprovider is a provider registry on loopback, for tests. It is a network mirror
// of the same packages too. It signs nothing, so the tools can download from the mirror, and
// only modfetch from the registry.
package testprovider

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// Host is a name for the registry that only a host block, or a proxy, can lead to.
const Host = "registry.example.test"

// Platform is that of the test.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// Signature is in the query of every location that the registry names, as a secret would be.
const Signature = "s3cr3t-signature"

// A Package is one version of a provider for one platform.
type Package struct {
	// Address is HOST/NAMESPACE/TYPE, and Platform is OS_ARCH.
	Address, Version, Platform string
	Zip                        []byte
	// H1 and ZH are its hashes, as a lock file has them.
	H1, ZH string
}

// NewPackage returns a package with the given files. Without any, it has a licence, and a
// program that cannot run but differs from every other.
func NewPackage(t testserver.T, address, version, platform string, files map[string]string) Package {
	t.Helper()
	if files == nil {
		program := "terraform-provider-" + filepath.Base(address) + "_v" + version
		files = map[string]string{program: address + " " + version + " " + platform, "LICENSE.txt": "none"}
	}
	names := slices.Sorted(maps.Keys(files))
	var packed bytes.Buffer
	entries := zip.NewWriter(&packed)
	entries.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	for _, name := range names {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(0o755)
		content, err := entries.CreateHeader(header)
		check(t, err)
		_, err = io.WriteString(content, files[name])
		check(t, err)
	}
	check(t, entries.Close())
	h1, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(files[name])), nil })
	check(t, err)
	return Package{address, version, platform, packed.Bytes(), h1, fmt.Sprintf("zh:%x", sha256.Sum256(packed.Bytes()))}
}

// RealProgram returns the path and version of a real provider of the hashicorp namespace,
// such as "archive", that conda has installed beside tofu. The path is "" if there is none.
func RealProgram(name string) (path, version string) {
	tofu, _ := exec.LookPath("tofu")
	found, _ := filepath.Glob(filepath.Join(filepath.Dir(tofu), "..", "plugins", "*", "hashicorp", name, "*", Platform, "terraform-provider-*"))
	if len(found) == 0 {
		return "", ""
	}
	return found[0], filepath.Base(filepath.Dir(filepath.Dir(found[0])))
}

// PackProgram returns a package for this platform with one file, such as a [RealProgram].
func PackProgram(t testserver.T, address, version, path string) Package {
	t.Helper()
	program, err := os.ReadFile(path)
	check(t, err)
	return NewPackage(t, address, version, Platform, map[string]string{filepath.Base(path): string(program)})
}

// ZipName is the package's name in the packed layout.
func (p Package) ZipName() string {
	return fmt.Sprintf("terraform-provider-%s_%s_%s.zip", filepath.Base(p.Address), p.Version, p.Platform)
}

// Lock returns the package's block of a lock file, as the tools write it. The default
// hashes are its own two.
func (p Package) Lock(hashes ...string) string {
	if len(hashes) == 0 {
		hashes = []string{p.H1, p.ZH}
	}
	text := fmt.Sprintf("provider %q {\n  version = %q\n  hashes = [\n", p.Address, p.Version)
	for _, hash := range slices.Sorted(slices.Values(hashes)) {
		text += fmt.Sprintf("    %q,\n", hash)
	}
	return text + "  ]\n}\n"
}

// Options say how a registry behaves.
type Options struct {
	// Token is demanded of every request to the API and the mirror, but not for zip files.
	Token string
	// ListsPlatforms adds the hashes of all platforms to an answer, as OpenTofu's registry does.
	ListsPlatforms bool
	// CA makes it speak TLS, which discovery and a network mirror need.
	CA *testserver.CA
}

// A Registry is a running registry. Zip files are below /zips/, and the network mirror is
// at /mirror/. As a registry it ignores the host in a package's address.
type Registry struct {
	*testserver.Server
	options Options

	mu       sync.Mutex
	packages []Package
}

// New starts a registry that has the given packages.
func New(t testserver.T, options Options, packages ...Package) *Registry {
	t.Helper()
	r := &Registry{options: options, packages: packages}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, map[string]string{"providers.v1": "/v1/providers/"})
	})
	mux.HandleFunc("GET /v1/providers/{namespace}/{type}/{version}/download/{os}/{arch}", r.withToken(r.serveLocation))
	mux.HandleFunc("GET /v1/providers/{namespace}/{type}/versions", r.withToken(r.serveVersions))
	mux.HandleFunc("GET /mirror/{host}/{namespace}/{type}/{file}", r.withToken(r.serveMirror))
	mux.HandleFunc("GET /zips/{namespace}/{type}/{file}", r.serveZip)
	r.Server = testserver.NewServer(t, mux, testserver.Options{CA: options.CA})
	return r
}

// Add publishes a package, in the place of one with the same name.
func (r *Registry) Add(p Package) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isSame := func(other Package) bool { return other.Address == p.Address && other.ZipName() == p.ZipName() }
	r.packages = append(slices.DeleteFunc(r.packages, isSame), p)
}

// Downloads counts the requests for zip files.
func (r *Registry) Downloads() int {
	return len(slices.DeleteFunc(r.Requests(), func(req testserver.Request) bool { return !strings.HasPrefix(req.URI, "/zips/") }))
}

// CLIConfig returns a CLI configuration that leads the given hosts, or else [Host], here.
func (r *Registry) CLIConfig(hosts ...string) string {
	if len(hosts) == 0 {
		hosts = []string{Host}
	}
	var text strings.Builder
	for _, host := range hosts {
		fmt.Fprintf(&text, "host %q {\n  services = {\n    \"providers.v1\" = %q\n  }\n}\n", host, r.URL+"/v1/providers/")
		if r.options.Token != "" {
			fmt.Fprintf(&text, "credentials %q {\n  token = %q\n}\n", host, r.options.Token)
		}
	}
	return text.String()
}

func (r *Registry) withToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if r.options.Token != "" && req.Header.Get("Authorization") != "Bearer "+r.options.Token {
			http.Error(w, "a token is needed", http.StatusUnauthorized)
			return
		}
		next(w, req)
	}
}

func providerOf(req *http.Request) string {
	return req.PathValue("namespace") + "/" + req.PathValue("type")
}

// packagesOf returns the packages of the provider that req names.
func (r *Registry) packagesOf(req *http.Request) []Package {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.packages), func(p Package) bool { return !strings.HasSuffix(p.Address, "/"+providerOf(req)) })
}

type listing struct {
	URL    string   `json:"url"`
	Hashes []string `json:"hashes"`
}

// platformsOf lists the packages of one version, by their platforms.
func (r *Registry) platformsOf(req *http.Request, version string) map[string]listing {
	platforms := map[string]listing{}
	for _, p := range r.packagesOf(req) {
		if p.Version == version {
			platforms[p.Platform] = listing{"/zips/" + providerOf(req) + "/" + p.ZipName() + "?signature=" + Signature, []string{p.H1, p.ZH}}
		}
	}
	return platforms
}

func (r *Registry) serveVersions(w http.ResponseWriter, req *http.Request) {
	var versions []map[string]string
	for _, p := range r.packagesOf(req) {
		versions = append(versions, map[string]string{"version": p.Version})
	}
	writeJSON(w, map[string][]map[string]string{"versions": versions})
}

func (r *Registry) serveLocation(w http.ResponseWriter, req *http.Request) {
	platforms := r.platformsOf(req, req.PathValue("version"))
	listed, found := platforms[req.PathValue("os")+"_"+req.PathValue("arch")]
	if !found {
		http.NotFound(w, req)
		return
	}
	if !r.options.ListsPlatforms {
		platforms = nil
	}
	writeJSON(w, struct {
		URL      string             `json:"download_url"`
		SHA256   string             `json:"shasum"`
		Packages map[string]listing `json:"packages,omitempty"`
	}{listed.URL, strings.TrimPrefix(listed.Hashes[1], "zh:"), platforms})
}

func (r *Registry) serveMirror(w http.ResponseWriter, req *http.Request) {
	versions := map[string]struct{}{}
	for _, p := range r.packagesOf(req) {
		versions[p.Version] = struct{}{}
	}
	name := strings.TrimSuffix(req.PathValue("file"), ".json")
	switch platforms := r.platformsOf(req, name); {
	case name == "index" && len(versions) > 0:
		writeJSON(w, map[string]map[string]struct{}{"versions": versions})
	case len(platforms) > 0:
		writeJSON(w, map[string]map[string]listing{"archives": platforms})
	default:
		http.NotFound(w, req)
	}
}

func (r *Registry) serveZip(w http.ResponseWriter, req *http.Request) {
	for _, p := range r.packagesOf(req) {
		if p.ZipName() == req.PathValue("file") {
			http.ServeContent(w, req, p.ZipName(), time.Time{}, bytes.NewReader(p.Zip))
			return
		}
	}
	http.NotFound(w, req)
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // A client that hung up reports that itself.
}

func check(t testserver.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
