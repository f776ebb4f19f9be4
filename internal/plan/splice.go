package plan

import (
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/source"
)

// Splice returns src with the parts of an address that the request has in fields of
// their own.
func Splice(src source.Source, request Request) (source.Source, error) {
	switch {
	case request.Version != "" && !kind.HasVersions(src):
		return src, hint.With(getter.Errorf(getter.ErrInvalid, "a version constraint needs a registry or git address"),
			"choose the version in the address itself")
	case request.TagPrefix != "" && !kind.HasVersionTags(src):
		return src, getter.Errorf(getter.ErrInvalid, "a tag prefix needs a git address")
	case request.Checksum+request.Archive != "" && !kind.MayBeFile(src):
		return src, hint.With(getter.Errorf(getter.ErrInvalid, "a checksum or a format applies to a file, and a %s source is none", src.Getter()),
			"leave it out; a lock file holds the digest of any source")
	}
	spliced, err := withSubdir(src, request.Subdir)
	for _, field := range []struct{ param, value, what string }{
		{"version", request.Version, "version"},
		{"tag_prefix", request.TagPrefix, "tag prefix"},
		{"checksum", request.Checksum, "checksum"},
		{"archive", request.Archive, "format"},
	} {
		if err == nil {
			spliced, err = withParam(spliced, field.param, field.value, field.what)
		}
	}
	if err == nil && spliced != src {
		_, err = source.Parse(spliced.String()) // A lock file must be able to hold it.
	}
	if err != nil {
		return src, err
	}
	return spliced, nil
}

func withSubdir(src source.Source, subdir string) (source.Source, error) {
	if subdir == "" {
		return src, nil
	}
	changed, err := src.WithSubdir(subdir)
	if err == nil && src.Subdir() != "" && src.Subdir() != changed.Subdir() {
		return src, errorGivenTwice("subdirectory")
	}
	return changed, err
}

// withParam refuses to change a value that the address has. what names it for people.
func withParam(src source.Source, name, value, what string) (source.Source, error) {
	if value == "" {
		return src, nil
	}
	changed := src.WithParam(name, value)
	if src.Param(name) != "" && src.String() != changed.String() {
		return src, errorGivenTwice(what)
	}
	return changed, nil
}

func errorGivenTwice(what string) error {
	return hint.With(getter.Errorf(getter.ErrInvalid, "the %s is given twice: in the address, and beside it", what), "keep one of the two")
}
