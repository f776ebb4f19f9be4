// Package s3 reads a mirror under a prefix of an S3 bucket, or of a compatible
// server's.
//
// It takes the addresses and credentials that the S3 getter takes. It cannot
// write: seed a directory, and upload that.
package s3

import (
	"context"
	"io"
	"path"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/s3client"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/source"
)

// Open is the [mirror.Opener] of S3 addresses, for the name "s3" in
// [mirror.Options].
func Open(address source.Source, env getter.Env) (mirror.Store, error) {
	return &store{address: address, env: env}, nil
}

type store struct {
	connector s3client.Connector
	address   source.Source
	env       getter.Env
}

func (s *store) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	bucket, err := s.connector.Bucket(ctx, s.env, s.address)
	if err != nil {
		return nil, download.Scrub(ctx, s.address, err)
	}
	_, prefix := s.address.Object()
	object, err := bucket.Get(ctx, path.Join(prefix, name), "")
	if err != nil {
		return nil, download.Scrub(ctx, s.address, err)
	}
	return object.Body, nil
}
