package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"sync"

	"github.com/modfetch/modfetch/internal/listing"
)

// A Snapshot is an immutable set of files. It implements [io/fs.ReadDirFS] and
// [io/fs.ReadLinkFS], and is safe for concurrent use.
type Snapshot struct {
	digest   Digest
	files    listing.Listing
	details  listing.Details
	pack     packFile
	packSize int64
	// keeper is nil unless the snapshot belongs to a run.
	keeper *Keeper
}

// Digest returns the snapshot's name.
func (s *Snapshot) Digest() Digest { return s.digest }

// Listing returns the snapshot's entries, which the caller must not change.
func (s *Snapshot) Listing() listing.Listing { return s.files }

// Contents returns the entries with their details, which the caller must not change.
func (s *Snapshot) Contents() listing.Contents {
	return listing.Contents{Files: s.files, Details: s.details}
}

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

// A packFile is the open file of a snapshot.
type packFile interface {
	io.ReaderAt
	io.Closer
}

type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// CopyTo writes a file's content to out, and fails if it does not match its hash.
func (s *Snapshot) CopyTo(ctx context.Context, out io.Writer, entry *listing.Entry) error {
	if entry.Kind == listing.Link {
		return nil
	}
	if content, found := s.inMemory(entry); found {
		_, err := out.Write(content)
		return cmp.Or(err, ctx.Err())
	}
	hash := sha256.New()
	if err := s.copyUnchecked(ctx, io.MultiWriter(hash, out), entry); err != nil {
		return err
	}
	if [sha256.Size]byte(hash.Sum(nil)) != entry.Sum {
		return s.errChanged(entry)
	}
	return nil
}

func (s *Snapshot) errChanged(entry *listing.Entry) error {
	return Damaged(s.digest, entry.Path+" has changed")
}

// inMemory returns a file's content if the snapshot's run has checked and kept it.
func (s *Snapshot) inMemory(entry *listing.Entry) (content []byte, found bool) {
	if s.keeper == nil {
		return nil, false
	}
	return s.keeper.memory.get(entry.Sum)
}

// ReadUnchecked returns a file's content, without hashing it. The caller must not change
// it. It may lie in scratch, which grows as needed and serves the next call again.
func (s *Snapshot) ReadUnchecked(entry *listing.Entry, scratch *[]byte) ([]byte, error) {
	if content, found := s.inMemory(entry); found {
		return content, nil
	}
	if int64(len(*scratch)) < entry.Size {
		*scratch = make([]byte, max(entry.Size, 2*int64(len(*scratch))))
	}
	var done int64
	for _, extent := range entry.Extents {
		if _, err := s.pack.ReadAt((*scratch)[done:][:extent.Length], extent.Offset); err != nil {
			return nil, Damaged(s.digest, err.Error())
		}
		done += extent.Length
	}
	return (*scratch)[:done], nil
}

func (s *Snapshot) copyUnchecked(ctx context.Context, out io.Writer, entry *listing.Entry) error {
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
