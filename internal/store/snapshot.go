package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"slices"
	"sync"

	"github.com/modfetch/modfetch/internal/listing"
)

// A Snapshot is an immutable set of files. It implements [io/fs.ReadDirFS] and
// [io/fs.ReadLinkFS], and is safe for concurrent use.
type Snapshot struct {
	digest   Digest
	files    listing.Listing
	pack     packFile
	packSize int64
	// keeper is nil unless the snapshot belongs to a run.
	keeper *Keeper
}

// Digest returns the snapshot's name.
func (s *Snapshot) Digest() Digest { return s.digest }

// Listing returns the snapshot's entries, which the caller must not change.
func (s *Snapshot) Listing() listing.Listing { return s.files }

// Close releases the snapshot's file.
func (s *Snapshot) Close() error { return s.pack.Close() }

// KeptWith returns another snapshot of the run that s belongs to, or nil if there is
// none. The run closes it.
func (s *Snapshot) KeptWith(digest Digest) *Snapshot {
	if s.keeper == nil {
		return nil
	}
	return s.keeper.Kept(digest)
}

// Locate returns the directory that subdir names, with its globs expanded and
// its links followed. The top is "".
func (s *Snapshot) Locate(subdir string) (string, error) {
	return listing.Package{Listing: s.files}.LocateDir(subdir)
}

// Verify reads all content and checks it against the digest. The file system
// methods check nothing.
func (s *Snapshot) Verify(ctx context.Context) error {
	// In the order of the pack, one large read serves many small files.
	var entries []*listing.Entry
	for i := range s.files {
		entries = append(entries, &s.files[i])
	}
	slices.SortFunc(entries, func(a, b *listing.Entry) int { return cmp.Compare(firstOffset(a), firstOffset(b)) })
	ahead := &readAhead{packFile: s.pack, buf: buffers.Get().(*buffer)}
	defer buffers.Put(ahead.buf)
	buffered := Snapshot{digest: s.digest, pack: ahead}
	for _, entry := range entries {
		if err := buffered.CopyTo(ctx, io.Discard, entry); err != nil {
			return err
		}
	}
	return nil
}

func firstOffset(entry *listing.Entry) int64 {
	if len(entry.Extents) == 0 {
		return 0
	}
	return entry.Extents[0].Offset
}

// A packFile is the open file of a snapshot.
type packFile interface {
	io.ReaderAt
	io.Closer
}

// A readAhead answers small reads from the last large one. It is for one goroutine.
type readAhead struct {
	packFile
	buf *buffer
	// buf holds the bytes from start to end.
	start, end int64
}

func (r *readAhead) ReadAt(into []byte, offset int64) (int, error) {
	if offset < r.start || offset+int64(len(into)) > r.end {
		if len(into) > len(r.buf)/8 {
			return r.packFile.ReadAt(into, offset)
		}
		n, err := r.packFile.ReadAt(r.buf[:], offset)
		r.start, r.end = offset, offset+int64(n)
		if n < len(into) {
			return 0, err
		}
	}
	return copy(into, r.buf[offset-r.start:]), nil
}

type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// CopyTo writes a file's content to out, and fails if it does not match its hash.
func (s *Snapshot) CopyTo(ctx context.Context, out io.Writer, entry *listing.Entry) error {
	if s.isLoaded() {
		return s.CopyUnchecked(ctx, out, entry)
	}
	return s.copyChecked(ctx, out, entry)
}

func (s *Snapshot) copyChecked(ctx context.Context, out io.Writer, entry *listing.Entry) error {
	if entry.Kind == listing.Link {
		return nil
	}
	hash := sha256.New()
	if err := s.CopyUnchecked(ctx, io.MultiWriter(hash, out), entry); err != nil {
		return err
	}
	if [sha256.Size]byte(hash.Sum(nil)) != entry.Sum {
		return Damaged(s.digest, entry.Path+" has changed")
	}
	return nil
}

// CopyUnchecked writes a file's content to out, without hashing it.
func (s *Snapshot) CopyUnchecked(ctx context.Context, out io.Writer, entry *listing.Entry) error {
	if loaded, ok := s.pack.(*loadedPack); ok {
		return loaded.copyTo(ctx, out, entry)
	}
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for _, extent := range entry.Extents {
		for done := int64(0); done < extent.Length; done += int64(len(buf)) {
			if err := ctx.Err(); err != nil {
				return err
			}
			chunk := buf[:min(extent.Length-done, int64(len(buf)))]
			if _, err := s.pack.ReadAt(chunk, extent.Offset+done); err != nil {
				return Damaged(s.digest, err.Error())
			}
			if _, err := out.Write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}
