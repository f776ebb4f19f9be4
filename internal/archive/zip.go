package archive

import (
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zip"
	"golang.org/x/sync/errgroup"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/unpack"
)

// Numbers from the zip specification.
const (
	zipEncrypted    = 1 // a flag
	zipMethodBzip2  = 12
	zipCreatorUnix  = 3
	zipCreatorMacOS = 19
	zipReadOnly     = 1 // an attribute of MS-DOS
)

const maxZipWorkers = 4

// spoolZip stores r first, since a zip file's directory is at its end.
func spoolZip(ctx context.Context, env getter.Env, name string, r *limitedReader, tree getter.Tree) error {
	spool, err := os.CreateTemp(env.TempDir, "zip-")
	if err != nil {
		return fault.Disk(err)
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	ahead := readAhead(r)
	size, err := io.Copy(spool, ahead)
	ahead.stop()
	if err != nil {
		return cmp.Or(r.err, fault.Disk(err))
	}
	return ExtractZip(ctx, env, name, spool, size, tree)
}

// ExtractZip is Extract for a zip file that needs no spooling.
func ExtractZip(ctx context.Context, env getter.Env, name string, r io.ReaderAt, size int64, tree getter.Tree) error {
	err := extractZip(ctx, stage.LimitsOf(env.Limits), r, size, tree)
	if broken, ok := errors.AsType[*damageError](err); ok {
		head := make([]byte, sniffLength)
		n, _ := r.ReadAt(head, 0) // A short file has a short head.
		return cmp.Or(ctx.Err(), diagnose(name, Zip, head[:n], broken.cause))
	}
	return err
}

func extractZip(ctx context.Context, limits stage.Limits, r io.ReaderAt, size int64, tree getter.Tree) error {
	guard := &directoryGuard{r: r, limits: limits}
	reader, err := zip.NewReader(guard, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // The tree refuses those by name.
		return damaged(err)
	}
	guard.done = true
	reader.RegisterDecompressor(zipMethodBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	files, err := planZip(reader.File, limits, tree)
	if err != nil {
		return err
	}
	reader.File = nil // Each entry can be freed once it is added, as the tree grows.
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(runtime.GOMAXPROCS(0), maxZipWorkers, len(files)) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(files)); i = next.Add(1) - 1 {
				if err := cmp.Or(ctx.Err(), addZipEntry(ctx, limits, files[i], tree)); err != nil {
					return err
				}
				files[i] = nil
			}
			return nil
		})
	}
	return group.Wait()
}

// planZip checks what the directory declares, and returns the entries to add.
// Of those with one name only the last is kept, so their order does not matter.
func planZip(all []*zip.File, limits stage.Limits, tree getter.Tree) ([]*zip.File, error) {
	files, position := make([]*zip.File, 0, len(all)), make(map[string]int, len(all))
	var total int64
	var names entryNames
	count := -1 // One may be the top directory.
	for _, file := range all {
		// On Unix a backslash is a letter; elsewhere it separates.
		if !isFromUnix(file) {
			file.Name = strings.ReplaceAll(file.Name, `\`, "/")
			if len(file.Name) > 2 && file.Name[1:3] == ":/" {
				return nil, getter.Errorf(getter.ErrIntegrity, "the entry %q names a drive, so it would lie outside the package", file.Name)
			}
		}
		key, err := nameZipEntry(file, &names)
		if err != nil {
			return nil, err
		}
		if !unpack.Wants(tree, file.Name, !file.Mode().IsRegular()) {
			if err := tree.Dir(path.Dir(strings.TrimSuffix(file.Name, "/"))); err != nil {
				return nil, err
			}
			continue
		}
		count++
		total += int64(min(file.UncompressedSize64, uint64(math.MaxInt64-total))) // It saturates.
		if err := cmp.Or(limits.CheckEntries(count), limits.CheckSize(total)); err != nil {
			return nil, err
		}
		if at, repeated := position[key]; repeated {
			files[at] = file
		} else {
			position[key] = len(files)
			files = append(files, file)
		}
	}
	return files, nil
}

func isFromUnix(file *zip.File) bool {
	creator := file.CreatorVersion >> 8
	return creator == zipCreatorUnix || creator == zipCreatorMacOS
}

// zipAttributes takes a time without a zone for UTC, so that it is the same on every machine.
func zipAttributes(file *zip.File) listing.Attributes {
	modified := file.Modified
	// Go's module archives have a date of zero. Go reads its month as December, and unzip as January.
	if modified.Format(time.DateOnly) == "1979-11-30" {
		modified = modified.AddDate(0, 0, 31)
	}
	attributes := listing.Attributes{}.WithTime(modified)
	hasUnixMode := isFromUnix(file) && file.ExternalAttrs>>16 != 0
	isReadOnlyFile := file.ExternalAttrs&zipReadOnly != 0 && !file.Mode().IsDir()
	switch {
	case hasUnixMode:
		return attributes.WithMode(file.Mode())
	case isReadOnlyFile:
		return attributes.WithMode(0o444)
	}
	return attributes
}

// nameZipEntry makes file's name relative, and returns a key that is equal for
// entries which replace each other.
func nameZipEntry(file *zip.File, names *entryNames) (key string, err error) {
	if file.Mode().IsDir() {
		dir, err := listing.Clean(relativeDir(file.Name))
		file.Name = path.Clean(dir) + "/" // The slash may be all that marks it as a directory.
		return file.Name, err
	}
	file.Name, err = names.relative(file.Name)
	return file.Name, err
}

func addZipEntry(ctx context.Context, limits stage.Limits, file *zip.File, tree getter.Tree) error {
	err := readZipEntry(ctx, limits, file, tree)
	unpack.Describe(tree, file.Name, zipAttributes(file))
	// Some archivers set the flag without encrypting, so it only explains a failure.
	_, isDamage := errors.AsType[*damageError](err)
	isUnknownMethod := errors.Is(err, zip.ErrAlgorithm)
	switch {
	case (isDamage || isUnknownMethod) && file.Flags&zipEncrypted != 0 && ctx.Err() == nil:
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the zip entry %q is encrypted", file.Name),
			"ask the package's publisher for a zip file without a password")
	case isUnknownMethod:
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "the zip entry %q uses compression method %d, which is not supported", file.Name, file.Method),
			"ask the package's publisher to pack it with Deflate")
	}
	return err
}

// readZipEntry takes an entry that is marked as a pipe, a device or a socket for a
// plain file, as Terraform and OpenTofu do. zip marks its standard input so.
func readZipEntry(ctx context.Context, limits stage.Limits, file *zip.File, tree getter.Tree) error {
	mode := file.Mode()
	if mode.IsDir() {
		return tree.Dir(file.Name)
	}
	opened, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return err
	} else if err != nil {
		return damaged(err)
	}
	defer opened.Close()
	content := decoderOutput{&limitedReader{ctx: ctx, r: opened, limits: limits}}
	if mode.Type() != fs.ModeSymlink || file.UncompressedSize64 == 0 {
		return tree.File(file.Name, mode.Perm(), int64(file.UncompressedSize64), content) // planZip checked the size.
	}
	target, err := io.ReadAll(io.LimitReader(content, listing.MaxPathLength+1))
	if err != nil {
		return err
	}
	return tree.Symlink(file.Name, string(target))
}

// A directoryGuard bounds the directory, which zip.NewReader loads whole
// whatever count the file declares.
type directoryGuard struct {
	r       io.ReaderAt
	limits  stage.Limits
	done    bool
	bytes   int
	records int
}

const (
	// The search for the directory reads the file's last 66 KiB once more.
	recordsReadTwice = 66 << 10 / 4
	// A directory may take this much for each entry that the limit admits.
	directoryBytesPerEntry = 256
)

func (g *directoryGuard) ReadAt(p []byte, offset int64) (int, error) {
	n, err := g.r.ReadAt(p, offset)
	if g.done {
		return n, err
	}
	g.bytes += n
	g.records += bytes.Count(p[:n], []byte("PK\x01\x02"))
	if err := g.limits.CheckEntries(max(g.records, g.bytes/directoryBytesPerEntry) - recordsReadTwice); err != nil {
		return 0, err
	}
	return n, err
}
