package dedup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// A Drift is the error of a destination that does not hold the files it should.
// The lists are empty if neither the store nor a record knows those files.
type Drift struct {
	// Absent says that there is no destination at all.
	Absent bool
	// These are sorted slash paths.
	Changed, Missing, Extra []string
}

// Error names the first few files of each kind.
func (d *Drift) Error() string {
	if d.Absent {
		return "it does not exist"
	}
	var parts []string
	for i, paths := range [][]string{d.Changed, d.Missing, d.Extra} {
		const most = 3
		if len(paths) > 0 {
			parts = append(parts, [...]string{"changed", "missing", "extra"}[i]+" "+enumerate(paths, most))
		}
	}
	if len(parts) == 0 {
		return "it holds other files"
	}
	return strings.Join(parts, "; ")
}

func enumerate(paths []string, most int) string {
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}

// Verify reads dest, and returns a [*Drift] unless it holds the files of digest.
// Files that were added to a private copy do not count. It writes nothing.
func (s *Store) Verify(ctx context.Context, dest string, digest Digest) error {
	v := &Verification{Dest: dest, Digest: digest}
	s.VerifyAll(ctx, v)
	return v.Err
}

// A Verification asks whether one destination holds a snapshot.
type Verification struct {
	Dest   string
	Digest Digest
	// Downloaded says that Terraform or OpenTofu made Dest. It may then have a .git,
	// or lack every name that starts with a dot, as their copies of a repeat do.
	Downloaded bool
	// Keep and Owner are those of the [Placement].
	Keep  *Keep
	Owner string

	// Shared says that Dest is a link to a shared copy, or holds links into one.
	Shared bool
	Err    error
}

// VerifyAll is [Store.Verify] for many destinations. It reads a shared copy once.
func (s *Store) VerifyAll(ctx context.Context, verifications ...*Verification) {
	var reader inspector
	parallel.Each(disk.Workers(), verifications, func(v *Verification) { v.Err = fault.Disk(s.verify(ctx, &reader, v)) })
}

func (s *Store) verify(ctx context.Context, reader *inspector, v *Verification) error {
	info, err := os.Stat(v.Dest)
	if errors.Is(err, fs.ErrNotExist) {
		return &Drift{Absent: true}
	} else if err != nil {
		return err
	}
	dir, keep := followUserLinks(v.Dest), v.Keep.globs()
	if v.Owner != "" || len(keep) > 0 && isDir(dir) || isRecordedSite(dir) {
		return cmp.Or(keep.check(), s.verifySite(ctx, findSite(dir, v.Owner, keep), v.Digest, keep))
	}
	content, err := reader.readThroughLinks(ctx, v.Dest)
	if err != nil {
		return err
	}
	v.Shared = content.shared
	files, want := content.files, version{}
	// A record is not trusted. It only helps to name the files that differ.
	if i := slices.IndexFunc(content.record.versions, func(placed version) bool { return placed.digest == v.Digest }); i >= 0 {
		want = content.record.versions[i]
	}
	// The tools download a package once, and leave hidden files out of further copies.
	isFurtherCopy := v.Downloaded && !hasHidden(files)
	if want.clone != "" || v.Downloaded {
		files = without(files, listing.InGitDir)
	}
	if hasDigest(files, v.Digest) {
		return nil
	}
	recorded := want.files
	if snapshot, err := s.Open(v.Digest); err == nil {
		defer snapshot.Close()
		want.files, want.details = snapshot.entries(), snapshot.details()
	} else if v.Downloaded && want.files.Digest() != string(v.Digest) {
		want.files = reader.findFirstCopy(ctx, v.Dest, v.Digest)
	}
	if want.contents().Digest() != string(v.Digest) {
		return &Drift{}
	}
	if !info.IsDir() && len(want.files) == 1 {
		want = want.asFile()
	}
	if v.Downloaded {
		files = withoutEscapingLinks(files, want.files)
	}
	if isFurtherCopy {
		want.files = without(want.files, isHidden)
	}
	diff := compare(files, want.files, want.tolerates)
	diff.litter = nil
	if !diff.none() && compare(files, recorded, want.tolerates).none() && matchesWithoutLinks(files, want) {
		diff = difference{} // It was placed where links cannot be made.
	}
	diff.addDetails(wholeTree(v.Dest), want.details)
	if diff.none() {
		return nil
	}
	return diff.drift()
}

// readThroughLinks reads a destination and its record. In both, each link into a
// shared copy is replaced by the entries that it stands for.
func (e *inspector) readThroughLinks(ctx context.Context, dest string) (copyContent, error) {
	if link, ok := readLink(dest); ok {
		return e.readCopy(ctx, dest, link.dir, link.digest)
	}
	rec, _ := readRecord(recordOf(dest)) // Without a record, the digest still decides.
	files, err := listFiles(ctx, dest, rec.filesToHash()...)
	if err != nil {
		return copyContent{}, err
	}
	for _, entry := range files {
		name, ok := aliasIn(entry.Path, entry.Target)
		if !ok {
			continue
		}
		alias := joinUncleaned(stateDirOf(dest), name)
		link, ok := readLink(alias)
		if !ok {
			break
		}
		shared, err := e.readCopy(ctx, alias, link.dir, link.digest)
		if err != nil {
			return copyContent{}, err
		}
		content := copyContent{files: expandLinks(link.digest, files, shared.files), record: rec, shared: true}
		if len(shared.record.versions) == 0 {
			return content, nil
		}
		whole := shared.record.wholeCopy()
		for i, placed := range rec.versions {
			content.record.versions[i].files = expandLinks(link.digest, placed.files, whole)
		}
		return addOmitted(content, link.digest, whole), nil
	}
	return copyContent{files: files, record: rec}, nil
}

// expandLinks replaces the shared links among files by their part of shared.
func expandLinks(digest Digest, files, shared listing.Listing) listing.Listing {
	own := slices.DeleteFunc(slices.Clone(files), func(entry listing.Entry) bool { return isSharedLink(digest, &entry) })
	return listing.Sort(append(own, entriesAt(shared, sharedLinks(digest, files))...))
}
