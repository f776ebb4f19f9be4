package dedup

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/listing"
)

// maxLinks is as many as Linux follows.
const maxLinks = 40

// realDest returns the path at which the placement is made.
func (p *Placement) realDest() string {
	if !p.FollowLink || p.File {
		return p.Dest
	}
	dir := followUserLinks(p.Dest)
	if dir != p.Dest && p.Force && p.Owner == "" && p.Keep == nil && !Placed(dir) && isPopulated(dir) {
		return p.Dest // A link may have come with a checkout, so force replaces only the link.
	}
	return dir
}

// followUserLinks returns the directory that dest leads to, or dest if it leads to none. It
// stops at a link to a shared copy, and at one that a package has placed.
func followUserLinks(dest string) string {
	for range maxLinks {
		text, err := os.Readlink(dest)
		if err != nil {
			return dest
		}
		if isPlacedLink(dest) {
			return dest
		}
		target := filepath.Clean(text)
		if !filepath.IsAbs(target) {
			target = disk.Join(filepath.Dir(dest), target)
		}
		if info, err := os.Stat(dest); err != nil || !info.IsDir() || !sameFile(dest, target) {
			return dest
		}
		dest = target
	}
	return dest
}

// isPlacedLink reports whether link leads to a shared copy, or belongs to a package.
func isPlacedLink(link string) bool {
	_, isShared := readLink(link)
	return isShared || isPackageLink(link)
}

// isMergedLink reports whether a source that is merged into a directory above link has placed it.
func isMergedLink(link string) bool {
	return isRecordedLink(link, func(dir string) []record {
		records, _, _ := mergedRecords(dir) // One that cannot be read names no link.
		return records
	})
}

// isPackageLink is isMergedLink for any source.
func isPackageLink(link string) bool {
	return isMergedLink(link) || isRecordedLink(link, func(dir string) []record {
		placed, _ := siteInside(dir).readRecord() // This falls back on the records beside dir.
		return []record{placed}
	})
}

// isRecordedLink compares the links themselves, since other links can give one many paths.
func isRecordedLink(link string, recordsOf func(dir string) []record) bool {
	info, _ := os.Lstat(link) // On an error info is nil, and os.SameFile then reports false.
	for dir := range ancestors(filepath.Dir(link)) {
		isThatLink := func(entry listing.Entry) bool {
			if entry.Kind != listing.Link {
				return false
			}
			placed, _ := os.Lstat(joinUncleaned(dir, filepath.FromSlash(entry.Path)))
			return os.SameFile(info, placed)
		}
		for _, r := range recordsOf(dir) {
			if slices.ContainsFunc(r.versions, func(v version) bool { return slices.ContainsFunc(v.files, isThatLink) }) {
				return true
			}
		}
	}
	return false
}

// isPopulated reports whether dir is a directory that holds more than litter.
func isPopulated(dir string) bool {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return false
	}
	empty, _ := compareNames(dir, info, version{})
	return !empty
}
