package unpack

import (
	"io"
	"io/fs"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
)

// A Tree is a [getter.Tree] that knows what its requests want. A getter that takes no
// notice of that still works: the tree drops what is unwanted, and keeps no attributes.
type Tree interface {
	getter.Tree

	// IsSelective reports whether Wants may ever say no.
	IsSelective() bool
	// Wants reports whether a file is wanted, or whether anything at or in a directory
	// may be. A link counts as a directory, since one may take its place.
	Wants(name string, isDir bool) bool
	// Spare is File for one that is unwanted, but to which a hard link may follow. It
	// leaves r unread if there is no room.
	Spare(name string, mode fs.FileMode, size int64, r io.Reader) error
	// Preserves reports whether Describe has any effect, and Copy makes hard links.
	Preserves() bool
	// Describe gives attributes to what was added under name.
	Describe(name string, attributes listing.Attributes)
}

// IsSelective is [Tree.IsSelective] for any tree.
func IsSelective(tree getter.Tree) bool {
	t, ok := tree.(Tree)
	return ok && t.IsSelective()
}

// Wants is [Tree.Wants] for any tree.
func Wants(tree getter.Tree, name string, isDir bool) bool {
	t, ok := tree.(Tree)
	return !ok || t.Wants(name, isDir)
}

// Preserves is [Tree.Preserves] for any tree.
func Preserves(tree getter.Tree) bool {
	t, ok := tree.(Tree)
	return ok && t.Preserves()
}

// Describe is [Tree.Describe] for any tree.
func Describe(tree getter.Tree, name string, attributes listing.Attributes) {
	if t, ok := tree.(Tree); ok {
		t.Describe(name, attributes)
	}
}

// AttributesOf returns the mode and the time of a file on disk or in a tar archive.
func AttributesOf(info fs.FileInfo) listing.Attributes {
	return listing.Attributes{}.WithMode(info.Mode()).WithTime(info.ModTime())
}

// maxUnwanted bounds the entries that a getter looks at and passes over. They take no
// room, but a few kilobytes can stand for billions of them.
const maxUnwanted = 2_000_000

// CheckUnwanted refuses a package in which count entries were passed over, if that is too many.
func CheckUnwanted(count int) error {
	if count <= maxUnwanted {
		return nil
	}
	return getter.Errorf(getter.ErrLimit, "the package has more than the limit of %d entries that are not selected", maxUnwanted)
}
