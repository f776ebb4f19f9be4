// Package server serves a mirror to modfetch, and to Terraform, OpenTofu and git as
// they are.
//
// It only reads, and only the mirror. All that it remembers can be read from the
// mirror again, so servers of one mirror with one token can stand in for each other.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/pace"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/stage"
)

// DefaultMaxRequests is the default of [Options.MaxRequests].
const DefaultMaxRequests = 256

// Options configure a [Server]. Only Store and URL are required.
type Options struct {
	// Store is a mirrorformat.Directory or a mirrorformat.Bucket.
	Store mirrorformat.Store
	// URL is where clients reach the server. It may have a path.
	URL *url.URL
	// Certificate, if set, makes the server speak TLS.
	Certificate *tls.Certificate
	// Token, if set, is demanded for everything but the health check.
	Token string
	// MaxRequests is how many requests are answered at once. Others wait their turn.
	MaxRequests int
	// StallTimeout is how long a request may wait, or its client make no progress.
	StallTimeout time.Duration
	// Limits bound a package that is sent to a tool.
	Limits getter.Limits
	// RetryTimeout is how long a bucket that throttles is tried.
	RetryTimeout time.Duration
	// Logger receives a line for each request, at the level Info.
	Logger hclog.Logger
}

// A Server answers for one mirror. It is safe for concurrent use.
type Server struct {
	options Options
	store   *store
	routes  *http.ServeMux
	metrics *metrics
	// turns holds a value for each request that is being answered.
	turns chan struct{}

	index     *watched[index]
	commits   *watched[gitmirror.Catalog]
	providers *watched[mirrorformat.Catalog]
	packages  *packages
	git       lazyGit
}

// New returns a server, once it has read the mirror's index.
func New(ctx context.Context, options Options) (*Server, error) {
	options.MaxRequests = cmp.Or(options.MaxRequests, DefaultMaxRequests)
	options.StallTimeout = cmp.Or(options.StallTimeout, getter.DefaultStallTimeout)
	if options.Logger == nil {
		options.Logger = hclog.NewNullLogger()
	}
	files, err := newStore(options.Store, retry.Policy{Timeout: options.RetryTimeout, Hosts: &pace.Hosts{}})
	if err != nil {
		return nil, err
	}
	s := &Server{
		options:  options,
		store:    files,
		turns:    make(chan struct{}, options.MaxRequests),
		packages: newPackages(files, stage.LimitsOf(options.Limits)),
	}
	s.metrics = newMetrics(func() float64 { return float64(len(s.turns)) })
	s.routes = s.newRoutes()
	s.index = watch(files, options.Logger, s.readIndex, mirrorformat.IndexName)
	s.commits = watch(files, options.Logger, s.readCommits, mirrorformat.IndexName, gitmirror.IndexName)
	s.providers = watch(files, options.Logger, s.readProviders, mirrorformat.CatalogName)
	if _, err := s.index.refresh(ctx); err != nil {
		return nil, err
	}
	return s, nil
}
