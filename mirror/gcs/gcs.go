// Package gcs keeps a mirror under a prefix of a Google Cloud Storage bucket.
//
// It finds its credentials and endpoint as the GCS getter does. Reading needs
// only the permission storage.objects.get. The index is replaced under a
// generation precondition, so seeders never lose each other's entries.
package gcs

import (
	"context"
	"io"
	"path"
	"strconv"

	"cloud.google.com/go/storage"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/gcsclient"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/source"
)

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

// bucket returns a handle that sends each request once, since the caller retries.
func (s *store) bucket(ctx context.Context) (*gcsclient.Bucket, error) {
	bucket, err := s.connector.Bucket(ctx, s.env, s.address)
	if err != nil {
		return nil, err
	}
	bucket.BucketHandle = bucket.Retryer(storage.WithPolicy(storage.RetryNever))
	return bucket, nil
}

func (s *store) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	file, _, err := s.OpenVersion(ctx, name)
	return file, err
}

func (s *store) OpenVersion(ctx context.Context, name string) (io.ReadCloser, string, error) {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return nil, "", err
	}
	reader, err := bucket.Open(ctx, path.Join(s.prefix, name), 0)
	if err != nil {
		return nil, "", err
	}
	body := httpx.SizedBody{ReadCloser: reader, Length: reader.Attrs.Size}
	if reader.Attrs.Decompressed {
		body.Length = -1
	}
	return body, strconv.FormatInt(reader.Attrs.Generation, 10), nil
}

func (s *store) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	return upload(ctx, bucket, bucket.Object(path.Join(s.prefix, name)), write)
}

func (s *store) Swap(ctx context.Context, name string, edit func(io.Reader) ([]byte, error)) error {
	return mirrorformat.Swap(ctx, s, name, edit)
}

func (s *store) PutIf(ctx context.Context, name, generation string, data []byte) error {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	unchanged := storage.Conditions{DoesNotExist: generation == ""}
	if generation != "" {
		if unchanged.GenerationMatch, err = strconv.ParseInt(generation, 10, 64); err != nil {
			return err
		}
	}
	err = upload(ctx, bucket, bucket.Object(path.Join(s.prefix, name)).If(unchanged), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if gcsclient.IsConflict(err) {
		return getter.Errorf(mirrorformat.ErrConflict, "%w", err)
	}
	return err
}

// upload streams one object, which the service shows only once it is complete.
func upload(ctx context.Context, bucket *gcsclient.Bucket, object *storage.ObjectHandle, write func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := object.NewWriter(ctx)
	w.ContentType = mirrorformat.ContentType(object.ObjectName())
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
