package archive

import (
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
)

// entryNames makes the names of one archive's files relative.
//
// Some archivers begin every name with a slash, which then stands for the top of
// the package. An absolute name among relative ones has no such explanation: it
// aims at a place outside, and the archive is refused.
type entryNames struct {
	// The first name of each kind, or "".
	firstAbsolute, firstRelative string
}

// relative returns a clean relative name for a file or link.
func (r *entryNames) relative(name string) (string, error) {
	first := &r.firstRelative
	if strings.HasPrefix(name, "/") {
		first = &r.firstAbsolute
	}
	if *first == "" {
		*first = name
	}
	if r.firstAbsolute != "" && r.firstRelative != "" {
		return "", getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the entry %.200q would lie outside the package", r.firstAbsolute),
			"the package is unsafe as it is; ask its publisher to pack it with relative paths")
	}
	return listing.Clean(strings.TrimLeft(name, "/"))
}

// linkTarget returns the clean relative name that a hard link refers to.
func (r *entryNames) linkTarget(name string) (string, error) {
	if r.firstAbsolute != "" {
		name = strings.TrimLeft(name, "/")
	}
	return listing.Clean(name)
}

// relativeDir is for a directory's entry, which writes nothing. Some archivers add
// one called "/" to names that are otherwise relative.
func relativeDir(name string) string { return strings.TrimLeft(name, "/") }
