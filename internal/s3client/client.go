// Package s3client connects to Amazon S3 and compatible servers, for the getter and
// for mirrors.
//
// It chooses the endpoint, the region and the credentials, and promises that errors
// have a kind and a hint.
package s3client

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/hashicorp/aws-sdk-go-base/v2/endpoints"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

// A Connector makes clients when they are needed, and keeps them as long as their
// logins. The zero value is ready for use, and safe for concurrent use.
type Connector struct {
	mu      sync.Mutex
	logins  map[loginKey]login
	buckets map[bucketKey]*Bucket
}

// A bucketKey holds all that a bucket's client depends on.
type bucketKey struct {
	host, name, keyID, credentials string
	login                          loginKey
}

// A Bucket is a bucket, and a client that may read it.
type Bucket struct {
	Name string

	client *s3.Client
	login  login
	// onAWS is false on a compatible server.
	onAWS bool
	// region is set once the server has corrected the address's.
	region atomic.Pointer[string]
}

// Bucket returns the bucket that src names. It sends no request to S3.
func (c *Connector) Bucket(ctx context.Context, env getter.Env, src source.Source) (*Bucket, error) {
	name, _ := src.Object()
	key := bucketKey{
		host: src.URL().Scheme + "://" + src.URL().Host, name: name,
		keyID: src.Param("aws_access_key_id"), credentials: src.Credentials(),
		login: loginKey{profile: src.Param("aws_profile"), region: addressRegion(src), caller: environ.KeyOf(env)},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buckets == nil {
		c.logins, c.buckets = map[loginKey]login{}, map[bucketKey]*Bucket{}
	}
	maps.DeleteFunc(c.buckets, func(_ bucketKey, old *Bucket) bool { return old.login.expired() })
	if bucket := c.buckets[key]; bucket != nil {
		return bucket, nil
	}
	login, err := c.findLogin(ctx, env, src, key.login)
	if err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(login.config, func(o *s3.Options) {
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 // The caller retries.
		setEndpoint(o, src)
		setTransport(o, env, login.authorities)
	})
	c.buckets[key] = &Bucket{Name: name, client: client, login: login, onAWS: awsHostLabels(src) != nil}
	return c.buckets[key], nil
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

// setTransport replaces the SDK's HTTP client with modfetch's.
func setTransport(o *s3.Options, env getter.Env, authorities *x509.CertPool) {
	client := httpx.NewClientTrusting(env, authorities)
	// A signature holds for one host, so a redirect is answered by signing anew.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	o.HTTPClient = client
}

// Get starts to read a version of an object, or with "" the current one.
func (b *Bucket) Get(ctx context.Context, key, version string, options ...func(*s3.Options)) (*s3.GetObjectOutput, error) {
	return send(ctx, b, b.client.GetObject, &s3.GetObjectInput{Bucket: &b.Name, Key: &key, VersionId: optional(version)}, options...)
}

// GetRest is Get from an offset on, of an object that must still have the given ETag.
func (b *Bucket) GetRest(ctx context.Context, key, version, etag string, offset int64) (*s3.GetObjectOutput, error) {
	return send(ctx, b, b.client.GetObject, &s3.GetObjectInput{
		Bucket: &b.Name, Key: &key, VersionId: optional(version),
		IfMatch: aws.String(`"` + etag + `"`), Range: aws.String(fmt.Sprintf("bytes=%d-", offset)),
	})
}

// Head describes a version of an object, or with "" the current one.
func (b *Bucket) Head(ctx context.Context, key, version string) (*s3.HeadObjectOutput, error) {
	return send(ctx, b, b.client.HeadObject, &s3.HeadObjectInput{Bucket: &b.Name, Key: &key, VersionId: optional(version)})
}

// List returns a page of the objects under prefix. The first page has the token "".
func (b *Bucket) List(ctx context.Context, prefix, token string) (*s3.ListObjectsV2Output, error) {
	return send(ctx, b, b.client.ListObjectsV2, &s3.ListObjectsV2Input{Bucket: &b.Name, Prefix: optional(prefix), ContinuationToken: optional(token)})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// send runs an operation, and once more if the server says that the bucket is
// in another region.
func send[In, Out any](ctx context.Context, b *Bucket, operation func(context.Context, *In, ...func(*s3.Options)) (*Out, error),
	input *In, options ...func(*s3.Options),
) (*Out, error) {
	var used string
	options = append(options, func(o *s3.Options) {
		o.Region = cmp.Or(aws.ToString(b.region.Load()), o.Region)
		used = o.Region
	})
	out, err := operation(ctx, input, options...)
	resp := responseOf(err)
	if resp != nil && resp.StatusCode <= http.StatusBadRequest {
		region := resp.Header.Get("X-Amz-Bucket-Region")
		if region != used && smithyhttp.ValidHostLabel(region) {
			b.region.Store(&region)
			out, err = operation(ctx, input, options...)
		}
	}
	if err != nil {
		return nil, b.explain(err)
	}
	return out, nil
}
