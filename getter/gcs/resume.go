package gcs

import (
	"context"
	"hash/crc32"
	"io"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/gcsclient"
)

// resume fetches the rest of a generation whose start is kept, and unpacks the whole.
func (t *target) resume(ctx context.Context, transfer *download.Transfer, generation int64, job *getter.Job) error {
	// The SDK checks the CRC32C only of what it reads from the start.
	attrs, err := t.bucket.Object(t.name).Generation(generation).Attrs(ctx)
	if err != nil {
		return t.explainMissing(t.bucket.Classify(err, gcsclient.Read, t.name), generation)
	}
	rest, err := t.bucket.OpenAt(ctx, t.name, generation, transfer.Offset())
	if err != nil {
		return t.explainMissing(err, generation)
	}
	defer rest.Close()
	whole, err := transfer.Resume(ctx, rest, attrs.Size)
	if err != nil {
		return err
	}
	crc := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.Copy(crc, transfer.Content()); err != nil {
		return err
	}
	if crc.Sum32() != attrs.CRC32C {
		return getter.Errorf(getter.ErrIntegrity, "%s does not match its CRC32C", t)
	}
	_, err = transfer.Unpack(ctx, whole, attrs.Size, job)
	return err
}
