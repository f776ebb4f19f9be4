package mirror

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/unpack"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
)

// A pinned is a lock entry, and the request that acquires its snapshot.
type pinned struct {
	entry   lock.Entry
	request modfetch.Request
}

// readLocks returns everything that the directories' lock files pin. A lock file
// holds no secrets, so it prefers an address as the directory's manifest has it.
func readLocks(dirs []string) ([]pinned, error) {
	var all []pinned
	var problems []error
	for _, dir := range dirs {
		locked, written, err := readDir(dir)
		problems = append(problems, err)
		pins := batch.Map(locked.Entries(), func(entry lock.Entry) pinned {
			options, err := unpack.Parse(entry.Unpack) // A seeder places nothing.
			problems = append(problems, err)
			return pinned{entry, modfetch.Request{Source: entry.Source, Package: entry.Package, Unpack: options, Dir: dir, Lock: locked}}
		})
		useAddresses(pins, written)
		all = append(all, pins...)
	}
	return all, errors.Join(problems...)
}

func readDir(dir string) (*lock.File, []modfetch.Request, error) {
	path := filepath.Join(dir, lock.FileName)
	locked, err := lock.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.With(getter.Errorf(getter.ErrInvalid, "%s: %w", path, fs.ErrNotExist),
			"run {} or {} there first; a directory that calls no package has no lock file, and nothing to seed", hint.Sync, hint.Install)
	}
	if err != nil {
		return nil, nil, err
	}
	listed, err := manifest.Load(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return locked, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return locked, listed.Requests(nil), nil
}

// useAddresses gives each of pins the address of the written request that
// has its lock key, if there is one.
func useAddresses(pins []pinned, written []modfetch.Request) {
	byKey := make(map[lock.Key]modfetch.Request, len(written))
	for _, request := range written {
		if key, err := request.LockKey(); err == nil {
			byKey[key] = request
		}
	}
	for i := range pins {
		if found, ok := byKey[pins[i].entry.Key()]; ok {
			pins[i].request = modfetch.Request(plan.Request(pins[i].request).WithAddressOf(plan.Request(found)))
		}
	}
}
