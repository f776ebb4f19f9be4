package workdir

import (
	"crypto/sha1" //nolint:gosec // Terragrunt names its directories so.
	"encoding/base64"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/source"
)

// A Location is where Terragrunt puts a unit's source.
type Location struct {
	// UnitDir is the unit's own directory. PackageDir gets the whole package, and the
	// working directory is the slash path Subdir in it. Both are absolute.
	UnitDir, PackageDir, Subdir string
	// One of these three is set. Address is that of a remote package, with its secrets.
	// LocalDir is a directory, and Archive the address of a file on this machine. Terragrunt
	// copies or unpacks those by itself, whatever it finds.
	Address, LocalDir, Archive string
	// StackArchive is set too if a stack generates that file.
	StackArchive *StackArchive
	// Query is the part of the address that Terragrunt takes for its version.
	Query url.Values
}

// A StackArchive is a unit's source that its stack generates. The disk may lack it, or
// have another version.
type StackArchive struct {
	// Path is absolute.
	Path    string
	Content []byte
}

// Locate works out the unit's location.
func (u *Unit) Locate() (Location, error) {
	unitDir, err := disk.Abs(u.Dir)
	if err != nil {
		return Location{}, err
	}
	forced, text := cutGetters(canonical(u.Source, unitDir))
	parsed, err := url.Parse(text)
	if err != nil {
		// The parser's error quotes the address, with any password.
		return Location{}, fault.Errorf(fault.ErrInvalid, "it is not a valid address")
	}
	top, subdir, _ := strings.Cut(parsed.Path, "//")
	parsed.Path = top
	l := Location{UnitDir: unitDir, Subdir: path.Join(".", subdir), Query: parsed.Query()}
	if !filepath.IsLocal(l.Subdir) {
		return Location{}, fault.Errorf(fault.ErrInvalid, "the subdirectory %q leads out of its package", subdir)
	}
	if forced == "" && parsed.Scheme == "file" {
		parsed.Path = path.Clean(top)
		u.locateLocal(&l, filePath(parsed.Path))
	} else {
		l.Address = forced + parsed.String()
	}
	parsed.RawQuery = ""
	l.PackageDir = filepath.Join(u.DownloadDir, hash(unitDir), hash(forced+parsed.String()))
	return l, nil
}

// locateLocal tells a directory from an archive.
func (u *Unit) locateLocal(l *Location, name string) {
	if u.StackFile != nil {
		if content, found := u.StackFile(name); found {
			l.Archive, l.StackArchive = l.relativeAddress(name), &StackArchive{Path: name, Content: content}
			return
		}
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		l.Archive = l.relativeAddress(name)
	} else {
		l.LocalDir = name
	}
}

// relativeAddress names a local file from the unit, so that its lock entry holds in any checkout.
func (l Location) relativeAddress(file string) string {
	name := l.FromUnit(file)
	if !filepath.IsAbs(name) && !strings.HasPrefix(name, "../") {
		name = "./" + name
	}
	if len(l.Query) > 0 {
		name += "?" + l.Query.Encode()
	}
	return name
}

// IsRedirect reports whether the server of a package's address names another. Terragrunt
// then keeps only the subdirectory that is named, and not the whole of that package.
func IsRedirect(address string) bool {
	src, err := source.Parse(address)
	if err == nil && kind.IsWebURL(src) {
		return strings.HasSuffix(src.URL().Path, "/") // Any other URL is downloaded as a file.
	}
	return strings.HasPrefix(address, "tfr://")
}

// WorkingDir is where the tool is run.
func (l Location) WorkingDir() string {
	return filepath.Join(l.PackageDir, filepath.FromSlash(l.Subdir))
}

// FromUnit returns the slash path from the unit's directory to an absolute path.
func (l Location) FromUnit(name string) string {
	if way, err := filepath.Rel(l.UnitDir, name); err == nil {
		name = way
	}
	return filepath.ToSlash(name)
}

func hash(text string) string {
	sum := sha1.Sum([]byte(text)) //nolint:gosec // It is a name, and protects nothing.
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// cutGetters splits all of "git::" and the like from the start of an address.
func cutGetters(text string) (forced, rest string) {
	name, rest, found := strings.Cut(text, "::")
	if !found || name == "" || strings.ContainsAny(name, ":/.@[") {
		return "", text
	}
	forced, rest = cutGetters(rest)
	return name + "::" + forced, rest
}

// canonical spells a source as a URL, as Terragrunt does before it names a directory after it.
func canonical(text, unitDir string) string {
	scheme, bare, _ := strings.Cut(text, "://")
	if strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http") {
		if host, _, _ := strings.Cut(bare, "/"); host == "github.com" || host == "gitlab.com" || host == "bitbucket.org" {
			text = bare
		}
	}
	pkg, subdir := address.SplitSubdir(text)
	full, inner := expand(pkg, unitDir)
	location, query, hasQuery := strings.Cut(full, "?")
	if subdir = path.Join(inner, subdir); subdir != "" {
		location += "//" + (&url.URL{Path: subdir}).EscapedPath()
	}
	if hasQuery {
		return location + "?" + query
	}
	return location
}

// expand differs from the tools in two ways: GitLab has GitHub's shorthand, and whatever
// else is no URL is a path.
func expand(pkg, unitDir string) (full, subdir string) {
	forced, rest := cutGetters(pkg)
	if project, isGitLab := strings.CutPrefix(rest, "gitlab.com/"); isGitLab {
		if full, subdir, ok := address.Expand(forced + "github.com/" + project); ok {
			return strings.Replace(full, "github.com", "gitlab.com", 1), subdir
		}
	}
	if full, subdir, ok := address.Expand(pkg); ok && !filepath.IsAbs(rest) {
		return full, subdir
	}
	name, query, _ := strings.Cut(rest, "?")
	if !filepath.IsAbs(name) {
		name = filepath.Join(unitDir, name)
	}
	file := url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(name)), RawQuery: query}
	return forced + file.String(), ""
}

// filePath drops the slash that a URL has before a Windows volume.
func filePath(urlPath string) string {
	if rest := strings.TrimPrefix(urlPath, "/"); filepath.VolumeName(rest) != "" {
		urlPath = rest
	}
	return filepath.FromSlash(urlPath)
}
