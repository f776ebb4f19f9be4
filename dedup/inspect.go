package dedup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// A finding describes what is in a destination or a shared copy.
type finding struct {
	// right says that it holds exactly the wanted files.
	right bool
	// known is the recorded version that it holds, unedited, or nil.
	known *version
	// exact says that it holds the known version with nothing to restore.
	exact bool
	// added are the files that were added to a private copy.
	added []string
	// old describes it, if it is a real directory or file.
	old fs.FileInfo
	// link is set if it is a link that Place made.
	link *linkTarget
	// refusal says what replacing it would lose, or is nil.
	refusal error
}

// lossWarnings tells what is lost when dest, which f describes, goes.
func (f finding) lossWarnings(dest string) []string {
	if len(f.added) == 0 {
		return nil
	}
	const most = 20
	return []string{"files that were added to " + dest + " were removed with it: " + enumerate(f.added, most)}
}

// wanted returns the version that a placement asks for.
func (p *Placement) wanted() version {
	v := version{digest: p.Snapshot.Digest(), files: p.Snapshot.entries(), private: p.Private}
	if p.File {
		v.files = asFile(v.files)
	}
	if p.Clone != nil {
		v.clone = "git " + p.CloneName
	}
	return v
}

func asFile(files listing.Listing) listing.Listing {
	return listing.Listing{{Path: self, Kind: files[0].Kind, Sum: files[0].Sum}}
}

func (b *batch) inspect(ctx context.Context, j *job) (err error) {
	if j.File && len(j.Snapshot.entries()) != 1 {
		return fault.Errorf(fault.ErrInvalid, "the source is a directory, not one file")
	}
	if j.found, err = b.destination(ctx, j.Dest, j.wanted()); err != nil || j.Force {
		return err
	}
	if j.found.refusal != nil && j.found.old != nil && b.holdsCopyOfKnown(ctx, j) {
		return nil
	}
	return j.found.refusal
}

// An examiner reads destinations. It reads a shared copy once, however many
// links lead to it.
type examiner struct {
	mu     sync.Mutex
	copies map[string][]examined
}

type examined struct {
	info fs.FileInfo
	read func() (copyContent, error)
}

// A copyContent is what a copy of a snapshot holds, and what its record says.
type copyContent struct {
	files  listing.Listing
	record record
	// shared says that some or all of the files are in a shared copy.
	shared bool
}

// destination examines dest. want is zero if nothing is wanted there.
func (e *examiner) destination(ctx context.Context, dest string, want version) (finding, error) {
	info, err := os.Lstat(dest)
	if errors.Is(err, fs.ErrNotExist) {
		return finding{}, nil
	} else if err != nil {
		return finding{}, err
	}
	if link, ok := readLink(dest); ok {
		found := finding{link: &link}
		shared, err := e.sharedCopy(ctx, dest, link.dir, link.digest, want)
		if link.cached && !addsFiles(shared.refusal) {
			return found, nil
		}
		found.refusal = refusal(dest, shared.refusal)
		return found, err
	}
	switch {
	case info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0:
		return finding{refusal: refusal(dest, errForeign)}, nil
	case !info.IsDir() && !info.Mode().IsRegular():
		return finding{}, fault.Errorf(fault.ErrInvalid, "the destination %s is neither a directory nor a file", dest)
	}
	found, err := e.realDestination(ctx, dest, info, want)
	found.old = info
	return found, err
}

// realDestination examines a destination that is a directory or a file.
func (e *examiner) realDestination(ctx context.Context, dest string, info fs.FileInfo, want version) (finding, error) {
	rec, err := readRecord(recordOf(dest))
	if errors.Is(err, ErrRefused) {
		return finding{refusal: err}, nil
	} else if err != nil {
		return finding{}, err
	}
	if len(rec.versions) == 0 {
		// Somebody else's directory may be huge, and its top tells it apart.
		if empty, sameNames := compareNames(dest, info, want); empty && len(want.files) > 0 {
			return finding{}, nil
		} else if !empty && !sameNames {
			return finding{refusal: refusal(dest, errForeign)}, nil
		}
		want.private = false
	}
	expected := []listing.Listing{want.files}
	for _, v := range rec.versions {
		expected = append(expected, v.files)
	}
	files, err := scan(ctx, dest, expected...)
	if err != nil {
		return finding{}, err
	}
	found := examine(ctx, dest, files, want, rec)
	if found.known != nil {
		found.refusal, err = e.editsThroughLinks(ctx, dest, found.known)
	}
	found.refusal = refusal(dest, found.refusal)
	return found, err
}

// editsThroughLinks returns the edits to those parts of a shared copy that the
// links in dest lead to.
func (e *examiner) editsThroughLinks(ctx context.Context, dest string, placed *version) (edits, err error) {
	linked := sharedLinks(placed.digest, placed.files)
	if len(linked) == 0 {
		return nil, nil
	}
	alias := aliasOf(dest, placed.digest)
	link, ok := readLink(alias)
	if !ok {
		return nil, nil
	}
	content, err := e.readCopy(ctx, alias, link.dir, link.digest)
	if err != nil || len(content.files) == 0 {
		return nil, err
	}
	if len(content.record.versions) == 0 {
		edits = examineShared(ctx, content, link.digest, version{}).refusal
	} else if diff := compare(entriesAt(content.files, linked), entriesAt(content.record.versions[0].files, linked), isLitter); diff.edits() > 0 {
		edits = diff.drift()
	}
	if link.cached && !addsFiles(edits) {
		return nil, nil
	}
	return edits, nil
}

// compareNames reports whether dest is empty, and whether it has want's names.
func compareNames(dest string, info fs.FileInfo, want version) (empty, sameNames bool) {
	if !info.IsDir() {
		file := want.files.Find(self) != nil
		return file && info.Size() == 0, file
	}
	entries, err := os.ReadDir(dest)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() || !isLitter(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return err == nil && len(names) == 0, slices.Equal(names, slices.DeleteFunc(want.files.Children(""), isLitter))
}

// addsFiles tells an edit of the store from damage, which is repaired unasked and
// never adds a file.
func addsFiles(changes error) bool {
	drift, ok := errors.AsType[*Drift](changes)
	return ok && len(drift.Extra) > 0
}

// sharedCopy examines the copy of digest in dir, which path leads to. It compares
// it with want if that has the same digest.
func (e *examiner) sharedCopy(ctx context.Context, path, dir string, digest Digest, want version) (finding, error) {
	content, err := e.readCopy(ctx, path, dir, digest)
	if err != nil || content.files == nil && missing(below(path, ".")) {
		return finding{}, err
	}
	if want = (version{digest: want.digest, files: want.files}); want.digest != digest || want.files.Find(self) != nil {
		want = version{}
	}
	return examineShared(ctx, content, digest, want), nil
}

// readCopy reads the copy of digest in dir, which path leads to. A copy that
// cannot be reached has no files, and so nothing that could be lost.
func (e *examiner) readCopy(ctx context.Context, path, dir string, digest Digest) (copyContent, error) {
	return e.readOnce(path, string(digest), func() (copyContent, error) {
		rec, _ := readRecord(below(dir, digest.Hex()+filesSuffix)) // Its name says what it should hold.
		files, err := scan(ctx, path)
		return copyContent{files: files, record: rec, shared: true}, err
	})
}

// readOnce calls read, unless it was called for the same key and directory.
func (e *examiner) readOnce(path, key string, read func() (copyContent, error)) (copyContent, error) {
	info, err := os.Stat(path)
	if err != nil {
		return copyContent{}, nil
	}
	e.mu.Lock()
	i := slices.IndexFunc(e.copies[key], func(x examined) bool { return os.SameFile(x.info, info) })
	if i < 0 {
		if e.copies == nil {
			e.copies = map[string][]examined{}
		}
		i = len(e.copies[key])
		e.copies[key] = append(e.copies[key], examined{info, sync.OnceValues(read)})
	}
	once := e.copies[key][i].read
	e.mu.Unlock()
	return once()
}

func examineShared(ctx context.Context, content copyContent, digest Digest, want version) finding {
	rec := content.record
	switch {
	case len(rec.versions) > 0:
	case want.digest != "":
		rec.versions = []version{want}
	case len(content.files) == 0 || hasDigest(content.files, digest):
		return finding{}
	default:
		return finding{refusal: &Drift{}}
	}
	return examine(ctx, "", content.files, want, rec)
}

// hasDigest reports whether files, with or without litter, are the snapshot digest.
func hasDigest(files listing.Listing, digest Digest) bool {
	return files.Digest() == string(digest) || withoutLitter(files).Digest() == string(digest)
}

// examine compares the files that are at path with what is wanted, and with what
// a record says was placed. Only a clone needs the path.
func examine(ctx context.Context, path string, files listing.Listing, want version, rec record) finding {
	found, fewest := finding{refusal: errForeign}, -1
	for i, v := range rec.versions {
		v.private = v.private || want.private
		diff := compare(files, v.files, v.tolerates)
		if v.clone != "" && v.refs != sumRefs(ctx, path, files) {
			diff.changed = append(diff.changed, ".git")
		}
		exact := diff.none()
		// Some ways of copying a workspace drop links, and nothing is lost with them.
		diff.missing = slices.DeleteFunc(diff.missing, func(name string) bool { return isSharedLink(v.digest, v.files.Find(name)) })
		if diff.edits() == 0 {
			found.known, found.refusal, found.exact = &rec.versions[i], nil, exact
			found.added = compare(files, v.files, func(name string) bool { return isLitter(name) || listing.InGitDir(name) }).extra
			break
		}
		if fewest < 0 || diff.edits() < fewest {
			fewest, found.refusal = diff.edits(), diff.drift()
		}
	}
	// A file that the known version has and the wanted one lacks was not added: it must go.
	diff := compare(files, want.files, func(name string) bool {
		return want.tolerates(name) && (found.known == nil || found.known.files.Find(name) == nil)
	})
	switch {
	case want.clone != "":
		diff.changed = slices.DeleteFunc(diff.changed, isLinkIn(want.files))
		found.right = found.known != nil && found.known.clone == want.clone && diff.none()
	case want.digest != "":
		found.right = diff.none() || found.known != nil && flattened(files, want)
	}
	isEmpty := !slices.ContainsFunc(files, func(entry listing.Entry) bool { return !isLitter(entry.Path) })
	if isEmpty || want.clone == "" && want.digest != "" && diff.edits() == 0 {
		found.refusal = nil // Nothing would be lost.
	}
	return found
}

// flattened reports whether files are want with copies in the place of links.
func flattened(files listing.Listing, want version) bool {
	flat, err := want.files.WithoutLinks(maxFlatEntries)
	return err == nil && !sameEntries(flat, want.files) && compare(files, flat, want.tolerates).none()
}

var errForeign = errors.New("foreign")

// refusal words the cause for which dest is not replaced.
func refusal(dest string, cause error) error {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, errForeign):
		return fault.WithHint(fault.Errorf(ErrRefused, "%s exists, and modfetch did not make it", dest),
			"choose another destination, or replace it with --force")
	default:
		return fault.WithHint(fault.Errorf(ErrRefused, "%s was edited since it was placed: %s", dest, cause.Error()),
			"move your changes elsewhere, or discard them with --force")
	}
}
