package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/kind"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// An index is what the server keeps of the mirror's index. It never changes.
type index struct {
	// modules has each module's releases by their versions in normal form, which is how
	// the tools ask for them.
	modules map[module]map[string]release
	// gaps has the reason why a source cannot be served to unmodified tools.
	gaps map[string]string
	// gitEntries are the entries of git sources, in the index's order. Their gaps are in
	// the catalog of commits.
	gitEntries []lock.Entry
}

// A module is a registry address. Its path is NAMESPACE/NAME/SYSTEM.
type module struct{ host, path string }

func (m module) String() string { return m.host + "/" + m.path }

// A release is one version of a module.
type release struct {
	version *version.Version
	digest  dedup.Digest
	// subdir is where the module is in the archive.
	subdir string
	// whole says that the archive also has the rest of the module's package.
	whole bool
}

func (s *Server) readIndex(ctx context.Context) (*index, error) {
	entries, err := (&mirrorformat.Reader{Store: s.store}).Index(ctx)
	if err != nil {
		return nil, err
	}
	x := &index{modules: map[module]map[string]release{}, gaps: map[string]string{}}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Source, "git::") {
			x.gitEntries = append(x.gitEntries, entry)
		} else if reason := x.add(entry); reason != "" {
			x.gaps[entry.Source] = reason
		}
	}
	return x, nil
}

// add returns the reason if unmodified tools cannot be served the entry.
func (x *index) add(entry lock.Entry) (reason string) {
	src, err := source.Parse(entry.Source)
	switch {
	case err != nil:
		return "this modfetch cannot read the address"
	case src.IsLocal():
		return ""
	case !kind.IsRegistry(src):
		return "only registry modules, providers and git can be led to a mirror"
	case src.Subdir() != "":
		return "the mirror has only this subdirectory; seed a Terraform root that calls the module"
	}
	parsed, err := version.NewVersion(entry.Version)
	if err != nil {
		return "its version is not a version number"
	}
	inPackage, err := src.WithSubdir(entry.Subdir)
	if err != nil || strings.Contains(entry.Subdir, "*") {
		return "its location's subdirectory is a pattern, or is not valid"
	}
	address := src.URL()
	m := module{cmp.Or(address.Host, registry.TerraformHost), strings.TrimPrefix(address.Path, "/")}
	if x.modules[m] == nil {
		x.modules[m] = map[string]release{}
	}
	// The latest seed comes first. A whole package is better still, since a module may
	// reach its siblings.
	earlier, found := x.modules[m][parsed.String()]
	if !found || entry.Package && !earlier.whole {
		x.modules[m][parsed.String()] = release{parsed, entry.Digest, inPackage.Subdir(), entry.Package}
	}
	return ""
}

// releases returns a module's releases by version. As in a lock file, what was locked
// for one tool's public registry also serves the other's.
func (x *index) releases(m module) map[string]release {
	all := map[string]release{}
	switch m.host {
	case registry.TerraformHost:
		maps.Copy(all, x.modules[module{registry.OpenTofuHost, m.path}])
	case registry.OpenTofuHost:
		maps.Copy(all, x.modules[module{registry.TerraformHost, m.path}])
	}
	maps.Copy(all, x.modules[m])
	return all
}

// versions returns the releases' versions as the registry spelled them, oldest first.
func versions(releases map[string]release) []string {
	sorted := slices.SortedFunc(maps.Values(releases), func(a, b release) int {
		return cmp.Or(a.version.Compare(b.version), cmp.Compare(a.version.Original(), b.version.Original()))
	})
	return batch.Map(sorted, func(r release) string { return r.version.Original() })
}

// hosts returns the registries that the server stands for. The public ones always
// count, so that a module which the mirror lacks gets a 404 and not a timeout.
func (x *index) hosts() []string {
	hosts := map[string]bool{registry.TerraformHost: true, registry.OpenTofuHost: true}
	for m := range x.modules {
		hosts[m.host] = true
	}
	return slices.Sorted(maps.Keys(hosts))
}
