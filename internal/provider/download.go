package provider

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/fault"
)

// A download is a zip file that is unpacked while it is written. The unpacking follows the
// file on disk, so it never holds up the network, and carries on when a transfer resumes.
type download struct {
	// dir takes the zip file, and then the files.
	dir      string
	file     *os.File
	hash     hash.Hash
	size     int64
	unzipper *unzipper

	// grown has a value if the file has grown since the unzipper looked. It is closed when
	// the file is complete.
	grown     chan struct{}
	cancel    context.CancelFunc
	streaming sync.WaitGroup
}

// newDownload starts one in dir, or goes on with the zip file that is there. The caller must
// close it.
func newDownload(ctx context.Context, dir string, u *unzipper) (*download, error) {
	// The umask decides who else may resume it.
	file, err := os.OpenFile(filepath.Join(dir, cache.ProviderZip), os.O_RDWR|os.O_CREATE, 0o666) //nolint:gosec // It is in the cache.
	if err != nil {
		return nil, fault.Disk(err)
	}
	d := &download{dir: dir, file: file, hash: sha256.New(), unzipper: u, grown: make(chan struct{}, 1)}
	if err := d.hashStart(); err != nil {
		return nil, errors.Join(fault.Disk(err), file.Close())
	}
	ctx, d.cancel = context.WithCancel(ctx)
	d.streaming.Go(func() { u.stream(ctx, &follower{ctx: ctx, download: d}) })
	return d, nil
}

// hashStart takes in what the file holds. It drops the last byte, since the file may be whole,
// and no range is empty.
func (d *download) hashStart() error {
	info, err := d.file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	if err := d.file.Truncate(info.Size() - 1); err != nil {
		return err
	}
	d.size, err = io.Copy(d.hash, d.file)
	return err
}

// Write adds to the zip file.
func (d *download) Write(data []byte) (int, error) {
	n, err := d.file.Write(data)
	d.hash.Write(data[:n])
	d.size += int64(n)
	select {
	case d.grown <- struct{}{}:
	default:
	}
	return n, fault.Disk(err)
}

// complete says that the zip file is whole, and returns its sum once the unpacking has caught up.
func (d *download) complete() (dirhash.Sum, error) {
	close(d.grown)
	d.streaming.Wait()
	return dirhash.Sum(d.hash.Sum(nil)), fault.Disk(d.file.Close())
}

func (d *download) close() {
	d.cancel()
	d.streaming.Wait()
	_ = d.file.Close() // complete has reported on a file that is kept.
}

// A follower reads a download's file from its start, and waits for what is still to come.
type follower struct {
	ctx      context.Context // Read has no parameter for it.
	download *download
	offset   int64
	isWhole  bool
}

func (f *follower) Read(p []byte) (int, error) {
	for {
		n, err := f.download.file.ReadAt(p, f.offset)
		f.offset += int64(n)
		if n > 0 {
			return n, nil
		}
		if err != io.EOF || f.isWhole {
			return 0, err
		}
		select {
		case _, isOpen := <-f.download.grown:
			f.isWhole = !isOpen
		case <-f.ctx.Done():
			return 0, f.ctx.Err()
		}
	}
}
