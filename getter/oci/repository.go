package oci

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/policy"
)

// A repository keeps its connections and tokens from one call to the next.
type repository struct {
	remote *remote.Repository
	// login is the outcome of the last search for credentials, if there was one.
	login atomic.Pointer[login]
}

type repositoryKey struct {
	name, credentials string
	plain             bool
	caller            environ.Key
}

func (g *Getter) repository(env getter.Env, addr address) *repository {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := repositoryKey{addr.repo.String(), addr.src.Credentials(), addr.plain, environ.KeyOf(env)}
	if r, ok := g.repositories[key]; ok {
		return r
	}
	web := httpx.NewClient(env)
	web.Transport = transientAsError{withinPolicy{web.Transport, addr.repo.Host()}}
	r := &repository{}
	r.remote = &remote.Repository{
		Reference:        addr.repo,
		PlainHTTP:        addr.plain,
		MaxMetadataBytes: maxManifestSize,
		Client: &auth.Client{
			Client:   web,
			Cache:    auth.NewCache(),
			ClientID: "modfetch",
			// A broken helper must not stand in the way of a public repository, so
			// its failure is told only if the registry then refuses.
			Credential: func(ctx context.Context, _ string) (auth.Credential, error) {
				found := g.findLogin(ctx, env.Environ, addr)
				r.login.Store(&found)
				return found.credential, ctx.Err()
			},
		},
	}
	g.repositories[key] = r
	return r
}

// withinPolicy judges the other servers that oras asks, such as the one that gives tokens.
type withinPolicy struct {
	next     http.RoundTripper
	registry string
}

func (w withinPolicy) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == w.registry && req.URL.Scheme == "https" {
		return w.next.RoundTrip(req)
	}
	if err := policy.CheckURL(req.Context(), "the registry's server", req.URL); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	return w.next.RoundTrip(req)
}

// transientAsError fails a request whose answer asks for a retry. oras would drop its
// Retry-After.
type transientAsError struct{ next http.RoundTripper }

func (b transientAsError) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if transient, ok := errors.AsType[*getter.TransientError](httpx.Check(resp)); ok {
		_ = resp.Body.Close()
		return nil, transient
	}
	return resp, nil
}

// manifest reads the manifest that a tag or digest names.
func (r *repository) manifest(ctx context.Context, reference string) (manifest, error) {
	data, sum, err := r.readManifest(ctx, reference)
	if err != nil {
		return manifest{}, err
	}
	return parseManifest(data, sum)
}

// readManifest returns the text of a manifest or an index, and the digest that it should have.
func (r *repository) readManifest(ctx context.Context, reference string) ([]byte, digest.Digest, error) {
	desc, body, err := r.remote.FetchReference(ctx, reference)
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, "", r.missingManifest(ctx, reference)
	} else if err != nil {
		return nil, "", r.classify(err, "manifest")
	}
	defer body.Close()
	if desc.Size > maxManifestSize {
		return nil, "", manifestTooLarge()
	}
	data, err := io.ReadAll(io.LimitReader(body, maxManifestSize+1))
	return data, desc.Digest, err
}
