// Package gcsclient connects to Google Cloud Storage, for the getter and for
// mirrors.
//
// It chooses the endpoint and the credentials, and promises that nothing is
// looked up before the first use, that a token goes to the endpoint alone, that
// retries end, and that errors have a kind and a hint.
package gcsclient

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/compute/metadata"
	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

const (
	endpointVar     = "GOOGLE_STORAGE_CUSTOM_ENDPOINT"
	emulatorVar     = "STORAGE_EMULATOR_HOST"
	defaultEndpoint = "https://storage.googleapis.com"
	apiPath         = "/storage/v1"

	// Attempts is how often one request is sent. It is small because the caller
	// retries too; retrying here keeps one failure in thousands of requests from
	// costing them all.
	Attempts = 3
)

// Options configure a [Connector]. The zero value takes all from the
// environment.
type Options struct {
	// Client is used as it is, apart from its retries.
	Client *storage.Client
	// Endpoint is the URL of the service, in place of the variables.
	Endpoint string
}

// A Connector makes clients when they are needed, and keeps them. It is safe for
// concurrent use.
type Connector struct {
	opts  Options
	onGCE func(context.Context) bool

	mu    sync.Mutex
	conns map[settings]connection
}

// settings are what a client depends on.
type settings struct {
	server string
	caller environ.Key
}

type connection struct {
	client *storage.Client
	origin origin
}

// New returns a connector. It does no I/O.
func New(opts Options) *Connector {
	return &Connector{opts: opts, onGCE: metadata.OnGCEWithContext, conns: map[settings]connection{}}
}

// A Bucket is a handle whose retries are capped. Pass errors from the embedded
// handle to [Bucket.Classify].
type Bucket struct {
	*storage.BucketHandle

	origin origin
	stall  time.Duration
}

// Bucket returns a handle on the bucket that src names, and sends no request to
// the service. Of env it uses only what [environ.KeyOf] does, so the zero Env will do.
//
// An address may name a server other than Google's. Anyone may have written it,
// so that server gets credentials only if it is the configured endpoint.
func (c *Connector) Bucket(ctx context.Context, env getter.Env, src source.Source) (*Bucket, error) {
	var server string
	if u := src.URL(); u.Host != "www.googleapis.com" { // The normal form of all Google's names.
		server = u.Scheme + "://" + u.Host
	}
	name, _ := src.Object()
	return c.bucketAt(ctx, env, server, name)
}

// bucketAt takes the empty server for the configured endpoint.
func (c *Connector) bucketAt(ctx context.Context, env getter.Env, server, name string) (*Bucket, error) {
	conn, err := c.connect(ctx, env, server)
	if err != nil {
		return nil, err
	}
	handle := conn.client.Bucket(name).Retryer(
		storage.WithMaxAttempts(Attempts),
		storage.WithBackoff(gax.Backoff{Initial: 100 * time.Millisecond, Max: time.Second, Multiplier: 3}),
		storage.WithErrorFunc(shouldRetry),
	)
	return &Bucket{handle, conn.origin, cmp.Or(env.StallTimeout, getter.DefaultStallTimeout)}, nil
}

// shouldRetry leaves a Retry-After, which the SDK ignores, to the caller.
func shouldRetry(err error) bool {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok && answer.Header.Get("Retry-After") != "" {
		return false
	}
	return storage.ShouldRetry(err)
}

func (c *Connector) connect(ctx context.Context, env getter.Env, server string) (connection, error) {
	if c.opts.Client != nil && server == "" {
		return connection{c.opts.Client, fromCaller}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := settings{server, environ.KeyOf(env)}
	if conn, ok := c.conns[key]; ok {
		return conn, nil
	}
	endpoint, emulated, err := c.endpoint(env.Environ)
	if err != nil {
		return connection{}, err
	}
	web, conn := httpx.NewClient(env), connection{origin: anonymous}
	named, err := url.Parse(server + apiPath + "/")
	switch {
	case err != nil:
		return connection{}, getter.Errorf(getter.ErrInvalid, "%s is not the URL of a storage service", server)
	case server != "" && !httpx.SameOrigin(named, endpoint):
		endpoint, conn.origin = named, withheld
	case !emulated:
		login, err := c.findLogin(ctx, env.Environ, web)
		if err != nil {
			return connection{}, err
		}
		web, conn.origin = login.sign(web, endpoint), login.origin
	}
	// Given only an HTTP client, the SDK would search for credentials all the same.
	conn.client, err = storage.NewClient(context.WithoutCancel(ctx),
		option.WithHTTPClient(web), option.WithoutAuthentication(), option.WithEndpoint(endpoint.String()))
	if err == nil {
		c.conns[key] = conn
	}
	return conn, err
}

// endpoint returns the URL of the JSON API, and whether it is an emulator's,
// which gets no credentials.
func (c *Connector) endpoint(vars environ.Vars) (u *url.URL, emulated bool, err error) {
	name, text, scheme := "the endpoint", c.opts.Endpoint, "https"
	if text == "" {
		name, text = endpointVar, strings.TrimSpace(vars.Get(endpointVar))
	}
	if host := strings.TrimSpace(vars.Get(emulatorVar)); text == "" && host != "" {
		name, text, scheme, emulated = emulatorVar, host, "http", true
	}
	text = cmp.Or(text, defaultEndpoint)
	if !strings.Contains(text, "://") {
		text = scheme + "://" + text
	}
	u, err = url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
		return nil, false, getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s is not the URL of a storage service", name),
			"write it as https://HOST or http://HOST:PORT, with no login or query")
	}
	u.Path = cmp.Or(strings.TrimSuffix(u.Path, "/"), apiPath) + "/"
	return u, emulated, nil
}

// A signer adds credentials to the requests for one origin. A redirect passes
// through a transport again, so it must look at each.
type signer struct {
	login
	endpoint *url.URL
	next     http.RoundTripper
}

func (l login) sign(web *http.Client, endpoint *url.URL) *http.Client {
	if l.tokens == nil {
		return web
	}
	signed := *web
	signed.Transport = &signer{l, endpoint, web.Transport}
	return &signed
}

func (s *signer) RoundTrip(req *http.Request) (*http.Response, error) {
	if !httpx.SameOrigin(req.URL, s.endpoint) {
		return s.next.RoundTrip(req)
	}
	token, err := s.tokens.Token(req.Context())
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, s.origin.tokenError(err)
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token.Value)
	if s.quotaProject != "" && req.Header.Get("X-Goog-User-Project") == "" {
		req.Header.Set("X-Goog-User-Project", s.quotaProject)
	}
	return s.next.RoundTrip(req)
}
