package provider

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
)

// PluginsDir is the directory of a root that the tools take for a mirror without being told.
const PluginsDir = "terraform.d/plugins"

// A provider's directory in PluginsDir has a record of the entries that modfetch made there.
// It is a .gitignore, so that the same list hides them from git. All else is the user's.
const (
	recordName    = ".gitignore"
	recordHeader  = "# modfetch installed these providers. Format 1; do not edit.\n/" + recordName + "\n"
	maxRecordSize = 64 << 10
)

// An entry is a package in PluginsDir, as a zip file or as a directory.
type entry struct {
	Package
	isZip bool
}

// name is its slash path in the provider's directory.
func (e entry) name() string {
	if e.isZip {
		return e.ZipName()
	}
	return e.dirName()
}

// pathIn returns where it is in a root.
func (e entry) pathIn(root string) string {
	return filepath.Join(root, PluginsDir, e.Address(), e.name())
}

// parseEntry reads the name of an entry of the provider with the given address.
func parseEntry(address, name string) (e entry, ok bool) {
	parts := strings.Split(address, "/")
	e.Host, e.Namespace, e.Type = parts[0], parts[1], parts[2]
	version, platform, isDir := strings.Cut(name, "/")
	if !isDir {
		version, platform, _ = strings.Cut(strings.TrimSuffix(strings.TrimPrefix(name, e.programPrefix()+"_"), ".zip"), "_")
	}
	parsed, err := ParsePlatform(platform)
	e.Version, e.Platform, e.isZip = version, parsed, !isDir
	return e, err == nil && isVersion(version) && e.name() == name
}

func recordPath(root, address string) string {
	return filepath.Join(root, PluginsDir, address, recordName)
}

// readRecord returns the entries that modfetch made for one provider. It fails if the
// record's place is taken, or lies behind a link, where other roots may have it too.
func readRecord(root, address string) ([]entry, error) {
	name := path.Join(PluginsDir, address, recordName)
	for part := name; part != "."; part = path.Dir(part) {
		if info, err := os.Lstat(filepath.Join(root, part)); err == nil && !info.IsDir() && (part != name || !info.Mode().IsRegular()) {
			return nil, getter.WithHint(getter.Errorf(dedup.ErrRefused, "%s is a link or a file, so no provider is installed below it", part),
				"make it a real directory, or put the provider there yourself")
		}
	}
	file, _, err := disk.OpenRegular(recordPath(root, address))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxRecordSize))
	if err != nil {
		return nil, err
	}
	entries, ok := parseRecord(address, string(data))
	if !ok {
		return nil, getter.WithHint(getter.Errorf(dedup.ErrRefused, "%s is yours, was edited, or is from a newer modfetch", name),
			"modfetch lists what it installs in a file of that name; move its lines to a .gitignore further up, and delete it")
	}
	return entries, nil
}

func parseRecord(address, text string) (entries []entry, ok bool) {
	text, ok = strings.CutPrefix(text, recordHeader)
	for line := range strings.Lines(text) {
		e, isValid := parseEntry(address, strings.Trim(line, "/\n"))
		entries, ok = append(entries, e), ok && isValid
	}
	return entries, ok
}

func formatRecord(entries []entry) []byte {
	var lines []string
	for _, e := range entries {
		lines = append(lines, "/"+e.name()+"\n")
	}
	slices.Sort(lines)
	return []byte(recordHeader + strings.Join(slices.Compact(lines), ""))
}

// recorded returns the entries that modfetch made in a root.
func recorded(root string) (entries []entry) {
	records, _ := fs.Glob(os.DirFS(filepath.Join(root, PluginsDir)), "*/*/*/"+recordName) // The pattern is valid.
	for _, name := range records {
		found, _ := readRecord(root, path.Dir(name)) // What has no record is not ours.
		entries = append(entries, found...)
	}
	return entries
}

// IsInstalled reports whether modfetch has installed any provider in a root.
func IsInstalled(root string) bool { return len(recorded(root)) > 0 }

func isLocked(release Release, locks []Locked) bool {
	return slices.ContainsFunc(locks, func(l Locked) bool { return l.Release == release })
}

// Stale returns the releases that modfetch has installed in a root, and that are no longer locked.
func Stale(root string, locks []Locked) (stale []Release) {
	for _, e := range recorded(root) {
		if !isLocked(e.Release, locks) && !slices.Contains(stale, e.Release) {
			stale = append(stale, e.Release)
		}
	}
	return stale
}
