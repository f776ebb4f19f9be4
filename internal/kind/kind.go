// Package kind tells apart the kinds of address that need their own treatment, so
// that the pipeline knows no getter by name.
package kind

import "github.com/modfetch/modfetch/source"

// IsRegistry reports whether src names a module of a registry.
func IsRegistry(src source.Source) bool { return src.Getter() == "registry" }

// HasVersionTags reports whether src is a repository whose tags a version constraint
// may choose from.
func HasVersionTags(src source.Source) bool { return src.Getter() == "git" }

// HasVersions reports whether the "version" parameter of src is a constraint.
func HasVersions(src source.Source) bool { return IsRegistry(src) || HasVersionTags(src) }

// MayBeFile reports whether src may be an archive or a single file, to which the
// parameters archive, filename and checksum apply.
func MayBeFile(src source.Source) bool {
	return !IsRegistry(src) && !IsRepository(src) && src.Getter() != "oci"
}

// IsRepository reports whether src is a git or Mercurial repository.
func IsRepository(src source.Source) bool { return src.Getter() == "git" || src.Getter() == "hg" }

// IsGit reports whether src is a git repository.
func IsGit(src source.Source) bool { return src.Getter() == "git" }

// IsDownload reports whether src is of a kind that servers make for one download:
// an archive or an object, over HTTP or in a bucket.
func IsDownload(src source.Source) bool {
	return src.Getter() == "http" || src.Getter() == "s3" || src.Getter() == "gcs"
}

// IsLocalFiles reports whether src is a directory or a file on this machine, which
// is read as it is now. A local repository is not.
func IsLocalFiles(src source.Source) bool { return src.Getter() == "file" }

// HistoryDir returns the name of the directory in which a working copy of the
// repository src keeps its history.
func HistoryDir(src source.Source) string { return "." + src.Getter() }

// IsWebURL reports whether src is a plain HTTP or HTTPS address.
func IsWebURL(src source.Source) bool { return src.Getter() == "http" }

// IsPinnedByID reports whether the pins of src are ids that every copy of its repository has.
func IsPinnedByID(src source.Source) bool { return IsRepository(src) || src.Getter() == "oci" }

// IsPinnedByHash reports whether the pin of a file at src is the hash of its bytes.
func IsPinnedByHash(src source.Source) bool { return IsWebURL(src) || IsLocalFiles(src) }

// RevisionParams returns the parameters that say which revision src wants, at whatever host.
func RevisionParams(src source.Source) []string {
	return map[string][]string{
		"git": {"ref", "depth", "tag_prefix", "version"}, "hg": {"rev"}, "oci": {"tag", "digest"}, "registry": {"version"},
	}[src.Getter()]
}
