package store

import (
	"errors"
	"os"
)

// A stagedPack is a pack that is being written. While it is closed, each write opens it
// anew, so that any number of packages can be staged at once.
type stagedPack struct {
	path string
	file *os.File
}

func (p *stagedPack) WriteAt(data []byte, offset int64) (int, error) {
	if p.file != nil {
		return p.file.WriteAt(data, offset)
	}
	file, err := os.OpenFile(p.path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	written, err := file.WriteAt(data, offset)
	return written, errors.Join(err, file.Close())
}

// open opens the pack unless it is open. No write may be under way.
func (p *stagedPack) open() (err error) {
	if p.file == nil {
		p.file, err = os.OpenFile(p.path, os.O_RDWR, 0)
	}
	return err
}

// Close closes the pack unless it is closed. No write may be under way.
func (p *stagedPack) Close() error {
	file := p.file
	if file == nil {
		return nil
	}
	p.file = nil
	return file.Close()
}
