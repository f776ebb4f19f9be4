package file

import (
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/unpack"
)

// describe gives the tree the mode and time of a directory or link, if it keeps them.
func (d *directory) describe(tree getter.Tree, name string) error {
	if !unpack.Preserves(tree) {
		return nil
	}
	info, err := os.Lstat(d.osPath(name))
	if err == nil {
		unpack.Describe(tree, name, attributesOf(info))
	}
	return err
}

// attributesOf leaves out the mode where the system has none.
func attributesOf(info fs.FileInfo) listing.Attributes {
	if !disk.HasModes {
		return listing.Attributes{}.WithTime(info.ModTime())
	}
	return unpack.AttributesOf(info)
}

// hardLinks finds the files of a directory that have several names.
type hardLinks struct {
	mu    sync.Mutex
	first disk.FileMap[string]
}

// add adds a file to tree, as a hard link if the tree keeps those and has it already.
func (h *hardLinks) add(tree getter.Tree, name string, info fs.FileInfo, content io.Reader) error {
	if unpack.Preserves(tree) && disk.HasOtherNames(info) && unpack.Wants(tree, name, false) {
		h.mu.Lock()
		defer h.mu.Unlock() // The first name must be in the tree before the next refers to it.
		if first, found := h.first.Get(info); found {
			if _, err := io.Copy(io.Discard, content); err != nil { // The pin covers it.
				return err
			}
			return tree.Copy(name, first)
		}
		h.first.Add(info, name)
	}
	return describedTree{tree, info}.File(name, info.Mode(), info.Size(), content)
}

// A describedTree takes one file, and gives it the attributes that it has on disk.
type describedTree struct {
	getter.Tree
	info fs.FileInfo
}

func (t describedTree) File(name string, mode fs.FileMode, size int64, content io.Reader) error {
	err := t.Tree.File(name, mode, size, content)
	unpack.Describe(t.Tree, name, attributesOf(t.info))
	return err
}
