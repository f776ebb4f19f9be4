package dedup

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// buildClone calls clone to create a working copy at dir, and checks it against want.
func buildClone(ctx context.Context, clone func(context.Context, string) error, dir string, want version) (version, error) {
	if err := clone(ctx, dir); err != nil {
		return version{}, err
	}
	files, err := listFiles(ctx, dir)
	if err != nil {
		return version{}, err
	}
	// A link that the snapshot lacks leads out of the package.
	escapes := func(entry listing.Entry) bool {
		return entry.Kind == listing.Link && want.files.Find(entry.Path) == nil
	}
	for _, entry := range files {
		if escapes(entry) {
			if err := os.Remove(filepath.Join(dir, filepath.FromSlash(entry.Path))); err != nil {
				return version{}, err
			}
		}
	}
	want.refs = hashRefs(ctx, dir, files)
	files = slices.DeleteFunc(files, func(entry listing.Entry) bool { return escapes(entry) || listing.InGitDir(entry.Path) })
	diff := compare(files, want.files, func(string) bool { return false })
	diff.ignoreChangedLinks(want.files)
	if diff.edits() > 0 {
		return version{}, fault.Errorf(fault.ErrIntegrity, "the clone differs from the snapshot %s: %w", want.digest, diff.drift())
	}
	want.files = files
	return want, nil
}

// ignoreChangedLinks is for clones: where git cannot create a link, it writes a file.
func (d *difference) ignoreChangedLinks(want listing.Listing) {
	d.changed = slices.DeleteFunc(d.changed, func(name string) bool { return want.Find(name).Kind == listing.Link })
}

// hashRefs hashes the files that a commit, a branch, a stash or a new remote changes in a
// clone and its submodules, so that work which is only there counts as an edit.
func hashRefs(ctx context.Context, clone string, files listing.Listing) string {
	var refs []listing.Entry
	for _, gitDir := range files {
		if path.Base(gitDir.Path) != ".git" {
			continue
		}
		for _, name := range []string{"HEAD", "config", "packed-refs", "refs", "reftable"} {
			name = path.Join(gitDir.Path, name)
			found, _ := listFiles(ctx, filepath.Join(clone, filepath.FromSlash(name))) // Not every one exists.
			for _, entry := range found {
				refs = append(refs, listing.Entry{Path: path.Join(name, entry.Path), Kind: listing.File, Sum: entry.Sum})
			}
		}
	}
	return listing.Sort(refs).Digest()
}
