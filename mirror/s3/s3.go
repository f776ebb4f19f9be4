// Package s3 keeps a mirror under a prefix of an S3 bucket, or of a compatible
// server's.
//
// It takes the addresses and credentials that the S3 getter takes. Reading needs
// only the permission s3:GetObject, and seeding also s3:PutObject. The index is
// replaced with conditional writes, so seeders never lose each other's entries.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/s3client"
	"github.com/modfetch/modfetch/mirror"
	"github.com/modfetch/modfetch/source"
)

// Open is the [mirror.Opener] of S3 addresses, for the name "s3" in
// [mirror.Options]. Its store can be seeded, which takes a temporary file for
// each archive that is being uploaded.
func Open(address source.Source, env getter.Env) (mirror.Store, error) {
	_, prefix := address.Object()
	return &store{address: address, prefix: prefix, env: env}, nil
}

type store struct {
	connector s3client.Connector
	address   source.Source
	prefix    string
	env       getter.Env
	// obeysIfMatch is set once the server has been seen to.
	obeysIfMatch atomic.Bool
}

var _ mirror.WritableStore = (*store)(nil)

func (s *store) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	file, _, err := s.OpenVersion(ctx, name)
	return file, err
}

func (s *store) OpenVersion(ctx context.Context, name string) (io.ReadCloser, string, error) {
	bucket, err := s.connector.Bucket(ctx, s.env, s.address)
	if err != nil {
		return nil, "", download.Scrub(ctx, s.address, err)
	}
	object, err := bucket.Read(ctx, path.Join(s.prefix, name))
	if errors.Is(err, s3client.ErrDenied) {
		err = getter.Errorf(mirrorformat.ErrMissingOrDenied, "%w", err)
	}
	if err != nil {
		return nil, "", download.Scrub(ctx, s.address, err)
	}
	body := httpx.SizedBody{ReadCloser: object.Body, Length: aws.ToInt64(cmp.Or(object.ContentLength, aws.Int64(-1)))}
	return body, aws.ToString(object.ETag), nil
}

// Put goes through a temporary file, since S3 must be told the length first.
func (s *store) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	temp, err := os.CreateTemp("", "modfetch-upload-")
	if err != nil {
		return fault.Disk(err)
	}
	// Without a name, the file goes away even if the process is killed. Windows refuses that.
	if os.Remove(temp.Name()) != nil {
		defer os.Remove(temp.Name())
	}
	defer temp.Close()
	if err := write(temp); err != nil {
		return fault.Disk(err)
	}
	size, err := temp.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return s.upload(ctx, name, s3client.Upload{Content: io.NewSectionReader(temp, 0, size)})
}

func (s *store) Swap(ctx context.Context, name string, edit func(io.Reader) ([]byte, error)) error {
	return mirrorformat.Swap(ctx, s, name, edit)
}

func (s *store) PutIf(ctx context.Context, name, etag string, data []byte) error {
	if err := s.checkIfMatch(ctx); err != nil {
		return err
	}
	upload := s3client.Upload{Content: section(data), IfMatch: etag, IfAbsent: etag == ""}
	err := s.upload(ctx, name, upload)
	switch {
	case errors.Is(err, s3client.ErrConditionFailed):
		return getter.Errorf(mirrorformat.ErrConflict, "%w", err)
	case errors.Is(err, s3client.ErrUnsupported):
		return lacksConditions("refuses conditional writes")
	case err == nil && upload.IfAbsent:
		return s.checkIfAbsent(ctx, name, upload)
	}
	return err
}

func (s *store) upload(ctx context.Context, name string, upload s3client.Upload) error {
	bucket, err := s.connector.Bucket(ctx, s.env, s.address)
	if err == nil {
		upload.Key, upload.ContentType = path.Join(s.prefix, name), mirrorformat.ContentType(name)
		err = bucket.Put(ctx, upload)
	}
	return download.Scrub(ctx, s.address, err)
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
