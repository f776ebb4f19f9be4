package gettertest

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
)

// A tree is the pipeline's staging tree, in memory. It notices any use after Fetch.
type tree struct {
	staged    *stage.Tree
	pack      pack
	beforeAdd func() error

	sealed atomic.Bool
	late   atomic.Bool
}

func newTree(t testing.TB, limits getter.Limits, beforeAdd func() error) *tree {
	tr := &tree{beforeAdd: beforeAdd}
	tr.staged = stage.New(&tr.pack, stage.LimitsOf(limits))
	t.Cleanup(func() {
		if tr.late.Load() {
			t.Errorf("the getter used a Tree after Fetch had returned")
		}
	})
	return tr
}

// seal notes that Fetch has returned.
func (t *tree) seal() { t.sealed.Store(true) }

func (t *tree) add(do func() error) error {
	if t.sealed.Load() {
		t.late.Store(true)
		return errors.New("gettertest: Fetch has returned")
	}
	if t.beforeAdd != nil {
		if err := t.beforeAdd(); err != nil {
			return err
		}
	}
	return do()
}

func (t *tree) File(name string, mode fs.FileMode, size int64, r io.Reader) error {
	return t.add(func() error { return t.staged.File(name, mode, size, r) })
}

func (t *tree) Symlink(name, target string) error {
	return t.add(func() error { return t.staged.Symlink(name, target) })
}

func (t *tree) Copy(name, earlier string) error {
	return t.add(func() error { return t.staged.Copy(name, earlier) })
}

func (t *tree) Dir(name string) error {
	return t.add(func() error { return t.staged.Dir(name) })
}

// files returns everything that was added, or what the pipeline would select
// for subdir.
func (t *tree) files(subdir string) (Files, error) {
	pkg := t.staged.Package()
	entries := pkg.Listing
	if subdir != "" {
		selection, err := pkg.Select(subdir, getter.DefaultMaxEntries)
		if err != nil {
			return nil, err
		}
		entries = selection.Listing
	}
	files := make(Files, len(entries))
	for _, entry := range entries {
		files[entry.Path] = File{Content: t.pack.read(entry.Extents), Executable: entry.Kind == listing.Executable, Link: entry.Target}
	}
	return files, nil
}

// A pack is a file in memory.
type pack struct {
	mu   sync.Mutex
	data []byte
}

func (p *pack) WriteAt(chunk []byte, offset int64) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	missing := int(offset) + len(chunk) - len(p.data)
	if missing > 0 {
		p.data = append(p.data, make([]byte, missing)...)
	}
	return copy(p.data[offset:], chunk), nil
}

func (p *pack) read(extents []listing.Extent) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var content strings.Builder
	for _, extent := range extents {
		content.Write(p.data[extent.Offset:][:extent.Length])
	}
	return content.String()
}
