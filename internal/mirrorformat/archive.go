package mirrorformat

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/store"
)

const (
	archiveDir = "snapshots"
	archiveExt = ".tar.gz"
	// gzipHeader has no name, time or system. It is the one part of an archive
	// that no checksum covers, so it is compared instead.
	gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
	bufferSize = 64 << 10
)

// ArchiveName returns the path of a snapshot's archive in a mirror.
func ArchiveName(digest dedup.Digest) string {
	return archiveDir + "/" + store.Digest(digest).FileName() + archiveExt
}

// Pack writes the archive of files, and fails unless they have the digest. The
// bytes depend on nothing but what the digest covers.
func Pack(ctx context.Context, w io.Writer, files fs.FS, digest dedup.Digest) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	compressed := gzip.NewWriter(buffered)
	compressed.ModTime = time.Unix(0, 0)
	out := tar.NewWriter(compressed)
	var err error
	if snapshot, ok := files.(*dedup.Snapshot); ok && snapshot.Digest() == digest && store.Digest(digest).IsDetailed() {
		err = packDetailed(ctx, out, (*store.Snapshot)(snapshot))
	} else {
		err = packPlain(ctx, out, files, digest)
	}
	if err != nil {
		return err
	}
	return cmp.Or(out.Close(), compressed.Close(), buffered.Flush())
}

func packPlain(ctx context.Context, out *tar.Writer, files fs.FS, digest dedup.Digest) error {
	p := packer{files, out, stage.New(nil, stage.Limits{})}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return p.add(ctx, name, entry)
	})
	if err != nil {
		return err
	}
	if p.hashed.Digest() != string(digest) {
		return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the cached snapshot changed while it was read"), "seed again, which fetches it anew")
	}
	return nil
}

type packer struct {
	files  fs.FS
	out    *tar.Writer
	hashed *stage.Tree
}

func (p packer) add(ctx context.Context, name string, entry fs.DirEntry) (err error) {
	header := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
	if entry.Type() == fs.ModeSymlink {
		header.Typeflag, header.Mode = tar.TypeSymlink, 0o777
		if header.Linkname, err = fs.ReadLink(p.files, name); err != nil {
			return err
		}
		return cmp.Or(p.out.WriteHeader(header), p.hashed.Symlink(name, header.Linkname))
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header.Size = info.Size()
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	file, err := p.files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := p.out.WriteHeader(header); err != nil {
		return err
	}
	content := &countingReader{ctx: ctx, r: io.LimitReader(file, header.Size)}
	return p.hashed.File(name, info.Mode(), header.Size, io.TeeReader(content, p.out))
}

// Unpack writes the entries of a plain snapshot's archive to tree, and returns how much it read.
func Unpack(ctx context.Context, r io.Reader, tree getter.Tree) (size int64, err error) {
	return unpackWith(ctx, r, tree, addPlainEntry)
}

// An entryAdder adds one entry of an archive to a tree.
type entryAdder func(header *tar.Header, content io.Reader, tree getter.Tree) error

func unpackWith(ctx context.Context, r io.Reader, tree getter.Tree, add entryAdder) (size int64, err error) {
	transfer := &countingReader{ctx: ctx, r: r}
	err = extract(ctx, bufio.NewReaderSize(transfer, bufferSize), tree, add)
	// A broken transfer also looks like a malformed archive, but is the cause.
	if err != nil {
		err = cmp.Or(ctx.Err(), transfer.err, err)
	}
	return transfer.n, err
}

func extract(ctx context.Context, r *bufio.Reader, tree getter.Tree, add entryAdder) error {
	start, _ := r.Peek(len(gzipHeader)) // Unpack reports a broken transfer.
	if string(start) != gzipHeader {
		return damaged(errors.New("it does not start as modfetch's archives do"))
	}
	inflated, err := gzip.NewReader(r)
	if err != nil {
		return damaged(err)
	}
	inflated.Multistream(false)
	archive := tar.NewReader(&countingReader{ctx: ctx, r: inflated})
	for {
		header, err := archive.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return damaged(err)
		}
		content := &countingReader{ctx: ctx, r: archive}
		if err := add(header, content, tree); err != nil || content.err != nil {
			return content.explain(err)
		}
	}
	// Reading to the end is what checks gzip's CRC.
	for _, rest := range []io.Reader{inflated, r} {
		if _, err := io.ReadFull(rest, make([]byte, 1)); err != io.EOF {
			return damaged(cmp.Or(err, errors.New("there is data after its end")))
		}
	}
	return nil
}

// errDamaged marks damage to a stored file. A transfer that fails its checksum matches
// getter.ErrIntegrity too, but is no reason to replace the file.
var errDamaged = errors.New("the file is damaged")

func damaged(cause error) error {
	err := getter.Errorf(getter.ErrIntegrity, "%w: %v", errDamaged, cause) // Not %w: an EOF must not show through.
	return getter.WithHint(err, "seeding the mirror again repairs it")
}

// A countingReader ends with its context, and remembers how much it read and
// how it failed, so that its errors can be told from its consumer's.
type countingReader struct {
	ctx context.Context
	r   io.Reader
	n   int64
	err error
}

func (c *countingReader) Read(p []byte) (n int, err error) {
	err = c.ctx.Err()
	if err == nil {
		n, err = c.r.Read(p)
	}
	c.n += int64(n)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		c.err = err
	}
	return n, err
}

// explain returns the damage that c has met in an entry, or else err.
func (c *countingReader) explain(err error) error {
	if c.err != nil {
		return damaged(c.err)
	}
	return err
}
