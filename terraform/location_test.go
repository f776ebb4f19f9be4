package terraform_test

import (
	"archive/zip"
	"crypto/rand"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
)

const netModule = testregistry.Host + "/acme/net/aws"

func TestTheRegistrySaysWhereALockedVersionIs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	genuine, forged := w.repo("net.git"), w.repo("forged.git")
	releaseTag(genuine, "v1", "genuine")
	releaseTag(forged, "v1", "forged")
	w.registry.Add("acme/net/aws", "1.0.0", "git::"+genuine.URL+"?ref=v1")
	w.registry.Add("acme/forged/aws", "1.0.0", "git::"+forged.URL+"?ref=v1")
	root := files{"main.tf": call("net", netModule)}.Write(t, t.TempDir())
	other := files{"main.tf": call("net", testregistry.Host+"/acme/forged/aws")}.Write(t, t.TempDir())
	w.install(forTofu, root, other)
	locked := lockedEntries(t, root)[0]
	relock := func(entry lock.Entry) {
		entry.Source = locked.Source
		files{lock.FileName: string(lock.New(entry).Bytes())}.Write(t, root)
		w.onNewMachine(root)
	}

	relock(lockedEntries(t, other)[0])
	wantError(t, failure(w.try(forTofu, root)), getter.ErrIntegrity, "does not supply the locked files")

	// The stored location is not contacted while the registry answers.
	unreachable := testserver.NewServer(t, http.NotFoundHandler(), testserver.Options{})
	moved := locked
	moved.Location = "git::" + unreachable.URL + "/net.git?ref=v1"
	relock(moved)
	wantWarning(t, w.install(forTofu, root)[0], "")
	if wantInstalled(t, root, "net", "genuine"); len(unreachable.Requests()) > 0 {
		t.Errorf("the stored location got %v", unreachable.Requests())
	}

	relock(locked)
	releaseTag(genuine, "v1", "moved")
	w.install(forTofu, root)
	wantInstalled(t, root, "net", "genuine")

	relock(locked)
	w.registry.Close()
	wantWarning(t, w.install(forTofu, root)[0], "using the location in the lock file")
	wantInstalled(t, root, "net", "genuine")
}

// A transcript collects all that a run says.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func TestADownloadURLIsNeitherShownNorStored(t *testing.T) {
	t.Parallel()
	for _, shape := range []string{"/object/%s?archive=zip", "/source.zip?presign=%s", "/source.zip?token=%s", "/%s.zip"} {
		w := newWorld(t)
		var said transcript
		w.options.Logger = hclog.New(&hclog.LoggerOptions{Level: hclog.Trace, Output: &said})
		w.options.OnEvent = func(event modfetch.Event) { fmt.Fprintln(&said, event) }
		archives := testserver.NewServer(t, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("ETag", `"1"`)
			archive := zip.NewWriter(out)
			_, _ = archive.Create("main.tf") // The client notices a damaged archive.
			_ = archive.Close()
		}), testserver.Options{})

		// Two machines that get different URLs must store the very same.
		var grants []string
		var stored []files
		var root string
		for range 2 {
			grants = append(grants, rand.Text())
			w.registry.Add("acme/net/aws", "1.0.0", archives.URL+fmt.Sprintf(shape, grants[len(grants)-1]))
			root = files{"main.tf": call("net", netModule)}.Write(t, t.TempDir())
			w.onNewMachine(root)
			fmt.Fprintf(&said, "%+v\n", w.install(forTofu, root))

			mirrorDir := filepath.Join(w.options.CacheDir, "mirror")
			to, err := mirror.Open(mirrorDir, mirror.Options{})
			if err == nil {
				_, err = mirror.Seed(t.Context(), w.client(), to, mirror.SeedOptions{}, root)
			}
			if err != nil {
				t.Fatal(err)
			}
			all := testserver.ReadFiles(t, w.options.CacheDir)
			all[lock.FileName] = read(t, root, lock.FileName)
			stored = append(stored, all)
		}
		if diff := stored[0].Diff(stored[1]); diff != "" {
			t.Errorf("%s: what is stored depends on the URL:\n%s", shape, diff)
		}

		// A locked run asks for a new URL, and does not quote it when that fails.
		w.onNewMachine(root)
		w.frozen().install(forTofu, root)
		w.onNewMachine(root)
		archives.Close()
		err := failure(w.try(forTofu, root))
		if fmt.Fprintln(&said, err, getter.Hints(err)); err == nil {
			t.Error("the download worked without its server")
		}
		for _, grant := range grants {
			if text := said.text.String(); strings.Contains(text, grant) || strings.Contains(text, "redacted-") {
				t.Errorf("%s: the URL shows in\n%s", shape, text)
			}
		}
	}
}

func TestARunCleansALockThatHoldsADownloadURL(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	root := files{"main.tf": call("net", w.publish("net", "1.0.0", files{"main.tf": "# 1"}))}.Write(t, t.TempDir())
	w.install(forTofu, root)
	clean := read(t, root, lock.FileName)
	downgradeLock(t, root)
	searchAndReplace(t, root, "  pin ", "  location = \""+w.registry.URL+"/object/GRANT?archive=zip\"\n  pin ")

	w.onNewMachine(root)
	frozen := w.frozen().install(forTofu, root)[0]
	wantWarning(t, frozen, "holds download URLs")
	report := w.install(forTofu, root)[0]
	wantWarning(t, report, "removed download URLs")
	if said := fmt.Sprint(frozen, report, w.registry.Requests()); read(t, root, lock.FileName) != clean || strings.Contains(said, "GRANT") {
		t.Errorf("%s\nleft\n%s", said, read(t, root, lock.FileName))
	}
}
