package oci

import (
	"context"
	"errors"
	"io"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/httpx"
)

// unpack downloads a layer and extracts it.
func (r *repository) unpack(ctx context.Context, env getter.Env, layer ocispec.Descriptor, job *getter.Job) error {
	if err := archive.CheckLength(env, archive.Zip, layer.Size); err != nil {
		return err
	}
	body, err := r.remote.Blobs().Fetch(ctx, layer)
	if errors.Is(err, errdef.ErrNotFound) {
		return r.missingLayer(ctx, layer.Digest)
	} else if err != nil {
		return r.classify(err, "layer")
	}
	defer body.Close()
	transfer := download.ZipOf(job.Source).Transfer(ctx, env, layer.Digest.String(), "")
	defer transfer.Close()
	var zip io.Reader
	resumes, err := r.seek(body, transfer.Offset())
	switch {
	case err != nil:
	case resumes:
		zip, err = transfer.Resume(ctx, body, layer.Size)
	default:
		zip = transfer.Start(download.Progress(env.Transfer(job.Source, 0, layer.Size), body), layer.Size, layer.Digest.String())
	}
	if err == nil {
		err = extract(ctx, env, verifiedReader{content.NewVerifyReader(zip, layer), layer}, job)
	}
	return transfer.End(ctx, err)
}

// seek makes body go on from offset, and reports whether the registry allows that.
func (r *repository) seek(body io.Reader, offset int64) (bool, error) {
	seeker, takesRanges := body.(io.Seeker)
	if !takesRanges || offset == 0 {
		return false, nil
	}
	_, err := seeker.Seek(offset, io.SeekStart)
	if classified := httpx.Classify(err); httpx.IsTransient(classified) {
		return false, r.classify(err, "layer")
	}
	return err == nil, nil // After a refusal, body is still at its start.
}

func extract(ctx context.Context, env getter.Env, verified io.Reader, job *getter.Job) error {
	const label = "the package's layer"
	if job.Inspect == nil {
		return archive.Extract(ctx, env, archive.Zip, label, verified, job.Tree)
	}
	receive := func(file io.Writer) error {
		_, err := io.Copy(file, verified)
		return err
	}
	return download.Inspected(ctx, env, job, receive, func(zip *io.SectionReader) error {
		return archive.ExtractZip(ctx, env, label, zip, zip.Size(), job.Tree)
	})
}

// A verifiedReader ends with an error unless all was as the descriptor says. A
// zip file is read to its end before it is opened, so no wrong byte is unpacked.
type verifiedReader struct {
	inner *content.VerifyReader
	layer ocispec.Descriptor
}

func (v verifiedReader) Read(p []byte) (int, error) {
	n, err := v.inner.Read(p)
	tooShort := err == io.ErrUnexpectedEOF //nolint:errorlint // Wrapped, it is the network's error and not the verifier's.
	atEnd := err == io.EOF                 //nolint:errorlint // A wrapped EOF is a failure.
	if tooShort || atEnd && v.inner.Verify() != nil {
		return n, mismatch("layer", v.layer.Digest)
	}
	return n, err
}
