// Package mirrorformat owns what a mirror stores: its index and its archives, in a
// directory, on a web server or in a bucket. It imports nothing of the pipeline.
//
// It promises that the same files always give the same bytes, and that any damage
// is found and matches getter.ErrIntegrity.
package mirrorformat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
)

// A Store is a mirror.Store, which documents it.
type Store interface {
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// ErrMissingOrDenied marks a refusal that may stand for a missing file, as S3 gives to
// whoever may not list the bucket.
var ErrMissingOrDenied = errors.New("the file is missing, or access to it is denied")

// MayBeMissing reports whether a seeder should take err to say that there is no such file.
func MayBeMissing(err error) bool {
	return errors.Is(err, getter.ErrNotFound) || errors.Is(err, ErrMissingOrDenied)
}

const (
	// maxListedSize bounds the memory for the entries of an index that is read whole.
	maxListedSize = 1 << 30
	// entryOverhead is about what an entry and its digest take.
	entryOverhead = 256
	// peekSize is enough of the head to hold its version.
	peekSize = 1 << 10
)

// A Reader reads one mirror. It is safe for concurrent use.
type Reader struct {
	Store Store

	// head names the index that is read. The default is IndexName.
	head string
	// hasIndex is set once an index has been seen, even a damaged one.
	hasIndex atomic.Bool
	// checking lets only one of many missing archives cost a look at the index.
	checking sync.Mutex
}

// Index returns the entries of the head and of all pages, each file's in its order, and
// newer files first.
func (r *Reader) Index(ctx context.Context) ([]lock.Entry, error) {
	var entries []lock.Entry
	size := 0
	collect := func(e lock.Entry) error {
		entries = append(entries, e)
		size += entryOverhead + len(e.Source) + len(e.Unpack) + len(e.Version) + len(e.Location) + len(e.Subdir) + len(e.Branch) + len(e.Pin)
		if size > maxListedSize {
			return getter.WithHint(getter.Errorf(getter.ErrLimit, "the index is past the limit of %d MiB", maxListedSize>>20),
				"use a lock file, which needs no index, or seed a new mirror from the lock files that are still in use")
		}
		return nil
	}
	head, err := r.scanHead(ctx, collect)
	if err != nil {
		return nil, err
	}
	for _, page := range head.pages {
		if err := r.scanPage(ctx, page, collect); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// UnpackedIndex is Index for the entries with options of unpacking. Most mirrors have none.
func (r *Reader) UnpackedIndex(ctx context.Context) ([]lock.Entry, error) {
	entries, err := (&Reader{Store: r.Store, head: UnpackedIndexName}).Index(ctx)
	if MayBeMissing(err) {
		return nil, r.CheckFormat(ctx)
	}
	return entries, err
}

func (r *Reader) headName() string { return cmp.Or(r.head, IndexName) }

func (r *Reader) openHead(ctx context.Context) (io.ReadCloser, error) {
	file, err := r.Store.Open(ctx, r.headName())
	if MayBeMissing(err) {
		return nil, withAddressHint(fmt.Errorf("%s: %w", r.headName(), err))
	}
	return file, err
}

func (r *Reader) scanHead(ctx context.Context, visit visitor) (indexFile, error) {
	file, err := r.openHead(ctx)
	if err != nil {
		return indexFile{}, err
	}
	defer file.Close()
	head, err := scan(ctx, file, visit)
	if err == nil || errors.Is(err, errDamaged) {
		r.hasIndex.Store(true)
	}
	if err != nil {
		return indexFile{}, fmt.Errorf("%s: %w", r.headName(), err)
	}
	return head, nil
}

// scanPage takes a missing page for a damaged one.
func (r *Reader) scanPage(ctx context.Context, sum string, visit visitor) error {
	var page indexFile
	file, err := r.Store.Open(ctx, pageName(sum))
	if err == nil {
		defer file.Close()
		page, err = scan(ctx, file, visit)
	}
	if err == nil && page.checksum != sum {
		err = damaged(errors.New("it is another page"))
	}
	if errors.Is(err, errDamaged) || errors.Is(err, getter.ErrNotFound) {
		// Not %w, which would keep the hints about the mirror's other files.
		err = getter.Errorf(getter.ErrIntegrity, "%w", getter.Errorf(errDamaged, "%v", err))
		err = getter.WithHint(err, "restore this page of the index from a copy; otherwise the next seed that adds a source drops it")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", pageName(sum), err)
	}
	return nil
}

// CheckFormat fails if the mirror has no index, or a newer format. It reads only the
// start of the index, and not again once that has passed.
func (r *Reader) CheckFormat(ctx context.Context) error {
	r.checking.Lock()
	defer r.checking.Unlock()
	if r.hasIndex.Load() {
		return nil
	}
	file, err := r.openHead(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = scan(ctx, io.LimitReader(file, peekSize), func(lock.Entry) error { return nil })
	if err != nil && !errors.Is(err, errDamaged) {
		return fmt.Errorf("%s: %w", IndexName, err)
	}
	r.hasIndex.Store(true)
	return nil
}

// A Meter is a tree that reports how much of its archive has arrived.
type Meter interface {
	// Measure returns what to read in place of an archive of size bytes, or -1.
	Measure(archive io.Reader, size int64) io.Reader
}

// Fetch writes a snapshot to tree. The caller checks its digest.
func (r *Reader) Fetch(ctx context.Context, digest dedup.Digest, tree getter.Tree) error {
	_, err := r.unpack(ctx, digest, tree)
	if !MayBeMissing(err) {
		return err
	}
	// A mistyped address, a newer format or a lack of access must not pass, in silence,
	// for a mirror that lacks one archive.
	formatErr := r.CheckFormat(ctx)
	switch {
	case errors.Is(formatErr, getter.ErrNotFound):
		return withAddressHint(errors.New("this is not a mirror: " + formatErr.Error()))
	case formatErr != nil:
		return formatErr
	case errors.Is(err, ErrMissingOrDenied):
		return getter.Errorf(getter.ErrNotFound, "%s is missing", ArchiveName(digest))
	}
	return err
}

func withAddressHint(err error) error {
	return hint.With(err, "check the mirror's address; `{}` makes a mirror", hint.Seed)
}

// Check reads an archive, compares its files with the digest, and returns its size.
func (r *Reader) Check(ctx context.Context, digest dedup.Digest, limits getter.Limits) (int64, error) {
	tree := stage.New(nil, stage.Limits(limits))
	isDetailed := store.Digest(digest).IsDetailed()
	tree.Serve(unpack.Verbatim(isDetailed))
	size, err := r.unpack(ctx, digest, tree)
	if err != nil {
		return 0, err
	}
	pkg := tree.Package()
	contents := listing.Contents{Files: pkg.Listing}
	if isDetailed {
		contents = pkg.Contents()
	}
	if got := contents.Digest(); got != string(digest) {
		return 0, fmt.Errorf("%s: %w", ArchiveName(digest), damaged(fmt.Errorf("its files have the digest %s", got)))
	}
	return size, nil
}

func (r *Reader) unpack(ctx context.Context, digest dedup.Digest, tree getter.Tree) (size int64, err error) {
	if _, err := dedup.ParseDigest(string(digest)); err != nil {
		return 0, err
	}
	add := addPlainEntry
	if store.Digest(digest).IsDetailed() {
		add = addDetailedEntry
	}
	file, err := r.Store.Open(ctx, ArchiveName(digest))
	if err == nil {
		defer file.Close()
		var archive io.Reader = file
		if meter, ok := tree.(Meter); ok {
			archive = meter.Measure(file, httpx.LengthOf(file))
		}
		size, err = unpackWith(ctx, archive, tree, add)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", ArchiveName(digest), err)
	}
	return size, nil
}
