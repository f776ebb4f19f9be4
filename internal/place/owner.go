package place

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/source"
)

// ownerOf returns the name by which a merged source is known from one version to the next.
// If that is a guess, address is what it was guessed from.
func ownerOf(task plan.Task) (owner, address string) {
	switch src := task.Source; {
	case !task.Request.Merge:
		return "", ""
	case task.Request.Name != "" || src.IsZero():
		return task.Request.Name, ""
	default:
		return withoutVersion(src), addressOf(withoutParams(src, "depth", "checksum"))
	}
}

func withoutParams(src source.Source, names ...string) source.Source {
	for _, name := range names {
		src = src.WithParam(name, "")
	}
	return src
}

// addressOf spells a local source the same way from every directory.
func addressOf(src source.Source) string {
	if !src.IsLocal() {
		return src.String()
	}
	address := strings.TrimSuffix(src.LocalPath()+"//"+src.Subdir(), "//")
	if _, query, found := strings.Cut(src.String(), "?"); found {
		return address + "?" + query
	}
	return address
}

// withoutVersion returns an address that is equal for the versions of one source.
func withoutVersion(src source.Source) string {
	subdir := src.Subdir()
	src, _ = src.WithSubdir("") // No subdirectory is always valid.
	address := addressOf(withoutParams(src, "ref", "rev", "depth", "version", "tag", "digest", "checksum"))

	// The host stays as it is, since an IP address looks like a version.
	host, path := "", address
	if !src.IsLocal() {
		_, afterScheme, _ := strings.Cut(address, "://")
		_, path, _ = strings.Cut(cmp.Or(afterScheme, address), "/")
		host = strings.TrimSuffix(address, path)
	}
	var versions []string
	path = maskVersions(path, func(version string) bool {
		versions = append(versions, version)
		return true
	})
	// api/v1 and api/v2 are two parts of a package, but an archive's top directory has its version.
	subdir = maskVersions(subdir, func(version string) bool { return slices.Contains(versions, version) })
	return host + path + strings.TrimSuffix("//"+subdir, "//")
}

// maskVersions replaces the version numbers that isMasked picks, which it is given without a "v".
func maskVersions(text string, isMasked func(version string) bool) string {
	return versionPattern().ReplaceAllStringFunc(text, func(match string) string {
		parts := versionPattern().FindStringSubmatch(match)
		before, version := parts[1], parts[2]
		if !isMasked(strings.TrimPrefix(version, "v")) {
			return match
		}
		return before + "VERSION"
	})
}

// versionPattern matches 1.2, v1.2.3-rc1 and v2, with the character before. A bare number is
// no version, as in part-1.zip, and nor is one that ends a word, as in python3.11.
var versionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[^0-9A-Za-z.])((?:v?\d+(?:\.\d+)+|v\d+\b)(?:[-.]?(?:alpha|beta|rc)\.?\d*)?)`)
})
