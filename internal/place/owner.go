package place

import (
	"regexp"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/source"
)

// ownerOf returns the name by which a merged source is known from one version to the next.
func ownerOf(task plan.Task) string {
	if task.Request.Name != "" || task.Source.IsZero() {
		return task.Request.Name
	}
	return withoutVersion(task.Source)
}

// withoutVersion returns an address that is equal for the versions of one source. A bare
// number is no version, since part1.zip and part2.zip must not remove each other's files.
func withoutVersion(src source.Source) string {
	if src.IsLocal() {
		return maskVersions(strings.TrimSuffix(src.LocalPath()+"//"+src.Subdir(), "//"))
	}
	for _, name := range []string{"ref", "rev", "depth", "version", "tag", "digest", "checksum"} {
		src = src.WithParam(name, "")
	}
	// The host stays as it is, since an IP address looks like a version.
	address := src.String()
	_, afterScheme, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		afterScheme = address
	}
	_, path, _ := strings.Cut(afterScheme, "/")
	return strings.TrimSuffix(address, path) + maskVersions(path)
}

func maskVersions(text string) string { return versionPattern().ReplaceAllString(text, "VERSION") }

// versionPattern matches 1.2, v1.2.3-rc1 and v2.
var versionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:(?:\bv)?\d+(?:\.\d+)+|\bv\d+\b)(?:[-.]?(?:alpha|beta|rc)\.?\d*)?`)
})
