package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/policy"
)

const (
	// maxAnswer bounds one answer. Terraform's registry describes every
	// submodule of every version in its list, which runs to megabytes.
	maxAnswer = 32 << 20
	// serviceLifetime lets one run discover each host once, and a program that
	// runs for a long time notice a new token.
	serviceLifetime = time.Minute
)

// A serviceKey holds all that decides how a registry is reached.
type serviceKey struct {
	host string
	tool cliconfig.Tool
	// terragrunt is set for addresses that were written with tfr://.
	terragrunt bool
	// providers asks for the API for providers, and not for modules.
	providers bool
	// mirror is the address of a network mirror of providers, which needs no discovery.
	mirror string
	// caller is set by [Getter.service].
	caller environ.Key
}

// subject is what the service has: "module" or "provider".
func (k serviceKey) subject() string {
	if k.providers {
		return "provider"
	}
	return "module"
}

func (k serviceKey) id() string { return k.subject() + "s.v1" }

// A service is one API of one host.
type service struct {
	serviceKey
	base  *url.URL
	token string
	// discovered is set if the host has named base, and not the user.
	discovered bool
	// emptyVariable is the TF_TOKEN_ variable that left token empty, if one did.
	emptyVariable string
	// problems are the parts of the configuration that had to be done without.
	problems []error
}

type cachedService struct {
	mu      sync.Mutex
	service *service
	found   time.Time
}

// service finds a host's API and token. Concurrent calls share one discovery.
func (g *Getter) service(ctx context.Context, env getter.Env, client *http.Client, key serviceKey) (*service, error) {
	key.caller = environ.KeyOf(env)
	g.mu.Lock()
	cached := g.services[key]
	if cached == nil {
		cached = &cachedService{}
		g.services[key] = cached
	}
	g.mu.Unlock()

	cached.mu.Lock()
	defer cached.mu.Unlock()
	if cached.service == nil || time.Since(cached.found) > serviceLifetime {
		found, err := g.findService(ctx, env.Environ, client, key)
		if err != nil {
			return nil, err
		}
		cached.service, cached.found = found, time.Now()
	}
	if cached.service.discovered {
		return cached.service, policy.CheckURL(ctx, "the registry's service at", cached.service.base)
	}
	return cached.service, nil
}

func (g *Getter) findService(ctx context.Context, vars environ.Vars, client *http.Client, key serviceKey) (*service, error) {
	config, err := g.loadConfig(vars, key.tool)
	if err != nil {
		return nil, err
	}
	s := &service{serviceKey: key, problems: config.Problems}
	if err := s.findToken(ctx, vars, g.options.Tokens, config); err != nil {
		return nil, err
	}
	if err := s.findBase(ctx, client, config); err != nil {
		return nil, s.withProblems(err)
	}
	return s, nil
}

// loadConfig fails only for files that the calling program chose.
func (g *Getter) loadConfig(vars environ.Vars, tool cliconfig.Tool) (*cliconfig.Config, error) {
	if len(g.options.ConfigFiles) == 0 {
		return cliconfig.Load(vars, tool), nil
	}
	config := cliconfig.LoadFiles(vars, tool, g.options.ConfigFiles)
	return config, errors.Join(config.Problems...)
}

// findBase takes the service's address from a host block, or else asks the host.
func (s *service) findBase(ctx context.Context, client *http.Client, config *cliconfig.Config) (err error) {
	document := &url.URL{Scheme: "https", Host: s.host, Path: "/.well-known/terraform.json"}
	location, configured := config.ModuleServices[s.host]
	if s.providers {
		location, configured = config.ProviderServices[s.host]
	}
	if s.mirror != "" {
		location, configured = s.mirror, true
	}
	// These names stand for a backend's host. Whoever owns them must get no request.
	name := document.Hostname()
	if !configured && (name == "localterraform.com" || name == "localtofu.com") {
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s stands for the host of a cloud block or a remote backend, and there is none", name),
			"add one to the root module, write the registry's real host in the address, or define the name in a host block of the CLI configuration")
	}
	if !configured {
		if location, document, err = s.discover(ctx, client, document); err != nil {
			return err
		}
	}
	if location == "" {
		// This says nothing about any module, so it must not pass for a removed one.
		err := fault.MaybeHidden(getter.Errorf(getter.ErrNotFound, "%s is not a %s registry: it offers no %q service", s.host, s.subject(), s.id()))
		if configured {
			return getter.WithHint(err, "a host block in the CLI configuration replaces discovery, so it must list that service")
		}
		if s.providers {
			return getter.WithHint(err, "check your access to it, or name a mirror of the provider in provider_installation")
		}
		return getter.WithHint(err, "if the address is a git repository, write it as git::https://"+s.host+"/…; if it is a private registry, check your access to it")
	}

	s.discovered = !configured
	s.base, err = document.Parse(location)
	switch {
	case err != nil || s.base.Scheme != "https" && s.base.Scheme != "http" || s.base.User != nil:
		return getter.Errorf(getter.ErrInvalid, "the %q service of %s is not an HTTP address without credentials", s.id(), s.host)
	case s.base.Scheme == "http" && s.token != "" && !configured:
		return getter.WithHint(
			getter.Errorf(getter.ErrAuth, "%s names a plain HTTP address for its %ss, which would expose its token", s.host, s.subject()),
			"to allow that, name the address in a host block of the CLI configuration")
	}
	return nil
}

// discover returns the service's location, or "", and the URL that it is
// relative to.
func (s *service) discover(ctx context.Context, client *http.Client, document *url.URL) (string, *url.URL, error) {
	got, err := s.get(ctx, client, document)
	if errors.Is(err, getter.ErrNotFound) {
		return "", document, nil
	}
	var services map[string]json.RawMessage // Other services have values of other types.
	if err == nil {
		err = decode(got.body, &services)
	}
	var location string
	if value := services[s.id()]; err == nil && value != nil {
		err = decode(value, &location)
	}
	if err != nil {
		return "", nil, fmt.Errorf("discovering the services of %s: %w", s.host, err)
	}
	return location, got.url, nil
}

// A reply is a successful answer, and the URL that gave it after any redirects.
type reply struct {
	url    *url.URL
	header http.Header
	body   []byte
}

// get asks the registry, with its token.
func (s *service) get(ctx context.Context, client *http.Client, target *url.URL) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Accept", "application/json")
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := client.Do(req)
	if err != nil {
		return reply{}, httpx.Classify(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		return reply{}, getter.WithHint(
			getter.Errorf(getter.ErrAuth, "the registry answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)),
			s.tokenHint())
	}
	if err := httpx.Check(resp); err != nil {
		return reply{}, err
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return reply{}, httpx.Classify(err)
	}
	if len(body) > maxAnswer {
		return reply{}, getter.Errorf(getter.ErrLimit, "the registry's answer is larger than %d MiB", maxAnswer>>20)
	}
	return reply{resp.Request.URL, resp.Header, body}, nil
}

func decode[T any](body []byte, into *T) error {
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("the answer is not the JSON of the registry protocol: %w", err)
	}
	return nil
}
