// Package http fetches files and archives over HTTP and HTTPS, and follows the
// X-Terraform-Get answers that stand for directories.
//
// A pin is "sha256:HEX" of the download. An address that carries a SHA-256
// checksum resolves without a request, and one that was downloaded before with a
// conditional one. A broken download is resumed by the next Fetch. Credentials
// come from the address or the netrc file, and never follow a redirect to another
// origin.
package http

import (
	"context"
	"hash/maphash"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/policy"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// Options configure a [Getter]. The zero value is a sound default.
type Options struct {
	// Header returns more headers for a request, such as a bearer token, which
	// then replaces any other login. It must look at the URL's host, since a
	// server may name another one in X-Terraform-Get. Redirects to another origin
	// go without these headers. It may be called concurrently.
	Header func(*url.URL) http.Header
}

// A Getter implements [getter.Getter]. It is safe for concurrent use, and keeps
// connections open between calls for half a minute.
type Getter struct {
	options Options

	mu      sync.Mutex
	clients map[environ.Key]*http.Client
	// prefetched holds the downloads that Resolve was sent in answer to a conditional
	// request, by the name of their source, until Fetch takes them.
	prefetched map[string]prefetched
	// seed keys the hash that tells concealed sources apart. It is never stored.
	seed maphash.Seed
}

// New returns a getter. It does no I/O.
func New(options Options) *Getter {
	return &Getter{options: options, clients: map[environ.Key]*http.Client{}, prefetched: map[string]prefetched{}, seed: maphash.MakeSeed()}
}

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, mode getter.Mode) error {
	_, err := download.Parse(src, mode)
	return err
}

// Resolve implements [getter.Getter].
func (g *Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	for _, query := range queries {
		query.Err = g.resolve(ctx, env, query)
	}
	return nil
}

func (g *Getter) resolve(ctx context.Context, env getter.Env, query *getter.Query) error {
	t, err := g.newTransfer(env, query.Source, query.Mode)
	if err != nil {
		return err
	}
	query.Warn(warning.IgnoredParameter, t.spec.Warnings()...)
	if t.isDirectory(query.Mode) {
		query.Redirect, err = t.locate(ctx)
		return err
	}
	if err := t.spec.LoadList(ctx, env, t.openList); err != nil {
		return err
	}
	query.Pin = t.spec.Pin()
	if query.Pin == "" {
		query.Pin, err = t.revalidate(ctx)
	}
	return err
}

// Fetch implements [getter.Getter]. A server has one version of a file, so Fetch
// delivers that one, and leaves its pin in the job.
func (g *Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	for _, job := range jobs {
		job.Err = g.fetch(policy.ForJob(ctx, job), env, job)
	}
	return nil
}

func (g *Getter) fetch(ctx context.Context, env getter.Env, job *getter.Job) error {
	t, err := g.newTransfer(env, job.Source, job.Mode)
	if err != nil {
		return err
	}
	if t.isDirectory(job.Mode) {
		return hint.With(getter.Errorf(getter.ErrNotFound, "the address stands for another source, and has no download of its own"),
			"resolve it again, with {}", hint.Update)
	}
	if err := t.spec.LoadList(ctx, env, t.openList); err != nil {
		return err
	}
	pin, err := t.fetch(ctx, job)
	if err != nil {
		return err
	}
	job.Pin = pin
	job.Warn(warning.IgnoredRedirect, t.warnings...)
	return nil
}

// A transfer is the work on one source in one call.
type transfer struct {
	getter   *Getter
	env      getter.Env
	src      source.Source
	url      *url.URL
	spec     download.Spec
	warnings []string
}

func (g *Getter) newTransfer(env getter.Env, src source.Source, mode getter.Mode) (*transfer, error) {
	if u := src.URL(); u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, getter.Errorf(getter.ErrInvalid, "an HTTP address begins with http:// or https:// and a host")
	}
	spec, err := download.Parse(src, mode)
	if err != nil {
		return nil, err
	}
	return &transfer{getter: g, env: env, src: src, url: spec.URL(), spec: spec}, nil
}

// isDirectory applies go-getter's rule for which addresses are asked for another
// source instead of being downloaded.
func (t *transfer) isDirectory(mode getter.Mode) bool {
	return !t.spec.WantsFile() && (mode == getter.ModeDir || strings.HasSuffix(t.url.Path, "/"))
}

func (t *transfer) client() *http.Client {
	g, key := t.getter, environ.KeyOf(t.env)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.clients[key] == nil {
		g.clients[key] = httpx.NewClient(t.env)
	}
	return g.clients[key]
}

// header returns the user's headers for u, in a map that may be changed.
func (t *transfer) header(u *url.URL) http.Header {
	header := http.Header{}
	if custom := t.getter.options.Header; custom != nil {
		copied := *u
		maps.Copy(header, custom(&copied))
	}
	return header
}

func (t *transfer) get(ctx context.Context, u *url.URL, extra http.Header) (*http.Response, error) {
	header := t.header(u)
	if token := t.src.Token(); token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	maps.Copy(header, extra)
	resp, err := httpx.Get(ctx, t.client(), u, header)
	if err == nil {
		t.env.Logger.Debug("GET", "source", t.src.String(), "status", resp.StatusCode, "length", resp.ContentLength)
	}
	return resp, err
}

func (t *transfer) openList(ctx context.Context, list source.Source) (io.ReadCloser, error) {
	return download.OpenHTTP(ctx, t.client(), t.src, list, t.header(download.ListURL(list)))
}
