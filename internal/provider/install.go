package provider

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
)

// workDir is where entries are built and removed, out of the tools' sight. It exists only
// while a run changes the root, or after one was killed.
const workDir = "terraform.d/.modfetch-work"

// An installation changes the providers of one root.
type installation struct {
	*Fetcher
	root, dataDir string
	placements    []*Placement
}

// Install places what [Fetcher.Prepare] got for all providers of a root. It removes what
// modfetch installed earlier and is not among them, or has failed, since init would take that
// and ask no registry. It returns the releases that it removed for not being locked.
//
// An entry appears and goes whole, and is in the record for as long as it exists.
func (f *Fetcher) Install(ctx context.Context, root, dataDir string, placements []*Placement) (removed []Release, err error) {
	in := &installation{f, root, dataDir, placements}
	_, err = os.Lstat(in.workPath())
	wasKilled := err == nil
	if !wasKilled && len(in.unwanted()) == 0 && !slices.ContainsFunc(placements, (*Placement).isPending) {
		return nil, nil
	}
	ctx = f.session.WaitingContext(ctx)
	turn, err := in.takeTurn(ctx)
	defer in.removeEmptyDirs(in.workPath())
	if err != nil {
		return nil, fault.Disk(err)
	}
	defer turn.End()
	defer in.clearWorkDir()
	in.clearWorkDir()
	if err := errors.Join(disk.WriteAnew(in.workPath(recordName), []byte("*\n")), os.Mkdir(in.workPath("tmp"), 0o777)); err != nil {
		return nil, fault.Disk(err)
	}

	for _, p := range batch.Filter(placements, (*Placement).isPending) {
		p.Placed, p.Err = in.place(ctx, p)
		if p.Err != nil {
			p.Placed, p.Err = "", fault.Disk(p.Err)
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, e := range in.unwanted() {
		if err := in.remove(e); err != nil {
			return removed, fault.Disk(err)
		}
		if in.placementOf(e.Release) == nil && !slices.Contains(removed, e.Release) {
			removed = append(removed, e.Release)
		}
	}
	return removed, nil
}

func (p *Placement) isPending() bool { return p.Err == nil && p.Placed == "" }

func (in *installation) workPath(names ...string) string {
	return filepath.Join(in.root, workDir, filepath.Join(names...))
}

func (in *installation) takeTurn(ctx context.Context) (*atomicfile.Turn, error) {
	for {
		for _, dir := range []string{filepath.Dir(in.workPath()), in.workPath()} {
			if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
				return nil, fault.Errorf(dedup.ErrRefused, "%s is a link or a file, so no provider is installed", dir)
			}
		}
		if _, err := os.Stat(in.root); err != nil {
			return nil, err
		}
		var turn *atomicfile.Turn
		err := os.MkdirAll(in.workPath(), 0o777)
		if err == nil {
			turn, err = atomicfile.Wait(ctx, in.workPath("providers"))
		}
		if !errors.Is(err, fs.ErrNotExist) { // Otherwise the last holder has removed the directory.
			return turn, err
		}
	}
}

// clearWorkDir leaves what it cannot remove to the next run.
func (in *installation) clearWorkDir() {
	if os.RemoveAll(in.workPath("tmp")) == nil {
		_ = os.Remove(in.workPath(recordName))
	}
}

// removeEmptyDirs removes dir and those above it in the root, as far as they are empty.
func (in *installation) removeEmptyDirs(dir string) {
	for ; len(dir) > len(filepath.Clean(in.root)); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && (!info.IsDir() || os.Remove(dir) != nil) {
			return
		}
	}
}

func (in *installation) placementOf(release Release) *Placement {
	if at := slices.IndexFunc(in.placements, func(p *Placement) bool { return p.Release == release }); at >= 0 {
		return in.placements[at]
	}
	return nil
}

// unwanted returns the entries to remove. Those of a locked release for another platform
// stay, since a container or another machine may use the same directory.
func (in *installation) unwanted() []entry {
	return slices.DeleteFunc(recorded(in.root), func(e entry) bool {
		p := in.placementOf(e.Release)
		return p != nil && (p.Platform != e.Platform || p.Err == nil && p.entry == e)
	})
}

func (in *installation) place(ctx context.Context, p *Placement) (dedup.Outcome, error) {
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	built := in.workPath("tmp", "new")
	defer os.RemoveAll(built)
	outcome, err := in.build(ctx, p, built)
	if err != nil || outcome == dedup.Kept {
		return outcome, err
	}
	defer in.removeEmptyDirs(filepath.Dir(p.Dest()))
	if err := in.editRecord(p.Address(), func(entries []entry) []entry { return append(entries, p.entry) }); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(p.Dest()), 0o777); err != nil {
		return "", err
	}
	if err := disk.Discard(p.Dest(), in.workPath("tmp")); err != nil {
		return "", err
	}
	return outcome, disk.Rename(built, p.Dest())
}

// build makes the entry of hard links, which outlive a prune of the cache. Across file
// systems it makes a symbolic link, and where there are none of those either, a copy.
func (in *installation) build(ctx context.Context, p *Placement, path string) (dedup.Outcome, error) {
	if in.session.Link != dedup.LinkCopy {
		if disk.CloneTree(p.source, path, os.Link) == nil {
			return dedup.Linked, nil
		}
		if err := os.RemoveAll(path); err != nil {
			return "", err
		}
		target := in.lend(ctx, p)
		if current, _ := os.Readlink(p.Dest()); target != "" && current == target {
			return dedup.Kept, nil
		}
		if target != "" && os.Symlink(target, path) == nil {
			return dedup.Linked, nil
		}
	}
	return dedup.Copied, disk.CloneTree(p.source, path, disk.CopyFile)
}

// lend tells the cache that the root will link to it, and returns the target. It returns ""
// if the cache no longer has the package.
func (in *installation) lend(ctx context.Context, p *Placement) string {
	slot := in.slotOf(p.Package())
	_ = slot.Lend(ctx, p.Owner) // The cache may be read-only.
	target := filepath.Join(slot.Dir(), filepath.Base(p.source))
	var hashes Hashes
	var err error
	if p.entry.isZip {
		hashes, err = in.hashZip(ctx, target, p.Locked, false)
	} else {
		hashes.Files, err = in.hashProgram(ctx, target, p.Release)
	}
	if err != nil || !p.Matches(hashes) {
		return ""
	}
	return target
}

func (in *installation) remove(e entry) error {
	dest := e.pathIn(in.root)
	if err := disk.Discard(dest, in.workPath("tmp")); err != nil {
		return err
	}
	// OpenTofu refuses to install a package in the place of init's link, if that leads nowhere.
	removeIfDangling(e.linkIn(in.dataDir))
	defer in.removeEmptyDirs(filepath.Dir(dest))
	return in.editRecord(e.Address(), func(entries []entry) []entry {
		return slices.DeleteFunc(entries, func(other entry) bool { return other == e })
	})
}

// editRecord changes a provider's record, and removes one that lists nothing.
func (in *installation) editRecord(address string, edit func([]entry) []entry) error {
	entries, err := readRecord(in.root, address)
	if err != nil {
		return err
	}
	path, temp := recordPath(in.root, address), in.workPath("tmp", "record")
	if entries = edit(entries); len(entries) == 0 {
		return os.Remove(path)
	}
	if err := errors.Join(disk.WriteAnew(temp, formatRecord(entries)), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	return disk.Rename(temp, path)
}
