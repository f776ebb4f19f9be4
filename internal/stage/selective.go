package stage

import (
	"io"
	"io/fs"
	"slices"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/unpack"
)

// Serve tells an empty tree who will select from it. It then drops what none of them
// wants, and keeps attributes and hard links if one of them does.
func (t *Tree) Serve(selectors ...*unpack.Selector) {
	t.preserves = slices.ContainsFunc(selectors, func(s *unpack.Selector) bool { return s.Preserve })
	if !slices.ContainsFunc(selectors, func(s *unpack.Selector) bool { return !s.IsSelective() }) {
		t.selectors = selectors
	}
}

// IsSelective implements [unpack.Tree].
func (t *Tree) IsSelective() bool { return len(t.selectors) > 0 }

// Wants implements [unpack.Tree]. A name that is not valid is wanted, so that it is refused.
func (t *Tree) Wants(name string, isDir bool) bool {
	if !t.IsSelective() {
		return true
	}
	path, err := listing.Clean(name)
	return err != nil || path == "" || slices.ContainsFunc(t.selectors, func(s *unpack.Selector) bool { return s.Wants(path, isDir) })
}

// Spare implements [unpack.Tree]. Spare files have limits of their own, as large as the tree's.
func (t *Tree) Spare(name string, mode fs.FileMode, size int64, r io.Reader) error {
	path, err := listing.Clean(name)
	if err != nil {
		return err
	}
	t.mu.Lock()
	delete(t.spares, path)
	hasRoom := size >= 0 && t.limits.CheckSize(max(size, size+t.spared.Load())) == nil && t.limits.CheckEntries(len(t.spares)+1) == nil
	t.mu.Unlock()
	if !hasRoom {
		return t.Dir(listing.Parent(path))
	}
	t.spared.Add(size)
	entry, err := t.read(path, mode, size, r)
	if err != nil {
		return err
	}
	return t.add(entry)
}

// addUnwanted keeps an entry for hard links to refer to, if there is room.
func (t *Tree) addUnwanted(entry listing.Entry) error {
	t.mu.Lock()
	if t.limits.CheckEntries(len(t.spares)+1) == nil {
		t.spares[entry.Path] = entry
	}
	t.mu.Unlock()
	return t.Dir(listing.Parent(entry.Path))
}

// Preserves implements [unpack.Tree].
func (t *Tree) Preserves() bool { return t.preserves }

// Describe implements [unpack.Tree].
func (t *Tree) Describe(name string, attributes listing.Attributes) {
	if !t.preserves {
		return
	}
	path, _ := listing.Clean(name) // Nothing was added under a name that is not valid.
	t.mu.Lock()
	defer t.mu.Unlock()
	entry, found := t.find(path)
	switch {
	case t.dirs[path]:
		t.dirAttributes[path] = attributes
	case found:
		if entry.Kind == listing.Link || listing.KindOf(attributes.Mode) != entry.Kind {
			attributes.Mode, attributes.HasMode = 0, false
		}
		*entry.Attributes = attributes
	}
}

// find returns a file or link that was added, wanted or not. The caller holds the lock.
func (t *Tree) find(path string) (entry listing.Entry, found bool) {
	if entry, found = t.entries[path]; !found {
		entry, found = t.spares[path]
	}
	return entry, found
}
