package provider

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const demo = testprovider.Host + "/acme/demo"

// A world is a registry, a CLI configuration that leads to it, and a cache.
type world struct {
	*testing.T
	registry *testprovider.Registry
	options  modfetch.Options
	// pkg is in the registry.
	pkg testprovider.Package
}

func newWorld(t *testing.T, options testprovider.Options) *world {
	t.Helper()
	testserver.Isolate(t)
	w := &world{T: t, pkg: testprovider.NewPackage(t, demo, "1.0.0", testprovider.Platform, nil)}
	w.registry = testprovider.New(t, options, w.pkg)
	w.options.CacheDir = t.TempDir()
	w.configure("")
	return w
}

// configure adds text to the CLI configuration that leads to the registry.
func (w *world) configure(text string) {
	dir := testserver.Files{"cli.tfrc": w.registry.CLIConfig() + text}.Write(w, w.TempDir())
	w.Setenv("TF_CLI_CONFIG_FILE", filepath.Join(dir, "cli.tfrc"))
}

// begin starts a run, which ends with the test.
func (w *world) begin() *Fetcher {
	w.Helper()
	client, err := modfetch.New(w.options)
	w.must(err)
	run, err := client.Begin(w.Context())
	w.must(err)
	f := NewFetcher(run)
	w.Cleanup(func() {
		f.Close()
		w.must(run.Close())
	})
	return f
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// request asks for a package, which is locked with the given hashes or else with its own.
func (w *world) request(pkg testprovider.Package, hashes ...string) Request {
	w.Helper()
	locked, err := ParseLock([]byte(pkg.Lock(hashes...)))
	w.must(err)
	platform, err := ParsePlatform(pkg.Platform)
	w.must(err)
	return Request{Locked: locked[0], Platform: platform}
}

// unpacked gets the world's package in a new run, and checks where it came from.
func (w *world) unpacked(from modfetch.From) Copy {
	w.Helper()
	got, err := w.begin().Unpacked(w.Context(), w.request(w.pkg))
	w.must(err)
	if hash, err := dirhashOf(got.Files); err != nil || hash != w.pkg.H1 || got.From != from {
		w.Fatalf("got %s from %s (%v), want %s from %s", hash, got.From, err, w.pkg.H1, from)
	}
	return got
}

// filesIn lists the files below dir whose paths end in suffix.
func filesIn(dir, suffix string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// damage changes one byte of a file in place, and keeps its time and mode.
func (w *world) damage(path string) {
	w.Helper()
	info, err := os.Stat(path)
	w.must(err)
	data, err := os.ReadFile(path)
	w.must(err)
	data[len(data)/2] ^= 1
	w.must(os.Chmod(path, 0o600))
	w.must(os.WriteFile(path, data, 0))
	w.must(os.Chmod(path, info.Mode()))
	w.must(os.Chtimes(path, info.ModTime(), info.ModTime()))
}

// dirhashOf asks the code that the tools use.
func dirhashOf(dir string) (string, error) {
	return dirhash.HashDir(dir+string(filepath.Separator)+".", "", dirhash.Hash1)
}
