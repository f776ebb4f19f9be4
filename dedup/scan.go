package dedup

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/parallel"
)

// otherKind is the kind of an entry that no snapshot has: a ".git", a pipe, a junction.
const otherKind listing.Kind = '?'

// singleFilePath is the path under which a destination that is one file lists itself.
const singleFilePath = "."

// listFiles lists what is at path. Given listings, it hashes only the files that are
// in one of them: any other file is a difference, whatever it holds.
func listFiles(ctx context.Context, path string, expected ...listing.Listing) (listing.Listing, error) {
	s := lister{expected: expected}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		entry, err := s.file(ctx, singleFilePath, info.Mode().Type(), func() (*os.File, fs.FileInfo, error) { return disk.OpenRegular(path) })
		return listing.Listing{entry}, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	err = recurse(ctx, func(ctx context.Context, fork parallel.Fork) error { return s.dir(ctx, fork, root, "") })
	return listing.Sort(s.found), err
}

// recurse is [parallel.Recurse], except that it forks no task where open files are scarce.
// Each task keeps its directories open.
func recurse(ctx context.Context, task func(context.Context, parallel.Fork) error) error {
	if disk.Workers() == runtime.GOMAXPROCS(0) {
		return parallel.Recurse(ctx, task)
	}
	return task(ctx, func(subtask func() error) error { return subtask() })
}

// A lister opens each name from its directory, as the writer does, since a whole
// path may be longer than the system allows.
type lister struct {
	expected []listing.Listing

	mu    sync.Mutex
	found []listing.Entry
	// sums has the hashes of the files with several names, so that each is read once.
	sums disk.FileMap[[sha256.Size]byte]
}

// dir lists the directory dir, which is open as root, and closes root.
func (s *lister) dir(ctx context.Context, fork parallel.Fork, root *os.Root, dir string) error {
	defer root.Close()
	children, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	for _, child := range children {
		path := listing.Join(dir, child.Name())
		if child.IsDir() && child.Name() != ".git" {
			subdir, err := root.OpenRoot(child.Name())
			if err != nil {
				return err
			}
			if err := fork(func() error { return s.dir(ctx, fork, subdir, path) }); err != nil {
				return err
			}
			continue
		}
		entry, err := s.entry(ctx, root, child, path)
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.found = append(s.found, entry)
		s.mu.Unlock()
	}
	return nil
}

func (s *lister) entry(ctx context.Context, root *os.Root, child fs.DirEntry, path string) (listing.Entry, error) {
	if child.Type() == fs.ModeSymlink {
		target, err := root.Readlink(child.Name())
		return listing.NewLink(path, filepath.ToSlash(target)), err
	}
	return s.file(ctx, path, child.Type(), func() (*os.File, fs.FileInfo, error) { return disk.OpenRegularIn(root, child.Name()) })
}

func (s *lister) file(ctx context.Context, path string, kind fs.FileMode, open func() (*os.File, fs.FileInfo, error)) (listing.Entry, error) {
	entry := listing.Entry{Path: path, Kind: otherKind}
	isExpected := len(s.expected) == 0 || slices.ContainsFunc(s.expected, func(l listing.Listing) bool { return l.Find(path) != nil })
	if !kind.IsRegular() || !isExpected {
		return entry, nil
	}
	file, info, err := open()
	if err != nil {
		return entry, err
	}
	defer file.Close()
	entry.Kind = listing.File
	if info.Mode()&0o100 != 0 {
		entry.Kind = listing.Executable
	}
	entry.Sum, err = s.hash(ctx, file, info)
	return entry, err
}

func (s *lister) hash(ctx context.Context, file io.Reader, info fs.FileInfo) ([sha256.Size]byte, error) {
	if !disk.HasOtherNames(info) {
		return hashContent(ctx, file)
	}
	s.mu.Lock()
	sum, found := s.sums.Get(info)
	s.mu.Unlock()
	if found {
		return sum, nil
	}
	sum, err := hashContent(ctx, file)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sums.Add(info, sum)
	}
	return sum, err
}

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func hashContent(ctx context.Context, file io.Reader) (sum [sha256.Size]byte, err error) {
	buf := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buf)
	hash := sha256.New()
	for ctx.Err() == nil {
		n, err := file.Read(buf[:])
		hash.Write(buf[:n])
		if errors.Is(err, io.EOF) {
			return [sha256.Size]byte(hash.Sum(nil)), nil
		} else if err != nil {
			return sum, err
		}
	}
	return sum, ctx.Err()
}

// A difference is how files on disk differ from a listing.
type difference struct {
	changed, missing, extra []string
	// tolerated are the extra files that are allowed.
	tolerated []string
	// modes differ only in the executable bit.
	modes []string
	// litter are files of the package that a file manager has changed or removed.
	litter []string
}

// edits counts what replacing the files would lose. A changed mode does not count,
// since CI artifacts and some file systems do not keep modes.
func (d difference) edits() int { return len(d.changed) + len(d.missing) + len(d.extra) }

func (d difference) none() bool { return d.edits() == 0 && len(d.modes) == 0 && len(d.litter) == 0 }

func (d difference) drift() *Drift {
	changed := slices.Concat(d.changed, d.modes)
	slices.Sort(changed)
	return &Drift{Changed: changed, Missing: d.missing, Extra: d.extra}
}

// isLitter reports whether the file at name is one that a file manager leaves in
// the directories that it shows.
func isLitter(name string) bool {
	name = name[strings.LastIndexByte(name, '/')+1:]
	switch strings.ToLower(name) {
	case ".ds_store", ".localized", "icon\r", "thumbs.db", "ehthumbs.db", "ehthumbs_vista.db", "desktop.ini", ".directory":
		return true
	default:
		return strings.HasPrefix(name, "._")
	}
}

// compare returns how found differs from want. isTolerated picks the extra files that
// are allowed.
func compare(found, want listing.Listing, isTolerated func(path string) bool) (d difference) {
	for len(found) > 0 || len(want) > 0 {
		switch {
		case len(want) == 0 || len(found) > 0 && found[0].Path < want[0].Path:
			if isTolerated(found[0].Path) {
				d.tolerated = append(d.tolerated, found[0].Path)
			} else {
				d.extra = append(d.extra, found[0].Path)
			}
			found = found[1:]
		case len(found) == 0 || want[0].Path < found[0].Path:
			if isLitter(want[0].Path) {
				d.litter = append(d.litter, want[0].Path)
			} else {
				d.missing = append(d.missing, want[0].Path)
			}
			want = want[1:]
		default:
			a, b := &found[0], &want[0]
			differs := a.Sum != b.Sum || (a.Kind == listing.Link) != (b.Kind == listing.Link)
			switch {
			case differs && isLitter(a.Path):
				d.litter = append(d.litter, a.Path)
			case differs:
				d.changed = append(d.changed, a.Path)
			case a.Kind != b.Kind && runtime.GOOS != "windows":
				d.modes = append(d.modes, a.Path)
			}
			found, want = found[1:], want[1:]
		}
	}
	return d
}
