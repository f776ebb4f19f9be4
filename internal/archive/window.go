package archive

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zstd"
)

const (
	// smallWindow is that of xz's default level, and is not worth lowering.
	smallWindow = 8 << 20
	// maxLookahead is how much of a file is held to learn the size of its content.
	maxLookahead = 4 << 20
	// minWindowLog keeps a lowered window above zstd's largest block, of 128 KiB.
	minWindowLog = 18
)

// A windowHeader is the header that declares the window of an xz file's first
// block, or of a zstd file's first frame.
type windowHeader interface {
	window() int64
	// contentBound returns a size that the content does not exceed, or false if
	// the block or frame does not end within file.
	contentBound(file []byte) (int64, bool)
	// setWindow declares a window of 1<<log bytes in file.
	setWindow(file []byte, log int)
}

// fitWindow returns r with a large window lowered to what the content can use.
//
// The decoders allocate all that a header declares, and a compressor that reads
// from a pipe declares its whole window even for a few bytes. A window past the
// limit is left for the decoder to refuse, so that the limit does not depend on
// the content.
func fitWindow(format Format, r *bufio.Reader, maxWindow int64) (io.Reader, error) {
	head, _ := r.Peek(xzStreamHeaderSize + xzMaxBlockHeaderSize) // The next read meets the error again.
	parse := parseZstdHeader
	if format == Xz {
		parse = parseXzHeader
	}
	header, ok := parse(head)
	if !ok || header.window() <= smallWindow || header.window() > maxWindow {
		return r, nil
	}
	start, err := io.ReadAll(io.LimitReader(r, maxLookahead))
	if err != nil {
		return nil, err
	}
	if size, ok := header.contentBound(start); ok {
		if log := max(bits.Len64(uint64(size)), minWindowLog); int64(1)<<log < header.window() {
			header.setWindow(start, log)
		}
	}
	return io.MultiReader(bytes.NewReader(start), r), nil
}

// Numbers from RFC 8878.
const (
	zstdWindowOffset    = 5
	zstdBlockHeaderSize = 3
	zstdMaxBlockSize    = 128 << 10
	zstdRunBlock        = 1 // one byte that is repeated
)

type zstdHeader struct{ zstd.Header }

func parseZstdHeader(head []byte) (windowHeader, bool) {
	var h zstdHeader
	err := h.Decode(head)
	// A single segment has no window but its content.
	return h, err == nil && !h.Skippable && !h.SingleSegment
}

func (h zstdHeader) window() int64 { return int64(h.WindowSize) }

func (h zstdHeader) contentBound(file []byte) (size int64, ok bool) {
	for at := h.HeaderSize; at+zstdBlockHeaderSize <= len(file); {
		block := int(file[at]) | int(file[at+1])<<8 | int(file[at+2])<<16
		isLast, kind, length := block&1 == 1, block>>1&3, block>>3
		size += zstdMaxBlockSize
		if isLast {
			return size, true
		}
		if kind == zstdRunBlock {
			length = 1
		}
		at += zstdBlockHeaderSize + length
	}
	return 0, false
}

func (zstdHeader) setWindow(file []byte, log int) { file[zstdWindowOffset] = byte(log-10) << 3 }

// Numbers from the specification of xz.
const (
	xzStreamHeaderSize   = 12
	xzMaxBlockHeaderSize = 1024
	xzLZMA2Filter        = "\x21\x01" // its id, and the length of its properties
	xzMaxDictionaryCode  = 39
)

// An xzHeader holds positions in the file.
type xzHeader struct {
	codeAt, checksumAt int
	// code stands for the size of the dictionary, which is xz's window.
	code byte
}

func parseXzHeader(head []byte) (windowHeader, bool) {
	if len(head) <= xzStreamHeaderSize {
		return nil, false
	}
	checksumAt := xzStreamHeaderSize + 4*int(head[xzStreamHeaderSize])
	if checksumAt+crc32.Size > len(head) {
		return nil, false
	}
	fields := head[xzStreamHeaderSize:checksumAt]
	// A new checksum must not hide damage.
	if crc32.ChecksumIEEE(fields) != binary.LittleEndian.Uint32(head[checksumAt:]) {
		return nil, false
	}
	// LZMA2 is always the last filter, and only zeros follow it.
	last := len(bytes.TrimRight(fields, "\x00")) - 1
	if last < 0 || !bytes.HasSuffix(fields[:last], []byte(xzLZMA2Filter)) || fields[last] > xzMaxDictionaryCode {
		return nil, false
	}
	return xzHeader{codeAt: xzStreamHeaderSize + last, checksumAt: checksumAt, code: fields[last]}, true
}

func (h xzHeader) window() int64 { return int64(2|h.code&1) << (h.code/2 + 11) }

// contentBound adds up the sizes that the block's LZMA2 chunks declare.
func (h xzHeader) contentBound(file []byte) (size int64, ok bool) {
	// A chunk's header has up to six bytes, and more than that follow the last chunk.
	for at := h.checksumAt + crc32.Size; at+6 <= len(file); {
		control := file[at]
		unpacked := int(binary.BigEndian.Uint16(file[at+1:])) + 1
		packed := int(binary.BigEndian.Uint16(file[at+3:])) + 1
		switch {
		case control == 0: // the end of the block
			return size, true
		case control < 0x80: // stored as it is
			at += 3 + unpacked
		case control < 0xc0: // compressed
			unpacked += int(control&0x1f) << 16
			at += 5 + packed
		default: // compressed, with a byte of new settings
			unpacked += int(control&0x1f) << 16
			at += 6 + packed
		}
		size += int64(unpacked)
	}
	return 0, false
}

func (h xzHeader) setWindow(file []byte, log int) {
	file[h.codeAt] = byte(log-12) * 2
	binary.LittleEndian.PutUint32(file[h.checksumAt:], crc32.ChecksumIEEE(file[xzStreamHeaderSize:h.checksumAt]))
}
