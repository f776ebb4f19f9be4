// Package address reads the source argument of a module call by the rules of
// Terraform and OpenTofu, which are narrower than those of package source.
//
// It promises the spelling that the tools record in modules.json. It does no
// I/O.
package address

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	"golang.org/x/net/idna"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/source"
)

// A Kind says how a module is installed.
type Kind int

// The kinds of address.
const (
	// Local is a path that starts with "./" or "../". Nothing is installed.
	Local Kind = iota
	// Registry is [HOST/]NAMESPACE/NAME/SYSTEM.
	Registry
	// Remote is any other package, absolute paths included.
	Remote
)

// An Address is a parsed source argument.
type Address struct {
	Kind Kind
	// Recorded is the spelling for modules.json. It keeps any secrets.
	Recorded string
	// Fetch is the address for the pipeline. It is empty for Local.
	Fetch string
}

// Parse reads text. It calls defaultHost only for a registry address that
// names no host.
func Parse(text string, defaultHost func() (string, error)) (Address, error) {
	if local, ok := CleanLocal(text); ok {
		return Address{Kind: Local, Recorded: local}, nil
	}
	pkg, subdir := SplitSubdir(text)
	if subdir == ".." || strings.HasPrefix(subdir, "../") {
		return Address{}, fault.Errorf(fault.ErrInvalid, "the subdirectory %q leads out of its package", subdir)
	}

	if host, module, ok := splitRegistry(pkg); ok {
		if host == "" {
			var err error
			if host, err = defaultHost(); err != nil {
				return Address{}, err
			}
		}
		recorded := joinSubdir(host+"/"+module, subdir)
		return Address{Kind: Registry, Recorded: recorded, Fetch: "registry::" + recorded}, nil
	}

	full, inner, ok := Expand(pkg)
	if !ok {
		return Address{}, notAnAddress(text)
	}
	if err := CheckNoVersionTags(text); err != nil {
		return Address{}, err
	}
	return Address{Kind: Remote, Recorded: joinSubdir(full, path.Join(inner, subdir)), Fetch: text}, nil
}

// CheckNoVersionTags refuses a git address with a constraint. modfetch's own addresses may
// have one, but the tools would pass it to git.
func CheckNoVersionTags(text string) error {
	if src, err := source.Parse(text); err == nil && kind.HasVersionTags(src) && src.Param("version") != "" {
		return hint.With(fault.Errorf(fault.ErrInvalid, "Terraform, OpenTofu and Terragrunt take no version in a git address"), "name a tag with ?ref=")
	}
	return nil
}

// CleanLocal returns the tools' spelling of a local path, if text is one.
func CleanLocal(text string) (string, bool) {
	text = strings.ReplaceAll(text, `\`, "/")
	if !strings.HasPrefix(text, "./") && !strings.HasPrefix(text, "../") {
		return "", false
	}
	text = path.Clean(text)
	// The tools spell even the parent directory as "./..".
	if !strings.HasPrefix(text, "../") {
		text = "./" + text
	}
	return text, true
}

// SplitSubdir takes "//subdir" out of an address, and leaves the query in.
func SplitSubdir(text string) (pkg, subdir string) {
	location, query := cutQuery(text)
	start := 0
	if i := strings.Index(location, "://"); i >= 0 {
		start = i + len("://")
	}
	rest, subdir, _ := strings.Cut(location[start:], "//")
	return location[:start] + rest + query, path.Join(subdir)
}

func joinSubdir(pkg, subdir string) string {
	if subdir == "" {
		return pkg
	}
	location, query := cutQuery(pkg)
	return location + "//" + subdir + query
}

// cutQuery leaves the question mark on the query.
func cutQuery(text string) (location, query string) {
	if i := strings.IndexByte(text, '?'); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// splitRegistry reads a registry address. host is spelled as the tools show it, and
// is "" if the address names none.
func splitRegistry(pkg string) (host, module string, ok bool) {
	host, rest, _ := strings.Cut(pkg, "/")
	hasHost := strings.Count(rest, "/") == 2
	if hasHost {
		inUnicode, _ := idna.ToUnicode(host) // The parser refuses Punycode, and finds any other fault.
		pkg = inUnicode + "/" + rest
	}
	parsed, err := tfaddr.ParseModuleSource(pkg)
	if err != nil {
		return "", "", false
	}
	if !hasHost {
		return "", parsed.Package.ForRegistryProtocol(), true
	}
	return parsed.Package.Host.ForDisplay(), parsed.Package.ForRegistryProtocol(), true
}

const alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// Expand turns a shorthand into a URL with its getter in front. A shorthand for
// GitHub may imply a subdirectory.
func Expand(pkg string) (full, subdir string, ok bool) {
	forced, rest, isForced := strings.Cut(pkg, "::")
	if !isForced || forced == "" || strings.Trim(forced, alphanumeric) != "" {
		forced, rest = "", pkg
	}
	if filepath.VolumeName(rest) == "" {
		if u, err := url.Parse(rest); err == nil && u.Scheme != "" {
			return pkg, "", true
		}
	}
	implied, full, subdir := expandShorthand(rest)
	forced = cmp.Or(forced, implied)
	if forced != "" && full != "" {
		full = forced + "::" + full
	}
	return full, subdir, full != ""
}

// expandShorthand returns an empty URL if text is no shorthand.
func expandShorthand(text string) (getter, full, subdir string) {
	location, query := cutQuery(text)
	parts := strings.Split(location, "/")
	host := parts[0]
	switch {
	case host == "github.com" && len(parts) >= 3:
		return "git", gitURL(strings.Join(parts[:3], "/"), query), path.Join(parts[3:]...)
	case strings.HasPrefix(text, "git@"):
		return "git", sshURL(location, query), ""
	case host == "bitbucket.org" && len(parts) >= 2:
		return "git", gitURL(location, query), ""
	case strings.HasSuffix(host, "googleapis.com") && len(parts) >= 5:
		return "gcs", normalizeURL("https://www.googleapis.com/storage/" + strings.Join(parts[2:], "/") + query), ""
	case strings.HasSuffix(host, ".amazonaws.com") && len(parts) >= 2:
		return "s3", s3URL(host, strings.Join(parts[1:], "/")+query), ""
	case filepath.IsAbs(text):
		return "", "file://" + filepath.ToSlash(text), ""
	}
	return "", "", ""
}

func gitURL(location, query string) string {
	return normalizeURL("https://" + strings.TrimSuffix(location, ".git") + ".git" + query)
}

func sshURL(location, query string) string {
	host, repository, _ := strings.Cut(strings.TrimPrefix(location, "git@"), ":")
	params, err := url.ParseQuery(strings.TrimPrefix(query, "?"))
	if host == "" || repository == "" || err != nil {
		return ""
	}
	full := url.URL{Scheme: "ssh", User: url.User("git"), Host: host, Path: strings.TrimPrefix(repository, "/"), RawQuery: params.Encode()}
	return full.String()
}

// s3URL moves a bucket's name from the host to the path.
func s3URL(host, key string) string {
	labels := strings.Split(host, ".")
	switch {
	case len(labels) == 3:
		return normalizeURL("https://" + host + "/" + key)
	case len(labels) == 4, len(labels) == 5 && labels[1] == "s3":
		return normalizeURL("https://" + strings.Join(labels[1:], ".") + "/" + labels[0] + "/" + key)
	}
	return ""
}

func normalizeURL(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return u.String()
}
