package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/unpack"
)

const (
	tarBlock = 512

	typeGNUDumpDir = 'D' // a directory in an incremental archive
	typeGNULabel   = 'V' // the name of the volume
)

func extractTar(stream *limitedReader, compressed bool, tree getter.Tree) error {
	reader := tar.NewReader(stream)
	entries := tarEntries{tree: tree, stream: stream, added: map[string]bool{}}
	for count := 1; ; count++ {
		endOfEntry := (stream.count + tarBlock - 1) / tarBlock * tarBlock
		header, err := reader.Next()
		if err == io.EOF {
			// The reader also says so when the stream just stops after an entry.
			hasEndMarker := stream.count >= endOfEntry+tarBlock
			// A compressed stream has an end of its own, which shows that nothing was lost.
			isWhole := hasEndMarker || compressed && count > 1
			if !isWhole {
				return damaged(errors.New("it has no end-of-archive marker"))
			}
			return finishTar(stream)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // The tree refuses those by name.
			return damaged(err)
		}
		if err := entries.add(header, decoderOutput{reader}); err != nil {
			return err
		}
		// The top directory and a global header are not entries of the package.
		if err := cmp.Or(stream.limits.CheckEntries(count-entries.unwanted-2), unpack.CheckUnwanted(entries.unwanted)); err != nil {
			return err
		}
	}
}

// finishTar reads on after the last entry, because a compressor's checksum comes
// there. What follows the compressed stream cannot be a part of the archive.
func finishTar(stream io.Reader) error {
	_, err := io.Copy(io.Discard, stream)
	if errors.Is(err, errTrailingData) {
		return nil
	}
	return damaged(err)
}

// tarEntries adds the entries of one archive to a tree.
type tarEntries struct {
	tree   getter.Tree
	stream *limitedReader
	names  entryNames
	// unwanted counts the entries that the tree does not want.
	unwanted int
	// added holds the clean names that a hard link can refer to.
	added map[string]bool
}

func (t *tarEntries) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader || header.Typeflag == typeGNULabel {
		return nil
	}
	if header.Typeflag == typeGNUDumpDir || header.FileInfo().IsDir() {
		return t.addDir(relativeDir(header.Name), header)
	}
	name, err := t.names.relative(header.Name)
	if err != nil {
		return err
	}
	if err := t.addFileOrLink(name, header, content); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeLink { // A hard link has the attributes of its first name.
		unpack.Describe(t.tree, name, unpack.AttributesOf(header.FileInfo()))
	}
	if !listing.InGitDir(name) { // The tree leaves those out.
		t.added[name] = true
	}
	return nil
}

func (t *tarEntries) addDir(name string, header *tar.Header) error {
	t.passesOver(name, true, 0)
	err := t.tree.Dir(name)
	unpack.Describe(t.tree, name, unpack.AttributesOf(header.FileInfo()))
	return err
}

// passesOver reports whether an entry is unwanted, and then keeps it from counting
// against the limits.
func (t *tarEntries) passesOver(name string, isDir bool, size int64) bool {
	if unpack.Wants(t.tree, name, isDir) {
		return false
	}
	const maxSize = 1 << 40 // The sum must not overflow.
	t.unwanted++
	t.stream.unwanted += min(size, maxSize) + framingPerEntry
	return true
}

// addFileOrLink follows Terraform and OpenTofu for what is neither a file nor a
// link that can be made: a pipe, a device, a link to nothing or an unknown type
// becomes a plain file with the entry's content, which is usually empty.
func (t *tarEntries) addFileOrLink(name string, header *tar.Header, content io.Reader) error {
	size := header.Size
	isUnwanted := t.passesOver(name, false, size)
	switch header.Typeflag {
	case tar.TypeSymlink:
		if header.Linkname != "" {
			return t.tree.Symlink(name, header.Linkname)
		}
		size = 0
	case tar.TypeLink:
		earlier, err := t.names.linkTarget(header.Linkname)
		if err != nil {
			return err
		}
		if t.added[earlier] {
			return t.tree.Copy(name, earlier)
		}
		size = 0
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		size = 0 // These have no content, whatever their header says.
	}
	mode := fs.FileMode(header.Mode & 0o777)
	if tree, ok := t.tree.(unpack.Tree); ok && isUnwanted {
		return tree.Spare(name, mode, size, content)
	}
	return t.tree.File(name, mode, size, content)
}
