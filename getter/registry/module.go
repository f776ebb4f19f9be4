package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/source"
)

// maxLookups is how many versions of one module are located at once.
const maxLookups = 4

// A module is one NAMESPACE/NAME/SYSTEM of a registry, for the length of one call.
type module struct {
	*service
	client *http.Client
	path   string
	// versions asks the registry at most once.
	versions func() ([]string, error)
}

func newModule(ctx context.Context, service *service, client *http.Client, path string) *module {
	m := &module{service: service, client: client, path: strings.Trim(path, "/")}
	m.versions = sync.OnceValues(func() ([]string, error) { return m.listVersions(ctx) })
	return m
}

// resolve gives each query a version and a location, or an error.
func (m *module) resolve(ctx context.Context, queries []*getter.Query) {
	byVersion := map[string][]*getter.Query{}
	for _, query := range queries {
		if query.Version == "" {
			query.Version, query.Err = m.choose(query.Source)
		}
		if query.Err == nil {
			byVersion[query.Version] = append(byVersion[query.Version], query)
		}
	}
	parallel.Each(maxLookups, slices.Collect(maps.Keys(byVersion)), func(version string) {
		location, err := m.location(ctx, version)
		for _, query := range byVersion[version] {
			query.Redirect, query.Err = location, m.withProblems(err)
		}
	})
}

// choose returns the version that src's constraint prefers.
func (m *module) choose(src source.Source) (string, error) {
	wanted, err := constraintOf(src)
	if err != nil {
		return "", err
	}
	versions, err := m.versions()
	if err != nil {
		return "", m.withProblems(err)
	}
	return choose(wanted, versions)
}

// notFound rewords the registry's 404 or 410. Registries also answer 404 to a
// token that has no access, so that one keeps its mark and gets a hint.
func (m *module) notFound(answer error, what string) error {
	err := getter.Errorf(getter.ErrNotFound, "%s has no %s", m.host, what)
	if !errors.Is(answer, fault.ErrMaybeHidden) {
		return err
	}
	hint := "registries give the same answer without access; if the module is private, " + m.tokenHint()
	isPublic := m.base.Host == TerraformHost || m.base.Host == OpenTofuHost
	if isPublic {
		hint = "check the spelling; access to a private module needs its registry's host in the address"
	}
	return getter.WithHint(fault.MaybeHidden(err), hint)
}

func (m *module) listVersions(ctx context.Context) ([]string, error) {
	got, err := m.get(ctx, m.client, m.base.JoinPath(m.path, "versions"))
	if errors.Is(err, getter.ErrNotFound) {
		err = m.notFound(err, "module "+m.path)
	}
	if err != nil {
		return nil, err
	}

	var answer struct {
		Modules []struct {
			Versions []struct {
				Version string `json:"version"`
			} `json:"versions"`
		} `json:"modules"`
	}
	if err := decode(got.body, &answer); err != nil {
		return nil, fmt.Errorf("listing versions: %w", err)
	}
	var versions []string
	// Any further modules are dependencies of the first.
	if len(answer.Modules) > 0 {
		for _, listed := range answer.Modules[0].Versions {
			versions = append(versions, listed.Version)
		}
	}
	return versions, nil
}

// location asks where a version is kept.
func (m *module) location(ctx context.Context, chosen string) (source.Source, error) {
	// The version may come from a lock file, and becomes part of a URL.
	parsed, err := version.NewVersion(chosen)
	if err != nil {
		return source.Source{}, getter.Errorf(getter.ErrInvalid, "%.80q is not a version", chosen)
	}
	endpoint := m.base.JoinPath(m.path, chosen, "download")
	got, err := m.get(ctx, m.client, endpoint)
	if errors.Is(err, getter.ErrNotFound) {
		what := "version " + chosen + " of " + m.path
		if errors.Is(err, fault.ErrMaybeHidden) && m.isUnlisted(parsed) {
			return source.Source{}, getter.Errorf(getter.ErrNotFound, "%s has no %s", m.host, what)
		}
		err = m.notFound(err, what)
	}
	if err != nil {
		return source.Source{}, err
	}
	location, err := m.readLocation(endpoint, got)
	if err != nil {
		return source.Source{}, fmt.Errorf("locating version %s: %w", chosen, err)
	}
	return location, nil
}

// isUnlisted reports whether the registry shows this token other versions of the
// module, but not that one. Then the version is gone, and not merely hidden.
func (m *module) isUnlisted(wanted *version.Version) bool {
	versions, err := m.versions()
	return err == nil && len(versions) > 0 && !slices.ContainsFunc(newestFirst(versions), wanted.Equal)
}
