package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const childCommand = "seed-in-a-child"

// child seeds a mirror, and is killed at the given step, if there is one.
func child(args []string) int {
	cache, to, dir := args[0], args[1], args[2]
	m := must(Open(to, Options{}))
	store := &mortal{Directory: mirrorformat.Directory(to)}
	store.steps.Store(must(strconv.ParseInt(args[3], 10, 64)))
	m.reader.Store = store
	report, err := Seed(context.Background(), newClient(modfetch.Options{CacheDir: cache}), m, SeedOptions{}, dir)
	if err = cmp.Or(err, report.Err()); err != nil {
		fmt.Println(states(report), err, getter.Hints(err))
		return 1
	}
	return 0
}

// A mortal store takes a step before, during and after each write.
type mortal struct {
	mirrorformat.Directory
	steps atomic.Int64
}

func (m *mortal) step() {
	if m.steps.Add(-1) == 0 {
		_ = must(os.FindProcess(os.Getpid())).Kill()
		select {}
	}
}

func (m *mortal) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	defer m.step()
	return m.Directory.Put(ctx, name, func(w io.Writer) error {
		m.step()
		defer m.step()
		return write(w)
	})
}

func (m *mortal) Swap(ctx context.Context, name string, edit func(io.Reader) ([]byte, error)) error {
	defer m.step()
	return m.Directory.Swap(ctx, name, func(old io.Reader) ([]byte, error) {
		m.step()
		return edit(old)
	})
}

// wantRecovery checks that the mirror can be read as it is, and that seeding it
// gives exactly the wanted files.
func (w *world) wantRecovery(dir string, want testserver.Files) {
	w.Helper()
	for name, text := range w.files() {
		if right, final := want[name]; final && name != mirrorformat.IndexName && text != right {
			w.Errorf("%s is partial", name)
		}
	}
	if _, indexed := w.files()[mirrorformat.IndexName]; indexed {
		if err := must(Verify(w.Context(), w.mirror())).Err(); err != nil {
			w.Errorf("the index is ahead of the archives: %v", err)
		}
	}
	if report, err := w.trySeed(SeedOptions{}, dir); cmp.Or(err, report.Err()) != nil {
		w.Error(err, report.Err())
	}
	w.wantFiles(want)
}

func TestAKilledSeedRecovers(t *testing.T) {
	w := newWorld(t)
	dir, other := w.project("a.tf", "b.tf"), w.project("c.tf")
	w.seed("added added added", dir, other)
	want := w.files()
	for step := 1; step <= 2*3+2; step++ {
		w.to = t.TempDir()
		out, err := exec.CommandContext(t.Context(), must(os.Executable()), childCommand, w.cache, w.to, dir, fmt.Sprint(step)).CombinedOutput()
		if err == nil || len(out) > 0 {
			t.Fatalf("step %d: the child was not killed: %v\n%s", step, err, out)
		}
		// Any seed clears the leftovers, not only one that writes the same files.
		w.seed("added", other)
		for name := range w.files() {
			if _, ok := want[name]; !ok {
				t.Errorf("step %d left %s", step, name)
			}
		}
		w.wantRecovery(dir, want)
	}
}

// A limit on the size of files fails a write as a full disk does.
func TestAFullDiskRecovers(t *testing.T) {
	if os.PathSeparator != '/' {
		t.Skip("needs ulimit")
	}
	w := newWorld(t)
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	w.origin.Put("large.tf", noise)
	dir := w.project("a.tf", "large.tf")
	w.seed("added added", dir)
	want := w.files()

	w.to = t.TempDir()
	out, _ := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 200 && exec "$@"`, "sh", must(os.Executable()), childCommand, w.cache, w.to, dir, "0").CombinedOutput()
	if !strings.HasPrefix(string(out), "added failed") || !strings.Contains(string(out), "the disk is full") || len(w.files()) != 2 {
		t.Errorf("left %d files, and printed %s", len(w.files()), out)
	}
	w.wantRecovery(dir, want)
}
