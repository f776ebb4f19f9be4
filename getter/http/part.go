package http

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
)

// A part is the file that holds as much of a download as has arrived.
type part struct {
	file *os.File
	size int64
	err  error // of the first write that failed
}

// Write never fails: a download goes on although it cannot be kept.
func (p *part) Write(data []byte) (int, error) {
	if p.err == nil {
		var n int
		n, p.err = p.file.WriteAt(data, p.size)
		p.size += int64(n)
	}
	return len(data), nil
}

// reader returns what the part holds now.
func (p *part) reader() io.Reader { return io.NewSectionReader(p.file, 0, p.size) }

// sum is computed only when a download breaks or resumes, so a healthy one does
// not pay for it. It is "" if the file cannot be read.
func (p *part) sum() string {
	hash := sha256.New()
	if n, err := io.Copy(hash, p.reader()); err != nil || n != p.size {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// close may be called on a nil part, and twice.
func (p *part) close() {
	if p != nil {
		_ = p.file.Close() // Its content is checked before it is used.
	}
}

// newPart returns an empty part, or nil if the cache takes none.
func (t *transfer) newPart() *part {
	_ = os.RemoveAll(t.partPath()) // If it stays, O_EXCL refuses to write through it.
	// The umask decides who shares a cache.
	file, err := os.OpenFile(t.partPath(), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		t.env.Logger.Debug("cannot keep a download for resuming", "error", err)
		return nil
	}
	return &part{file: file}
}

// openPart returns the part that r describes, or nil if it is gone or damaged.
func (t *transfer) openPart(r record) *part {
	if r.PartSum == "" {
		return nil
	}
	// A restored cache may have a link or a pipe in the file's place.
	info, err := os.Lstat(t.partPath())
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(t.partPath(), os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	p := &part{file: file, size: r.PartSize}
	if p.sum() != r.PartSum {
		p.close()
		return nil
	}
	return p
}
