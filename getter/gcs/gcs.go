// Package gcs fetches from Google Cloud Storage: one object, an archive, or a
// prefix as a directory.
//
// Every object is read at a generation that was fixed beforehand and is checked
// against its CRC32C, so a bucket that changes during a fetch cannot yield a
// mixed tree. An object's pin is its generation. A prefix's pin holds a hash of
// the names and generations under it.
//
// Credentials are the first of GOOGLE_OAUTH_ACCESS_TOKEN, GOOGLE_CREDENTIALS and
// the application default credentials; with none, requests are anonymous. They
// are looked up at the first request, not by [New].
package gcs

import (
	"context"

	"cloud.google.com/go/storage"
	"golang.org/x/sync/semaphore"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/gcsclient"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// How much one call does at once. Small objects cost a round trip each and
// little else; a job may hold a decompressor.
const (
	maxRequests = 64
	maxJobs     = 8
)

// Options configure a [Getter]. The zero value takes all from the environment.
type Options struct {
	// Client is used in place of one made from the environment, with its own
	// credentials, endpoint and transport. The getter caps its retries, and never
	// closes it.
	Client *storage.Client
	// Endpoint is the URL of the service, such as a Private Service Connect
	// endpoint's. It gets the credentials. The default is
	// GOOGLE_STORAGE_CUSTOM_ENDPOINT, then STORAGE_EMULATOR_HOST, which gets none,
	// then Google's.
	Endpoint string
}

// A Getter fetches "gcs" sources. It is safe for concurrent use.
type Getter struct {
	connector *gcsclient.Connector
}

var _ getter.Getter = (*Getter)(nil)

// New returns a getter. It does no I/O.
func New(opts Options) *Getter {
	return &Getter{gcsclient.New(gcsclient.Options{Client: opts.Client, Endpoint: opts.Endpoint})}
}

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, mode getter.Mode) error {
	_, err := download.Parse(src, mode)
	return err
}

// Resolve pins each source to its object's generation, or to its prefix's list
// of objects. It downloads no content, and so leaves a source with a checksum
// list to Fetch.
func (g *Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	parallel.Each(maxRequests, queries, func(query *getter.Query) {
		t, err := g.target(ctx, env, query.Source, query.Mode)
		if err == nil {
			query.Warn(warning.IgnoredParameter, t.spec.Warnings()...)
		}
		if err == nil && !t.spec.HasList() {
			query.Pin, _, err = t.resolve(ctx)
		}
		query.Err = download.Scrub(ctx, query.Source, err)
	})
	return nil
}

// Fetch downloads each job's pin. Where the bucket no longer has the objects of
// a pin, it delivers the present ones under their own pin.
func (g *Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	requests := semaphore.NewWeighted(maxRequests)
	parallel.Each(maxJobs, jobs, func(job *getter.Job) {
		t, err := g.target(ctx, env, job.Source, job.Mode)
		if err == nil {
			err = t.fetch(ctx, job, requests)
		}
		job.Err = download.Scrub(ctx, job.Source, err)
	})
	return nil
}

func (t *target) fetch(ctx context.Context, job *getter.Job, requests *semaphore.Weighted) (err error) {
	var objects inventory
	if job.Pin == "" || t.generation != 0 {
		if job.Pin, objects, err = t.resolve(ctx); err != nil {
			return err
		}
	}
	if generation, ok := parseGeneration(string(job.Pin)); ok {
		return t.fetchObjectOrCurrent(ctx, generation, job)
	}
	pin, err := parsePrefixPin(job.Pin)
	if err != nil {
		return err
	}
	if err := t.checkPrefix(); err != nil {
		return err
	}
	if objects == nil {
		if objects, err = t.inventoryOf(ctx, pin); err != nil {
			return err
		}
	}
	if err := t.fetchPrefix(ctx, objects, job, requests); err != nil {
		return err
	}
	job.Pin = objects.pin().format()
	return nil
}
