package gogetter

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

type request = gettertest.Request

// plain makes files of pairs of a name and a content.
func plain(pairs ...string) gettertest.Files {
	files := gettertest.Files{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = gettertest.File{Content: pairs[i+1]}
	}
	return files
}

func onDisk(files gettertest.Files) testserver.Files {
	out := testserver.Files{}
	for name, file := range files {
		switch {
		case file.Link != "":
			out[name] = testserver.Link(file.Link)
		case file.Executable:
			out[name] = testserver.Exec(file.Content)
		default:
			out[name] = file.Content
		}
	}
	return out
}

func tgz(t testing.TB, files gettertest.Files) string {
	t.Helper()
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipper)
	if err := errors.Join(archive.AddFS(os.DirFS(onDisk(files).Write(t, t.TempDir()))), archive.Close(), zipper.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func gives(t *testing.T, g getter.Getter, r request, want gettertest.Files) getter.Pin {
	t.Helper()
	got, err := gettertest.Get(t, g, r)
	if err != nil || !maps.Equal(got.Files, want) {
		t.Fatalf("%s: got %v, %v; want %v", r.Address, got.Files, err, want)
	}
	return got.Pin
}

// errTransient stands for any getter.TransientError in refuses.
var errTransient = errors.New("transient")

// refuses returns the error's text with its hints.
func refuses(t *testing.T, g getter.Getter, r request, kind error, saying string) string {
	t.Helper()
	_, err := gettertest.Get(t, g, r)
	text := fmt.Sprint(err, getter.Hints(err))
	_, transient := errors.AsType[*getter.TransientError](err)
	if want := errors.Is(kind, errTransient); err == nil || transient != want || kind != nil && !want && !errors.Is(err, kind) || !strings.Contains(text, saying) {
		t.Errorf("%s: got %s (transient: %t); want %v, saying %q", r.Address, text, transient, kind, saying)
	}
	return text
}
