// Package registry speaks the module registry protocol of Terraform and
// OpenTofu.
//
// A registry holds no files. This getter picks the version that a constraint
// prefers, asks where that version is kept, and redirects the pipeline there,
// so a client needs the getters of those locations too, usually git and http.
//
// Tokens and host blocks come from where the two tools look for them. A token
// goes to its registry, and to a location only if the registry asks for that. A
// location is never a local path.
package registry

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// The public registries, which each tool assumes for an address without a host.
const (
	TerraformHost = "registry.terraform.io"
	OpenTofuHost  = "registry.opentofu.org"
)

// warningInterval lets one run report a problem once, and a program that runs for
// a long time report it again.
const warningInterval = time.Hour

// Options configure a [Getter]. Every zero value is a sound default.
type Options struct {
	// DefaultHost serves addresses that name no host. The default is
	// [TerraformHost].
	DefaultHost string
	// ConfigFiles are CLI configuration files to read instead of the user's.
	// A later file wins. Unlike one of the user's, a file here that cannot be
	// read or parsed is an error.
	ConfigFiles []string
	// Tokens maps host names to tokens, and wins over every other supplier.
	Tokens map[string]string
}

// A Getter resolves registry addresses. It is safe for concurrent use.
type Getter struct {
	forProviders
	lentMethods
	options Options

	mu       sync.Mutex
	services map[serviceKey]*cachedService
	// warned holds when each problem of the configuration was last reported.
	warned map[string]time.Time
}

var (
	_ getter.Registry      = (*Getter)(nil)
	_ getter.VersionLister = (*Getter)(nil)
)

// New returns a registry getter. It does no I/O.
func New(options Options) *Getter {
	g := &Getter{options: options, services: map[serviceKey]*cachedService{}, warned: map[string]time.Time{}}
	g.forProviders = hidden.NewField[cliconfig.Registries](providerRegistries{g})
	g.lentMethods = hidden.NewMethods(forPolicy{g})
	return g
}

// Best returns the newest of versions that src's constraint allows, or "". A
// prerelease is allowed only by a constraint that names it exactly.
func (*Getter) Best(src source.Source, versions []string) string {
	wanted, err := constraintOf(src)
	if err != nil {
		return ""
	}
	if v := best(wanted, versions); v != nil {
		return v.Original()
	}
	return ""
}

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, _ getter.Mode) error {
	_, err := constraintOf(src)
	return err
}

// Resolve sets each query's Version and Redirect.
func (g *Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	// The queries of one call are all about one module, but they may reach it
	// through different configurations.
	byService := map[serviceKey][]*getter.Query{}
	for _, query := range queries {
		_, query.Err = constraintOf(query.Source)
		if query.Err == nil {
			key := g.serviceKeyOf(env.Environ, query)
			byService[key] = append(byService[key], query)
		}
	}
	ctx = policy.AtService(ctx)
	client := httpx.NewClient(env)
	defer client.CloseIdleConnections()
	for key, queries := range byService {
		service, err := g.service(ctx, env, client, key)
		if err != nil {
			for _, query := range queries {
				query.Err = err
			}
			continue
		}
		mod := newModule(ctx, service, client, queries[0].Source.URL().Path)
		mod.resolve(ctx, queries)
		g.warnOnce(queries, service.problems)
	}
	return nil
}

// ListVersions returns the module's versions, newest first and prereleases included.
// They are spelled as Resolve spells them, and have no pins.
func (g *Getter) ListVersions(ctx context.Context, env getter.Env, query getter.Query) ([]getter.Version, error) {
	ctx = policy.AtService(ctx)
	client := httpx.NewClient(env)
	defer client.CloseIdleConnections()
	service, err := g.service(ctx, env, client, g.serviceKeyOf(env.Environ, &query))
	if err != nil {
		return nil, err
	}
	listed, err := newModule(ctx, service, client, query.Source.URL().Path).versions()
	if err != nil {
		return nil, service.withProblems(err)
	}
	var versions []getter.Version
	for _, v := range newestFirst(listed) {
		versions = append(versions, getter.Version{Name: v.String()})
	}
	return slices.Compact(versions), nil
}

// lentMethods lends those of [forPolicy].
type lentMethods = hidden.Methods

type forPolicy struct{ getter *Getter }

// Host returns the registry that serves src, which may name none itself.
func (p forPolicy) Host(vars []string, src source.Source) string {
	return p.getter.serviceKeyOf(vars, &getter.Query{Source: src}).host
}

func (g *Getter) serviceKeyOf(vars environ.Vars, query *getter.Query) serviceKey {
	host := query.Source.URL().Host
	if host == "" && query.Source.IsTerragrunt() {
		host = vars.Get(terragruntHostVariable)
	}
	return serviceKey{
		host:       cliconfig.CanonicalHost(cmp.Or(host, g.options.DefaultHost, TerraformHost)),
		tool:       cliconfig.Tool(query.Tool),
		terragrunt: query.Source.IsTerragrunt(),
	}
}

// warnOnce reports each problem that is new, on one query that succeeded. The
// errors of the others name the problems anyway.
func (g *Getter) warnOnce(queries []*getter.Query, problems []error) {
	at := slices.IndexFunc(queries, func(query *getter.Query) bool { return query.Err == nil })
	if at < 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, problem := range problems {
		text := problem.Error() + "; continuing without it"
		if time.Since(g.warned[text]) > warningInterval {
			g.warned[text] = time.Now()
			queries[at].Warn(warning.IgnoredConfig, text)
		}
	}
}

// Fetch always fails: Resolve redirects every source to another getter.
func (*Getter) Fetch(context.Context, getter.Env, []*getter.Job) error {
	return getter.Errorf(getter.ErrInvalid, "a registry holds no files: fetch the location that it resolves to")
}
