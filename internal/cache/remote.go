package cache

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/modfetch/modfetch/internal/disk"
)

// A Lease is the exclusive use of one remote's directory.
type Lease struct {
	// Dir outlasts the lease, and TempDir does not.
	Dir, TempDir string
	// lock is nil in a scratch lease.
	lock *flock.Flock
}

func hashed(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16])
}

// Lease waits for the directory of the remote with the given key. Listings show
// it under label.
func (c *Cache) Lease(ctx context.Context, key, label string) (*Lease, error) {
	if err := c.Writable(); err != nil {
		return nil, err
	}
	dir := c.path("remotes", hashed(key))
	lease := &Lease{Dir: filepath.Join(dir, "data"), TempDir: c.path("tmp", rand.Text()), lock: disk.NewLock(filepath.Join(dir, "lock"))}
	if err := errors.Join(removeUnlessType(dir, fs.ModeDir), removeUnlessType(lease.Dir, fs.ModeDir), removeUnlessType(lease.lock.Path(), 0)); err != nil {
		return nil, c.explain(err)
	}
	if err := os.MkdirAll(lease.Dir, 0o777); err != nil {
		return nil, c.explain(err)
	}
	if _, err := lease.lock.TryLockContext(ctx, lockPoll); ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), lease.lock.Close())
	} else if err != nil {
		return nil, c.explain(err)
	}
	// The label's time is the remote's last use.
	err := c.write(filepath.Join(dir, "label"), []byte(label))
	if err == nil {
		err = os.Mkdir(lease.TempDir, 0o700)
	}
	if err != nil {
		lease.End()
		return nil, c.explain(err)
	}
	return lease, nil
}

// ScratchLease returns a lease whose Dir is new and private, and ends with it.
func (c *Cache) ScratchLease() (*Lease, error) {
	if err := c.Writable(); err != nil {
		return nil, err
	}
	lease := &Lease{Dir: c.path("tmp", rand.Text()), TempDir: c.path("tmp", rand.Text())}
	if err := errors.Join(os.MkdirAll(c.path("tmp"), 0o777), os.Mkdir(lease.Dir, 0o700), os.Mkdir(lease.TempDir, 0o700)); err != nil {
		lease.End()
		return nil, c.explain(err)
	}
	return lease, nil
}

// End removes what is temporary, and lets the next user in. What cannot be removed
// is swept later.
func (l *Lease) End() {
	_ = os.RemoveAll(l.TempDir)
	if l.lock == nil {
		_ = os.RemoveAll(l.Dir)
		return
	}
	_ = l.lock.Close()
}

// A Remote describes what a getter keeps of one remote.
type Remote struct {
	Label   string
	Size    int64
	LastUse time.Time
	dir     string
}

// Remotes lists the remotes' directories.
func (c *Cache) Remotes() ([]Remote, error) {
	entries, err := os.ReadDir(c.path("remotes"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var remotes []Remote
	for _, entry := range entries {
		remote := Remote{dir: c.path("remotes", entry.Name())}
		remote.Size = disk.Usage(filepath.Join(remote.dir, "data"))
		if label, info, err := read(filepath.Join(remote.dir, "label")); err == nil {
			remote.Label, remote.LastUse = string(label), info.ModTime()
		}
		remotes = append(remotes, remote)
	}
	return remotes, nil
}

// DeleteRemote removes a remote's directory. The cache must be open alone.
func (c *Cache) DeleteRemote(remote Remote) error { return disk.Discard(remote.dir, c.path("tmp")) }

// maxFileSize bounds a label or a record.
const maxFileSize = 1 << 20

func read(path string) ([]byte, fs.FileInfo, error) {
	file, info, err := disk.OpenRegular(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	return data, info, err
}

func (c *Cache) write(path string, data []byte) error {
	file, err := disk.CreateTemp(c.path("tmp"), 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Close(), removeUnlessType(path, 0), os.MkdirAll(filepath.Dir(path), 0o777))
	if err == nil {
		err = disk.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
