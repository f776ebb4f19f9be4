package provider

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
)

// maxDirectorySize bounds a zip file's directory, which is loaded whole. A provider has a
// handful of files.
const maxDirectorySize = 4 << 20

// An unzipper inflates the entries of one zip file. What it writes has no name from the
// zip file, and is not executable, until arrange is called.
type unzipper struct {
	// dir takes the content. If it is empty, entries are only hashed.
	dir    string
	limits stage.Limits
	// advance is called as the work goes on.
	advance func()

	// inflated has the entries by the offset of their data.
	inflated map[int64]inflated
	size     int64
	// files has the entries of the zip file's directory by their clean names.
	files map[string]inflated
}

// inflated is the content of one entry.
type inflated struct {
	path             string
	method           uint16
	packedSize, size int64
	crc              uint32
	sum              dirhash.Sum
	points           dirhash.Checkpoints
}

func (i inflated) isContentOf(file *zip.File) bool {
	return i.method == file.Method && i.crc == file.CRC32 &&
		uint64(i.size) == file.UncompressedSize64 && uint64(i.packedSize) == file.CompressedSize64
}

// Write counts inflated bytes against the limit.
func (u *unzipper) Write(data []byte) (int, error) {
	u.advance()
	u.size += int64(len(data))
	return len(data), u.limits.CheckSize(u.size)
}

// save hashes the content of an entry, and writes it to a new file.
func (u *unzipper) save(ctx context.Context, content io.Reader) (entry inflated, err error) {
	crc := crc32.NewIEEE()
	out := io.MultiWriter(u, crc)
	if u.dir == "" {
		entry.sum, entry.points, err = dirhash.Copy(ctx, out, content)
	} else {
		var file *os.File
		if file, err = disk.CreateTemp(u.dir, 0o444); err != nil {
			return entry, err
		}
		entry.path = file.Name()
		entry.sum, entry.points, err = dirhash.Copy(ctx, io.MultiWriter(out, file), content)
		err = errors.Join(err, fault.Disk(file.Close()))
	}
	entry.crc, entry.size = crc.Sum32(), entry.points.Size
	if err != nil {
		u.discard(entry)
	}
	return entry, err
}

func (u *unzipper) discard(entry inflated) {
	u.size -= entry.size
	if entry.path != "" {
		_ = os.Remove(entry.path) // It goes with the run's directory at the latest.
	}
}

// readDirectory inflates the entries that the zip file's directory lists, unless they were
// inflated as they arrived. It returns the two "h1:" hashes. Like the tools, it takes
// every entry but a directory for a plain file.
func (u *unzipper) readDirectory(ctx context.Context, path string) (hashes Hashes, err error) {
	file, info, err := disk.OpenRegular(path)
	if err != nil {
		return hashes, err
	}
	defer file.Close()
	guard := &boundedReader{ReaderAt: file, left: maxDirectorySize}
	reader, err := zip.NewReader(guard, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // cleanName refuses those.
		return hashes, damaged(err)
	}
	guard.isLifted = true
	if err := u.limits.CheckEntries(len(reader.File)); err != nil {
		return hashes, err
	}

	u.files = map[string]inflated{}
	files, entries := map[string]dirhash.Sum{}, map[string]dirhash.Sum{}
	for _, entry := range reader.File {
		name, err := cleanName(entry.Name)
		if err != nil {
			return hashes, err
		}
		if entry.Mode().IsDir() {
			entries[entry.Name] = sha256.Sum256(nil)
			continue
		}
		if _, isRepeat := files[name]; isRepeat || name == "" {
			return hashes, getter.Errorf(getter.ErrIntegrity, "the zip file has more than one entry %.200q", entry.Name)
		}
		content, err := u.contentOf(ctx, entry)
		if err != nil {
			return hashes, err
		}
		u.files[name], files[name], entries[entry.Name] = content, content.sum, content.sum
	}
	return Hashes{Files: dirhash.OfFiles(files), Entries: dirhash.OfFiles(entries)}, nil
}

func (u *unzipper) contentOf(ctx context.Context, entry *zip.File) (inflated, error) {
	offset, err := entry.DataOffset()
	if err != nil {
		return inflated{}, damaged(err)
	}
	if content, found := u.inflated[offset]; found {
		delete(u.inflated, offset)
		if content.isContentOf(entry) {
			return content, nil
		}
		u.discard(content)
	}
	reader, err := entry.Open()
	if err != nil {
		return inflated{}, damaged(err)
	}
	defer reader.Close()
	return u.save(ctx, damageReader{reader})
}

// checkpoints returns those of the files that are large enough to have any.
func (u *unzipper) checkpoints() (files []dirhash.Checkpoints) {
	for _, content := range u.files {
		if len(content.points.Points) > 0 {
			files = append(files, content.points)
		}
	}
	return files
}

// cleanName refuses a name that could lead out of the package, on any system.
func cleanName(name string) (string, error) {
	if _, err := listing.Clean(strings.ReplaceAll(name, `\`, "/")); err != nil {
		return "", err
	}
	if strings.Contains(name, "\n") { // It could forge a line of the "h1:" hash.
		return "", getter.Errorf(getter.ErrIntegrity, "the name of the entry %.200q has a line break", name)
	}
	clean, err := listing.Clean(name)
	if err == nil && runtime.GOOS == "windows" {
		err = listing.CheckWindowsName(clean)
	}
	return clean, err
}

// arrange moves the files to their names in the new directory to. It makes them all
// executable, because no hash but "zh:" covers the modes in a zip file.
func (u *unzipper) arrange(to string, hasher *dirhash.Hasher) error {
	if err := os.Mkdir(to, 0o777); err != nil {
		return fault.Disk(err)
	}
	for name, content := range u.files {
		path := filepath.Join(to, filepath.FromSlash(name))
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) { // Case may not count here.
			return getter.Errorf(getter.ErrIntegrity, "the entry %.200q collides with another", name)
		}
		if err := moveExecutable(content.path, path); err != nil {
			return fault.Disk(err)
		}
		hasher.Note(path, content.sum)
	}
	return nil
}

// moveExecutable lets those who may read a file run it.
func moveExecutable(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if err := os.Chmod(from, info.Mode()|info.Mode()&0o444>>2); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return disk.Rename(from, to)
}

// A boundedReader fails once too much has been read, until the bound is lifted.
type boundedReader struct {
	io.ReaderAt
	left     int
	isLifted bool
}

func (b *boundedReader) ReadAt(p []byte, offset int64) (int, error) {
	b.left -= len(p)
	if b.left < 0 && !b.isLifted {
		return 0, errors.New("its directory is too large")
	}
	return b.ReaderAt.ReadAt(p, offset)
}

// A damageReader tells the errors of inflating from those of writing.
type damageReader struct{ io.Reader }

func (d damageReader) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		err = damaged(err)
	}
	return n, err
}
