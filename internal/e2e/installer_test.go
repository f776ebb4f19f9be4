package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// buildInstaller returns a directory that holds the program examples/installer.
func buildInstaller(t *testing.T) string {
	requireCheckout(t)
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, repository+"/examples/installer").CombinedOutput(); err != nil {
		t.Fatalf("building the installer: %v\n%s", err, out)
	}
	return dir
}

// serveReleases starts the site of the installer guide, and returns its host. The key in
// the guide has not signed the last release.
func serveReleases(t *testing.T, ca *testserver.CA) string {
	site := testserver.NewFileServer(t, nil, testserver.Options{CA: ca})
	var sums []byte
	for version, seed := range map[string]byte{"1.0.0": 0, "1.1.0": 0, "6.6.6": 6} {
		name, archive := "tool-"+version+".tar.gz", releaseOf(t, version)
		key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
		site.Put(name, archive)
		site.Put(name+".sig", ed25519.Sign(key, archive))
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	site.Put("SHA256SUMS", sums)
	return site.Host
}

func releaseOf(t *testing.T, version string) []byte {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	program := []byte("#!/bin/sh\necho tool " + version + "\n")
	headerErr := archive.WriteHeader(&tar.Header{Name: "tool-" + version + "/bin/tool", Mode: 0o755, Size: int64(len(program))})
	_, err := archive.Write(program)
	if err := errors.Join(headerErr, err, archive.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// TestInstallerGuideQuotesTheExample keeps the guide's Go code compiling, by finding
// each piece in examples/installer.
func TestInstallerGuideQuotesTheExample(t *testing.T) {
	t.Parallel()
	requireCheckout(t)
	withoutSpace := func(code string) string { return strings.Join(strings.Fields(code), "") }
	dir := filepath.Join(repository, "examples", "installer")
	example := withoutSpace(readText(t, filepath.Join(dir, "main.go")) + readText(t, filepath.Join(dir, "signature.go")))
	guide := readText(t, filepath.Join(repository, "docs", "guides", "installer.md"))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(guide, -1)
	if len(blocks) == 0 {
		t.Fatal("the guide has no Go code")
	}
	for _, block := range blocks {
		if !strings.Contains(example, withoutSpace(block[1])) {
			t.Errorf("examples/installer does not have this code of the guide:\n%s", block[1])
		}
	}
}
