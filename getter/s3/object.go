package s3

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/httpx"
)

// unpack reads an object from its start, and keeps it for resuming.
func (t *target) unpack(ctx context.Context, content *s3.GetObjectOutput, pin getter.Pin, job *getter.Job) (getter.Pin, error) {
	size := aws.ToInt64(cmp.Or(content.ContentLength, aws.Int64(-1)))
	transfer := t.spec.Transfer(ctx, t.env, t.src.String(), "")
	defer transfer.Close()
	body := transfer.Start(download.Progress(t.env.Transfer(t.src, 0, size), content.Body), size, string(pin))
	hash, err := transfer.Unpack(ctx, body, size, job)
	return cmp.Or(pin, hash), transfer.End(ctx, httpx.Classify(err)) // There is no pin if the server sent no ETag.
}

// resume fetches the rest of the job's object, if its start is kept and the bucket still has
// it. Otherwise it returns neither a pin nor an error.
func (t *target) resume(ctx context.Context, job *getter.Job) (getter.Pin, error) {
	transfer := t.spec.Transfer(ctx, t.env, t.src.String(), "")
	defer transfer.Close()
	pin := getter.Pin(transfer.Kept().Version)
	etag, version := parseObjectPin(pin)
	if etag == "" || transfer.Offset() == 0 || job.Pin != "" && job.Pin != pin {
		return "", nil
	}
	rest, err := t.bucket.GetRest(ctx, t.key, t.version, etag, transfer.Offset())
	mayBeReplaced := err != nil && !httpx.IsTransient(err) && job.Pin != "" && version != ""
	if mayBeReplaced {
		rest, err = t.bucket.GetRest(ctx, t.key, version, etag, transfer.Offset())
	}
	if httpx.IsTransient(err) {
		return "", err
	} else if err != nil {
		return "", ctx.Err() // A request for the whole object tells what is wrong.
	}
	defer rest.Body.Close()
	total := transfer.Kept().Total
	if bareETag(rest.ETag) != etag || aws.ToString(rest.ContentRange) != fmt.Sprintf("bytes %d-%d/%d", transfer.Offset(), total-1, total) {
		return "", nil
	}
	whole, err := transfer.Resume(ctx, rest.Body, total)
	if err == nil {
		_, err = transfer.Unpack(ctx, whole, total, job)
	}
	return pin, transfer.End(ctx, httpx.Classify(err))
}
