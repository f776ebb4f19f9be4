package provider

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zip"
)

// From the zip specification.
const (
	headerSignature = "PK\x03\x04"
	// sizesFollow is the flag of an entry whose sizes stand in a descriptor after its data.
	sizesFollow = 8
	// maxDescriptorSize is that of one with a signature and sizes of 64 bits.
	maxDescriptorSize = 24
)

// A localHeader stands before the data of each entry.
type localHeader struct {
	Signature              [4]byte
	Version, Flags, Method uint16
	Time, CRC              uint32
	PackedSize, Size       uint32
	NameSize, ExtraSize    uint16
}

// maxStreamed bounds the entries that are inflated before the directory is known.
const maxStreamed = 1000

// stream inflates the entries of a zip file as its bytes arrive. That is only a head start:
// the directory at the file's end says what it holds. So stream stops at anything that it
// does not understand, and readDirectory does the rest or finds the error.
func (u *unzipper) stream(ctx context.Context, r io.Reader) {
	counted := &countingReader{Reader: r}
	// Given a bufio.Reader, flate reads no byte past the end of its data.
	in := bufio.NewReaderSize(counted, 256<<10)
	offset := func() int64 { return counted.count - int64(in.Buffered()) }
	u.inflated = map[int64]inflated{}
	for range maxStreamed {
		var header localHeader
		if binary.Read(in, binary.LittleEndian, &header) != nil || string(header.Signature[:]) != headerSignature {
			return
		}
		if _, err := in.Discard(int(header.NameSize) + int(header.ExtraSize)); err != nil {
			return
		}
		var content io.Reader
		switch header.Method {
		case zip.Deflate:
			content = flate.NewReader(in)
		case zip.Store:
			content = io.LimitReader(in, int64(header.PackedSize))
		default:
			return
		}
		start := offset()
		entry, err := u.save(ctx, content)
		if err != nil {
			return
		}
		entry.method, entry.packedSize = header.Method, offset()-start
		u.inflated[start] = entry
		if header.Flags&sizesFollow != 0 {
			ahead, _ := in.Peek(maxDescriptorSize + len(headerSignature)) // It is short at the end.
			_, _ = in.Discard(max(0, bytes.Index(ahead, []byte(headerSignature))))
		}
	}
}

type countingReader struct {
	io.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}
