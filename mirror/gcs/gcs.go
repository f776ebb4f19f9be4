// Package gcs keeps a mirror under a prefix of a Google Cloud Storage bucket.
//
// It finds its credentials and endpoint as the GCS getter does. Reading needs
// only the permission storage.objects.get. The index is replaced under a
// generation precondition, so seeders never lose each other's entries.
package gcs

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"path"
	"time"

	"cloud.google.com/go/storage"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/gcsclient"
	"github.com/modfetch/modfetch/internal/parallel"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/source"
)

// maxConflicts bounds one Swap. Each conflict means that another seeder won.
const maxConflicts = 20

// Open is the [mirror.Opener] of gs://BUCKET/PREFIX, for the name "gcs" in
// [mirror.Options]. Its store can be seeded.
func Open(address source.Source, env getter.Env) (mirror.Store, error) {
	if address.URL().Fragment != "" {
		return nil, getter.Errorf(getter.ErrInvalid, "a mirror is a prefix, which has no generation")
	}
	_, prefix := address.Object()
	return &store{gcsclient.New(gcsclient.Options{}), env, address, prefix}, nil
}

type store struct {
	connector *gcsclient.Connector
	env       getter.Env
	address   source.Source
	prefix    string
}

var _ mirror.WritableStore = (*store)(nil)

func (s *store) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	bucket, err := s.connector.Bucket(ctx, s.env, s.address)
	if err != nil {
		return nil, err
	}
	reader, err := bucket.Open(ctx, path.Join(s.prefix, name), 0)
	if err != nil {
		return nil, err // A nil *Reader would not be a nil interface.
	}
	return reader, nil
}

func (s *store) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	bucket, err := s.connector.Bucket(ctx, s.env, s.address)
	if err != nil {
		return err
	}
	return upload(ctx, bucket, bucket.Object(path.Join(s.prefix, name)), "application/gzip", write)
}

func (s *store) Swap(ctx context.Context, name string, edit func(io.Reader) ([]byte, error)) error {
	bucket, err := s.connector.Bucket(ctx, s.env, s.address)
	if err != nil {
		return err
	}
	for conflicts := 1; ; conflicts++ {
		err := swap(ctx, bucket, path.Join(s.prefix, name), edit)
		if !gcsclient.IsConflict(err) {
			return err
		}
		if conflicts == maxConflicts {
			return &getter.TransientError{Err: errors.New("other seeders keep changing the index")}
		}
		if err := parallel.Sleep(ctx, rand.N(time.Duration(conflicts)*100*time.Millisecond)); err != nil {
			return err
		}
	}
}

func swap(ctx context.Context, bucket *gcsclient.Bucket, name string, edit func(io.Reader) ([]byte, error)) error {
	var old io.Reader
	unchanged := storage.Conditions{DoesNotExist: true}
	reader, err := bucket.Open(ctx, name, 0)
	if err == nil {
		defer reader.Close()
		old, unchanged = reader, storage.Conditions{GenerationMatch: reader.Attrs.Generation}
	} else if !errors.Is(err, getter.ErrNotFound) {
		return err
	}
	data, err := edit(old)
	if err != nil || data == nil {
		return err
	}
	return upload(ctx, bucket, bucket.Object(name).If(unchanged), "application/json", func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// upload streams one object, which the service shows only once it is complete.
func upload(ctx context.Context, bucket *gcsclient.Bucket, object *storage.ObjectHandle, contentType string, write func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := object.NewWriter(ctx)
	w.ContentType = contentType
	// By default a public object is served from caches for an hour, which would
	// hide a new index or a repair.
	w.CacheControl = "no-cache"
	// No 16 MiB buffer for each upload: the caller retries from the start.
	w.ChunkSize = 0
	out := classifyingWriter{w, func(err error) error { return bucket.Classify(err, gcsclient.Write, object.ObjectName()) }}
	if err := write(out); err != nil {
		// Cancelling alone ends the upload. Close would race with that, and might
		// commit the part that was written.
		return err
	}
	return out.classify(w.Close())
}

type classifyingWriter struct {
	w        io.Writer
	classify func(error) error
}

func (c classifyingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	return n, c.classify(err)
}
