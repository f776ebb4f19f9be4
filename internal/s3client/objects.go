package s3client

import (
	"context"
	"crypto/md5" //nolint:gosec // S3 checks uploads by MD5.
	"encoding/base64"
	"errors"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/modfetch/modfetch/getter"
)

// The refusals that a mirror tells apart. Errors match them in errors.Is.
var (
	// ErrDenied says that the server accepts the credentials, but they lack a
	// permission. Without s3:ListBucket, that is also the answer for a missing key.
	ErrDenied = errors.New("access is denied")
	// ErrConditionFailed says that a write's condition did not hold, or met another write.
	ErrConditionFailed = errors.New("the condition failed")
	// ErrUnsupported says that the server does not implement a header of the request.
	ErrUnsupported = errors.New("the server does not implement the request")
)

// Read is [Bucket.Get] for the current version. Its error may match [ErrDenied].
func (b *Bucket) Read(ctx context.Context, key string) (*s3.GetObjectOutput, error) {
	var code string
	get := func(ctx context.Context, input *s3.GetObjectInput, options ...func(*s3.Options)) (*s3.GetObjectOutput, error) {
		out, err := b.client.GetObject(ctx, input, options...)
		code = errorCode(err)
		return out, err
	}
	out, err := send(ctx, b, get, &s3.GetObjectInput{Bucket: &b.Name, Key: &key})
	if code == "AccessDenied" {
		return nil, getter.Errorf(ErrDenied, "%w", err)
	}
	return out, err
}

// An Upload is an object to write.
type Upload struct {
	Key, ContentType string
	Content          *io.SectionReader
	// IfMatch, if set, is the ETag that the object must have.
	IfMatch string
	// IfAbsent says that there must be no object.
	IfAbsent bool
}

// Put writes an object with one request, so that a killed writer leaves no parts behind.
func (b *Bucket) Put(ctx context.Context, upload Upload) error {
	content := func() io.Reader { return io.NewSectionReader(upload.Content, 0, upload.Content.Size()) }
	sum := md5.New() //nolint:gosec // It finds damage on the way, and is no signature.
	if _, err := io.Copy(sum, content()); err != nil {
		return err
	}
	input := &s3.PutObjectInput{
		Bucket: &b.Name, Key: &upload.Key, ContentType: &upload.ContentType, IfMatch: optional(upload.IfMatch),
		ContentMD5: aws.String(base64.StdEncoding.EncodeToString(sum.Sum(nil))),
		// A cache before the bucket would hide a new index or a repair.
		CacheControl: aws.String("no-cache"),
	}
	if upload.IfAbsent {
		input.IfNoneMatch = aws.String("*")
	}
	var answer error
	put := func(ctx context.Context, input *s3.PutObjectInput, options ...func(*s3.Options)) (out *s3.PutObjectOutput, _ error) {
		input.Body = content() // It is sent again if the bucket is in another region.
		out, answer = b.client.PutObject(ctx, input, options...)
		return out, answer
	}
	// The SDK's own checksums go in a trailer, which many compatible servers cannot read.
	_, err := send(ctx, b, put, input, func(o *s3.Options) { o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired })
	if resp := responseOf(answer); resp != nil {
		return b.explainWrite(err, resp.StatusCode, errorCode(answer))
	}
	return err
}

// explainWrite corrects err, which explains the answer as one to a read.
func (b *Bucket) explainWrite(err error, status int, code string) error {
	switch {
	// 409 is the answer when two writes overlap, and NoSuchKey when If-Match finds no object.
	case status == http.StatusPreconditionFailed, status == http.StatusConflict, code == "NoSuchKey":
		return getter.Errorf(ErrConditionFailed, "the server answered %d %s", status, http.StatusText(status))
	case status == http.StatusNotImplemented, code == "NotImplemented":
		return getter.Errorf(ErrUnsupported, "%w", err)
	case code == "BadDigest":
		return &getter.TransientError{Err: getter.Errorf(getter.ErrIntegrity, "the upload was damaged on the way (BadDigest)")}
	case code == "AccessDenied":
		hint := "writing needs s3:PutObject and s3:GetObject on the prefix, for the credentials in " + b.login.origin
		if b.login.missing != nil {
			hint = b.login.deniedHint()
		}
		denied := getter.Errorf(getter.ErrAuth, "the server answered 403 Forbidden (AccessDenied)")
		return getter.WithHint(getter.Errorf(ErrDenied, "%w", denied), hint)
	}
	return err
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}
