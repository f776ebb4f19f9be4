package server

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/stage"
)

// maxBuffered is the largest file that is held in memory while its copies are written.
// A larger one is read again for each copy.
const maxBuffered = 256 << 10

// links says what takes the place of a package's links.
type links struct {
	// copies has, by the path of a file, the further paths that get its content.
	copies map[string][]string
	// omitted are the links that lead to no file, or to a directory that holds them.
	omitted []string
}

// findLinks returns nil if files has no link.
func findLinks(files listing.Listing, limits stage.Limits) (*links, error) {
	if !slices.ContainsFunc(files, func(e listing.Entry) bool { return e.Kind == listing.Link }) {
		return nil, nil
	}
	flat, err := files.WithoutLinks(limits.MaxEntries)
	if err != nil {
		return nil, limits.CheckEntries(limits.MaxEntries + 1)
	}
	if err := limits.CheckSize(flat.Size()); err != nil {
		return nil, err
	}
	type content struct {
		kind listing.Kind
		sum  [sha256.Size]byte
	}
	found, originals := &links{copies: map[string][]string{}}, map[content]string{}
	for _, entry := range files {
		if entry.Kind != listing.Link {
			originals[content{entry.Kind, entry.Sum}] = entry.Path
		} else if flat.Find(entry.Path) == nil && len(flat.Under(entry.Path)) == 0 {
			found.omitted = append(found.omitted, entry.Path)
		}
	}
	for _, entry := range flat {
		if stored := files.Find(entry.Path); stored == nil || stored.Kind == listing.Link {
			original := originals[content{entry.Kind, entry.Sum}]
			found.copies[original] = append(found.copies[original], entry.Path)
		}
	}
	return found, nil
}

// sendWithoutLinks sends the archive of that name with copies in the place of its links.
func (s *Server) sendWithoutLinks(w http.ResponseWriter, r *http.Request, name string, found *links) error {
	w.Header().Set("Content-Type", mirrorformat.ContentType(name))
	if r.Method == http.MethodHead {
		return nil
	}
	if len(found.omitted) > 0 {
		s.options.Logger.Warn("a package is sent without the links that no copy can stand for", "archive", name, "links", found.omitted)
	}
	// Any other level holds a megabyte for as long as the client takes.
	compressed, err := gzip.NewWriterLevel(w, gzip.StatelessCompression)
	if err != nil {
		return err
	}
	blocks := bufio.NewWriterSize(compressed, 64<<10)
	c := &copier{out: tar.NewWriter(blocks), left: maps.Clone(found.copies), withOriginals: true}
	for c.withOriginals || len(c.left) > 0 {
		before := c.written
		if err := s.store.unpack(r.Context(), name, c); err != nil {
			return err
		}
		if c.written == before && len(c.left) > 0 {
			return getter.Errorf(getter.ErrIntegrity, "%s changed while it was sent", name)
		}
		c.withOriginals = false
	}
	return cmp.Or(c.out.Close(), blocks.Flush(), compressed.Close())
}

// A copier is a getter.Tree that writes the files of one reading of an archive, and as
// many of their copies as it can, to another archive.
type copier struct {
	out           *tar.Writer
	withOriginals bool
	// left has the copies that are still to be written.
	left    map[string][]string
	written int
}

func (c *copier) File(name string, mode fs.FileMode, size int64, r io.Reader) error {
	paths := c.left[name]
	delete(c.left, name)
	if c.withOriginals {
		paths = append([]string{name}, paths...)
	}
	if len(paths) > 1 && size > maxBuffered {
		paths, c.left[name] = paths[:1], paths[1:]
	}
	switch len(paths) {
	case 0:
		return nil
	case 1:
		return c.write(paths[0], mode, size, r)
	}
	content, err := io.ReadAll(r)
	for _, path := range paths {
		if err == nil {
			err = c.write(path, mode, size, bytes.NewReader(content))
		}
	}
	return err
}

func (c *copier) write(path string, mode fs.FileMode, size int64, r io.Reader) error {
	c.written++
	header := &tar.Header{Name: path, Mode: int64(mode), Size: size, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
	if err := c.out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(c.out, r)
	return err
}

func (*copier) Symlink(_, _ string) error { return nil }
func (*copier) Copy(_, _ string) error    { return nil }
func (*copier) Dir(string) error          { return nil }
