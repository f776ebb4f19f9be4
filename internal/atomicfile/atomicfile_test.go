package atomicfile

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func create(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range must(os.ReadDir(dir)) {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the directory holds %q, want %q", got, want)
	}
}

func writing(text string, then error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, then)
	}
}

func TestReplace(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a")
	create(t, dir, "a")
	turn := must(Wait(t.Context(), path))
	failure := errors.New("no more")
	if err := turn.Replace(writing("part", failure)); !errors.Is(err, failure) || string(must(os.ReadFile(path))) != "old" {
		t.Errorf("a failed write gave %v and left %q", err, must(os.ReadFile(path)))
	}
	if err := turn.Replace(writing("new", nil)); err != nil || string(must(os.ReadFile(path))) != "new" {
		t.Errorf("got %v and %q", err, must(os.ReadFile(path)))
	}
	turn.End()
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the mode became %v", mode)
	}
	wantNames(t, dir, "a")
}

func TestWaitEndsWithItsContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	defer must(Wait(t.Context(), path)).End()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := Wait(ctx, path); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestTidySparesLiveWritersAndOtherFiles(t *testing.T) {
	dir := t.TempDir()
	defer must(Wait(t.Context(), filepath.Join(dir, "live.gz"))).End()
	create(t, dir, ".a.gz.guard", ".a.gz.tmp", ".b.gz.tmp", ".c.gz.guard", ".live.gz.tmp", ".notes.tmp", "a.gz")
	TidyAll(dir, ".gz")
	wantNames(t, dir, ".live.gz.guard", ".live.gz.tmp", ".notes.tmp", "a.gz")
}

func TestLinksLeadNoWriteElsewhere(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	for _, name := range []string{".a.guard", ".a.tmp"} {
		err := os.Symlink(filepath.Join(elsewhere, name), filepath.Join(dir, name))
		if err == nil {
			_, err = os.Lstat(filepath.Join(dir, name)) // Wine reports success and makes none.
		}
		if err != nil {
			t.Skipf("no symbolic links here: %v", err)
		}
	}
	turn := must(Wait(t.Context(), filepath.Join(dir, "a")))
	if err := turn.Replace(writing("new", nil)); err != nil {
		t.Error(err)
	}
	turn.End()
	wantNames(t, dir, "a")
	wantNames(t, elsewhere)
}
