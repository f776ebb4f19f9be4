package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const cutAt = 600 << 10

// interrupted returns a world in which a run was cancelled after cutAt bytes, and the file
// that it has left.
func interrupted(t *testing.T) (w *world, part string) {
	t.Helper()
	w = newWorld(t, testprovider.Options{})
	w.useLargePackage()
	w.registry.Inject(testserver.Fault{Match: "/zips/", Reset: true, After: cutAt})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.options.OnEvent = func(e modfetch.Event) {
		if e.Kind == modfetch.EventRetry {
			cancel()
		}
	}
	_, err := w.begin().Unpacked(ctx, w.request(w.pkg))
	parts := filesIn(w.options.CacheDir, ".part")
	if !errors.Is(err, context.Canceled) || len(parts) != 1 {
		t.Fatalf("got %v, and the files %q", err, parts)
	}
	w.registry.Reset()
	w.options.OnEvent, w.options.Attempts = nil, 1
	return w, parts[0]
}

// finishes expects a run to get the package by moving that many bytes of its zip file.
func (w *world) finishes(from modfetch.From, want int) Copy {
	w.Helper()
	got := w.unpacked(from)
	sent := 0
	for _, request := range w.registry.Requests() {
		if strings.HasPrefix(request.URI, "/zips/") {
			sent += int(request.Bytes)
		}
	}
	if left := filesIn(w.options.CacheDir, ".part"); sent != want || len(left) > 0 {
		w.Errorf("it moved %d bytes, want %d, and left %q", sent, want, left)
	}
	return got
}

func TestNextRunResumesInTheSameFile(t *testing.T) {
	w, part := interrupted(t)
	before, err := os.Stat(part)
	w.must(err)
	os.SameFile(before, before) // Windows reads a file's identity on first use.
	got := w.finishes(modfetch.FromOrigin, len(w.pkg.Zip)-cutAt+1)
	after, err := os.Stat(got.Zip)
	w.must(err)
	if !os.SameFile(before, after) || after.Mode()&0o200 != 0 {
		t.Errorf("the zip file is a copy, or has the mode %s", after.Mode())
	}
}

func TestRunThatEndedWhileUnpackingCostsOneByte(t *testing.T) {
	w, part := interrupted(t)
	w.must(os.WriteFile(part, w.pkg.Zip, 0o600))
	w.finishes(modfetch.FromOrigin, 1)
}

func TestDamagedStartIsDownloadedAgain(t *testing.T) {
	w, part := interrupted(t)
	w.damage(part)
	w.finishes(modfetch.FromOrigin, 2*len(w.pkg.Zip)-cutAt+1)
}

func TestStartOutlastsARefusalButNotAnotherSource(t *testing.T) {
	w, part := interrupted(t)
	w.registry.Inject(testserver.Fault{Match: "/zips/", Status: 403})
	_, err := w.begin().Unpacked(t.Context(), w.request(w.pkg))
	if _, statErr := os.Stat(part); err == nil || statErr != nil {
		t.Fatalf("got %v, and %v", err, statErr)
	}
	w.registry.Reset()
	packed := testserver.Files{demo + "/" + w.pkg.ZipName(): string(w.pkg.Zip)}.Write(t, t.TempDir())
	w.configure(fmt.Sprintf("provider_installation {\nfilesystem_mirror { path = %q }\n}\n", packed))
	w.finishes(modfetch.FromMirror, 0)
}

func TestStartThatAnotherRunHasIsLeftAlone(t *testing.T) {
	w, part := interrupted(t)
	held := w.begin().slotOf(w.request(w.pkg).Package()).UnfinishedZip()
	defer held.Close()
	w.unpacked(modfetch.FromOrigin)
	if data, err := os.ReadFile(part); err != nil || !bytes.Equal(data, w.pkg.Zip[:cutAt]) {
		t.Errorf("the start has %d bytes, %v", len(data), err)
	}
}

func TestStartCountsTowardsTheCachesSize(t *testing.T) {
	w, _ := interrupted(t)
	client, err := modfetch.New(w.options)
	w.must(err)
	removed, err := client.PruneCache(t.Context(), modfetch.PruneOptions{MaxSize: cutAt / 2})
	if err != nil || len(removed) != 1 || removed[0].Size < cutAt || removed[0].Sources[0] != w.request(w.pkg).Package().String() {
		t.Errorf("it removed %+v, %v", removed, err)
	}
	w.finishes(modfetch.FromOrigin, len(w.pkg.Zip))
}
