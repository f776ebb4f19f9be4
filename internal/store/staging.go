package store

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/unpack"
)

// A Staging collects the files of one package, as a getter.Tree, until parts of it
// are published as snapshots.
type Staging struct {
	*stage.Tree
	store  Store
	limits stage.Limits
	pack   *stagedPack
	// keeper, if set, keeps what is published. isCounted says that it counts the pack
	// among its open files.
	keeper    *Keeper
	isCounted bool
}

// Stage starts an empty package of at most maxSize bytes and maxEntries entries. Zero is
// no limit. Its files lie in tempDir, which must be on the store's file system. The caller
// must close it.
func (s Store) Stage(tempDir string, maxSize int64, maxEntries int) (*Staging, error) {
	file, err := disk.CreateTemp(tempDir, 0o666)
	if err != nil {
		return nil, err
	}
	pack := &stagedPack{path: file.Name(), file: file}
	limits := stage.Limits{MaxSize: maxSize, MaxEntries: maxEntries}
	return &Staging{Tree: stage.New(pack, limits), store: s, limits: limits, pack: pack}, nil
}

// Close discards what was not published.
func (s *Staging) Close() error {
	_ = s.pack.Close() // Nothing more is wanted from it.
	if s.isCounted {
		s.isCounted = false
		s.keeper.returnStaging()
	}
	return os.RemoveAll(s.pack.path)
}

// A Part is a part of a package that is to become a snapshot.
type Part struct {
	// Subdir is a slash path that may hold globs, or empty for everything.
	Subdir string
	// Selector, if set, takes the place of Subdir.
	Selector *unpack.Selector
	// File says that the part is one file.
	File bool
	// Want, unless empty, is the only digest that the part may have.
	Want Digest

	// Digest names the snapshot.
	Digest Digest
	// Escaping names the links that were left out because they lead out of the
	// package.
	Escaping []string
	// LostModes is as in [unpack.Selection].
	LostModes []string
	Err       error
}

// Publish stores each part as a snapshot. It may be called once.
func (s *Staging) Publish(ctx context.Context, parts ...*Part) {
	if s.keeper != nil {
		s.keeper.working <- struct{}{}
		defer func() { <-s.keeper.working }()
	}
	defer s.pack.Close()
	pkg := s.Package()
	selected := map[Digest]listing.Contents{}
	// A part that is nearly the whole package reuses the staged pack, and needs no copy.
	var reusesPack Digest
	for _, part := range parts {
		selection, err := s.selectPart(pkg, part)
		if err != nil {
			part.Err = err
			continue
		}
		part.Digest, part.Escaping, part.LostModes = Digest(selection.Digest()), selection.Escaping, selection.LostModes
		if part.Want != "" && part.Digest != part.Want {
			part.Err = fault.Errorf(fault.ErrIntegrity, "the files have the digest %s, not %s", part.Digest, part.Want)
			continue
		}
		selected[part.Digest] = selection.Contents
		if selection.Size() >= s.End()-s.End()/10 {
			reusesPack = part.Digest
		}
	}
	failed := map[Digest]error{}
	for digest, contents := range selected {
		if digest != reusesPack {
			failed[digest] = s.publishCopy(ctx, digest, contents)
		}
	}
	if reusesPack != "" {
		failed[reusesPack] = s.finishPack(s.pack, reusesPack, selected[reusesPack], s.End())
	}
	for _, part := range parts {
		if part.Err == nil {
			part.Err = fault.Disk(failed[part.Digest])
		}
	}
}

func (s *Staging) selectPart(pkg listing.Package, part *Part) (unpack.Selection, error) {
	selector := part.Selector
	if selector == nil {
		selector = unpack.NewSelector(unpack.Options{}, part.Subdir)
	}
	selection, err := selector.Select(pkg, part.File, s.limits.MaxEntries)
	if errors.Is(err, listing.ErrTooMany) {
		return selection, s.limits.CheckEntries(s.limits.MaxEntries + 1)
	} else if err != nil {
		return selection, err
	}
	return selection, s.limits.CheckSize(selection.Size())
}

// publishCopy copies files from the staged pack into a new one.
func (s *Staging) publishCopy(ctx context.Context, digest Digest, contents listing.Contents) error {
	if err := s.pack.open(); err != nil {
		return err
	}
	file, err := disk.CreateTemp(filepath.Dir(s.pack.path), 0o666)
	if err != nil {
		return err
	}
	pack := &stagedPack{path: file.Name(), file: file}
	defer os.Remove(pack.path)
	defer pack.Close()
	staged := Snapshot{digest: digest, pack: s.pack.file}
	out := bufio.NewWriterSize(file, 64<<10)
	files := slices.Clone(contents.Files)
	contents.Files = files
	var end int64
	for i := range files {
		if contents.Details.Find(files[i].Path).SameAs != "" {
			files[i].Extents = nil
			continue
		}
		if err := staged.CopyTo(ctx, out, &files[i]); err != nil {
			return err
		}
		files[i].Extents = []listing.Extent{{Offset: end, Length: files[i].Size}}
		end += files[i].Size
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return s.finishPack(pack, digest, contents, end)
}

// finishPack appends the index to a pack, and moves it to its place in the store.
func (s *Staging) finishPack(pack *stagedPack, digest Digest, contents listing.Contents, end int64) error {
	if _, err := pack.WriteAt(encodeIndex(contents, end), end); err != nil {
		return err
	}
	if err := pack.Close(); err != nil {
		return err
	}
	// Once it is in the store, a prune may remove it.
	if s.keeper != nil {
		if err := s.keeper.keepNew(pack.path, digest); err != nil {
			return err
		}
	}
	path := s.store.PackPath(digest)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if os.Rename(pack.path, path) == nil {
		return nil
	}
	// Windows cannot rename over a file that is read-only or open. If it is open,
	// a run that has checked it is using it, so it can stay.
	if err := os.RemoveAll(path); disk.Busy(err) {
		return nil
	}
	return disk.Rename(pack.path, path)
}
