package atomicfile

import (
	"errors"
	"io"
	"os"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// Put is Replace for a file that can be made again. If the file is new, Put does not
// wait for the disk: a crash of the machine can then lose no earlier content.
func (t *Turn) Put(data []byte) error {
	if _, err := os.Lstat(t.path); err == nil {
		return t.Replace(func(out io.Writer) error {
			_, err := out.Write(data)
			return err
		})
	}
	temp := sibling(t.path, tempSuffix)
	_ = os.Remove(temp) // A killed writer may have left one. Creating it fails if it stays.
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fault.Disk(err)
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return fault.Disk(err)
	}
	return fault.Disk(disk.Rename(temp, t.path))
}
