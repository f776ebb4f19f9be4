package download

import (
	"io"
	"path/filepath"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
)

// WriteNote stores a small file in env.Dir for a later call. A note only saves work,
// so a failure is just logged.
func WriteNote(env getter.Env, name string, data []byte) {
	if env.Dir == "" {
		return
	}
	if err := disk.WriteAnew(filepath.Join(env.Dir, name), data); err != nil {
		env.Logger.Debug("cannot write to the cache", "file", name, "error", err)
	}
}

// ReadNote returns up to limit bytes of a note, or nil if there is none. It may be
// damaged or cut short, so the caller must check it against a hash.
func ReadNote(env getter.Env, name string, limit int64) []byte {
	file, _, err := disk.OpenRegular(filepath.Join(env.Dir, name))
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return data
}
