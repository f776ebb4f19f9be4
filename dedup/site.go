package dedup

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/listing"
)

// The records of sites. Release 8a365f0 reads none of these names, and so takes such a
// destination for one that it did not make.
const (
	keptSuffix   = ".kept"   // the record of the destination of that name
	insideName   = "parent"  // the record of the directory that holds the state directory
	mergedSuffix = ".merged" // the record of one source that is merged into that directory
)

// A site is a destination that is updated in place, file by file, because it holds
// something that must stay or because it cannot be renamed.
type site struct {
	dest string
	// record is the path of its record, in the state directory that must be locked.
	record string
	// owner names the source if it is merged. Otherwise all of dest is the source's, apart
	// from what is kept.
	owner string
}

func siteBeside(dest string) *site {
	return &site{dest: dest, record: filepath.Join(stateDirOf(dest), filepath.Base(dest)+keptSuffix)}
}

func siteInside(dest string) *site {
	return &site{dest: dest, record: filepath.Join(dest, stateName, insideName)}
}

func mergedSite(dest, owner string) *site {
	sum := sha256.Sum256([]byte(owner))
	return &site{dest: dest, record: filepath.Join(dest, stateName, hex.EncodeToString(sum[:16])+mergedSuffix), owner: owner}
}

// findSite returns nil for a destination that is replaced as a whole.
func findSite(dest, owner string, keep globs) *site {
	switch {
	case owner != "":
		return mergedSite(dest, owner)
	case isDir(dest) && (siteInside(dest).isRecorded() || !canRename(dest)):
		return siteInside(dest)
	case len(keep) > 0 || siteBeside(dest).isRecorded():
		return siteBeside(dest)
	default:
		return nil
	}
}

func canRename(dir string) bool { return disk.IsWritable(filepath.Dir(dir)) && !disk.IsMountPoint(dir) }

// isDir reports whether path is a directory, and no link to one.
func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// isRecordedSite reports whether dest was last placed as a site that has one source.
func isRecordedSite(dest string) bool {
	return isDir(dest) && (siteBeside(dest).isRecorded() || siteInside(dest).isRecorded())
}

func (s *site) isRecorded() bool {
	_, err := os.Lstat(s.record)
	return err == nil
}

func (s *site) isMerged() bool   { return s.owner != "" }
func (s *site) stateDir() string { return filepath.Dir(s.record) }
func (s *site) isInside() bool   { return filepath.Dir(s.stateDir()) == s.dest }

func (s *site) path(name string) string { return joinUncleaned(s.dest, filepath.FromSlash(name)) }

// earlierRecords returns the paths of the records that dest had before it became this site.
func (s *site) earlierRecords() []string {
	switch {
	case s.isMerged():
		return nil
	case s.isInside():
		return []string{siteBeside(s.dest).record, recordOf(s.dest)}
	default:
		return []string{recordOf(s.dest)}
	}
}

// readRecord returns the site's record, or else the one that dest had before.
func (s *site) readRecord() (record, error) {
	for _, path := range append([]string{s.record}, s.earlierRecords()...) {
		rec, err := readRecord(path)
		if err != nil && path == s.record {
			return record{}, err
		}
		if len(rec.versions) > 0 && rec.isConfined() {
			return rec, nil
		}
	}
	return record{}, nil
}

// isConfined reports whether a package could have placed all that the record names. A
// record may have come with a checkout, and its paths are opened and removed.
func (r record) isConfined() bool {
	isForged := func(name string) bool {
		clean, err := listing.Clean(name)
		isLocal := name == "" || filepath.IsLocal(name)
		return err != nil || clean != name || !isLocal || listing.InGitDir(name)
	}
	for _, v := range r.versions {
		if slices.ContainsFunc(v.paths(), isForged) {
			return false
		}
	}
	return !slices.ContainsFunc(r.dirs, isForged) && r.keep.check() == nil
}

// mergedRecords returns the records of the sources that are merged into dir, and the path
// of one that is damaged, if any is.
func mergedRecords(dir string) (records []record, damaged string, err error) {
	entries, _ := os.ReadDir(filepath.Join(dir, stateName)) // Without it, nothing is merged.
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), mergedSuffix) {
			continue
		}
		path := filepath.Join(dir, stateName, entry.Name())
		rec, err := readRecord(path)
		if err != nil {
			return nil, "", err
		}
		if rec.owner == "" {
			damaged = path
		} else {
			records = append(records, rec)
		}
	}
	return records, damaged, nil
}

// find returns the entry at name in the newest version that has one, or nil.
func (r record) find(name string) *listing.Entry {
	for _, v := range r.versions {
		if entry := v.files.Find(name); entry != nil {
			return entry
		}
	}
	return nil
}

// hasDir reports whether any version has entries under dir.
func (r record) hasDir(dir string) bool {
	return slices.ContainsFunc(r.versions, func(v version) bool { return len(v.files.Under(dir)) > 0 })
}

// holds reports whether the last update was to v, and has ended.
func (r record) holds(v version) bool {
	return len(r.versions) > 0 && r.versions[0].digest == v.digest && !r.updating
}

// hasMade reports whether dir was made for the record's merged source.
func (r record) hasMade(dir string) bool {
	_, found := slices.BinarySearch(r.dirs, dir)
	return found
}

// checkNotMerged refuses to treat dest as one source's if others are merged into it. A force
// would otherwise remove what they keep, and all of a directory such as /usr/local.
func checkNotMerged(dest string) error {
	if records, _, _ := mergedRecords(dest); len(records) == 0 || !isDir(dest) { // One that cannot be read names no source.
		return nil
	}
	return hint.With(fault.Errorf(ErrRefused, "sources are merged into %s, so it cannot be replaced as a whole", dest),
		"add {}, or first uninstall them with {}", hint.Merge, hint.Remove)
}

// checkNoState refuses a package that could overwrite or forge records.
func (s *site) checkNoState(want version) error {
	if !s.isInside() {
		return nil
	}
	for _, name := range want.paths() {
		if strings.Contains("/"+strings.ToLower(name)+"/", "/"+stateName+"/") {
			return fault.Errorf(fault.ErrInvalid, "%q cannot be placed in %s, where modfetch keeps its records under that name", name, s.dest)
		}
	}
	return nil
}
