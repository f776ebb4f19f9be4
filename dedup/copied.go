package dedup

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/store"
)

// This file recognises snapshots that another program has copied or downloaded.

// holdsKnownSnapshot reports whether the job's destination is a copy of a snapshot
// that it was given before, or is to be given now. Replacing it then loses nothing.
func (b *batch) holdsKnownSnapshot(ctx context.Context, j *job) bool {
	rec, err := readRecord(recordOf(j.Dest))
	if err != nil || slices.ContainsFunc(rec.versions, func(v version) bool { return v.clone != "" }) {
		return false
	}
	recorded := len(rec.versions) > 0
	if !recorded && len(j.Previous) == 0 && !hasOnlyNamesOf(j.Dest, j.Snapshot.entries()) {
		return false // It is not ours, and may be too large to read.
	}
	content, err := b.readThroughLinks(ctx, j.Dest)
	if err != nil {
		return false
	}
	digests := append([]Digest{j.Snapshot.Digest()}, j.Previous...)
	for _, v := range content.record.versions {
		digests = append(digests, v.digest)
		if isCopyOf(content.files, v, recorded) && len(sharedLinks(v.digest, v.files)) == 0 {
			return true
		}
	}
	if hasDigest(content.files, digests...) {
		return true
	}
	isCopyOfStored := func(digest Digest) bool {
		files, found := b.listingOf(j, digest)
		return found && isCopyOf(content.files, version{digest: digest, files: files}, recorded)
	}
	if slices.ContainsFunc(digests, isCopyOfStored) {
		return true
	}
	if j.FetchPrevious == nil || len(j.Previous) == 0 {
		return false
	}
	j.FetchPrevious(ctx)
	return slices.ContainsFunc(j.Previous, isCopyOfStored)
}

// listingOf returns the entries of a snapshot. It looks among those of the job's run
// first, since a prune may have removed them from the store.
func (b *batch) listingOf(j *job, digest Digest) (files listing.Listing, found bool) {
	if kept := j.Snapshot.stored().KeptWith(store.Digest(digest)); kept != nil {
		return kept.Listing(), true
	}
	snapshot, err := b.store.Open(digest)
	if err != nil {
		return nil, false
	}
	defer snapshot.Close()
	return snapshot.entries(), true
}

// holdsRecordedSnapshot reports whether dest has all the files of a snapshot that its
// record names. That is so for a module's package that was copied without its links.
func holdsRecordedSnapshot(ctx context.Context, dest string) bool {
	rec, _ := readRecord(recordOf(dest)) // An unreadable record names no snapshot.
	if len(rec.versions) == 0 {
		return false
	}
	files, err := listFiles(ctx, dest)
	return err == nil && slices.ContainsFunc(rec.versions, func(v version) bool { return hasDigest(files, v.digest) })
}

// hasOnlyNamesOf reports whether each name at the top of dir is also in files.
func hasOnlyNamesOf(dir string, files listing.Listing) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return !isLitter(entry.Name()) && len(entriesAt(files, []string{entry.Name()})) == 0
	})
}

// isCopyOf reports whether found is what "cp -rL" or a CI artifact makes of a
// version: modes may be lost, and links replaced by what they lead to. A copy that
// has lost its record may also have lost its links, or all its hidden files.
func isCopyOf(found listing.Listing, v version, recorded bool) bool {
	if isSingleFile(found) && len(v.files) == 1 {
		v.files = asFile(v.files)
	}
	// A shared link that is still in found is dangling, and stands for what it should lead to.
	unreachable := entriesAt(v.files, sharedLinks(v.digest, found))
	found = expandLinks(v.digest, found, unreachable)
	lostHidden := !recorded && !hasHidden(found)
	matches := func(files listing.Listing) bool {
		diff := compare(found, files, isLitter)
		diff.missing = slices.DeleteFunc(diff.missing, func(name string) bool {
			isLostLink := !recorded && files.Find(name).Kind == listing.Link
			return isLostLink || lostHidden && isHidden(name)
		})
		return diff.edits() == 0
	}
	if matches(v.files) {
		return true
	}
	flat, err := v.files.WithoutLinks(maxFlatEntries)
	return err == nil && matches(flat)
}

func isHidden(path string) bool {
	return path != singleFilePath && strings.HasPrefix(path, ".") || strings.Contains(path, "/.")
}

func hasHidden(files listing.Listing) bool {
	return slices.ContainsFunc(files, func(entry listing.Entry) bool { return isHidden(entry.Path) && !isLitter(entry.Path) })
}

// without returns a copy of files that lacks the paths for which omit is true.
func without(files listing.Listing, omit func(path string) bool) listing.Listing {
	return slices.DeleteFunc(slices.Clone(files), func(entry listing.Entry) bool { return omit(entry.Path) })
}

// withoutEscapingLinks removes the links that the snapshot want lacks because they
// lead out of the package. One that the tools would read as a configuration stays.
func withoutEscapingLinks(found, want listing.Listing) listing.Listing {
	return slices.DeleteFunc(slices.Clone(found), func(entry listing.Entry) bool {
		isExtraLink := entry.Kind == listing.Link && want.Find(entry.Path) == nil
		return isExtraLink && !isConfiguration(entry.Path) && found.FollowLink(entry.Path).Escapes
	})
}

// findFirstCopy returns the files of digest if a directory beside dest has them.
// The tools download a package once, and leave hidden files out of further copies.
func (e *inspector) findFirstCopy(ctx context.Context, dest string, digest Digest) listing.Listing {
	parent := filepath.Dir(dest)
	entries, _ := os.ReadDir(parent) // After an error no copy is found.
	for _, entry := range entries {
		dir := joinUncleaned(parent, entry.Name())
		if !entry.IsDir() || isHidden(entry.Name()) {
			continue
		}
		content, err := e.readOnce(dir, entry.Name(), func() (copyContent, error) {
			files, err := listFiles(ctx, dir)
			return copyContent{files: without(files, listing.InGitDir)}, err
		})
		if err == nil && content.files.Digest() == string(digest) {
			return content.files
		}
	}
	return nil
}
