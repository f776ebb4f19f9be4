package provider

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestZipForAnyPlatformByEitherHash(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	pkg := testprovider.NewPackage(t, demo, "1.0.0", "plan9_arm", nil)
	w.registry.Add(pkg)
	for _, hash := range []string{pkg.ZH, pkg.H1} {
		w.options.CacheDir = t.TempDir()
		for _, from := range []modfetch.From{modfetch.FromOrigin, modfetch.FromCache} {
			got, err := w.begin().Zip(t.Context(), w.request(pkg, hash))
			w.must(err)
			data, err := os.ReadFile(got.Zip)
			w.must(err)
			if !bytes.Equal(data, pkg.Zip) || got.Hashes.Files != pkg.H1 || got.Hashes.Zip != pkg.ZH || got.From != from {
				t.Errorf("with %s, from %s: got %+v", hash, from, got)
			}
		}
		if unpacked := filesIn(w.options.CacheDir, "LICENSE.txt"); len(unpacked) > 0 {
			t.Errorf("it unpacked %v", unpacked)
		}
	}
}

func TestRunsShareOneDownload(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	var runs sync.WaitGroup
	copies := make([]Copy, 6)
	for i := range copies {
		f, request := w.begin(), w.request(w.pkg)
		runs.Go(func() {
			var err error
			if copies[i], err = f.Unpacked(t.Context(), request); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	first, err := os.Stat(filepath.Join(copies[0].Files, "LICENSE.txt"))
	w.must(err)
	for _, got := range copies {
		if info, _ := os.Stat(filepath.Join(got.Files, "LICENSE.txt")); !os.SameFile(first, info) {
			t.Errorf("%s is another copy", got.Files)
		}
	}
	if n := w.registry.Downloads(); n != 1 {
		t.Errorf("%d downloads", n)
	}
}

func TestCacheIsNotTrusted(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	inCache := func(suffix string) string {
		return filesIn(filepath.Join(w.options.CacheDir, "v1", "providers"), suffix)[0]
	}
	w.unpacked(modfetch.FromOrigin)

	w.damage(inCache("_v1.0.0"))
	w.unpacked(modfetch.FromCache)

	w.must(os.Chmod(inCache("_v1.0.0"), 0o644))
	if info, _ := os.Stat(filesIn(w.unpacked(modfetch.FromCache).Files, "_v1.0.0")[0]); info.Mode()&0o100 == 0 && runtime.GOOS != "windows" {
		t.Errorf("the program has the mode %s", info.Mode())
	}

	w.damage(inCache("_v1.0.0"))
	w.must(os.Remove(inCache(".zip")))
	w.unpacked(modfetch.FromOrigin)
}

func TestTokenGoesOnlyToTheRegistry(t *testing.T) {
	w := newWorld(t, testprovider.Options{Token: "t0ken"})
	w.registry.Inject(testserver.Fault{Match: "/zips/", Status: 403, Times: 1})
	_, err := w.begin().Unpacked(t.Context(), w.request(w.pkg))
	if text := fmt.Sprint(err, getter.Hints(err)); !errors.Is(err, getter.ErrAuth) || strings.Contains(text, testprovider.Signature) {
		t.Errorf("got %s", text)
	}
	w.unpacked(modfetch.FromOrigin)
	for _, request := range w.registry.Requests() {
		if hasToken := request.Header.Get("Authorization") != ""; hasToken == strings.HasPrefix(request.URI, "/zips/") {
			t.Errorf("%s: has a token: %t", request.URI, hasToken)
		}
	}
	for _, path := range filesIn(w.options.CacheDir, "") {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(testprovider.Signature)) || bytes.Contains(data, []byte("t0ken")) {
			t.Errorf("%s holds a secret", path)
		}
	}
}

func (w *world) useLargePackage() {
	content := make([]byte, 1<<20)
	_, _ = rand.Read(content)
	w.pkg = testprovider.NewPackage(w, demo, "1.0.0", testprovider.Platform, map[string]string{"terraform-provider-demo": string(content)})
	w.registry.Add(w.pkg)
}

func TestTransferThatAdvancesIsResumed(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	w.useLargePackage()
	w.options.Attempts = 2
	w.registry.Inject(testserver.Fault{Match: "/zips/", Reset: true, After: 300 << 10})
	var last modfetch.Event
	w.options.OnEvent = func(e modfetch.Event) { last = e }
	w.unpacked(modfetch.FromOrigin)
	if size := int64(len(w.pkg.Zip)); last.Bytes != size || last.Total != size {
		t.Errorf("the last event for %d bytes is %+v", size, last)
	}
	if n, sent := w.registry.Downloads(), w.registry.Bytes(); n != 4 || sent > int64(len(w.pkg.Zip))+2000 {
		t.Errorf("%d downloads moved %d bytes of %d", n, sent, len(w.pkg.Zip))
	}
}

func TestUnpacksWhileDownloadingAndBypassesStalledRun(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	w.useLargePackage()
	w.registry.Inject(testserver.Fault{Match: "/zips/", Stall: true, After: 900 << 10, Times: 1})
	stalled, request := w.begin(), w.request(w.pkg)
	var run sync.WaitGroup
	run.Go(func() { _, _ = stalled.Unpacked(t.Context(), request) }) // It ends with the test.
	t.Cleanup(run.Wait)
	for hasBegun := false; !hasBegun; time.Sleep(5 * time.Millisecond) {
		entries, _ := filepath.Glob(filepath.Join(w.options.CacheDir, "v1", "tmp", "*", "*", "entries", "*"))
		for _, path := range entries {
			info, err := os.Stat(path)
			w.must(err)
			if info.Mode()&0o111 != 0 {
				t.Fatalf("%s can be run before it is checked", path)
			}
			hasBegun = info.Size() > 500<<10
		}
	}
	w.options.StallTimeout = 2 * time.Second
	w.unpacked(modfetch.FromOrigin)
}

func TestNoHashIsNotAWrongHash(t *testing.T) {
	other := testprovider.NewPackage(t, demo, "1.0.0", "plan9_arm", nil)
	wrong := testprovider.NewPackage(t, demo, "6.6.6", testprovider.Platform, nil)
	for name, test := range map[string]struct {
		hashes    []string
		lists     bool
		want      error
		downloads int
	}{
		"only of an unknown kind":           {[]string{"h9:x"}, false, ErrNoHash, 0},
		"known to be another platform's":    {[]string{other.H1, other.ZH}, true, ErrNoHash, 0},
		"of no platform":                    {[]string{other.H1, wrong.H1}, true, getter.ErrIntegrity, 1},
		"which the registry cannot explain": {[]string{other.H1}, false, getter.ErrIntegrity, 1},
		"other than the registry announces": {[]string{wrong.ZH}, false, getter.ErrIntegrity, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, testprovider.Options{ListsPlatforms: test.lists})
			w.registry.Add(other)
			_, err := w.begin().Unpacked(t.Context(), w.request(w.pkg, test.hashes...))
			if !errors.Is(err, test.want) || !strings.Contains(fmt.Sprint(getter.Hints(err)), "providers lock -platform="+testprovider.Platform) {
				t.Errorf("got %v, %q", err, getter.Hints(err))
			}
			if n := w.registry.Downloads(); n != test.downloads {
				t.Errorf("%d downloads, want %d", n, test.downloads)
			}
			if left := filesIn(w.options.CacheDir, ".zip"); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestReadsProviderInstallationInJSON(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	packed := testserver.Files{demo + "/" + w.pkg.ZipName(): string(w.pkg.Zip)}.Write(t, t.TempDir())
	empty, full := fmt.Sprintf(`{"path": %q}`, t.TempDir()), fmt.Sprintf(`{"path": %q}`, packed)
	for _, block := range []string{
		`{"filesystem_mirror": ` + full + `}`,
		`{"filesystem_mirror": [` + empty + `, ` + full + `]}`,
		`{"direct": {"exclude": ["*/*/*"]}, "filesystem_mirror": ` + full + `}`,
		`[{"filesystem_mirror": [` + empty + `, ` + full + `], "direct": [{"exclude": ["*/*/*"]}]}]`,
	} {
		t.Log(block)
		w.options.CacheDir, w.options.Offline = t.TempDir(), true
		w.must(os.WriteFile(os.Getenv("TF_CLI_CONFIG_FILE"), []byte(`{"provider_installation": `+block+`}`), 0o600))
		w.unpacked(modfetch.FromMirror)
	}
}

func TestObeysProviderInstallation(t *testing.T) {
	ca := testserver.NewCA(t)
	w := newWorld(t, testprovider.Options{})
	t.Setenv("SSL_CERT_FILE", ca.File)
	network := testprovider.New(t, testprovider.Options{CA: ca, Token: "m1rror"}, w.pkg)
	packed := testserver.Files{demo + "/" + w.pkg.ZipName(): string(w.pkg.Zip)}.Write(t, t.TempDir())
	unpacked := testserver.Files{
		demo + "/1.0.0/" + w.pkg.Platform + "/LICENSE.txt":                    "none",
		demo + "/1.0.0/" + w.pkg.Platform + "/terraform-provider-demo_v1.0.0": demo + " 1.0.0 " + w.pkg.Platform,
	}.Write(t, t.TempDir())
	for methods, from := range map[string]modfetch.From{
		fmt.Sprintf("filesystem_mirror { path = %q }\ndirect {}", packed):                                     modfetch.FromMirror,
		fmt.Sprintf("filesystem_mirror { path = %q }", unpacked):                                              modfetch.FromMirror,
		fmt.Sprintf("direct {}\nfilesystem_mirror { path = %q }", packed):                                     modfetch.FromOrigin,
		fmt.Sprintf("filesystem_mirror { path = %q }\ndirect {}", t.TempDir()):                                modfetch.FromOrigin,
		fmt.Sprintf("filesystem_mirror {\npath = %q\ninclude = [\"acme/*\"]\n}\ndirect {}", packed):           modfetch.FromOrigin,
		fmt.Sprintf("direct { exclude = [\"*/*/*\"] }\nnetwork_mirror { url = \"%s/mirror/\" }", network.URL): modfetch.FromMirror,
		"dev_overrides { \"" + demo + "\" = \"/nowhere\" }\ndirect {}":                                        modfetch.FromOrigin,
		"direct { exclude = [\"" + strings.ToUpper(testprovider.Host) + "/acme/*\"] }":                        "",
	} {
		t.Log(methods)
		w.options.CacheDir = t.TempDir()
		w.configure(fmt.Sprintf("credentials %q { token = \"m1rror\" }\nprovider_installation {\n%s\n}\n", network.Host, methods))
		if from != "" {
			w.unpacked(from)
		} else if _, err := w.begin().Unpacked(t.Context(), w.request(w.pkg)); !errors.Is(err, getter.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOwnTransportAndEnvironment(t *testing.T) {
	w := newWorld(t, testprovider.Options{})
	w.options.Transport, w.options.Environ = gettercheck.Marking(t), os.Environ()
	w.Setenv("TF_CLI_CONFIG_FILE", filepath.Join(testserver.Files{"cli.tfrc": "provider_installation {}"}.Write(t, t.TempDir()), "cli.tfrc"))
	w.unpacked(modfetch.FromOrigin)
	gettercheck.AllMarked(t, w.registry.Server)
}
