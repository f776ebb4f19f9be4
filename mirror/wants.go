package mirror

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/manifest"
)

// A want is a lock entry, and the request that acquires its snapshot.
type want struct {
	entry   lock.Entry
	request modfetch.Request
}

// readWants returns everything that the directories' lock files pin. A lock
// file holds no secrets, so it prefers an address as a user wrote it.
func readWants(dirs []string, lent []modfetch.Request) ([]want, error) {
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	shared := byKey(lent)
	var wants []want
	var problems []error
	for _, dir := range dirs {
		locked, own, err := readDir(dir)
		problems = append(problems, err)
		for _, entry := range locked.Entries() {
			request := modfetch.Request{Source: entry.Source, Package: entry.Package, Dir: dir, Lock: locked}
			for _, written := range []map[lock.Key]modfetch.Request{own, shared} {
				if found, ok := written[entry.Key()]; ok {
					request.Source, request.Version = found.Source, found.Version
				}
			}
			wants = append(wants, want{entry, request})
		}
	}
	return wants, errors.Join(problems...)
}

func readDir(dir string) (*lock.File, map[lock.Key]modfetch.Request, error) {
	path := filepath.Join(dir, lock.FileName)
	locked, err := lock.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s: %w", path, fs.ErrNotExist), "run modfetch sync or modfetch tf there first; a directory that calls no package has no lock file, and nothing to seed")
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
	return locked, byKey(listed.Requests(nil)), nil
}

// byKey returns requests by the key of their lock entry, and drops those that
// can have none.
func byKey(requests []modfetch.Request) map[lock.Key]modfetch.Request {
	keyed := make(map[lock.Key]modfetch.Request, len(requests))
	for _, request := range requests {
		if key, err := request.LockKey(); err == nil {
			keyed[key] = request
		}
	}
	return keyed
}
