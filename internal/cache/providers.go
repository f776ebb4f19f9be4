package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// A provider's directory has a file lent/NAME for each root that has a symbolic link into it.
// The file's time is when the link was last needed.
const lentName = "lent"

// LinkedGrace is how long after a run its symbolic links into the cache are taken to be in use.
const LinkedGrace = time.Hour

// Lend records that the root at an absolute path has a symbolic link into the data.
func (s *ProviderSlot) Lend(ctx context.Context, root string) error {
	// With the lock, a prune has either ended or will see the record.
	_, err := s.Lock(ctx)
	defer s.Unlock()
	dir := s.remote.join(lentName)
	return errors.Join(err, removeUnlessType(dir, fs.ModeDir), s.remote.cache.write(filepath.Join(dir, hashed(root)), nil))
}

// A ProviderPart is a provider's zip file, or its unpacked files.
type ProviderPart struct {
	// Name is ProviderZip or ProviderFiles.
	Name string
	// Remote has the label and last use of the provider, and the size of the part.
	Remote
}

func (p ProviderPart) path() string { return filepath.Join(p.dir, dataName, p.Name) }

// ProviderParts lists the parts of all providers. One that has none is listed as an empty
// zip file.
func (c *Cache) ProviderParts() ([]ProviderPart, error) {
	slots, err := c.list("providers")
	var parts []ProviderPart
	for _, slot := range slots {
		zip, files := ProviderPart{ProviderZip, slot}, ProviderPart{ProviderFiles, slot}
		zip.Size, files.Size = disk.Usage(zip.path()), disk.Usage(files.path())
		if zip.Size > 0 || files.Size == 0 {
			parts = append(parts, zip)
		}
		if files.Size > 0 {
			parts = append(parts, files)
		}
	}
	return parts, err
}

// IsLent reports whether a job may still depend on a symbolic link to the provider. The
// given roots do not count.
func (p ProviderPart) IsLent(exceptTo []string) bool {
	records, _ := os.ReadDir(filepath.Join(p.dir, lentName)) // Mostly there is none.
	return slices.ContainsFunc(records, func(record fs.DirEntry) bool {
		info, err := record.Info()
		isExcepted := slices.ContainsFunc(exceptTo, func(root string) bool { return hashed(root) == record.Name() })
		return err == nil && !isExcepted && time.Since(info.ModTime()).Abs() < LinkedGrace
	})
}

// Audit reads the part, and compares it with the hash that it had when it was stored.
func (p ProviderPart) Audit(ctx context.Context) error {
	data := filepath.Join(p.dir, dataName)
	before := versionOf(data)
	stored, _ := readHashes(data)
	var hasher dirhash.Hasher
	hasher.Expect(stored.Checkpoints)
	var isSound bool
	if p.Name == ProviderZip {
		sum, err := hasher.File(ctx, p.path())
		isSound = err == nil && dirhash.OfZip(sum) == stored.Zip
	} else {
		hash, err := hasher.Dir(ctx, p.path())
		isSound = err == nil && hash == stored.Files
	}
	if isSound || ctx.Err() != nil || !exists(p.path()) || !isSameVersion(before, versionOf(data)) { // Another run may have been at it.
		return nil
	}
	return fault.Errorf(fault.ErrIntegrity, "the provider in the cache is damaged: %s does not have its hash", p.Name)
}

// DeleteProviderPart removes a part, unless a run is writing the provider, or mustStay says
// so. With the last part goes the provider's directory.
func (c *Cache) DeleteProviderPart(part ProviderPart, mustStay func() bool) (deleted bool, err error) {
	lock, err := tryLockRemote(part.dir)
	if lock == nil {
		return false, err
	}
	if mustStay() {
		return false, lock.Close()
	}
	data := filepath.Dir(part.path())
	if err = removeUnlessType(data, fs.ModeDir); err == nil {
		err = disk.Discard(part.path(), c.path("tmp"))
	}
	if err != nil || disk.Usage(filepath.Join(data, ProviderZip))+disk.Usage(filepath.Join(data, ProviderFiles)) > 0 {
		return err == nil, errors.Join(err, lock.Close())
	}
	removeWithLock(part.dir, lock)
	return true, nil
}
