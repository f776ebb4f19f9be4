package gettertest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A damage is what happens to the nth file of a cache.
type damage struct {
	name  string
	apply func(n int, path string, data []byte) error
}

func damages() []damage {
	removeIf := func(parity int) func(int, string, []byte) error {
		return func(n int, path string, _ []byte) error {
			if n%2 != parity {
				return nil
			}
			return os.Remove(path)
		}
	}
	return []damage{
		{"a byte changed in every file", func(_ int, path string, data []byte) error {
			if len(data) > 0 {
				data[len(data)/2] ^= 1
			}
			return rewrite(path, data)
		}},
		{"every file cut short", func(_ int, path string, data []byte) error { return rewrite(path, data[:len(data)/2]) }},
		{"every even file removed", removeIf(0)},
		{"every odd file removed", removeIf(1)},
	}
}

// rewrite replaces a file, which may be read-only or have other names.
func rewrite(path string, data []byte) error {
	return errors.Join(os.Remove(path), os.WriteFile(path, data, 0o600))
}

// eachFile calls do for each regular file under the machine's cache, and
// returns their number.
func (m *machine) eachFile(do func(n int, path string, data []byte) error) (n int) {
	m.t.Helper()
	err := filepath.WalkDir(m.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		n++
		return do(n, path, data)
	})
	if err != nil {
		m.t.Fatalf("walking Env.Dir: %v", err)
	}
	return n
}

// The getter repairs a damaged Env.Dir, at once or when it is asked again after a
// TransientError.
func checkDamagedDir(t *trial) {
	src, m := t.publish(version(1)), t.machine()
	done := t.expect("the first fetch", m.get(src), version(1))
	ways := []struct {
		name string
		get  func() *item
	}{
		{"Resolve and Fetch", func() *item { return m.get(src) }},
		{"Fetch alone", func() *item { return m.getLocked(done) }},
	}
	first := true
	for _, damage := range damages() {
		for _, way := range ways {
			if m.eachFile(damage.apply) == 0 && first {
				return // The getter keeps nothing there.
			}
			first = false
			it := way.get()
			if isTransient(it.err) {
				it = way.get()
			}
			t.expectPin(way.name+", with "+damage.name+" in Env.Dir", it, version(1), done.Pin)
		}
	}
}

// A cache is archived and restored under another path, without its empty
// directories, for other people to read.
func checkMovedDir(t *trial) {
	src, m := t.publish(version(1)), t.machine()
	done := t.expect("the first fetch", m.get(src), version(1))
	restored := t.TempDir()
	kept := m.eachFile(func(_ int, path string, data []byte) error {
		name := strings.TrimPrefix(path, m.root)
		for _, dir := range []string{m.root, m.env.TempDir} {
			if text := string(data); strings.Contains(text, dir) || strings.Contains(text, filepath.ToSlash(dir)) {
				t.Errorf("%s in the cache holds the absolute path %s", name, dir)
			}
		}
		if holdsPassword(src, name+string(data)) {
			t.Errorf("%s in the cache holds the address's password", name)
		}
		copied := filepath.Join(restored, name)
		return errors.Join(os.MkdirAll(filepath.Dir(copied), 0o700), os.WriteFile(copied, data, 0o600))
	})
	if err := os.RemoveAll(m.root); err != nil {
		t.Fatalf("Env.Dir cannot be removed: %v", err)
	}
	if kept == 0 {
		return // Other checks cover an empty Env.Dir.
	}
	m.root, m.env.TempDir = restored, t.TempDir()
	t.expectPin("Fetch alone, with a restored Env.Dir", m.getLocked(done), version(1), done.Pin)
	t.publish(version(2))
	t.expect("a new version, with a restored Env.Dir", m.get(src), version(2))
}
