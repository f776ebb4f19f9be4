package download

import (
	"context"
	"io"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// Inspected lets receive write a download and check it, shows it to job.Inspect, and only
// then lets unpack read it. Both see one private file, so what is unpacked is what was seen.
func Inspected(ctx context.Context, env getter.Env, job *getter.Job, receive func(io.Writer) error, unpack func(*io.SectionReader) error) error {
	file, err := disk.CreateUnnamed(env.TempDir)
	if err != nil {
		return fault.Disk(err)
	}
	defer file.Close()
	if err := receive(file); err != nil {
		return fault.Disk(err)
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if err := job.Inspect(ctx, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	return unpack(io.NewSectionReader(file, 0, size))
}
