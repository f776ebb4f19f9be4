package registry

import (
	"context"
	"net/http"
	"net/url"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/hidden"
)

// forProviders lends a getter's options and discoveries to the installer of providers.
type forProviders = hidden.Field[cliconfig.Registries]

// providerRegistries implements [cliconfig.Registries].
type providerRegistries struct{ *Getter }

func (p providerRegistries) Config(env getter.Env, tool cliconfig.Tool) (*cliconfig.Config, error) {
	return p.loadConfig(env.Environ, tool)
}

func (p providerRegistries) AskRegistry(ctx context.Context, env getter.Env, client *http.Client, tool cliconfig.Tool, host, path string) (cliconfig.Answer, error) {
	return p.ask(ctx, env, client, serviceKey{host: cliconfig.CanonicalHost(host), tool: tool, providers: true}, path)
}

func (p providerRegistries) AskMirror(ctx context.Context, env getter.Env, client *http.Client, tool cliconfig.Tool, mirror *url.URL, path string) (cliconfig.Answer, error) {
	return p.ask(ctx, env, client, serviceKey{host: cliconfig.CanonicalHost(mirror.Host), tool: tool, providers: true, mirror: mirror.String()}, path)
}

func (p providerRegistries) ask(ctx context.Context, env getter.Env, client *http.Client, key serviceKey, path string) (cliconfig.Answer, error) {
	service, err := p.service(ctx, env, client, key)
	if err != nil {
		return cliconfig.Answer{}, err
	}
	got, err := service.get(ctx, client, service.base.JoinPath(path))
	return cliconfig.Answer{URL: got.url, Body: got.body}, service.withProblems(err)
}
