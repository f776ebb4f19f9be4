package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load opens the cache in root as a run of its own, and returns its copy of one remote.
func load(t *testing.T, root string) *Workdir {
	t.Helper()
	c, err := Open(t.Context(), root)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	w, err := c.Workdir("key", "label", false)
	must(t, err)
	t.Cleanup(w.Close)
	must(t, w.Load())
	return w
}

func TestACopyKeepsTheTimesOfFiles(t *testing.T) {
	root := t.TempDir()
	written := time.Now().AddDate(0, 0, -1).Truncate(time.Minute)
	first := load(t, root)
	must(t, os.WriteFile(filepath.Join(first.Dir, "state"), nil, 0o666))
	must(t, os.Chtimes(filepath.Join(first.Dir, "state"), time.Time{}, written))
	must(t, first.Save())

	info, err := os.Stat(filepath.Join(load(t, root).Dir, "state"))
	must(t, err)
	if !info.ModTime().Equal(written) {
		t.Errorf("the file has the time %s, want %s", info.ModTime(), written)
	}
}

func TestAStaleCopyReplacesNoNewerDirectoryOfTheSameIdentity(t *testing.T) {
	root := t.TempDir()
	first := load(t, root)
	must(t, os.WriteFile(filepath.Join(first.Dir, "old"), nil, 0o666))
	must(t, os.Chtimes(first.Dir, time.Time{}, time.Now().Add(-time.Minute)))
	must(t, first.Save())

	stale := load(t, root)
	newer := filepath.Join(stale.remote.join(dataName), "newer")
	must(t, os.WriteFile(newer, nil, 0o666))
	must(t, stale.Save())
	if !exists(newer) {
		t.Error("what another run had stored is lost")
	}
}
