package lock_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
)

func lockFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), lock.FileName)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if names, _ := os.ReadDir(filepath.Dir(path)); len(names) != 1 {
		t.Errorf("the directory holds %v", names)
	}
	return string(data)
}

func adding(more ...lock.Entry) func(*lock.File) *lock.File {
	return func(current *lock.File) *lock.File { return lock.New(append(current.Entries(), more...)...) }
}

func TestUpdateKeepsLineEndings(t *testing.T) {
	lf := fixtureOf(t, "v2")
	crlf := strings.ReplaceAll(lf, "\n", "\r\n")
	wantLF := string(adding(entry("z", "4"))(lock.New(fixtureEntriesV2()...)).Bytes())
	wantCRLF := strings.ReplaceAll(wantLF, "\n", "\r\n")
	for name, c := range map[string]struct{ before, after string }{
		"LF": {lf, wantLF}, "CRLF": {crlf, wantCRLF}, "CRLF and BOM": {"\ufeff" + crlf, wantCRLF}, "mixed": {crlf + "\n", wantLF},
	} {
		path := lockFile(t, c.before)
		if written, err := lock.Update(t.Context(), path, adding()); written || err != nil || textOf(t, path) != c.before {
			t.Errorf("%s: an update that changes nothing gave %v, %v", name, written, err)
		}
		if written, err := lock.Update(t.Context(), path, adding(entry("z", "4"))); !written || err != nil || textOf(t, path) != c.after {
			t.Errorf("%s: got %v, %v, %q", name, written, err, textOf(t, path))
		}
	}
}

func TestUpdateNeverMakesAFileWorse(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		entry lock.Entry
		kind  error
	}{
		"a newer file":  {"version = 3\n", entry("a", "1"), getter.ErrInvalid},
		"no digest":     {fixture(t), lock.Entry{Source: "a"}, getter.ErrInvalid},
		"not UTF-8":     {fixture(t), entry("caf\xe9", "1"), getter.ErrInvalid},
		"a huge source": {fixture(t), entry(strings.Repeat("a", 1<<16), "1"), getter.ErrLimit},
	} {
		path := lockFile(t, c.text)
		if written, err := lock.Update(t.Context(), path, adding(c.entry)); written || !errors.Is(err, c.kind) || textOf(t, path) != c.text {
			t.Errorf("%s: got %v, %v", name, written, err)
		}
	}
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	const writers = 16
	path := filepath.Join(t.TempDir(), lock.FileName)
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			if _, err := lock.Update(t.Context(), path, adding(entry(fmt.Sprint(i), "1"))); err != nil {
				t.Error(err)
			}
			if _, err := lock.Read(path); err != nil {
				t.Errorf("a reader got %v", err)
			}
		})
	}
	group.Wait()
	if got := strings.Count(textOf(t, path), "digest"); got != writers {
		t.Errorf("%d of %d entries are there", got, writers)
	}
}

func TestReadErrors(t *testing.T) {
	if _, err := lock.Read(filepath.Join(t.TempDir(), lock.FileName)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	path := lockFile(t, "")
	if err := os.Truncate(path, 9<<20); err != nil {
		t.Fatal(err)
	}
	if _, err := lock.Read(path); !errors.Is(err, getter.ErrLimit) {
		t.Errorf("a huge file: %v", err)
	}
}
