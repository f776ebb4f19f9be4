// Package stage is the tree that getters write to. It checks names and limits,
// hashes each byte as it passes, and appends the content to one pack file.
package stage

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/unpack"
)

// Limits bound a tree. Zero is no limit.
type Limits getter.Limits

// LimitsOf returns a getter's limits, with the defaults in place of zeros.
func LimitsOf(limits getter.Limits) Limits {
	return Limits{
		MaxSize:    cmp.Or(limits.MaxSize, getter.DefaultMaxSize),
		MaxEntries: cmp.Or(limits.MaxEntries, getter.DefaultMaxEntries),
		MaxWindow:  cmp.Or(limits.MaxWindow, getter.DefaultMaxWindow),
	}
}

// A Tree implements [unpack.Tree].
type Tree struct {
	out    io.WriterAt
	limits Limits
	end    atomic.Int64 // of the content in out
	copied atomic.Int64 // bytes that Copy added without writing them
	spared atomic.Int64 // bytes in out that belong to unwanted files

	// selectors is empty if everything is wanted.
	selectors []*unpack.Selector
	preserves bool

	mu      sync.Mutex
	entries map[string]listing.Entry
	dirs    map[string]bool
	added   int
	// spares are the unwanted entries that a hard link can still refer to.
	spares        map[string]listing.Entry
	dirAttributes map[string]listing.Attributes
}

// New returns an empty tree that writes content to out, from offset 0. With a
// nil out it only hashes.
func New(out io.WriterAt, limits Limits) *Tree {
	return &Tree{
		out: out, limits: limits, entries: map[string]listing.Entry{}, dirs: map[string]bool{},
		spares: map[string]listing.Entry{}, dirAttributes: map[string]listing.Attributes{},
	}
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// File adds a file. Each chunk reserves its own place in the pack, so files of
// unknown size can be added concurrently.
func (t *Tree) File(name string, mode fs.FileMode, size int64, r io.Reader) error {
	path, err := listing.Clean(name)
	if err != nil {
		return err
	}
	if !t.Wants(path, false) {
		_, err := io.Copy(io.Discard, r) // The getter may be hashing it.
		return cmp.Or(err, t.Dir(listing.Parent(path)))
	}
	if err := t.limits.CheckSize(max(size, size+t.size())); err != nil { // The sum may overflow.
		return err
	}
	entry, err := t.read(path, mode, size, r)
	if err != nil {
		return err
	}
	return t.add(entry)
}

// read appends a file's content to the pack, and returns its entry.
func (t *Tree) read(path string, mode fs.FileMode, size int64, r io.Reader) (listing.Entry, error) {
	// A mode by which not even the owner can read is a source's way of giving none.
	entry := listing.Entry{Path: path, Kind: listing.KindOf(mode), IsPrivate: mode&0o404 == 0o400}
	buffer := buffers.Get().(*[128 << 10]byte) // The pool holds nothing else.
	defer buffers.Put(buffer)
	hash := sha256.New()
	for done := false; !done; {
		n, err := fill(r, buffer[:])
		done = err == io.EOF //nolint:errorlint // A wrapped EOF is a failure.
		if err != nil && !done {
			return entry, err
		}
		hash.Write(buffer[:n])
		if err := t.append(&entry, buffer[:n]); err != nil {
			return entry, err
		}
	}
	if size >= 0 && entry.Size != size {
		return entry, fault.Errorf(fault.ErrIntegrity, "%s has %d bytes, not the %d that were declared", path, entry.Size, size)
	}
	hash.Sum(entry.Sum[:0])
	return entry, nil
}

// fill is io.ReadFull, except that it returns io.EOF at the end of r. An
// io.ErrUnexpectedEOF is then always r's own, as from a download that was cut off.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var got int
		got, err = r.Read(buffer[n:])
		n += got
	}
	return n, err
}

func (t *Tree) append(entry *listing.Entry, chunk []byte) error {
	length := int64(len(chunk))
	if length == 0 {
		return nil
	}
	offset := t.end.Add(length) - length
	if err := t.limits.CheckSize(t.size()); err != nil {
		return err
	}
	entry.Size += length
	if last := len(entry.Extents) - 1; last >= 0 && entry.Extents[last].Offset+entry.Extents[last].Length == offset {
		entry.Extents[last].Length += length
	} else {
		entry.Extents = append(entry.Extents, listing.Extent{Offset: offset, Length: length})
	}
	if t.out == nil {
		return nil
	}
	_, err := t.out.WriteAt(chunk, offset)
	return fault.Disk(err)
}

func (t *Tree) size() int64 { return t.end.Load() + t.copied.Load() - t.spared.Load() }

// Symlink adds a link.
func (t *Tree) Symlink(name, target string) error {
	path, err := listing.Clean(name)
	if err != nil {
		return err
	}
	if target == "" || len(target) > listing.MaxPathLength || strings.ContainsRune(target, 0) {
		return fault.Errorf(fault.ErrIntegrity, "the link %q has no valid target", name)
	}
	return t.add(listing.NewLink(path, target))
}

// Copy adds an entry equal to an earlier one.
func (t *Tree) Copy(name, earlier string) error {
	path, err := listing.Clean(name)
	from, fromErr := listing.Clean(earlier)
	if err := errors.Join(err, fromErr); err != nil || listing.InGitDir(path) {
		return err
	}
	t.mu.Lock()
	entry, ok := t.find(from)
	t.mu.Unlock()
	isWanted := t.Wants(path, false)
	switch {
	case !ok && !isWanted:
		return t.Dir(listing.Parent(path))
	case !ok && !t.Wants(from, false):
		return hint.With(fault.Errorf(fault.ErrLimit, "%q is a hard link to %q, which is not selected and was not kept", name, earlier),
			"select that too, or raise {} and {} to fit the whole package", hint.MaxSize, hint.MaxEntries)
	case !ok:
		return fault.Errorf(fault.ErrIntegrity, "%q is a hard link to %q, which is not in the package", name, earlier)
	case isWanted && !t.preserves:
		t.copied.Add(entry.Size)
	}
	if err := t.limits.CheckSize(t.size()); err != nil {
		return err
	}
	entry.Path = path
	return t.add(entry)
}

// Dir adds a directory.
func (t *Tree) Dir(name string) error {
	path, err := listing.Clean(name)
	if err != nil || listing.InGitDir(path) {
		return err
	}
	for !t.Wants(path, true) {
		path = listing.Parent(path)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.addDir(path)
}

func (t *Tree) addDir(path string) error {
	for dir := path; dir != "" && !t.dirs[dir]; dir = listing.Parent(dir) {
		if _, taken := t.entries[dir]; taken {
			return errFileAndDir(dir)
		}
	}
	for dir := path; dir != "" && !t.dirs[dir]; dir = listing.Parent(dir) {
		t.dirs[dir] = true
		t.added++
	}
	return t.limits.CheckEntries(t.added)
}

func (t *Tree) add(entry listing.Entry) error {
	if t.preserves && entry.Attributes == nil {
		entry.Attributes = new(listing.Attributes)
	}
	if !t.Wants(entry.Path, entry.Kind == listing.Link) {
		return t.addUnwanted(entry)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.added++
	if listing.InGitDir(entry.Path) {
		return t.limits.CheckEntries(t.added)
	}
	if entry.Path == "" || t.dirs[entry.Path] {
		return errFileAndDir(entry.Path)
	}
	if err := t.addDir(listing.Parent(entry.Path)); err != nil {
		return err
	}
	t.entries[entry.Path] = entry
	return nil
}

func errFileAndDir(path string) error {
	return hint.With(fault.Errorf(fault.ErrIntegrity, "the package has %q both as a directory and as a file or link", path),
		"no file system can hold that; ask the package's publisher to rename one")
}

// Package returns everything that was added.
func (t *Tree) Package() listing.Package {
	t.mu.Lock()
	defer t.mu.Unlock()
	return listing.Package{
		Listing:       listing.Sort(slices.AppendSeq(make([]listing.Entry, 0, len(t.entries)), maps.Values(t.entries))),
		Dirs:          slices.Sorted(maps.Keys(t.dirs)),
		DirAttributes: t.dirAttributes,
	}
}

// Digest returns the digest of everything that was added.
func (t *Tree) Digest() string { return t.Package().Digest() }

// End returns how many bytes of content were written.
func (t *Tree) End() int64 { return t.end.Load() }

// CheckSize refuses a package of that many bytes if it is past the limit.
func (l Limits) CheckSize(size int64) error {
	if l.MaxSize <= 0 || size <= l.MaxSize {
		return nil
	}
	return hint.With(fault.Errorf(fault.ErrLimit, "the package is larger than the size limit of %s", humanize.IBytes(uint64(l.MaxSize))),
		"if you trust it, raise the limit with {}", hint.MaxSize)
}

// CheckEntries refuses a package of that many entries if it is past the limit.
func (l Limits) CheckEntries(count int) error {
	if l.MaxEntries <= 0 || count <= l.MaxEntries {
		return nil
	}
	return hint.With(fault.Errorf(fault.ErrLimit, "the package has more than the limit of %d entries", l.MaxEntries),
		"if you trust it, raise the limit with {}", hint.MaxEntries)
}
