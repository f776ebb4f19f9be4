package main

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	platform = runtime.GOOS + "_" + runtime.GOARCH
	// registryDir has the registry's answers, as files of the file server.
	registryDir = "registry"
)

// A provider is one that the registry offers, in the namespace hashicorp.
type provider struct {
	name, version string
	zipSum        [sha256.Size]byte
	files         tree
}

func (p provider) address() string { return registry.OpenTofuHost + "/hashicorp/" + p.name }

func (p provider) zipName() string {
	return fmt.Sprintf("terraform-provider-%s_%s_%s.zip", p.name, p.version, platform)
}

// cliConfig leads the default registry's providers to the file server.
func (s *servers) cliConfig() string {
	return fmt.Sprintf("host %q {\n  services = { \"providers.v1\" = %q }\n}\n", registry.OpenTofuHost, s.files.URL+"/"+registryDir+"/")
}

// offerProviders publishes the zip files in dir, or stand-ins if dir is "".
func (s *servers) offerProviders(dir string, scale float64) []provider {
	fmt.Fprintln(s.progress, "preparing providers")
	var providers []provider
	// The versions satisfy the real modules.
	for _, p := range []provider{{name: "aws", version: "6.46.0"}, {name: "cloudinit", version: "2.4.0"}, {name: "null", version: "3.3.0"}} {
		var zipPath string
		if dir == "" {
			zipPath = p.writeStandIn(s.t, scaled(50e6, scale))
		} else {
			zipPath, p.version = findZip(s.t, dir, p.name)
		}
		p.zipSum, p.files = readZip(s.t, zipPath)
		s.publish(p, zipPath)
		providers = append(providers, p)
	}
	return providers
}

func findZip(t testserver.T, dir, name string) (zipPath, version string) {
	pattern := provider{name: name, version: "*"}.zipName()
	found, _ := fs.Glob(os.DirFS(dir), pattern) // The pattern is sound.
	if len(found) != 1 {
		t.Fatalf("%s has %d files named %s, and -providers needs one", dir, len(found), pattern)
	}
	zipPath, err := filepath.Abs(filepath.Join(dir, found[0]))
	must(t, err)
	return zipPath, strings.Split(found[0], "_")[1]
}

// writeStandIn returns a zip file whose program cannot run, which init never asks of it.
func (p provider) writeStandIn(t testserver.T, size int) string {
	file, err := os.Create(filepath.Join(t.TempDir(), p.zipName()))
	must(t, err)
	defer file.Close()
	packed := zip.NewWriter(file)
	header := &zip.FileHeader{Name: fmt.Sprintf("terraform-provider-%s_v%s", p.name, p.version), Method: zip.Deflate}
	header.SetMode(0o755)
	program, err := packed.CreateHeader(header)
	must(t, err)
	_, err = program.Write(newProse(p.name).module(size))
	must(t, err)
	must(t, packed.Close())
	return file.Name()
}

// readZip returns the sum of a zip file, and its files.
func readZip(t testserver.T, zipPath string) ([sha256.Size]byte, tree) {
	file, err := os.Open(zipPath)
	must(t, err)
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	must(t, err)
	packed, err := zip.NewReader(file, size)
	must(t, err)
	files := tree{}
	for _, entry := range packed.File {
		if info := entry.FileInfo(); !info.IsDir() {
			files[entry.Name], err = readEntry(packed, entry.Name, fs.FileInfoToDirEntry(info))
			must(t, err)
		}
	}
	return [sha256.Size]byte(hash.Sum(nil)), files
}

// publish writes what a registry says of a provider. It has no signing key, which OpenTofu
// accepts of its default registry. The signature is still asked for, as it would be.
func (s *servers) publish(p provider, zipPath string) {
	dir := path.Join(registryDir, "hashicorp", p.name)
	base := s.files.URL + "/" + dir + "/"
	testserver.Files{
		"versions": fmt.Sprintf(`{"versions": [{"version": %q, "protocols": ["5.0"], "platforms": [{"os": %q, "arch": %q}]}]}`,
			p.version, runtime.GOOS, runtime.GOARCH),
		path.Join(p.version, "download", runtime.GOOS, runtime.GOARCH): fmt.Sprintf(`{
			"protocols": ["5.0"], "os": %q, "arch": %q, "filename": %q, "download_url": %q, "shasum": "%x",
			"shasums_url": %q, "shasums_signature_url": %q, "signing_keys": {"gpg_public_keys": []}}`,
			runtime.GOOS, runtime.GOARCH, p.zipName(), base+p.zipName(), p.zipSum, base+"SHA256SUMS", base+"SHA256SUMS.sig"),
		"SHA256SUMS":     fmt.Sprintf("%x  %s\n", p.zipSum, p.zipName()),
		"SHA256SUMS.sig": "",
	}.Write(s.t, filepath.Join(s.dir, dir))
	must(s.t, os.Symlink(zipPath, filepath.Join(s.dir, dir, p.zipName())))
}

// providerFiles returns what a root has in order to require and lock the providers.
func providerFiles(providers []provider) testserver.Files {
	var required, locked strings.Builder
	for _, p := range providers {
		listing := sha256.New()
		for _, name := range slices.Sorted(maps.Keys(p.files)) {
			fmt.Fprintf(listing, "%x  %s\n", p.files[name].sum, name)
		}
		fmt.Fprintf(&required, "    %s = { source = \"hashicorp/%[1]s\" }\n", p.name)
		fmt.Fprintf(&locked, "provider %q {\n  version = %q\n  hashes = [\n    \"h1:%s\",\n    \"zh:%x\",\n  ]\n}\n",
			p.address(), p.version, base64.StdEncoding.EncodeToString(listing.Sum(nil)), p.zipSum)
	}
	return testserver.Files{
		"versions.tf":         "terraform {\n  required_providers {\n" + required.String() + "  }\n}\n",
		".terraform.lock.hcl": locked.String(),
	}
}

// verifyProviders checks the files that init has left in each root for OpenTofu to run. It
// reads a file once, however many links lead to it.
func verifyProviders(roots []string, providers []provider) error {
	for _, p := range providers {
		for name, want := range p.files {
			var checked []fs.FileInfo
			for _, root := range roots {
				dir := os.DirFS(filepath.Join(root, ".terraform", "providers", p.address(), p.version, platform))
				info, err := fs.Stat(dir, name)
				if err != nil {
					return fmt.Errorf("%s: %w", filepath.Base(root), err)
				}
				if slices.ContainsFunc(checked, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
					continue
				}
				if got, err := readEntry(dir, name, fs.FileInfoToDirEntry(info)); err != nil {
					return fmt.Errorf("%s: %w", filepath.Base(root), err)
				} else if got.sum != want.sum || want.kind == executable && got.kind != executable {
					return fmt.Errorf("%s: %s differs, or cannot be run", filepath.Base(root), name)
				}
				checked = append(checked, info)
			}
		}
	}
	return nil
}
