// Package s3 fetches from Amazon S3 and compatible servers: one object, an archive,
// or a prefix as a directory. It takes the addresses and credentials that go-getter
// takes.
//
// An object's pin is its ETag, with its version if the bucket keeps versions. A
// prefix's pin is a hash of its listing. The package calls the AWS SDK itself,
// because go-getter's S3Getter tells no ETag to pin and takes the prefix "vpc" to
// include "vpc-old".
package s3

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/internal/s3client"
	"github.com/modfetch/modfetch/source"
	"github.com/modfetch/modfetch/warning"
)

// maxRequests is how many sources one call works on at once, and how many objects
// of each.
const maxRequests = 8

// A Getter fetches "s3" sources. It is safe for concurrent use.
type Getter struct{ connector s3client.Connector }

// New returns a getter. It does no I/O.
func New() *Getter { return &Getter{} }

// Check implements [getter.Checker].
func (*Getter) Check(src source.Source, mode getter.Mode) error {
	_, err := download.Parse(src, mode)
	return err
}

// Resolve pins each source to its object's ETag or its prefix's listing. It
// downloads no content, and so leaves a source with a checksum list to Fetch.
func (g *Getter) Resolve(ctx context.Context, env getter.Env, queries []*getter.Query) error {
	parallel.Each(maxRequests, queries, func(query *getter.Query) {
		t, err := g.target(ctx, env, query.Source, query.Mode)
		if err == nil {
			query.Warn(warning.IgnoredParameter, t.spec.Warnings()...)
			query.Pin, err = t.resolve(ctx)
		}
		query.Err = download.Scrub(ctx, query.Source, err)
	})
	return nil
}

// Fetch downloads each job's pin. Where the bucket no longer has it, Fetch delivers
// the present objects under their own pin.
func (g *Getter) Fetch(ctx context.Context, env getter.Env, jobs []*getter.Job) error {
	parallel.Each(maxRequests, jobs, func(job *getter.Job) {
		var pin getter.Pin
		t, err := g.target(ctx, env, job.Source, job.Mode)
		if err == nil {
			pin, err = t.fetch(ctx, job)
		}
		if err == nil {
			job.Pin = pin
		}
		job.Err = download.Scrub(ctx, job.Source, httpx.Classify(err))
	})
	return nil
}

// A target is what one source names in a bucket: an object or a prefix.
type target struct {
	getter       *Getter
	env          getter.Env
	src          source.Source
	spec         download.Spec
	mode         getter.Mode
	bucket       *s3client.Bucket
	key, version string
}

func (g *Getter) target(ctx context.Context, env getter.Env, src source.Source, mode getter.Mode) (*target, error) {
	spec, err := download.Parse(src, mode)
	if err != nil {
		return nil, err
	}
	_, key := src.Object()
	t := &target{getter: g, env: env, src: src, spec: spec, mode: mode, key: key, version: src.Param("version")}
	if !t.mayBeObject() && !t.mayBePrefix() {
		return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the address names a directory, where one object is needed"),
			"end it with the object's key; version= and archive= apply to one object")
	}
	t.bucket, err = g.connector.Bucket(ctx, env, src)
	return t, err
}

func (t *target) mayBeObject() bool { return t.key != "" && !strings.HasSuffix(t.key, "/") }
func (t *target) mayBePrefix() bool { return !t.spec.WantsFile() && t.version == "" }

// prefersPrefix reports whether a prefix wins over an object of the same name.
func (t *target) prefersPrefix() bool {
	return !t.mayBeObject() || t.mayBePrefix() && t.mode == getter.ModeDir
}

// isAbsent reports whether err may mean that there is no such object or prefix.
// S3 answers 403 for a missing key to anybody who may not list the bucket.
func isAbsent(err error) bool {
	return errors.Is(err, getter.ErrNotFound) || errors.Is(err, getter.ErrAuth)
}

// resolve costs one request for an object, and a listing for a prefix. Where it
// finds nothing it gives no pin: the answer to HEAD has no body to say why, so
// that is left to fetch.
func (t *target) resolve(ctx context.Context) (getter.Pin, error) {
	if !t.prefersPrefix() {
		head, err := t.bucket.Head(ctx, t.key, t.version)
		switch {
		case err == nil && t.spec.HasList():
			return "", nil
		case err == nil:
			return objectPin(head.ETag, head.VersionId), nil
		case httpx.IsTransient(err) || ctx.Err() != nil:
			return "", err
		case !t.mayBePrefix() || !isAbsent(err):
			return "", nil
		}
	}
	objects, err := t.list(ctx)
	if isAbsent(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return listingPin(objects), nil
}

// fetch tries the name as an object and as a prefix, the likelier one first.
func (t *target) fetch(ctx context.Context, job *getter.Job) (getter.Pin, error) {
	pinnedAsPrefix := t.mayBePrefix() && strings.HasPrefix(string(job.Pin), listingPinPrefix)
	prefixFirst := t.prefersPrefix() || pinnedAsPrefix
	var objects []object
	var listErr error
	if prefixFirst {
		objects, listErr = t.list(ctx)
		if listErr == nil {
			return t.fetchPrefix(ctx, objects, job)
		}
		if !isAbsent(listErr) || !t.mayBeObject() {
			return "", listErr
		}
	}
	if err := t.spec.LoadList(ctx, t.env, t.openList); err != nil {
		return "", err
	}
	if pin, err := t.resume(ctx, job); pin != "" || err != nil {
		return pin, err
	}
	content, pin, err := t.open(ctx, job.Pin)
	switch {
	case err == nil:
		defer content.Body.Close()
		return t.unpack(ctx, content, pin, job)
	case !isAbsent(err) || !t.mayBePrefix():
		return "", err
	case prefixFirst:
		return "", listErr
	}
	objects, listErr = t.list(ctx)
	switch {
	case listErr == nil:
		return t.fetchPrefix(ctx, objects, job)
	case errors.Is(err, getter.ErrAuth) && isAbsent(listErr):
		return "", err
	}
	return "", listErr
}

// open starts to read the object that pin names, or else the current one, and
// returns its pin. It asks for the current one first, because reading by version
// needs a permission of its own.
func (t *target) open(ctx context.Context, pin getter.Pin) (*s3.GetObjectOutput, getter.Pin, error) {
	etag, version := parseObjectPin(pin)
	current, err := t.bucket.Get(ctx, t.key, t.version)
	canAskForVersion := version != "" && t.version == ""
	switch {
	case err == nil && etag != "" && bareETag(current.ETag) == etag:
		return current, pin, nil
	case err == nil && !canAskForVersion:
		return current, objectPin(current.ETag, current.VersionId), nil
	case err == nil:
		_ = current.Body.Close()
	case !canAskForVersion || !errors.Is(err, getter.ErrNotFound):
		return nil, "", err
	}
	old, err := t.bucket.Get(ctx, t.key, version)
	switch {
	case httpx.IsTransient(err):
		return nil, "", err
	case err == nil && etag != "" && bareETag(old.ETag) == etag:
		return old, pin, nil
	case err == nil:
		_ = old.Body.Close()
	}
	return t.open(ctx, "")
}

// openList reads a checksum list that is in a bucket too.
func (t *target) openList(ctx context.Context, list source.Source) (io.ReadCloser, error) {
	bucket, err := t.getter.connector.Bucket(ctx, t.env, list)
	if err != nil {
		return nil, err
	}
	_, key := list.Object()
	content, err := bucket.Get(ctx, key, list.Param("version"))
	if err != nil {
		return nil, err
	}
	return content.Body, nil
}

// objectPin returns "etag:ETAG", with ",version:ID" in a versioned bucket.
func objectPin(etag, version *string) getter.Pin {
	if bareETag(etag) == "" {
		return ""
	}
	pin := "etag:" + url.QueryEscape(bareETag(etag))
	if id := aws.ToString(version); id != "" && id != "null" {
		pin += ",version:" + url.QueryEscape(id)
	}
	return getter.Pin(pin)
}

// parseObjectPin returns empty strings for any other kind of pin.
func parseObjectPin(pin getter.Pin) (etag, version string) {
	rest, ok := strings.CutPrefix(string(pin), "etag:")
	if !ok {
		return "", ""
	}
	etag, version, _ = strings.Cut(rest, ",version:")
	etag, _ = url.QueryUnescape(etag)
	version, _ = url.QueryUnescape(version)
	return etag, version
}

func bareETag(etag *string) string {
	return strings.Trim(strings.TrimPrefix(aws.ToString(etag), "W/"), `"`)
}
