package s3client

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
)

// responseOf returns the answer that an error stands for, or nil if none came.
func responseOf(err error) *smithyhttp.Response {
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.Response == nil || failed.Response.Response == nil || failed.Response.StatusCode == 0 {
		return nil
	}
	return failed.Response
}

// explain turns an error of the SDK into one with a kind and a hint. It quotes
// the server's code, but not its message, which may repeat the request.
func (b *Bucket) explain(err error) error {
	resp := responseOf(err)
	if resp == nil {
		return httpx.Classify(hideProcessOutput(err)) // Credentials are renewed as they expire.
	}
	code := errorCode(err)
	refusal := func(kind error, cause, hint string) error {
		return getter.WithHint(getter.Errorf(kind, "%s (%s)", cause, code), hint)
	}
	switch code {
	case "NoSuchBucket":
		if b.onAWS {
			return refusal(getter.ErrNotFound, "there is no bucket named "+b.Name, "check its spelling")
		}
		// AWS answers 403 for another account's bucket. Servers that give each account
		// names of its own do not.
		return fault.MaybeHidden(refusal(getter.ErrNotFound, "there is no bucket named "+b.Name,
			"check its spelling, and that these credentials have access to it; on a server other than AWS, the bucket is the first name in the path"))
	case "NoSuchKey":
		return refusal(getter.ErrNotFound, "the bucket "+b.Name+" holds no such object", "keys are case-sensitive")
	case "NoSuchVersion":
		return refusal(getter.ErrNotFound, "the object has no such version", "list its versions with `aws s3api list-object-versions`")
	case "ExpiredToken", "TokenRefreshRequired", "InvalidToken":
		return refusal(getter.ErrAuth, "the session token is expired or invalid", "renew it, for instance with `aws sso login`")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return refusal(getter.ErrAuth, "the server does not accept the access key", "check the key's id and secret in "+b.login.origin)
	case "RequestTimeTooSkewed":
		return refusal(getter.ErrAuth, "this machine's clock is too far from the server's", "set the clock")
	case "InvalidObjectState":
		return refusal(getter.ErrNotFound, "the object is in an archive storage class", "restore it with `aws s3api restore-object`")
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		return refusal(getter.ErrInvalid, "the bucket is in another region", "put its region in the host name, or add region=REGION")
	case "RequestTimeout":
		return &getter.TransientError{Err: errors.New("the server gave up waiting for the request")}
	}
	checked := httpx.Check(resp.Response)
	switch {
	case checked == nil && httpx.IsTransient(err):
		return err
	case checked == nil:
		return getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the server's answer is not S3's"), "check the host and port")
	case smithyhttp.ValidHostLabel(code) && code != strings.ReplaceAll(http.StatusText(resp.StatusCode), " ", ""):
		checked = fmt.Errorf("%w (%s)", checked, code)
	}
	if errors.Is(checked, getter.ErrAuth) {
		return getter.WithHint(checked, b.login.deniedHint())
	}
	if errors.Is(checked, fault.ErrMaybeHidden) {
		return getter.WithHint(checked, "check the address, and that these credentials have access to it")
	}
	return checked
}
