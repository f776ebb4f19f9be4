package store

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// A pack holds the files' content, an index, the offset of the index, and packMagic.
// One file rather than a tree saves creating every file twice, and survives CI caches
// that lose links and modes. A detailed snapshot has its details after the index, and
// detailedMagic.
const (
	packMagic     = "mfpack1\n"
	detailedMagic = "mfpack2\n"
	trailerSize   = 8 + len(packMagic)
)

// encodeIndex returns what follows the content, which ends at offset.
func encodeIndex(contents listing.Contents, offset int64) []byte {
	files := contents.Files
	appendText := func(out []byte, s string) []byte { return append(binary.AppendVarint(out, int64(len(s))), s...) }
	out := binary.AppendVarint(nil, int64(len(files)))
	for i := range files {
		entry := &files[i]
		out = appendText(append(out, byte(entry.Kind)), entry.Path)
		if entry.Kind == listing.Link {
			out = appendText(out, entry.Target)
			continue
		}
		out = binary.AppendVarint(append(out, entry.Sum[:]...), int64(len(entry.Extents)))
		for _, extent := range entry.Extents {
			out = binary.AppendVarint(binary.AppendVarint(out, extent.Offset), extent.Length)
		}
	}
	if contents.Details != nil {
		out = binary.AppendVarint(out, int64(len(contents.Details)))
		for _, detail := range contents.Details {
			out = appendText(out, detail.String())
		}
	}
	out = binary.BigEndian.AppendUint64(out, uint64(offset)) // An offset is not negative.
	return append(out, magicOf(contents.Details != nil)...)
}

func magicOf(isDetailed bool) string {
	if isDetailed {
		return detailedMagic
	}
	return packMagic
}

// readIndex returns the contents of a pack, if they are safe to place and have the
// given digest. The content is checked as it is read.
func readIndex(pack io.ReaderAt, size int64, digest Digest) (listing.Contents, error) {
	var trailer [trailerSize]byte
	end := size - int64(trailerSize)
	if _, err := pack.ReadAt(trailer[:], end); err != nil || string(trailer[8:]) != magicOf(digest.IsDetailed()) {
		return listing.Contents{}, Damaged(digest, "its end is missing")
	}
	offset := int64(binary.BigEndian.Uint64(trailer[:])) // Its range is checked next.
	if offset < 0 || offset > end {
		return listing.Contents{}, Damaged(digest, "its index is missing")
	}
	buffered := bufio.NewReaderSize(io.NewSectionReader(pack, offset, end-offset), int(min(end-offset, 64<<10)))
	in := indexReader{in: buffered, contentSize: offset}
	count := in.number(end - offset)
	files := make(listing.Listing, 0, min(count, 1<<15)) // The count is not trusted yet.
	for ; count > 0 && !in.failed; count-- {
		files = append(files, in.entry())
	}
	contents := listing.Contents{Files: files}
	if digest.IsDetailed() {
		contents.Details = in.details(end - offset)
	}
	if in.failed || contents.Digest() != string(digest) || !isSafe(contents) {
		return listing.Contents{}, Damaged(digest, "its index is wrong")
	}
	shareExtents(contents)
	return contents, nil
}

// shareExtents gives each hard link the content of its first name, which alone is stored
// and checked.
func shareExtents(contents listing.Contents) {
	for _, detail := range contents.Details {
		if detail.SameAs != "" {
			link, first := contents.Files.Find(detail.Path), contents.Files.Find(detail.SameAs)
			link.Extents, link.Size = first.Extents, first.Size
		}
	}
}

// isSafe reports whether staging could have produced contents: the paths are sorted and
// clean, and none is in a ".git". No link of a plain snapshot leads out. Whether one of a
// detailed snapshot may is up to each request.
func isSafe(contents listing.Contents) bool {
	files := contents.Files
	hasLinks := false
	previous := ""
	for i := range files {
		path := files[i].Path
		clean, err := listing.Clean(path)
		if err != nil || clean != path || path <= previous || listing.InGitDir(path) {
			return false
		}
		previous = path
		hasLinks = hasLinks || files[i].Kind == listing.Link
	}
	if contents.Details != nil {
		return contents.HasSoundDetails()
	}
	return !hasLinks || !files.HasEscapingLinks()
}

// Damaged returns the error for a snapshot that is not as it was stored.
func Damaged(digest Digest, why string) error {
	return hint.With(fault.Errorf(fault.ErrIntegrity, "the cached snapshot %s is damaged: %s", digest, why),
		"the next run that needs it fetches it again")
}

// An indexReader remembers its first failure, and gives zeros after it.
type indexReader struct {
	in          *bufio.Reader
	contentSize int64
	failed      bool
}

// number reads an integer from 0 to limit.
func (r *indexReader) number(limit int64) int64 {
	n, err := binary.ReadVarint(r.in)
	if r.failed || err != nil || n < 0 || n > limit {
		r.failed = true
		return 0
	}
	return n
}

func (r *indexReader) fill(into []byte) []byte {
	_, err := io.ReadFull(r.in, into)
	r.failed = r.failed || err != nil
	return into
}

func (r *indexReader) text() string {
	return string(r.fill(make([]byte, r.number(listing.MaxPathLength))))
}

// details reads at most limit details.
func (r *indexReader) details(limit int64) listing.Details {
	const maxText = 3 * listing.MaxPathLength // Two paths, or one with its numbers.
	details := listing.Details{}
	for count := r.number(limit); count > 0 && !r.failed; count-- {
		detail, ok := listing.ParseDetail(string(r.fill(make([]byte, r.number(maxText)))))
		r.failed = r.failed || !ok
		details = append(details, detail)
	}
	return details
}

func (r *indexReader) entry() listing.Entry {
	var kind [1]byte
	entry := listing.Entry{Kind: listing.Kind(r.fill(kind[:])[0]), Path: r.text()}
	if entry.Kind == listing.Link {
		return listing.NewLink(entry.Path, r.text())
	}
	r.failed = r.failed || entry.Kind != listing.File && entry.Kind != listing.Executable
	r.fill(entry.Sum[:])
	for count := r.number(r.contentSize); count > 0 && !r.failed; count-- {
		offset := r.number(r.contentSize)
		extent := listing.Extent{Offset: offset, Length: r.number(r.contentSize - max(offset, entry.Size))}
		entry.Extents = append(entry.Extents, extent)
		entry.Size += extent.Length
	}
	return entry
}
