// Package oci fetches module packages from OCI registries, as OpenTofu defines
// them: oci://HOST/REPOSITORY?tag=TAG or ?digest=DIGEST names an image manifest
// of the artifact type application/vnd.opentofu.modulepkg, with one layer of the
// media type archive/zip.
//
// A pin is the manifest's digest. The manifest and the layer are checked against
// their digests before they are used. Credentials come from OpenTofu's CLI
// configuration and from the files and helpers of Docker and Podman, and are looked
// up only when a registry asks.
package oci

import (
	"context"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/source"
)

// maxItems is how many items of one call are worked on at once.
const maxItems = 8

// Options configure a [Getter]. The zero value finds credentials where OpenTofu
// does.
type Options struct {
	// ConfigFiles are read for credentials in place of OpenTofu's CLI configuration
	// and the default files. They have the format of Docker's config.json. An
	// empty list that is not nil means no files.
	ConfigFiles []string
	// Login, if set, is asked before the files. It returns two empty strings for
	// a repository that it has no credentials for.
	Login func(ctx context.Context, registry, repository string) (user, password string, err error)
}

// A Getter fetches "oci" sources. It is safe for concurrent use.
type Getter struct {
	forProviders
	opts Options

	mu           sync.Mutex
	repositories map[repositoryKey]*repository
}

var _ getter.VersionLister = (*Getter)(nil)

// New returns a getter. It does no I/O.
func New(opts Options) *Getter {
	g := &Getter{opts: opts, repositories: map[repositoryKey]*repository{}}
	g.forProviders = hidden.NewField[cliconfig.OpenOCIProvider](g.openProvider)
	return g
}

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, _ getter.Mode) error {
	_, err := parseAddress(src)
	return err
}

// Resolve pins each tag to its manifest's digest. A source that names a digest
// costs no request.
func (g *Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	ctx = policy.AtService(ctx)
	parallel.Each(maxItems, queries, func(query *getter.Query) { query.Pin, query.Err = g.resolve(ctx, env, query) })
	return nil
}

func (g *Getter) resolve(ctx context.Context, env getter.Env, query *getter.Query) (getter.Pin, error) {
	addr, err := parseAddress(query.Source)
	if err != nil || addr.digest != "" {
		return getter.Pin(addr.digest), err
	}
	m, err := g.repository(env, addr).manifest(ctx, addr.tag)
	if err != nil {
		return "", err
	}
	download.WriteNote(env, noteName(m.digest), m.data)
	return getter.Pin(m.digest), nil
}

// ListVersions returns the repository's tags, in the registry's order. They have no
// pins, since each would cost a request.
func (g *Getter) ListVersions(ctx context.Context, env getter.Env, query getter.Query) ([]getter.Version, error) {
	addr, err := parseAddress(query.Source)
	if err != nil {
		return nil, err
	}
	repo := g.repository(env, addr)
	var versions []getter.Version
	var count int
	err = repo.remote.Tags(policy.AtService(ctx), "", func(page []string) error {
		count += max(1, len(page)) // An empty page counts, so that no listing is endless.
		for _, tag := range slices.DeleteFunc(page, isInvalidTag) {
			versions = append(versions, getter.Version{Name: tag})
		}
		return stage.LimitsOf(env.Limits).CheckEntries(count)
	})
	switch {
	case isNotFound(err):
		return nil, repo.missingRepository()
	case err != nil:
		return nil, repo.classify(err, "list of tags")
	}
	return versions, nil
}

// Fetch unpacks the layer of each job's manifest.
func (g *Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	ctx = policy.AtService(ctx)
	parallel.Each(maxItems, jobs, func(job *getter.Job) { job.Err = g.fetch(policy.ForJob(ctx, job), env, job) })
	return nil
}

func (g *Getter) fetch(ctx context.Context, env getter.Env, job *getter.Job) error {
	addr, err := parseAddress(job.Source)
	if err != nil {
		return err
	}
	if addr.digest == "" && job.Pin != "" {
		if addr.digest, err = digest.Parse(string(job.Pin)); err != nil {
			return download.BadPin("the pin %q is not a manifest's digest", job.Pin)
		}
	}
	repo := g.repository(env, addr)
	var m manifest
	if addr.digest != "" {
		m, err = parseManifest(download.ReadNote(env, noteName(addr.digest), maxManifestSize), addr.digest)
	}
	if addr.digest == "" || err != nil {
		if m, err = repo.manifest(ctx, addr.reference()); err != nil {
			return err
		}
	}
	job.Pin = getter.Pin(m.digest)
	return repo.unpack(ctx, env, m.layer, job)
}
