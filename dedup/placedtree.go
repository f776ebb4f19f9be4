package dedup

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// A placedTree is a destination whose details are set or compared.
type placedTree struct {
	top string
	// followed are the links that count as directories.
	followed branches
	// isOurs picks the paths whose attributes the source decides.
	isOurs func(path string) bool
}

// wholeTree returns the tree of a destination in which everything is the source's.
func wholeTree(top string) placedTree {
	return placedTree{top: top, isOurs: func(string) bool { return true }}
}

func (t placedTree) path(name string) string { return joinUncleaned(t.top, filepath.FromSlash(name)) }

func (t placedTree) hasDir(name string) bool { return t.followed.has(name) || isDir(t.path(name)) }

// at calls do with a root that holds name, so that no other link can lead out of the tree.
func (t placedTree) at(name string, do func(root *os.Root, name string) error) error {
	dir := t.followed.above(name)
	root, err := os.OpenRoot(t.path(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	return do(root, filepath.FromSlash(listing.Relative(dir, name)))
}

// sealDirs gives the source's directories their modes and times. It is the last step, since
// every change in a directory needs its mode and moves its time.
func (t placedTree) sealDirs(details listing.Details) error {
	var dirs listing.Details
	isReached := map[string]bool{"": true}
	for _, detail := range details {
		if detail.IsDir && isReached[listing.Parent(detail.Path)] && t.hasDir(detail.Path) {
			isReached[detail.Path] = true
			dirs = append(dirs, detail)
		}
	}
	for _, dir := range slices.Backward(dirs) {
		if !t.isOurs(dir.Path) {
			continue
		}
		if err := t.at(dir.Path, func(root *os.Root, name string) error { return setAttributes(root, name, dir, false) }); err != nil {
			return err
		}
	}
	return nil
}

// addDetails adds the source's modes that differ in t, and its directories that are missing.
// Times and hard links are not compared: backups, copies and the use of a directory change
// them, and no file is any different for it.
func (d *difference) addDetails(t placedTree, details listing.Details) {
	isReached := map[string]bool{"": true}
	for _, detail := range details {
		if !isReached[listing.Parent(detail.Path)] {
			continue
		}
		stat, path := os.Lstat, t.path(detail.Path)
		if detail.Path == singleFilePath {
			stat, path = os.Stat, t.top
		} else if t.followed.has(detail.Path) {
			stat = os.Stat
		}
		info, err := stat(path)
		exists := err == nil && info.IsDir() == detail.IsDir
		isReached[detail.Path] = exists && detail.IsDir
		detail.Attributes = details.AttributesOf(detail.Path)
		switch {
		case !t.isOurs(detail.Path) || isLitter(detail.Path):
		case !exists && detail.IsDir:
			d.missing = append(d.missing, detail.Path)
		case exists && !hasMode(info, detail):
			d.modes = append(d.modes, detail.Path)
		}
	}
	slices.Sort(d.missing)
	slices.Sort(d.modes)
	d.modes = slices.Compact(d.modes)
}

func hasMode(info fs.FileInfo, detail listing.Detail) bool {
	mode := info.Mode() & listing.ModeBits
	return !detail.HasMode || !disk.HasModes || mode == detail.Mode || mode == modeToSet(detail)
}

// hasDetails reports whether t, which has the files of want, has its details too and no
// others. Only the record can tell that of times. recorded is nil if there is none.
func (t placedTree) hasDetails(want version, recorded *version) bool {
	if want.details == nil {
		return recorded == nil || !recorded.digest.isDetailed()
	}
	if recorded == nil || recorded.digest != want.digest {
		return false
	}
	var diff difference
	diff.addDetails(t, want.details)
	return diff.none()
}
