package e2e

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// soakStepsPerReset is how many steps the workers take, on average, for each reset.
const soakStepsPerReset = 6

// resetConnection breaks a coming response, at its start or in its body.
func (s *soak) resetConnection(random *rand.Rand) {
	server := oneOf(random, s.origins.git.Server, s.origins.git.Server, s.origins.web)
	server.Reset() // The log would grow without end.
	server.Heal()  // Resets that piled up would all meet one command.
	server.Inject(testserver.Fault{
		Reset: true, Times: 1,
		Match: oneOf(random, "", "", "command=fetch"),
		After: oneOf(random, 0, random.Int64N(200), random.Int64N(2000)),
		Hit:   func() { s.count(countResets) },
	})
}

func (s *soak) damageCache(random *rand.Rand) {
	part := oneOf(random, "snapshots", "records", "remotes", "remotes")
	how := oneOf(random, flipped, truncated, deleted)
	// It fails if the file is empty, or if a run has just removed it.
	if s.damage.apply(random, part, how) == nil {
		s.count(countDamages)
		s.count(countDamages + ": " + part + ", " + string(how))
	}
}

type damageKind string

const (
	flipped   damageKind = "flipped"
	truncated damageKind = "truncated"
	deleted   damageKind = "deleted"
)

// A cacheDamage damages files in a cache that is in use.
//
// A snapshot is changed in place, even under a run that is copying it. Any other
// file is exchanged for a damaged copy, so that a run that has it open or linked
// keeps the sound one. That damage must therefore fail no run.
type cacheDamage struct {
	cache, scratch string

	mu      sync.Mutex
	damaged map[string]bool      // the digests of the snapshots that were ever damaged
	changed map[string]time.Time // when each was last changed in place
}

func (d *cacheDamage) apply(random *rand.Rand, part string, how damageKind) error {
	var paths []string
	_ = filepath.WalkDir(filepath.Join(d.cache, "v1", part), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil // Directories come and go.
	})
	if len(paths) == 0 {
		return fs.ErrNotExist
	}
	path := oneOf(random, paths...)
	if part != "snapshots" && how != deleted {
		return d.exchange(random, path, how)
	}
	// A run that meets the damage is judged only once it has been noted.
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := damageFile(random, path, how); err != nil || part != "snapshots" {
		return err
	}
	digest := "mf1:" + filepath.Base(path)
	d.damaged[digest] = true
	if how != deleted {
		d.changed[digest] = time.Now()
	}
	return nil
}

func (d *cacheDamage) exchange(random *rand.Rand, path string, how damageKind) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	defer os.Remove(d.scratch)
	if err := errors.Join(os.WriteFile(d.scratch, content, 0o644), damageFile(random, d.scratch, how)); err != nil {
		return err
	}
	return unix.Renameat2(unix.AT_FDCWD, d.scratch, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE)
}

func damageFile(random *rand.Rand, path string, how damageKind) error {
	if how == deleted {
		return os.Remove(path)
	}
	if err := os.Chmod(path, 0o644); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return errors.New("there is nothing to damage")
	}
	offset := random.Int64N(info.Size())
	if how == truncated {
		return file.Truncate(offset)
	}
	var one [1]byte
	if _, err := file.ReadAt(one[:], offset); err != nil {
		return err
	}
	one[0] ^= 1 << random.IntN(8)
	_, err = file.WriteAt(one[:], offset)
	return err
}

func (d *cacheDamage) everHit(digest string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.damaged[digest]
}

// namedIn reports whether text names a snapshot that was changed after a time. It may
// do so by its digest, or by its file in the cache or in a mirror.
func (d *cacheDamage) namedIn(text string, after time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for digest, when := range d.changed {
		if when.After(after) && strings.Contains(text, strings.TrimPrefix(digest, "mf1:")) {
			return true
		}
	}
	return false
}
