package gogetter

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/hashicorp/aws-sdk-go-base/v2/endpoints"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

// An s3Call holds the connections of one call to the getter.
type s3Call struct {
	logins *s3Logins
	env    getter.Env
	http   *http.Client

	mu      sync.Mutex
	buckets map[[4]string]*s3Bucket
}

func newS3Call(logins *s3Logins, env getter.Env) *s3Call {
	client := httpx.NewClient(env)
	// A signature holds for one host, so a redirect is answered by signing anew.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &s3Call{logins: logins, env: env, http: client, buckets: map[[4]string]*s3Bucket{}}
}

func (c *s3Call) close() { c.http.CloseIdleConnections() }

// An s3Bucket is a bucket, and a client that may read it.
type s3Bucket struct {
	name   string
	client *s3.Client
	login  s3Login
	// onAWS is false on a compatible server.
	onAWS bool
	// region is set once the server has corrected the address's.
	region atomic.Pointer[string]
}

func (c *s3Call) bucket(ctx context.Context, src source.Source) (*s3Bucket, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := [4]string{src.Remote(), src.Param("region"), src.Param("aws_profile"), src.Credentials()}
	if bucket := c.buckets[key]; bucket != nil {
		return bucket, nil
	}
	login, err := c.logins.find(ctx, src)
	if err != nil {
		return nil, err
	}
	bucket := &s3Bucket{login: login, onAWS: awsHostLabels(src) != nil}
	bucket.name, _ = src.Object()
	bucket.client = s3.NewFromConfig(login.config, func(o *s3.Options) {
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 // The pipeline retries.
		setEndpoint(o, src)
		c.setTransport(o)
	})
	c.buckets[key] = bucket
	return bucket, nil
}

// setEndpoint leaves AWS's own host names to the SDK, which knows the style that
// each takes, and obeys AWS_ENDPOINT_URL_S3.
func setEndpoint(o *s3.Options, src source.Source) {
	u := src.URL()
	labels := awsHostLabels(src)
	if labels == nil || slices.Contains(labels, "vpce") {
		o.BaseEndpoint, o.UsePathStyle = aws.String((&url.URL{Scheme: u.Scheme, Host: u.Host}).String()), true
		o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateDisabled
		o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateDisabled
		if src.Param("aws_profile") == "" {
			o.Region = "" // The user's region at AWS means nothing to another server.
		}
	} else {
		o.UseAccelerate = labels[0] == "s3-accelerate"
		if strings.HasPrefix(labels[0], "s3-fips") {
			o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
		if slices.Contains(labels, "dualstack") {
			o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
		}
	}
	o.Region = cmp.Or(addressRegion(src), o.Region, defaultRegion)
}

const defaultRegion = "us-east-1"

// awsHostLabels returns the parts of the host's name before AWS's domain, or nil
// for the host of a compatible server.
func awsHostLabels(src source.Source) []string {
	for _, partition := range endpoints.DefaultPartitions() {
		if name, ok := strings.CutSuffix(src.URL().Host, "."+partition.DNSSuffix()); ok {
			return strings.Split(name, ".")
		}
	}
	return nil
}

// addressRegion returns the region that the host or the parameter names, or "".
func addressRegion(src source.Source) string {
	labels := awsHostLabels(src)
	if i := slices.IndexFunc(labels, isRegionLabel); i >= 0 {
		return labels[i]
	}
	return src.Param("region")
}

func isRegionLabel(label string) bool {
	return strings.Count(label, "-") >= 2 && !strings.HasPrefix(label, "s3") && !strings.HasPrefix(label, "vpce")
}

// setTransport uses modfetch's HTTP client, unless the SDK has made one that
// trusts the user's AWS_CA_BUNDLE.
func (c *s3Call) setTransport(o *s3.Options) {
	var config *tls.Config
	own, ok := o.HTTPClient.(*awshttp.BuildableClient)
	if ok {
		config = own.GetTransport().TLSClientConfig
	}
	if config == nil || config.RootCAs == nil || c.env.Insecure {
		o.HTTPClient = c.http
		return
	}
	stall := cmp.Or(c.env.StallTimeout, getter.DefaultStallTimeout)
	o.HTTPClient = own.WithTransportOptions(func(t *http.Transport) {
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: stall}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, stall}, nil
		}
	})
}

// An impatientConn fails when nothing has moved for a time.
type impatientConn struct {
	net.Conn
	stall time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // It fails only if Read will.
	return c.Conn.Read(p)
}

// Write also extends the read that an idle connection always has waiting.
func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // It fails only if Write will.
	return c.Conn.Write(p)
}

func (b *s3Bucket) get(ctx context.Context, key, version string, options ...func(*s3.Options)) (*s3.GetObjectOutput, error) {
	return s3Do(ctx, b, b.client.GetObject, &s3.GetObjectInput{Bucket: &b.name, Key: &key, VersionId: optional(version)}, options...)
}

// s3Do runs an operation, and once more if the server says that the bucket is
// in another region.
func s3Do[In, Out any](ctx context.Context, b *s3Bucket, operation func(context.Context, *In, ...func(*s3.Options)) (*Out, error),
	input *In, options ...func(*s3.Options),
) (*Out, error) {
	var used string
	options = append(options, func(o *s3.Options) {
		o.Region = cmp.Or(aws.ToString(b.region.Load()), o.Region)
		used = o.Region
	})
	out, err := operation(ctx, input, options...)
	if resp := responseOf(err); resp != nil && resp.StatusCode <= http.StatusBadRequest {
		if region := resp.Header.Get("X-Amz-Bucket-Region"); region != used && smithyhttp.ValidHostLabel(region) {
			b.region.Store(&region)
			out, err = operation(ctx, input, options...)
		}
	}
	if err != nil {
		return nil, b.explain(err)
	}
	return out, nil
}

// responseOf returns the answer that an error stands for, or nil if none came.
func responseOf(err error) *smithyhttp.Response {
	if failed, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failed.Response != nil &&
		failed.Response.Response != nil && failed.Response.StatusCode != 0 {
		return failed.Response
	}
	return nil
}

// explain turns an error of the SDK into one with a kind and a hint. It quotes
// the server's code, but not its message, which may repeat the request.
func (b *s3Bucket) explain(err error) error {
	resp := responseOf(err)
	if resp == nil {
		return httpx.Classify(hideProcessOutput(err)) // Credentials are renewed as they expire.
	}
	var code string
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	refusal := func(kind error, cause, hint string) error {
		return getter.WithHint(getter.Errorf(kind, "%s (%s)", cause, code), hint)
	}
	switch code {
	case "NoSuchBucket":
		if b.onAWS {
			return refusal(getter.ErrNotFound, "there is no bucket named "+b.name, "check its spelling")
		}
		// AWS answers 403 for another account's bucket. Servers that give each account
		// names of its own do not.
		return fault.MaybeHidden(refusal(getter.ErrNotFound, "there is no bucket named "+b.name,
			"check its spelling, and that these credentials have access to it; on a server other than AWS, the bucket is the first name in the path"))
	case "NoSuchKey":
		return refusal(getter.ErrNotFound, "the bucket "+b.name+" holds no such object", "keys are case-sensitive")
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
	case checked == nil:
		if _, transient := errors.AsType[*getter.TransientError](err); transient {
			return err
		}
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
