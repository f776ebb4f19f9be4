// Package dirhash computes the two hashes by which .terraform.lock.hcl knows a provider:
// "zh:" of its zip file, and "h1:" of the files in it.
package dirhash

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// The prefixes of the two kinds of hash.
const (
	FilesPrefix = "h1:"
	ZipPrefix   = "zh:"
)

// bufferSize is small enough to stay in the processor's cache.
const bufferSize = 256 << 10

// A Sum is the SHA-256 of one file.
type Sum [sha256.Size]byte

// OfZip returns the hash of the zip file with that sum.
func OfZip(sum Sum) string { return ZipPrefix + hex.EncodeToString(sum[:]) }

// OfFiles returns the hash of files, which are named by slash paths.
func OfFiles(files map[string]Sum) string {
	summary := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(summary, "%x  %s\n", files[name], name)
	}
	return FilesPrefix + base64.StdEncoding.EncodeToString(summary.Sum(nil))
}

// A Hasher reads each file once, however many hard links lead to it. It is for one run,
// and safe for concurrent use. The zero value is ready for use.
type Hasher struct {
	mu    sync.Mutex
	files disk.FileMap[*reading]
	// expected has checkpoints by the size of their file.
	expected map[int64]Checkpoints
}

// Expect gives the hasher checkpoints to try on the files of their size.
func (h *Hasher) Expect(files []Checkpoints) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.expected == nil {
		h.expected = map[int64]Checkpoints{}
	}
	for _, points := range files {
		h.expected[points.Size] = points
	}
}

func (h *Hasher) read(ctx context.Context, file *os.File, size int64) (Sum, error) {
	h.mu.Lock()
	points, found := h.expected[size]
	h.mu.Unlock()
	if found {
		if sum, err := points.sum(ctx, file); err == nil {
			return sum, nil
		}
	}
	sum, _, err := Copy(ctx, io.Discard, file)
	return sum, err
}

// A reading is the sum of a file that had the given size and time.
type reading struct {
	mu       sync.Mutex
	sum      Sum
	size     int64
	modified time.Time
}

func (h *Hasher) readingOf(info fs.FileInfo) *reading {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files.Add(info, &reading{size: -1})
	r, _ := h.files.Get(info)
	return r
}

// Note tells the hasher the sum of a file that the caller has just written.
func (h *Hasher) Note(path string, sum Sum) {
	info, err := os.Stat(path)
	if err != nil {
		return // Whoever uses the file meets the error.
	}
	r := h.readingOf(info)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sum, r.size, r.modified = sum, info.Size(), info.ModTime()
}

// File returns the sum of a regular file.
func (h *Hasher) File(ctx context.Context, path string) (Sum, error) {
	file, info, err := disk.OpenRegular(path)
	if err != nil {
		return Sum{}, err
	}
	defer file.Close()
	r := h.readingOf(info)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size == info.Size() && r.modified.Equal(info.ModTime()) {
		return r.sum, nil
	}
	sum, err := h.read(ctx, file, info.Size())
	if err == nil {
		r.sum, r.size, r.modified = sum, info.Size(), info.ModTime()
	}
	return sum, err
}

// Dir returns the hash of the files below dir, which may be a link. Like the tools, it
// reads through a link to a file, and takes no account of empty directories.
func (h *Hasher) Dir(ctx context.Context, dir string) (string, error) {
	files := map[string]Sum{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = h.File(ctx, filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return OfFiles(files), nil
}

// Copy copies r to w until ctx ends, and returns the sum and checkpoints of what it has copied.
func Copy(ctx context.Context, w io.Writer, r io.Reader) (sum Sum, points Checkpoints, err error) {
	hash := newHash()
	buffer := make([]byte, bufferSize)
	for ctx.Err() == nil {
		n, readErr := r.Read(buffer)
		hash.Write(buffer[:n])
		points.advance(hash, n)
		if _, err := w.Write(buffer[:n]); err != nil {
			return sum, points, fault.Disk(err)
		}
		if readErr == io.EOF {
			return sumOf(hash), points, nil
		}
		if readErr != nil {
			return sum, points, readErr
		}
	}
	return sum, points, ctx.Err()
}
