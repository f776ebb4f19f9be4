package cache

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/disk"
)

// A provider's directory has the names that a remote's has. These are in its data.
const (
	// ProviderZip is the package as it was published.
	ProviderZip = "package.zip"
	// ProviderFiles is the directory that the zip file unpacks to. It may be missing.
	ProviderFiles = "files"
	hashesName    = "hashes"
)

const hashesFormat = 1

// ProviderHashes are those of one package, spelled as in .terraform.lock.hcl. What the
// cache has of them only says which files are worth reading.
type ProviderHashes struct {
	// Zip is the "zh:" hash.
	Zip string `json:"zip"`
	// Files is the "h1:" hash of the unpacked files.
	Files string `json:"files"`
	// Entries is the "h1:" hash of the zip file's entries. It differs from Files only if
	// there are entries for directories, or names that are not clean.
	Entries string `json:"entries"`
}

type storedHashes struct {
	Format int `json:"format"`
	ProviderHashes
	Checkpoints []dirhash.Checkpoints `json:"checkpoints,omitempty"`
}

// A ProviderSlot is the place of one version of a provider for one platform. Only Advance
// is safe for concurrent use.
type ProviderSlot struct {
	turn
	// seen describes the data as HasChanged last saw it.
	seen fs.FileInfo
}

// ProviderSlot returns the place of the package with the given label.
func (c *Cache) ProviderSlot(label string) *ProviderSlot {
	return &ProviderSlot{turn: turn{remote: remoteDir{cache: c, label: label, path: c.path("providers", hashed(label))}}}
}

// Lock is [turn.Lock] under the label. It only keeps runs from doing the same work.
func (s *ProviderSlot) Lock(ctx context.Context) (wasBusy bool, err error) {
	if err := s.remote.cache.Writable(); err != nil {
		return false, err
	}
	return s.turn.Lock(ctx, s.remote.label)
}

// Dir is where the cache keeps the data, until it is pruned.
func (s *ProviderSlot) Dir() string { return s.remote.join(dataName) }

// NewDir makes an empty directory that lasts as long as the run.
func (s *ProviderSlot) NewDir() (string, error) { return s.remote.cache.newDir() }

// Hashes returns what the data is said to be, if there is any.
func (s *ProviderSlot) Hashes() (ProviderHashes, bool) {
	stored, ok := readHashes(s.Dir())
	return stored.ProviderHashes, ok
}

// Checkpoints returns those of the large files.
func (s *ProviderSlot) Checkpoints() []dirhash.Checkpoints {
	stored, _ := readHashes(s.Dir())
	return stored.Checkpoints
}

// HasChanged reports whether the data was published or removed since the last call.
func (s *ProviderSlot) HasChanged() bool {
	before := s.seen
	s.seen = versionOf(s.Dir())
	return !isSameVersion(before, s.seen)
}

// versionOf describes a provider's data for [isSameVersion]. It returns nil if there is none.
func versionOf(dir string) fs.FileInfo {
	info, _ := os.Lstat(filepath.Join(dir, hashesName))
	return info
}

func readHashes(dir string) (storedHashes, bool) {
	var stored storedHashes
	data, _, err := read(filepath.Join(dir, hashesName))
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Format != hashesFormat {
		return storedHashes{}, false
	}
	return stored, true
}

// Borrow returns a directory with hard links to the data, which no prune can take from the
// run. Where there can be no such links, it returns the data's own directory.
func (s *ProviderSlot) Borrow() string {
	dir, err := s.NewDir()
	if err != nil {
		return s.Dir()
	}
	dir = filepath.Join(dir, dataName)
	// What a prune has taken meanwhile is missing, as the caller will find.
	if err := disk.CloneTree(s.Dir(), dir, os.Link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s.Dir()
	}
	return dir
}

// Publish makes what dir holds the data. dir stays as it is.
func (s *ProviderSlot) Publish(dir string, hashes ProviderHashes, checkpoints []dirhash.Checkpoints) error {
	shareWithGroup(dir)
	temp, err := s.NewDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	fresh, old := filepath.Join(temp, "new"), filepath.Join(temp, "old")
	if err := copyTree(dir, fresh, true); err != nil {
		return err
	}
	text, err := json.Marshal(storedHashes{hashesFormat, hashes, checkpoints})
	if err != nil {
		return err
	}
	if err := disk.WriteAnew(filepath.Join(fresh, hashesName), text); err != nil {
		return err
	}
	if err := s.writeLabel(); err != nil {
		return err
	}
	if err := disk.Rename(s.Dir(), old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.Rename(fresh, s.Dir())
}

// RecordUse makes now the time of the last use, if the cache has the package and can be written to.
func (s *ProviderSlot) RecordUse() {
	if exists(s.Dir()) {
		_ = s.writeLabel()
	}
}

func (s *ProviderSlot) writeLabel() error {
	if err := removeUnlessType(s.remote.path, fs.ModeDir); err != nil {
		return err
	}
	return s.remote.writeLabel()
}
