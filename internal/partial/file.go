package partial

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"
)

// A file begins with a counter: the number of bytes that are kept, and the CRC-32C of the
// label and those bytes. Then come the label, as one line of JSON, and the bytes.
const (
	counterSize  = 8 + 4
	maxLabelSize = 16 << 10
)

// A Label says which download a file is the start of.
type Label struct {
	// Version is the origin's name for these very bytes, such as an ETag, or "".
	Version string `json:"version,omitempty"`
	// Hash is the checksum that the whole must have, or "".
	Hash string `json:"hash,omitempty"`
	// Total is the size of the whole, or -1.
	Total int64 `json:"total"`
}

// A State describes a file's content. Files with equal states hold the same.
type State struct {
	Label
	Size int64
	crc  uint32
}

// A File holds as much of a download as has arrived.
type File struct {
	label Label
	file  *os.File
	// start is where the bytes begin.
	start, size int64
	crc         hash.Hash32
}

func newFile(file *os.File, label Label, line []byte) *File {
	f := &File{label: label, file: file, start: counterSize + int64(len(line)), crc: crc32.New(crc32.MakeTable(crc32.Castagnoli))}
	f.crc.Write(line)
	return f
}

func create(path string, label Label) (*File, error) {
	// O_EXCL refuses to write through a link. The umask decides who shares a cache.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // It is in the cache.
	if err != nil {
		return nil, err
	}
	line, _ := json.Marshal(label) // Strings and numbers always marshal.
	line = append(line, '\n')
	if _, err := file.WriteAt(line, counterSize); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return newFile(file, label, line), nil
}

// open returns nil if the file is absent or damaged.
func open(path string) *File {
	// A restored cache may have a link or a pipe in the file's place.
	seen, err := os.Lstat(path)
	if err != nil || !seen.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0) //nolint:gosec // It is in the cache.
	if err != nil {
		return nil
	}
	if opened, err := file.Stat(); err == nil && os.SameFile(seen, opened) {
		if f := load(file); f != nil {
			return f
		}
	}
	_ = file.Close() // Nothing was written.
	return nil
}

func load(file *os.File) *File {
	r := bufio.NewReaderSize(file, maxLabelSize)
	var counter struct {
		Size int64
		CRC  uint32
	}
	if binary.Read(r, binary.BigEndian, &counter) != nil || counter.Size < 0 {
		return nil
	}
	var label Label
	line, err := r.ReadSlice('\n')
	if err != nil || json.Unmarshal(line, &label) != nil {
		return nil
	}
	f := newFile(file, label, line)
	if f.size, err = io.CopyN(f.crc, r, counter.Size); err != nil || f.crc.Sum32() != counter.CRC {
		return nil
	}
	return f
}

// Write adds to the file. The counter follows the bytes, so a kill loses only this write.
func (f *File) Write(data []byte) (int, error) {
	if _, err := f.file.WriteAt(data, f.start+f.size); err != nil {
		return 0, err
	}
	f.size += int64(len(data))
	f.crc.Write(data)
	counter := binary.BigEndian.AppendUint64(make([]byte, 0, counterSize), uint64(f.size)) //nolint:gosec // It is not negative.
	_, err := f.file.WriteAt(f.crc.Sum(counter), 0)
	return len(data), err
}

// State returns the zero state for a nil file.
func (f *File) State() State {
	if f == nil {
		return State{}
	}
	return State{f.label, f.size, f.crc.Sum32()}
}

// Reader returns what the file holds now.
func (f *File) Reader() *io.SectionReader { return io.NewSectionReader(f.file, f.start, f.size) }

// Close may be called on a nil file, and twice.
func (f *File) Close() {
	if f != nil {
		_ = f.file.Close() // Its content is checked before it is used.
	}
}
