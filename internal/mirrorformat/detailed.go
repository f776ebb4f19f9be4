package mirrorformat

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/store"
	"github.com/modfetch/modfetch/internal/unpack"
)

// The archive of a detailed snapshot has its directories, hard links, modes and times too.
// A tar header cannot leave out a mode or a time, so these records say that it has none.
const (
	noModeRecord = "MODFETCH.nomode"
	noTimeRecord = "MODFETCH.notime"
)

// packDetailed writes the directories, and then the files and links, each in the byte order
// of their paths. The snapshot checks the content as it is read.
func packDetailed(ctx context.Context, out *tar.Writer, snapshot *store.Snapshot) error {
	contents := snapshot.Contents()
	for _, detail := range contents.Details {
		if detail.IsDir {
			if err := out.WriteHeader(detailedHeader(tar.TypeDir, detail.Path+"/", 0o755, detail.Attributes)); err != nil {
				return err
			}
		}
	}
	for i := range contents.Files {
		entry := &contents.Files[i]
		header := headerOf(entry, contents.Details)
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeReg {
			if err := snapshot.CopyTo(ctx, out, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func headerOf(entry *listing.Entry, details listing.Details) *tar.Header {
	attributes := details.AttributesOf(entry.Path)
	if entry.Kind == listing.Link {
		header := detailedHeader(tar.TypeSymlink, entry.Path, 0o777, attributes)
		header.Linkname = entry.Target
		return header
	}
	usualMode := int64(0o644)
	if entry.Kind == listing.Executable {
		usualMode = 0o755
	}
	header := detailedHeader(tar.TypeReg, entry.Path, usualMode, attributes)
	if first := details.Find(entry.Path).SameAs; first != "" {
		header.Typeflag, header.Linkname = tar.TypeLink, first
	} else {
		header.Size = entry.Size
	}
	return header
}

func detailedHeader(kind byte, name string, usualMode int64, attributes listing.Attributes) *tar.Header {
	header := &tar.Header{
		Typeflag: kind, Name: name, Mode: listing.UnixMode(attributes.Mode), ModTime: time.Unix(0, attributes.Time),
		Format: tar.FormatPAX, PAXRecords: map[string]string{},
	}
	if !attributes.HasMode {
		header.Mode, header.PAXRecords[noModeRecord] = usualMode, "1"
	}
	if !attributes.HasTime {
		header.PAXRecords[noTimeRecord] = "1"
	}
	return header
}

func addDetailedEntry(header *tar.Header, content io.Reader, tree getter.Tree) (err error) {
	switch header.Typeflag {
	case tar.TypeLink:
		return tree.Copy(header.Name, header.Linkname)
	case tar.TypeDir:
		err = tree.Dir(strings.TrimSuffix(header.Name, "/"))
	default:
		err = addPlainEntry(header, content, tree)
	}
	var attributes listing.Attributes
	if header.PAXRecords[noModeRecord] == "" {
		attributes = attributes.WithMode(header.FileInfo().Mode())
	}
	if header.PAXRecords[noTimeRecord] == "" {
		attributes = attributes.WithTime(header.ModTime)
	}
	unpack.Describe(tree, header.Name, attributes)
	return err
}

func addPlainEntry(header *tar.Header, content io.Reader, tree getter.Tree) error {
	switch header.Typeflag {
	case tar.TypeReg:
		return tree.File(header.Name, fs.FileMode(header.Mode&0o777), header.Size, content)
	case tar.TypeSymlink:
		return tree.Symlink(header.Name, header.Linkname)
	default:
		return damaged(errors.New("it holds an entry that is neither a file nor a link"))
	}
}
