package dedup

import (
	"context"
	"io/fs"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/store"
)

// A Digest names the content of a snapshot: "mf1:" and the SHA-256 of a sorted
// listing of each file's path, kind and content hash. Equal files have equal
// digests on every system, whichever protocol brought them. One that starts with
// "mf2:" covers modes, times, directories and hard links too.
type Digest string

// ParseDigest checks that text is a digest.
func ParseDigest(text string) (Digest, error) {
	digest, err := store.ParseDigest(text)
	return Digest(digest), err
}

// Hex returns the digest without its prefix.
func (d Digest) Hex() string { return store.Digest(d).Hex() }

func (d Digest) isDetailed() bool { return store.Digest(d).IsDetailed() }

// parseHex is the inverse of Hex for a plain snapshot. No other has a shared copy.
func parseHex(name string) (Digest, bool) {
	digest, err := ParseDigest(listing.DigestPrefix + name)
	return digest, err == nil
}

// A Snapshot is an immutable set of files. It implements [io/fs.ReadDirFS] and
// [io/fs.ReadLinkFS], and is safe for concurrent use.
type Snapshot store.Snapshot

func (s *Snapshot) stored() *store.Snapshot  { return (*store.Snapshot)(s) }
func (s *Snapshot) entries() listing.Listing { return s.stored().Listing() }

// Digest returns the snapshot's name.
func (s *Snapshot) Digest() Digest { return Digest(s.stored().Digest()) }

// Close releases the snapshot's file.
func (s *Snapshot) Close() error { return s.stored().Close() }

// Locate returns the directory that subdir names, with its globs expanded and
// its links followed. The top is "".
func (s *Snapshot) Locate(subdir string) (string, error) { return s.stored().Locate(subdir) }

// Verify reads all content and checks it against the digest. Placing does that
// too; reading through the file system methods does not.
func (s *Snapshot) Verify(ctx context.Context) error { return s.stored().Verify(ctx) }

// Open opens a file or directory, following links.
func (s *Snapshot) Open(name string) (fs.File, error) { return s.stored().Open(name) }

// ReadDir lists a directory in the order of its names.
func (s *Snapshot) ReadDir(name string) ([]fs.DirEntry, error) { return s.stored().ReadDir(name) }

// Lstat describes name, without following a link that it ends in.
func (s *Snapshot) Lstat(name string) (fs.FileInfo, error) { return s.stored().Lstat(name) }

// ReadLink returns the target of a link.
func (s *Snapshot) ReadLink(name string) (string, error) { return s.stored().ReadLink(name) }
