// Package partial keeps the start of a download on disk, so that a later attempt or run
// can fetch only the rest, even after a kill.
//
// Any number of runs may use one file without a lock. A file is never cut short or
// relabelled: it only grows, or loses its name to a new one. So those who share one write
// the same bytes to the same places. Nothing in it is used before its CRC has held.
package partial

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch/getter"
)

// Extension ends the name of every file.
const Extension = ".part"

// A Place is a directory that other runs see at once, unlike [getter.Env.Dir].
type Place struct {
	Dir string
	// Prepare makes the directory. Most downloads are too small to need it.
	Prepare func() error
	// IsByHash marks a place for downloads whose addresses may be credentials. It keeps only
	// those with a known hash, and names them by that.
	IsByHash bool
}

type placeKey struct{}

// WithPlace returns a context in which downloads are kept in place.
func WithPlace(ctx context.Context, place Place) context.Context {
	return context.WithValue(ctx, placeKey{}, place)
}

// A Slot is where one download is kept.
type Slot struct {
	// shared is empty if there is no place. private serves then, and if the place takes no file.
	shared, private string
	prepare         func() error
}

// At returns the slot of the download with the given key, of which only a hash is stored.
// hashKey is a key that tells only the download's hash, or "" if that is unknown.
func At(ctx context.Context, env getter.Env, key, hashKey string) Slot {
	place, hasPlace := ctx.Value(placeKey{}).(Place)
	if place.IsByHash && hashKey == "" {
		hasPlace = false
	} else if place.IsByHash {
		key = hashKey
	}
	sum := sha256.Sum256([]byte(key))
	name := fmt.Sprintf("v2-%x%s", sum[:16], Extension)
	if hasPlace {
		return Slot{shared: filepath.Join(place.Dir, name), private: filepath.Join(env.TempDir, name), prepare: place.Prepare}
	}
	return Slot{private: filepath.Join(env.Dir, name)}
}

// Open returns the slot's file, or nil if there is none that is sound.
func (s Slot) Open() *File {
	if file := open(s.private); file != nil || s.shared == "" {
		return file
	}
	return open(s.shared)
}

// Create puts an empty file in the slot, which must be empty.
func (s Slot) Create(label Label) (*File, error) {
	var sharedErr error
	if s.shared != "" && s.prepare() == nil {
		var file *File
		if file, sharedErr = create(s.shared, label); file != nil {
			return file, nil
		}
	}
	file, err := create(s.private, label)
	if err != nil {
		return nil, errors.Join(sharedErr, err)
	}
	return file, nil
}

// Clear empties the slot. What it cannot remove is checked before use, like all else.
func (s Slot) Clear() {
	_ = os.RemoveAll(s.private)
	_ = os.RemoveAll(s.shared) // An empty path is ignored.
}
