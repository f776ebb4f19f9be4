package pipelinetest

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modfetch/modfetch"
	httpgetter "github.com/modfetch/modfetch/getter/http"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/mirror"
)

func TestDownloadThatAServerNamedResumesByItsHash(t *testing.T) {
	const cutAt = 70_000
	want := files{"main.tf": strings.Repeat("x", 100_000)}
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	entry, _ := packer.CreateHeader(&zip.FileHeader{Name: "main.tf"})
	_, _ = entry.Write([]byte(want["main.tf"]))
	_ = packer.Close()

	for _, known := range []string{"pin", "checksum", "nothing"} {
		t.Run(known, func(t *testing.T) {
			f := newFixture(t)
			f.opts.Getters["http"] = httpgetter.New(httpgetter.Options{})
			var grants atomic.Int32
			server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/module/" {
					w.Header().Set("ETag", `"grant"`)
					http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(archive.Bytes()))
					return
				}
				location := fmt.Sprintf("/grant%d/m.zip?signature=grant", grants.Add(1))
				if known == "checksum" {
					location += fmt.Sprintf("&checksum=sha256:%x", sha256.Sum256(archive.Bytes()))
				}
				w.Header().Set("X-Terraform-Get", location)
			}), testserver.Options{})
			request := from(server.URL + "/module/")
			if known == "pin" {
				request = lockedTo(request.Source, f.get(request, want))
				f.newMachine()
			}

			server.Inject(testserver.Fault{Match: "m.zip", Reset: true, After: cutAt})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			f.opts.OnEvent = func(e modfetch.Event) {
				if e.Kind == modfetch.EventRetry {
					cancel()
				}
			}
			request.Dir, request.Dest = f.work, "m"
			if _, err := f.client().Fetch(ctx, request); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v", err)
			}
			for name, content := range testserver.ReadFiles(t, f.opts.CacheDir) {
				if strings.Contains(content, "grant") || strings.Contains(content, `"version"`) {
					t.Errorf("%s tells of the address: %.200q", name, content)
				}
			}

			server.Reset()
			f.opts.Getters["http"] = httpgetter.New(httpgetter.Options{})
			f.get(request, want)
			rest := int64(archive.Len() - cutAt)
			if known == "nothing" {
				rest += cutAt
			}
			left, _ := filepath.Glob(filepath.Join(f.opts.CacheDir, "v1", "remotes", "*", "*.part"))
			if server.Bytes() != rest || len(left) > 0 {
				t.Errorf("it moved %d bytes, want %d, and left %q", server.Bytes(), rest, left)
			}
		})
	}
}

func TestEventsOfAMirrorHaveATotal(t *testing.T) {
	f := newFixture(t)
	f.publish("a/m", "p1", one)
	result := f.get(from("mem://a/m"), one)
	f.must(os.WriteFile(filepath.Join(f.work, lock.FileName), lock.New(result.Entry).Bytes(), 0o666))
	dir := t.TempDir()
	seeded, err := mirror.Open(dir, mirror.Options{})
	f.must(err)
	report, err := mirror.Seed(t.Context(), f.client(), seeded, mirror.SeedOptions{}, f.work)
	f.must(errors.Join(err, report.Err()))
	archive, err := os.Stat(filepath.Join(dir, mirrorformat.ArchiveName(result.Entry.Digest)))
	f.must(err)

	server := testserver.ServeDir(t, dir, testserver.Options{})
	server.Inject(testserver.Fault{Match: "snapshots", Reset: true, After: 20, Times: 1})
	for _, address := range []string{dir, server.URL} {
		m, err := mirror.Open(address, mirror.Options{})
		f.must(err)
		var last modfetch.Event
		f.newMachine()
		f.opts.Offline, f.opts.Mirrors, f.opts.OnEvent = true, []modfetch.Mirror{m}, func(e modfetch.Event) { last = e }
		f.get(lockedTo("mem://a/m", result), one)
		if last.Bytes != archive.Size() || last.Total != archive.Size() {
			t.Errorf("the last event for %d bytes is %+v", archive.Size(), last)
		}
		f.must(m.Close())
	}
}
