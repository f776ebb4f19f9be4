package pick

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/source"
)

// wildcard stands for "*" while a pattern is parsed as an address, where hosts and the
// names of a registry may not hold one.
const wildcard = "x0wildcard0x"

// The public registries have the same modules.
const (
	terraformRegistry = "registry.terraform.io"
	openTofuRegistry  = "registry.opentofu.org"
)

// A sourcePattern matches a source that lies at or below one of its globs. Transports,
// logins, letter case and ".git" make no difference.
type sourcePattern struct {
	globs []string
	// port counts only if the source has one too.
	port string
	// version is empty for any.
	version string
	shown   string
}

func parseSource(text string) (*sourcePattern, error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "*", wildcard)
	src, err := source.Parse(text)
	var readings []source.Source
	if err == nil {
		readings = append(readings, src)
	}
	// HOST/PATH is no address, or else that of a local directory.
	const scheme = "git::https://"
	hasScheme := strings.Contains(text, "://") || strings.Contains(text, "::")
	isPath := strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/")
	var added string
	if !hasScheme && !isPath && (err != nil || src.IsLocal()) {
		if remote, remoteErr := source.Parse(scheme + text); remoteErr == nil {
			src, err, added = remote, nil, scheme
			readings = append(readings, remote)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("a pattern is neither a name nor a source: %w", err)
	}

	p := &sourcePattern{port: src.URL().Port(), version: anyVersion(src)}
	for _, reading := range readings {
		for _, name := range patternPaths(reading) {
			p.globs = append(p.globs, strings.NewReplacer(wildcard, "*", `\`, `\\`, "[", `\[`, "{", `\{`, "?", `\?`).Replace(name))
		}
	}
	p.version = strings.ReplaceAll(p.version, wildcard, "*")
	// The query may have swallowed the next pattern of a list, with its secrets.
	p.shown, _, _ = strings.Cut(strings.ReplaceAll(strings.TrimPrefix(src.String(), added), wildcard, "*"), "?")
	if p.version != "" && !strings.ContainsAny(p.version, ",@") {
		p.shown += " at " + p.version
	}
	return p, nil
}

func patternPaths(src source.Source) []string {
	switch bucket, _ := src.Object(); {
	case src.IsLocal():
		workingDir, _ := filepath.Abs(".") // Without one, the path is matched only as it is written.
		return sourcePaths(src.In(workingDir))
	case bucket != "", src.Getter() == "registry" && src.URL().Host == "":
		return sourcePaths(src)[1:]
	default:
		return sourcePaths(src)[:1]
	}
}

// sourcePaths returns the paths under which a source is known. The first starts with
// its host. A second leaves out the registry, the region, or what a path is relative to.
func sourcePaths(src source.Source) []string {
	u := src.URL()
	host := u.Hostname()
	switch bucket, object := src.Object(); {
	case src.IsLocal():
		return []string{join("file:", src.LocalPath(), src.Subdir()), join("file:", src.In("").LocalPath(), src.Subdir())}
	case bucket != "":
		return []string{join(host, u.Path, src.Subdir()), join(src.Getter()+":", bucket, object, src.Subdir())}
	case src.Getter() == "registry":
		return []string{join(cmp.Or(host, terraformRegistry), u.Path, src.Subdir()), join(u.Path, src.Subdir())}
	default:
		return []string{join(host, u.Opaque, u.Path, src.Subdir())}
	}
}

// join returns a path in the form that is compared.
func join(parts ...string) string {
	var names []string
	for name := range strings.SplitSeq(strings.ToLower(filepath.ToSlash(strings.Join(parts, "/"))), "/") {
		if name == openTofuRegistry {
			name = terraformRegistry
		}
		if name = strings.TrimSuffix(name, ".git"); name != "" && name != "." && name != "~" {
			names = append(names, name)
		}
	}
	return strings.Join(names, "/")
}

func (p *sourcePattern) matches(request modfetch.Request) bool {
	task := plan.Parse(plan.Request(request))
	if task.Err != nil {
		return false
	}
	if port := task.Source.URL().Port(); port != "" && p.port != "" && port != p.port {
		return false
	}
	locked, _ := request.Lock.Find(task.LockKey())
	isVersion := func(version string) bool {
		return version == p.version || version != "" && doublestar.MatchUnvalidated(p.version, version)
	}
	if p.version != "" && !slices.ContainsFunc([]string{anyVersion(task.Source), locked.Version, string(locked.Pin)}, isVersion) {
		return false
	}
	for _, name := range sourcePaths(task.Source) {
		if slices.ContainsFunc(p.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob+"/**", name) }) {
			return true
		}
	}
	return false
}

// anyVersion is [VersionOf] whatever the getter, which a pattern need not name.
func anyVersion(src source.Source) string {
	return cmp.Or(src.Param("ref"), src.Param("rev"), src.Param("tag"), src.Param("digest"), src.Param("version"))
}

// versionParams returns the parameters that choose a version of src. In any other address
// they are the server's business.
func versionParams(src source.Source) []string {
	switch src.Getter() {
	case "git":
		return []string{"ref", "version"}
	case "hg":
		return []string{"rev"}
	case "oci":
		return []string{"tag", "digest"}
	case "registry", "s3":
		return []string{"version"}
	}
	return nil
}

// VersionOf returns the ref or the constraint that src asks for, or "".
func VersionOf(src source.Source) (version string) {
	for _, name := range versionParams(src) {
		version = cmp.Or(version, src.Param(name))
	}
	return version
}

// WithoutVersion returns the source that all versions of a module share.
func WithoutVersion(src source.Source) source.Source {
	for _, name := range versionParams(src) {
		src = src.WithParam(name, "")
	}
	if src.Getter() == "git" {
		src = src.WithParam("depth", "")
	}
	return src
}
