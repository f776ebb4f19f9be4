// Package gitexport is how a seeder asks the git getter for commits in place of files.
package gitexport

import (
	"io"
	"io/fs"
	"os"

	"github.com/modfetch/modfetch/getter"
)

// A Tree is the getter.Tree of a job that wants its pin, and the commits of the pin's
// submodules, as packs. It takes no files.
type Tree struct {
	// SavePack is called for each commit. If the pack is needed, it calls write with an
	// empty file. An error that matches getter.ErrIntegrity makes the getter distrust its
	// cache.
	SavePack func(commit string, write func(*os.File) error) error
	// Parts is set by the getter. It begins with the pin, and has each commit before those
	// of its submodules.
	Parts []Part
}

// A Part is one commit of a checkout.
type Part struct {
	// URL is the repository's address, before the user's rules apply. It holds no secret.
	URL    string
	Commit string
	// UsesLFS is set if the content of some of its files is in Git LFS.
	UsesLFS bool
	// Submodules are indexes of Parts.
	Submodules []int
}

func errNoPacks() error {
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "this program's getter for git cannot supply commits"), "register that of package getter/git")
}

// File implements [getter.Tree].
func (*Tree) File(string, fs.FileMode, int64, io.Reader) error { return errNoPacks() }

// Symlink implements [getter.Tree].
func (*Tree) Symlink(_, _ string) error { return errNoPacks() }

// Copy implements [getter.Tree].
func (*Tree) Copy(_, _ string) error { return errNoPacks() }

// Dir implements [getter.Tree].
func (*Tree) Dir(string) error { return errNoPacks() }

// Check fails if a getter that reported no error has left the tree without commits.
func (t *Tree) Check() error {
	if len(t.Parts) == 0 {
		return errNoPacks()
	}
	return nil
}
