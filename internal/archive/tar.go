package archive

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
)

const (
	tarBlock = 512

	typeGNUDumpDir = 'D' // a directory in an incremental archive
	typeGNULabel   = 'V' // the name of the volume
)

func extractTar(stream *limitedReader, compressed bool, tree getter.Tree) error {
	reader := tar.NewReader(stream)
	entries := tarEntries{tree: tree, added: map[string]bool{}}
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
		// The top directory and a global header are not entries of the package.
		if err := stream.limits.CheckEntries(count - 2); err != nil {
			return err
		}
		if err := entries.add(header, decoderOutput{reader}); err != nil {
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
	tree  getter.Tree
	names entryNames
	// added holds the clean names that a hard link can refer to.
	added map[string]bool
}

func (t *tarEntries) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader || header.Typeflag == typeGNULabel {
		return nil
	}
	if header.Typeflag == typeGNUDumpDir || header.FileInfo().IsDir() {
		return t.tree.Dir(relativeDir(header.Name))
	}
	name, err := t.names.relative(header.Name)
	if err != nil {
		return err
	}
	if err := t.addFileOrLink(name, header, content); err != nil {
		return err
	}
	if !listing.InGitDir(name) { // The tree leaves those out.
		t.added[name] = true
	}
	return nil
}

// addFileOrLink follows Terraform and OpenTofu for what is neither a file nor a
// link that can be made: a pipe, a device, a link to nothing or an unknown type
// becomes a plain file with the entry's content, which is usually empty.
func (t *tarEntries) addFileOrLink(name string, header *tar.Header, content io.Reader) error {
	size := header.Size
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
	return t.tree.File(name, fs.FileMode(header.Mode&0o777), size, content)
}
