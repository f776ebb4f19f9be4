package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"runtime"
	"slices"

	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// Verify reads all content and checks it against the digest. The file system
// methods check nothing.
func (s *Snapshot) Verify(ctx context.Context) error { return s.verify(ctx, nil) }

// verify is Verify that keeps what it can of the content in into, unless that is nil.
func (s *Snapshot) verify(ctx context.Context, into *memory) error {
	const entriesPerTask = 256
	tasks := slices.Collect(slices.Chunk(s.inPackOrder(), entriesPerTask))
	errs := parallel.Map(runtime.GOMAXPROCS(0), tasks, func(entries []*listing.Entry) error {
		return s.verifyEntries(ctx, entries, into)
	})
	return cmp.Or(errs...)
}

func (s *Snapshot) verifyEntries(ctx context.Context, entries []*listing.Entry, into *memory) error {
	ahead := &readAhead{packFile: s.pack, buf: buffers.Get().(*buffer)}
	defer buffers.Put(ahead.buf)
	scratch := buffers.Get().(*buffer)
	defer buffers.Put(scratch)
	v := verifier{snapshot: Snapshot{digest: s.digest, pack: ahead}, memory: into, scratch: scratch[:], hashedByOthers: map[*listing.Entry]*keptFile{}}
	for _, entry := range entries {
		if err := v.check(ctx, entry); err != nil {
			return err
		}
	}
	for entry, file := range v.hashedByOthers {
		if !file.isSound() {
			return s.errChanged(entry)
		}
	}
	return nil
}

// inPackOrder returns the entries in the order in which one large read serves many. It leaves
// out hard links.
func (s *Snapshot) inPackOrder() []*listing.Entry {
	entries := make([]*listing.Entry, 0, len(s.files))
	for i := range s.files {
		if s.details.Find(s.files[i].Path).SameAs == "" {
			entries = append(entries, &s.files[i])
		}
	}
	slices.SortFunc(entries, func(a, b *listing.Entry) int { return cmp.Compare(firstOffset(a), firstOffset(b)) })
	return entries
}

func firstOffset(entry *listing.Entry) int64 {
	if len(entry.Extents) == 0 {
		return 0
	}
	return entry.Extents[0].Offset
}

// A verifier checks some files of one snapshot.
type verifier struct {
	snapshot Snapshot
	memory   *memory
	scratch  []byte
	// hashedByOthers are the files whose very bytes were in memory already. They are
	// looked at last, so that the checks of two snapshots do not wait for each other.
	hashedByOthers map[*listing.Entry]*keptFile
}

func (v *verifier) check(ctx context.Context, entry *listing.Entry) error {
	if v.memory == nil || entry.Kind == listing.Link || entry.Size > maxMemoryFile {
		return v.snapshot.CopyTo(ctx, io.Discard, entry)
	}
	content, err := v.snapshot.ReadUnchecked(entry, &v.scratch)
	if err != nil {
		return err
	}
	file, isNew := v.memory.add(entry.Sum, content)
	isSound := true
	switch {
	case file == nil:
		isSound = sha256.Sum256(content) == entry.Sum
	case isNew:
		isSound = file.isSound()
	default:
		v.hashedByOthers[entry] = file
	}
	if !isSound {
		return v.snapshot.errChanged(entry)
	}
	return ctx.Err()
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
