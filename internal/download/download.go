// Package download is the step that turns one downloaded file into a tree. It
// gives the parameters archive, filename and checksum the same meaning for every
// protocol.
//
// A getter calls [Parse], then [Spec.LoadList], then [Spec.Unpack]. The file is
// checked as it is unpacked, so after an error the tree must be discarded.
package download

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/source"
)

// A Spec is what an address says to do with its file.
type Spec struct {
	// Name is the last element of the address's path.
	Name string
	// Format is "" for a file that is kept as it is.
	Format archive.Format
	// Checksum is zero if there is none, or until its list is loaded.
	Checksum checksum.Sum
	// Filename is the value of filename= where that names the result. As in
	// go-getter, it is elsewhere the server's parameter, and then this is "".
	Filename string

	src  source.Source
	mode getter.Mode
	list source.Source
}

// Parse reads src's parameters. It does no I/O.
func Parse(src source.Source, mode getter.Mode) (Spec, error) {
	spec, err := parse(src, mode)
	if err != nil && src.IsConcealed() {
		return Spec{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "archive=, filename= or checksum= is not valid in the address that a server named"),
			"it is not shown, since it may hold a secret; ask the server's operator to check it")
	}
	return spec, err
}

func parse(src source.Source, mode getter.Mode) (Spec, error) {
	spec := Spec{src: src, mode: mode}
	if src.IsArchiveURL() {
		spec.Format = archive.Any
		return spec, nil
	}
	_, spec.Name = path.Split(slashPath(src))
	var err error
	if spec.Format, err = archive.Detect(spec.Name, src.Param("archive")); err != nil {
		return Spec{}, err
	}
	decompressesIntoDir := mode != getter.ModeFile && spec.Format.Single()
	copiesIntoDir := mode == getter.ModeAny && spec.Format == "" && spec.Name != ""
	if decompressesIntoDir || copiesIntoDir {
		spec.Filename = src.Param("filename")
	}
	if spec.Filename != "" && !isValidFilename(spec.Filename) {
		return Spec{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "filename=%s does not name a file in the destination", spec.Filename),
			`use a relative name with no "..", backslash or ".git" in it`)
	}
	if list, ok := checksum.ListAddress(src); ok {
		spec.list, err = checksum.ParseList(src, list)
		if src.IsConcealed() {
			spec.list = spec.list.Concealed()
		}
	} else if text := src.Param("checksum"); text != "" {
		spec.Checksum, err = checksum.Parse(text)
	}
	return spec, err
}

// ZipOf returns the spec of a zip file that src leads to, whatever its parameters.
func ZipOf(src source.Source) Spec { return Spec{Format: archive.Zip, src: src} }

// BadPin returns the error for a pin that a getter cannot use.
func BadPin(format string, args ...any) error {
	return hint.With(getter.Errorf(getter.ErrInvalid, format, args...), "pin the source again with {}", hint.Update)
}

func isValidFilename(name string) bool {
	clean, err := listing.Clean(name)
	return err == nil && clean != "" && !listing.InGitDir(clean) && !strings.Contains(clean, `\`)
}

// URL returns the source's URL, with its secrets, but without the parameters
// that are meant for us. The rest of the query keeps its bytes and order.
func (s Spec) URL() *url.URL {
	if s.src.IsArchiveURL() {
		return s.src.URL()
	}
	if s.Filename != "" {
		return ListURL(s.src.WithParam("filename", ""))
	}
	return ListURL(s.src)
}

// ListURL is [Spec.URL] for a checksum list.
func ListURL(list source.Source) *url.URL {
	return list.WithParam("archive", "").WithParam("checksum", "").URL()
}

// WantsFile reports whether the address and mode say that the source is one
// file: an archive is, whatever the mode.
func (s Spec) WantsFile() bool { return s.Format != "" || s.mode == getter.ModeFile }

// HasChecksum reports whether the address has a checksum, or a list of them.
func (s Spec) HasChecksum() bool { return s.Checksum != checksum.Sum{} || !s.list.IsZero() }

// HasList reports whether the checksum comes from a list. That may change while
// the file does not, so the file's version alone must not stand for the source.
func (s Spec) HasList() bool { return !s.list.IsZero() }

// CheckDir refuses what cannot apply to a source that is a directory.
func (s Spec) CheckDir() error {
	if s.HasChecksum() {
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "a checksum applies to a file, and this source is a directory"),
			"remove checksum=, since the lock file holds a directory's digest; for an archive without an extension, add archive=")
	}
	return nil
}

// Pin returns what Unpack must return, if the checksum tells, and else "".
func (s Spec) Pin() getter.Pin {
	if s.Checksum.Algorithm != checksum.SHA256 {
		return ""
	}
	return getter.Pin(s.Checksum.String())
}

// Unpack writes the file that r holds to the job's tree, and returns "sha256:HEX" of its
// bytes. size is its length, or -1. An error from r is returned as it is. The
// caller reports progress, for which see [Progress].
func (s Spec) Unpack(ctx context.Context, env getter.Env, r io.Reader, size int64, job *getter.Job) (getter.Pin, error) {
	if job.Inspect != nil {
		return s.unpackInspected(ctx, env, r, 0o644, size, job)
	}
	return s.verify(ctx, env, r, size, func(content io.Reader) error { return s.extract(ctx, env, content, 0o644, size, job.Tree) })
}

// UnpackFile is Unpack for a file on disk. It keeps the file's executable bit,
// and does not copy a zip file first.
func (s Spec) UnpackFile(ctx context.Context, env getter.Env, file *os.File, job *getter.Job) (getter.Pin, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if job.Inspect != nil {
		return s.unpackInspected(ctx, env, file, info.Mode(), info.Size(), job)
	}
	return s.verify(ctx, env, file, info.Size(), func(content io.Reader) error {
		if s.Format == archive.Zip {
			return archive.ExtractZip(ctx, env, s.Name, file, info.Size(), job.Tree)
		}
		return s.extract(ctx, env, content, info.Mode(), info.Size(), job.Tree)
	})
}

func (s Spec) unpackInspected(ctx context.Context, env getter.Env, r io.Reader, mode fs.FileMode, size int64, job *getter.Job) (pin getter.Pin, err error) {
	receive := func(file io.Writer) (err error) {
		pin, err = s.Hash(ctx, env, io.TeeReader(r, file), size)
		return err
	}
	err = Inspected(ctx, env, job, receive, func(content *io.SectionReader) error {
		if s.Format == archive.Zip {
			return archive.ExtractZip(ctx, env, s.label(), content, content.Size(), job.Tree)
		}
		return s.extract(ctx, env, content, mode, content.Size(), job.Tree)
	})
	return pin, err
}

func (s Spec) extract(ctx context.Context, env getter.Env, r io.Reader, mode fs.FileMode, size int64, tree getter.Tree) error {
	name := s.nameInTree()
	if s.Format == "" {
		return tree.File(cmp.Or(name, s.Name), mode, size, r)
	}
	if s.Format.Single() && name != "" {
		tree = renamed{tree, name}
	}
	return archive.Extract(ctx, env, s.Format, s.label(), r, tree)
}

// Hash returns the pin of the file that r holds, and checks it, without
// unpacking it.
func (s Spec) Hash(ctx context.Context, env getter.Env, r io.Reader, size int64) (getter.Pin, error) {
	return s.verify(ctx, env, r, size, func(io.Reader) error { return nil })
}

func (s Spec) check(env getter.Env, size int64) error {
	switch {
	case !s.list.IsZero() && s.Checksum == checksum.Sum{}:
		return getter.Errorf(getter.ErrInvalid, "the checksum list has not been loaded")
	case s.Format == "" && s.mode == getter.ModeDir:
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s is a single file, not a directory or an archive", s.label()),
			"if it is an archive, name its format, as in archive=zip")
	case (s.Format == "" || s.Format.Single()) && s.Name == "" && s.nameInTree() == "":
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the address does not give the file a name"), "add filename=NAME to its query")
	}
	return archive.CheckLength(env, s.Format, size)
}

// label names the file in messages. A single compressed file also takes the name
// of its content from it, so that one cannot be withheld.
func (s Spec) label() string {
	if s.Name == "" || s.src.IsConcealed() && !s.Format.Single() {
		return "the download"
	}
	return s.Name
}

// nameInTree returns the name that the file gets in place of its own, or "". With
// ModeFile the name is never seen, so a fixed one stands in for an unusable one.
func (s Spec) nameInTree() string {
	if s.mode == getter.ModeFile && !isValidFilename(s.Name) {
		return "file"
	}
	return s.Filename
}
