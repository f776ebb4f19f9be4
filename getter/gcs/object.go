package gcs

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/archive"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/gcsclient"
	"github.com/modfetch/modfetch/source"
)

// errNoGeneration marks a generation that the bucket does not have. It is found
// out before anything is written to the tree.
var errNoGeneration = errors.New("no such generation")

// fetchObjectOrCurrent falls back on the current generation, unless the address
// names one. The same bytes may have been uploaded again, and the lock's digest
// tells whether they were.
func (t *target) fetchObjectOrCurrent(ctx context.Context, generation int64, job *getter.Job) error {
	err := t.fetchObject(ctx, generation, job)
	if !errors.Is(err, errNoGeneration) || t.generation != 0 {
		return err
	}
	current, err := t.resolveObject(ctx)
	if err != nil {
		return err
	}
	job.Pin = current
	generation, _ = parseGeneration(string(current)) // resolveObject checked it.
	return t.fetchObject(ctx, generation, job)
}

// fetchObject downloads one object, and unpacks it if it is an archive.
func (t *target) fetchObject(ctx context.Context, generation int64, job *getter.Job) error {
	if t.onlyPrefix() {
		return download.BadPin("%s is a prefix, but its pin is an object's", t)
	}
	if err := t.spec.LoadList(ctx, t.env, t.openList); err != nil {
		return err
	}
	transfer := t.spec.Transfer(ctx, t.env, t.src.String(), "")
	defer transfer.Close()
	if transfer.Offset() > 0 && transfer.Kept().Version == string(generationPin(generation)) {
		return transfer.End(ctx, t.resume(ctx, transfer, generation, job))
	}
	stored, err := t.bucket.Open(ctx, t.name, generation)
	if err != nil {
		return t.explainMissing(err, generation)
	}
	t.env = t.env.Transfer(t.src, 0, sizeOf(stored))
	content := t.decode(stored, t.name, t.spec.Format)
	defer content.Close()
	var body io.Reader
	if stored.Attrs.ContentEncoding == "" && !stored.Attrs.Decompressed {
		body = transfer.Start(content, content.size, string(generationPin(generation)))
	} else {
		body = transfer.StartWithoutKeeping(content)
	}
	_, err = transfer.Unpack(ctx, body, content.size, job)
	return transfer.End(ctx, err)
}

// explainMissing marks an error that says that the object's generation is not there.
func (t *target) explainMissing(err error, generation int64) error {
	if !errors.Is(err, getter.ErrNotFound) {
		return err
	}
	err = getter.Errorf(errNoGeneration, "there is no generation %d of %s", generation, t)
	return hint.With(getter.Errorf(getter.ErrNotFound, "%w", err),
		"only a bucket with object versioning keeps what was replaced; name another generation, or for a locked source use {}", hint.Update)
}

// openList reads a checksum list that is in a bucket too.
func (t *target) openList(ctx context.Context, src source.Source) (io.ReadCloser, error) {
	list, err := t.getter.target(ctx, t.env, src, getter.ModeFile)
	if err != nil {
		return nil, err
	}
	stored, err := list.bucket.Open(ctx, list.name, list.generation)
	if err != nil {
		return nil, err
	}
	list.env.Progress = func(int64) {} // It is no part of the download.
	return list.decode(stored, list.name, ""), nil
}

// content is the file that an object holds.
type content struct {
	io.Reader
	io.Closer
	size int64 // or -1
}

// sizeOf returns how many bytes stored gives, or -1.
func sizeOf(stored *gcsclient.Reader) int64 {
	if stored.Attrs.Decompressed {
		return -1
	}
	return stored.Attrs.Size
}

// decode returns the file as it was before its upload. One that is stored with
// Content-Encoding: gzip travels compressed, because the CRC32C is of the stored
// bytes, and is inflated here.
func (t *target) decode(stored *gcsclient.Reader, name string, format archive.Format) *content {
	c := &content{download.Progress(t.env, stored), stored, sizeOf(stored)}
	if stored.Attrs.ContentEncoding == "gzip" && !stored.Attrs.Decompressed && c.size != 0 {
		buffered := bufio.NewReader(c.Reader)
		c.Reader = buffered
		head, _ := buffered.Peek(buffered.Size()) // The next read meets the error again.
		// A .tar.gz may be labelled gzip without having been compressed again.
		if format.Compression() != archive.Gzip || archive.GzipLayers(head) == 2 {
			c.Reader, c.size = &inflater{name: name, stored: buffered}, -1
		}
	}
	return c
}

// An inflater undoes an object's Content-Encoding.
type inflater struct {
	name   string
	stored io.Reader
	inner  *gzip.Reader
}

func (i *inflater) Read(p []byte) (n int, err error) {
	if i.inner == nil {
		i.inner, err = gzip.NewReader(i.stored)
	}
	if err == nil {
		n, err = i.inner.Read(p)
	}
	if err == nil || err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		return n, err
	}
	// If the transfer failed, or its CRC32C does, that is the cause.
	if _, transferErr := io.Copy(io.Discard, i.stored); transferErr != nil {
		return n, transferErr
	}
	return n, getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the object %q has Content-Encoding: gzip, but cannot be inflated: %s", i.name, err.Error()),
		"upload it again, or remove the label with `gcloud storage objects update --clear-content-encoding`")
}
