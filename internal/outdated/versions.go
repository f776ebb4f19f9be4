package outdated

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/versiontag"
)

// newestAfter returns the newest release among the sorted tags, or inUse if none is newer.
func newestAfter(inUse versiontag.Tag, sorted []versiontag.Tag) versiontag.Tag {
	for _, tag := range sorted {
		isComparable := !isBareNumber(tag) || isBareNumber(inUse)
		if tag.Version.Prerelease() == "" && isComparable && tag.Version.GreaterThan(inUse.Version) {
			return tag
		}
	}
	return inUse
}

// newestRelease returns the name of the first of the sorted tags that is a release, or "".
func newestRelease(sorted []versiontag.Tag) string {
	for _, tag := range sorted {
		if tag.Version.Prerelease() == "" && !isBareNumber(tag) {
			return tag.Name
		}
	}
	return ""
}

// isBareNumber reports whether a tag may be a date or a build number, such as "20240131".
// That does not follow "v1.2.0".
func isBareNumber(tag versiontag.Tag) bool { return !strings.ContainsAny(tag.Version.Original(), "v.") }

// prefixesFor returns the prefixes of the tags that may be versions of the module in subdir,
// best first. In a repository of many modules, the tags of the others say nothing about it.
func prefixesFor(subdir string, tags []string) []string {
	prefixes := map[string]bool{}
	for _, name := range tags {
		if tag, isVersion := versiontag.Split(name); isVersion {
			prefixes[tag.Prefix] = true
		}
	}
	all := slices.Sorted(maps.Keys(prefixes))
	if subdir == "" {
		return all
	}
	var own []string
	for _, prefix := range all {
		if prefix != "" && path.Base(strings.TrimRight(prefix, "/-_@")) == path.Base(subdir) {
			own = append(own, prefix)
		}
	}
	return append(own, "")
}
