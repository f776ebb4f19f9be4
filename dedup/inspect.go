package dedup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// A finding describes what is in a destination or a shared copy.
type finding struct {
	// upToDate says that it holds exactly the wanted files.
	upToDate bool
	// recorded is the version of its record that it holds without edits, or nil.
	recorded *version
	// intact says that no mode or link of that version is lost either.
	intact bool
	// added are the files that were added to a private copy.
	added []string
	// files are all that it holds, if it was listed.
	files listing.Listing
	// old describes it, if it is a real directory or file.
	old fs.FileInfo
	// link is set if it is a link that Place made.
	link *linkTarget
	// refusal says what replacing it would lose, or is nil.
	refusal error
}

// lossWarning names the files that are lost when dest is replaced or removed, if any.
func (f finding) lossWarning(dest string) string {
	if len(f.added) == 0 {
		return ""
	}
	const most = 20
	return "files that were added to " + dest + " were removed with it: " + enumerate(f.added, most)
}

// wanted returns the version that a placement asks for.
func (p *Placement) wanted() version {
	v := version{digest: p.Snapshot.Digest(), files: p.Snapshot.entries(), details: p.Snapshot.details(), private: p.Private}
	if p.File {
		v = v.asFile()
	}
	if p.isWorking() {
		v.private, v.working, v.overwritten = true, true, p.Module.Overwritten
	}
	if p.Clone != nil {
		v.clone = "git " + p.CloneName
	}
	return v
}

func isSingleFile(files listing.Listing) bool { return files.Find(singleFilePath) != nil }

// asFile returns the listing of a destination that is the first of files.
func asFile(files listing.Listing) listing.Listing {
	return listing.Listing{{Path: singleFilePath, Kind: files[0].Kind, Sum: files[0].Sum}}
}

// inspect reads the destination, and fails if replacing it would lose something.
func (b *batch) inspect(ctx context.Context, j *job) error {
	switch {
	case j.site != nil:
		return b.inspectSite(ctx, j)
	case isRecordedSite(j.Dest):
		return errIsSite(j.Dest)
	default:
		return b.inspectWhole(ctx, j)
	}
}

func (b *batch) inspectWhole(ctx context.Context, j *job) (err error) {
	if j.File && len(j.Snapshot.entries()) != 1 {
		return fault.Errorf(fault.ErrInvalid, "the source is a directory, not one file")
	}
	j.found, err = b.inspectDest(ctx, j.Dest, j.wanted())
	if err == nil {
		err = j.findCarried(ctx)
	}
	if j.found.refusal != nil {
		err = cmp.Or(err, checkNotMerged(j.Dest))
	}
	if j.File && j.found.refusal != nil && isPopulated(j.Dest) {
		return hint.With(fault.Errorf(ErrRefused, "%s is a directory that holds files, and the source is one file", j.Dest),
			"name the file itself as the destination, or put it into the directory with {}", hint.Merge)
	}
	if err != nil || j.Force {
		return err
	}
	if j.found.refusal != nil && j.found.old != nil && b.holdsKnownSnapshot(ctx, j) {
		return nil
	}
	return j.found.refusal
}

// An inspector reads destinations. It reads a shared copy once, however many
// links lead to it.
type inspector struct {
	mu     sync.Mutex
	copies map[string][]cachedRead
}

type cachedRead struct {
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

// inspectDest inspects dest. want is zero if nothing is wanted there.
func (e *inspector) inspectDest(ctx context.Context, dest string, want version) (finding, error) {
	info, err := os.Lstat(dest)
	if errors.Is(err, fs.ErrNotExist) {
		return finding{}, nil
	} else if err != nil {
		return finding{}, err
	}
	if link, ok := readLink(dest); ok {
		found := finding{link: &link}
		shared, err := e.inspectShared(ctx, dest, link.dir, link.digest, want)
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
	found, err := e.inspectRealDest(ctx, dest, info, want)
	found.old = info
	return found, err
}

// inspectRealDest inspects a destination that is a directory or a file.
func (e *inspector) inspectRealDest(ctx context.Context, dest string, info fs.FileInfo, want version) (finding, error) {
	rec, err := readRecord(recordOf(dest))
	if errors.Is(err, ErrRefused) {
		return finding{refusal: err}, nil
	} else if err != nil {
		return finding{}, err
	}
	if len(rec.versions) == 0 {
		// A directory that is not ours may be huge, so its top is compared first.
		empty, sameNames := compareNames(dest, info, want)
		if empty && len(want.files) > 0 {
			return finding{}, nil
		}
		if !empty && !sameNames {
			return finding{refusal: refusal(dest, errForeign)}, nil
		}
		want.private = false
	}
	expected := []listing.Listing{want.files}
	for _, v := range rec.versions {
		expected = append(expected, v.files)
	}
	files, err := listFiles(ctx, dest, expected...)
	if err != nil {
		return finding{}, err
	}
	found := assess(ctx, dest, files, want, rec)
	found.files = files
	if found.recorded != nil {
		found.refusal, err = e.editsThroughLinks(ctx, dest, found.recorded)
	}
	found.refusal = refusal(dest, found.refusal)
	return found, err
}

// editsThroughLinks returns the edits to those parts of a shared copy that the
// links in dest lead to.
func (e *inspector) editsThroughLinks(ctx context.Context, dest string, placed *version) (edits, err error) {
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
		edits = assessShared(ctx, content, link.digest, version{}).refusal
	} else {
		diff := compare(entriesAt(content.files, linked), entriesAt(content.record.versions[0].files, linked), isLitter)
		if diff.edits() > 0 {
			edits = diff.drift()
		}
	}
	if link.cached && !addsFiles(edits) {
		return nil, nil
	}
	return edits, nil
}

// compareNames reports whether dest is empty, and whether it has want's names.
func compareNames(dest string, info fs.FileInfo, want version) (empty, sameNames bool) {
	if !info.IsDir() {
		wantsFile := isSingleFile(want.files)
		return wantsFile && info.Size() == 0, wantsFile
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

// addsFiles reports whether changes has an extra file. In the cache, only that shows a
// user's edit: any other change is taken for damage, and is repaired without asking.
func addsFiles(changes error) bool {
	drift, ok := errors.AsType[*Drift](changes)
	return ok && len(drift.Extra) > 0
}

// inspectShared inspects the copy of digest in dir, which path leads to. It compares
// it with want if that has the same digest.
func (e *inspector) inspectShared(ctx context.Context, path, dir string, digest Digest, want version) (finding, error) {
	content, err := e.readCopy(ctx, path, dir, digest)
	isGone := content.files == nil && isMissing(joinUncleaned(path, "."))
	if err != nil || isGone {
		return finding{}, err
	}
	if want.digest != digest || isSingleFile(want.files) {
		want = version{}
	}
	return assessShared(ctx, content, digest, version{digest: want.digest, files: want.files}), nil
}

// readCopy reads the copy of digest in dir, which path leads to. A copy that
// cannot be reached has no files, and so nothing that could be lost.
func (e *inspector) readCopy(ctx context.Context, path, dir string, digest Digest) (copyContent, error) {
	return e.readOnce(path, string(digest), func() (copyContent, error) {
		rec, _ := readRecord(joinUncleaned(dir, digest.Hex()+filesSuffix)) // Without a record, the digest says what it should hold.
		before, _ := os.Stat(path)
		files, err := listFiles(ctx, path)
		// A copy in the cache is read without its lock, so a prune may take it meanwhile.
		if after, _ := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !os.SameFile(before, after) {
			return copyContent{}, nil
		}
		return copyContent{files: files, record: rec, shared: true}, err
	})
}

// readOnce calls read, unless it was called for the same key and directory.
func (e *inspector) readOnce(path, key string, read func() (copyContent, error)) (copyContent, error) {
	info, err := os.Stat(path)
	if err != nil {
		return copyContent{}, nil
	}
	e.mu.Lock()
	i := slices.IndexFunc(e.copies[key], func(earlier cachedRead) bool { return os.SameFile(earlier.info, info) })
	if i < 0 {
		if e.copies == nil {
			e.copies = map[string][]cachedRead{}
		}
		i = len(e.copies[key])
		e.copies[key] = append(e.copies[key], cachedRead{info, sync.OnceValues(read)})
	}
	once := e.copies[key][i].read
	e.mu.Unlock()
	return once()
}

// assessShared is assess for a shared copy, whose record may be missing.
func assessShared(ctx context.Context, content copyContent, digest Digest, want version) finding {
	switch {
	case len(content.record.versions) > 0:
		return assess(ctx, "", content.files, want, content.record)
	case want.digest != "":
		return assess(ctx, "", content.files, want, record{versions: []version{want}})
	case len(content.files) == 0 || hasDigest(content.files, digest):
		return finding{}
	default:
		return finding{refusal: &Drift{}}
	}
}

// hasDigest reports whether files, with or without litter, have one of the digests.
func hasDigest(files listing.Listing, digests ...Digest) bool {
	return slices.Contains(digests, Digest(files.Digest())) || slices.Contains(digests, Digest(without(files, isLitter).Digest()))
}

// assess compares the files that are at path with what is wanted, and with what
// a record says was placed. Only a clone needs the path.
func assess(ctx context.Context, path string, files listing.Listing, want version, rec record) finding {
	found := findRecorded(ctx, path, files, want, rec)
	diff := compare(files, want.files, func(name string) bool {
		// A file of the recorded version that the wanted one lacks was not added by the user.
		wasPlaced := found.recorded != nil && found.recorded.files.Find(name) != nil
		return want.tolerates(name) && !wasPlaced
	})
	diff.ignore(want.overwritten)
	if want.clone != "" {
		diff.ignoreChangedLinks(want.files)
		found.upToDate = found.recorded != nil && found.recorded.clone == want.clone && diff.none()
	} else if want.digest != "" {
		found.upToDate = diff.none() || found.recorded != nil && matchesWithoutLinks(files, want)
		if diff.edits() == 0 {
			found.refusal = nil // It holds the wanted files, so nothing would be lost.
		}
	}
	if !slices.ContainsFunc(files, func(entry listing.Entry) bool { return !isLitter(entry.Path) }) {
		found.refusal = nil // It is empty.
	}
	return found
}

// findRecorded looks for the version of a record that files are, without edits. If
// there is none, the refusal names the edits to the closest version.
func findRecorded(ctx context.Context, path string, files listing.Listing, want version, rec record) finding {
	found, fewestEdits := finding{refusal: errForeign}, math.MaxInt
	for i, v := range rec.versions {
		v.private = v.private || want.private
		diff := compare(files, v.files, v.tolerates)
		diff.ignore(slices.Concat(v.overwritten, want.overwritten))
		if v.clone != "" && v.refs != hashRefs(ctx, path, files) {
			diff.changed = append(diff.changed, ".git")
		}
		intact := diff.none()
		// Some ways of copying a workspace drop links, and nothing is lost with them.
		diff.missing = slices.DeleteFunc(diff.missing, func(name string) bool { return isSharedLink(v.digest, v.files.Find(name)) })
		if v.working {
			diff.missing = nil // Terragrunt deletes a file that the unit has stopped overwriting.
		}
		if diff.edits() == 0 {
			added := slices.DeleteFunc(diff.tolerated, func(name string) bool { return isLitter(name) || listing.InGitDir(name) })
			return finding{recorded: &rec.versions[i], intact: intact, added: added}
		}
		if diff.edits() < fewestEdits {
			fewestEdits, found.refusal = diff.edits(), diff.drift()
		}
	}
	return found
}

// matchesWithoutLinks reports whether files are want with copies in the place of links.
func matchesWithoutLinks(files listing.Listing, want version) bool {
	flat, err := want.files.WithoutLinks(maxFlatEntries)
	return err == nil && !sameEntries(flat, want.files) && compare(files, flat, want.tolerates).none()
}

var errForeign = errors.New("not made by modfetch")

// refusal returns the error that says why dest is not replaced, or nil without a cause.
func refusal(dest string, cause error) error {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, errForeign):
		return hint.With(fault.Errorf(ErrRefused, "%s exists, and modfetch did not make it", dest),
			"choose another destination, or replace it with {}", hint.Force)
	default:
		return hint.With(fault.Errorf(ErrRefused, "%s was edited since it was placed: %s", dest, cause.Error()),
			"move your changes elsewhere, or discard them with {}", hint.Force)
	}
}
