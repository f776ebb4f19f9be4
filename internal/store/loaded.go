package store

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync/atomic"

	"github.com/modfetch/modfetch/internal/listing"
)

// A loadedPack is a pack in memory. Closing it frees the memory, even while results
// still refer to its snapshot.
type loadedPack struct{ content atomic.Pointer[[]byte] }

func (p *loadedPack) ReadAt(into []byte, offset int64) (int, error) {
	content := p.content.Load()
	if content == nil {
		return 0, os.ErrClosed
	}
	return bytes.NewReader(*content).ReadAt(into, offset)
}

func (p *loadedPack) Close() error {
	p.content.Store(nil)
	return nil
}

// copyTo writes a file's content to out. Reading the index has checked that the extents
// lie inside the pack.
func (p *loadedPack) copyTo(ctx context.Context, out io.Writer, entry *listing.Entry) error {
	content := p.content.Load()
	if content == nil {
		return os.ErrClosed
	}
	for _, extent := range entry.Extents {
		if _, err := out.Write((*content)[extent.Offset:][:extent.Length]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// load is like Verify, but keeps the pack in memory and closes its file. What is copied
// from then on is the very bytes that were checked, so they are not hashed again. Nothing
// else may use the snapshot meanwhile.
func (s *Snapshot) load(ctx context.Context) error {
	content := make([]byte, s.packSize)
	if _, err := s.pack.ReadAt(content, 0); err != nil {
		return Damaged(s.digest, err.Error())
	}
	_ = s.pack.Close() // It was only read.
	loaded := new(loadedPack)
	loaded.content.Store(&content)
	s.pack = loaded
	for i := range s.files {
		if err := s.copyChecked(ctx, io.Discard, &s.files[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot) isLoaded() bool {
	_, loaded := s.pack.(*loadedPack)
	return loaded
}
