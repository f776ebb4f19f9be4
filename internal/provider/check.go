package provider

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cache"
	"github.com/modfetch/modfetch/internal/dirhash"
	"github.com/modfetch/modfetch/internal/stage"
)

// Hashes are those of one package.
type Hashes = cache.ProviderHashes

// HashZip returns all hashes of a zip file, for [Locked.Matches]. It writes nothing.
func HashZip(ctx context.Context, path string, limits getter.Limits) (Hashes, error) {
	c := checker{limits: stage.LimitsOf(limits)}
	return c.hashZip(ctx, path, Locked{}, true)
}

// Matches reports whether the lock has any of a package's hashes.
func (l Locked) Matches(hashes Hashes) bool { return l.matching(hashes) != "" }

func (l Locked) matching(hashes Hashes) string {
	for _, hash := range []string{hashes.Zip, hashes.Files, hashes.Entries} {
		if l.Has(hash) {
			return hash
		}
	}
	return ""
}

// A checker hashes the packages of one run, and reads no file twice for that.
type checker struct {
	hasher dirhash.Hasher
	limits stage.Limits
}

// hashZip returns the hashes of a zip file. Unless wantAll is set, it inflates nothing if
// the lock has the hash of the file itself.
func (c *checker) hashZip(ctx context.Context, path string, locked Locked, wantAll bool) (hashes Hashes, err error) {
	sum, err := c.hasher.File(ctx, path)
	if err == nil && (wantAll || !locked.Has(dirhash.OfZip(sum))) {
		u := &unzipper{limits: c.limits, advance: func() {}}
		hashes, err = u.readDirectory(ctx, path)
	}
	hashes.Zip = dirhash.OfZip(sum)
	return hashes, err
}

// hashProgram returns the hash of an unpacked provider. It fails if the program has lost
// its permission to run, as it does in some caches of CI systems.
func (c *checker) hashProgram(ctx context.Context, dir string, release Release) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if runtime.GOOS == "windows" || !strings.HasPrefix(entry.Name(), release.programPrefix()) {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.Mode()&0o111 == 0 {
			return "", getter.Errorf(getter.ErrIntegrity, "%s is not executable", entry.Name())
		}
		break // The tools run the first.
	}
	return c.hasher.Dir(ctx, dir)
}
