package store

import (
	"errors"
	"os"
	"sync"
)

// maxPending is how many bytes of small writes are collected into one.
const maxPending = 128 << 10

// A stagedPack is a pack that is being written. While it is closed, each write opens it
// anew, so that any number of packages can be staged at once.
type stagedPack struct {
	path string
	file *os.File

	mu sync.Mutex
	// pending is the content at pendingAt that is not in the file yet. Most files are small,
	// and would otherwise cost a system call each.
	pending   []byte
	pendingAt int64
	// failed is the error of a write whose content was reported as written.
	failed error
}

// WriteAt is safe for concurrent use.
func (p *stagedPack) WriteAt(data []byte, offset int64) (int, error) {
	if p.file == nil {
		return p.openAndWrite(data, offset)
	}
	if len(data) > maxPending/2 {
		return p.file.WriteAt(data, offset)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	followsPending := offset == p.pendingAt+int64(len(p.pending))
	if !followsPending || len(p.pending)+len(data) > maxPending {
		p.writePending()
		p.pendingAt = offset
	}
	if p.failed != nil {
		return 0, p.failed
	}
	p.pending = append(p.pending, data...)
	return len(data), nil
}

func (p *stagedPack) writePending() {
	if len(p.pending) > 0 && p.failed == nil {
		_, p.failed = p.file.WriteAt(p.pending, p.pendingAt)
	}
	p.pending = p.pending[:0]
}

func (p *stagedPack) openAndWrite(data []byte, offset int64) (int, error) {
	file, err := os.OpenFile(p.path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	written, err := file.WriteAt(data, offset)
	return written, errors.Join(err, file.Close())
}

// open makes all that was written readable through file. No write may be under way.
func (p *stagedPack) open() (err error) {
	if p.file == nil {
		p.file, err = os.OpenFile(p.path, os.O_RDWR, 0)
	}
	p.writePending()
	return errors.Join(err, p.failed)
}

// Close writes what is pending, and closes the pack unless it is closed. It reports any
// write that failed late. No write may be under way.
func (p *stagedPack) Close() error {
	file := p.file
	if file == nil {
		return p.failed
	}
	p.writePending()
	p.file, p.pending = nil, nil
	return errors.Join(p.failed, file.Close())
}
