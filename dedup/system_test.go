package dedup

import (
	"errors"
	"flag"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// This file says what the tests expect of the system that they run on. Windows has no
// executable bits, and needs a privilege for symbolic links. Without it a repeat is a
// junction, or else a copy.

var simulate = flag.String("simulate", "", `act like a system that has only "junctions", or only "copies"`)

const hasModes = runtime.GOOS != "windows"

// A system says which kinds of link can be made.
type system struct{ hasSymlinks, hasJunctions bool }

// detectSystem tries each kind of link in dir. It checks the result too, because Wine
// reports success for a symbolic link that it has not made.
func detectSystem(dir string) system {
	if *simulate != "" {
		return system{hasJunctions: *simulate == "junctions"}
	}
	works := func(link func(target, path string) error, name string) bool {
		path := filepath.Join(dir, name)
		defer os.Remove(path)
		return link(dir, path) == nil && sameFile(dir, path)
	}
	if runtime.GOOS != "windows" {
		return system{hasSymlinks: true}
	}
	return system{works(os.Symlink, "symlink"), works(makeJunction, "junction")}
}

// newStore returns a store that can make only the links of the simulated system.
func newStore(dir string) *Store {
	s := NewStore(dir)
	if *simulate != "" {
		withoutSymlinks(s)
		s.exchange = func(_, _ string) error { return errors.ErrUnsupported }
	}
	if *simulate == "junctions" {
		s.junction = os.Symlink
	}
	return s
}

func withoutSymlinks(s *Store) {
	s.symlink = func(*os.Root, string, string) error { return errors.ErrUnsupported }
	s.symlinkDir = func(_, _ string) error { return errors.ErrUnsupported }
}

// repeat returns the outcome for content that is wanted several times.
func (s system) repeat() Outcome {
	if s.hasSymlinks || s.hasJunctions {
		return Linked
	}
	return Copied
}

// outcomeOf returns the outcome for content that is wanted at names.
func (s system) outcomeOf(names []string) Outcome {
	if len(names) > 1 {
		return s.repeat()
	}
	return Copied
}

// asPlaced returns what a destination with content holds on this system. Each link
// in content must lead straight to a file.
func (s system) asPlaced(content files) files {
	placed := files{}
	for name, value := range content {
		if target, isLink := strings.CutPrefix(value, testserver.Link("")); isLink && !s.hasSymlinks {
			value = content[path.Join(path.Dir(name), target)]
		}
		if !hasModes {
			value = strings.TrimPrefix(value, testserver.Exec(""))
		}
		placed[name] = value
	}
	return placed
}

func (f *fixture) needSymlinks() {
	f.Helper()
	if !f.hasSymlinks {
		f.Skip("symbolic links cannot be made here")
	}
}

func (f *fixture) needSharedCopies() {
	f.Helper()
	if f.repeat() != Linked {
		f.Skip("neither symbolic links nor junctions can be made here")
	}
}

func (f *fixture) needModes() {
	f.Helper()
	if !hasModes {
		f.Skip("Windows has no modes or numeric owners")
	}
}

// linkDir makes name a link to the directory target, as a user of this system would.
func (f *fixture) linkDir(name, target string) {
	f.Helper()
	f.needSharedCopies()
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o777))
	if f.hasSymlinks {
		f.must(os.Symlink(filepath.FromSlash(target), f.path(name)))
	} else {
		f.must(f.store.junction(filepath.Join(filepath.Dir(f.path(name)), target), f.path(name)))
	}
}
