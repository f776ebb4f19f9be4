package s3client

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

// loginLifetime is how long a search for credentials is remembered. Off AWS, one
// that finds nothing takes seconds.
const loginLifetime = time.Minute

// A login is the SDK's configuration with its credentials found.
type login struct {
	config aws.Config
	// authorities are those of AWS_CA_BUNDLE, or nil.
	authorities *x509.CertPool
	// origin says where the credentials came from, for hints.
	origin string
	// missing is why requests are anonymous, or nil if they are signed.
	missing error
	found   time.Time
}

func (l login) expired() bool { return time.Since(l.found) > loginLifetime }

func (l login) deniedHint() string {
	if l.missing != nil {
		return "the request was anonymous; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (" + l.missing.Error() + ")"
	}
	return "an object needs s3:GetObject, and a prefix also s3:ListBucket, for the credentials in " + l.origin +
		"; without s3:ListBucket, a missing key is reported this way too"
}

// A loginKey holds what an address adds to the search for credentials.
type loginKey struct {
	profile string
	// region is where a role is assumed, unless the configuration names a region.
	region string
	caller environ.Key
}

// findLogin returns src's login: the keys in the address, else its profile, else
// the SDK's default chain, else an anonymous one. The caller holds c.mu.
func (c *Connector) findLogin(ctx context.Context, env getter.Env, src source.Source, key loginKey) (login, error) {
	id, secret, token := src.Param("aws_access_key_id"), src.Param("aws_access_key_secret"), src.Param("aws_access_token")
	if id != "" || secret != "" || token != "" {
		if id == "" || secret == "" {
			return login{}, getter.Errorf(getter.ErrInvalid, "keys in an address need both aws_access_key_id and aws_access_key_secret")
		}
		found, err := loadLogin(ctx, env, key, credentials.NewStaticCredentialsProvider(id, secret, token))
		found.origin, found.found = "the address", time.Now()
		return found, err
	}
	if !c.logins[key].expired() {
		return c.logins[key], nil
	}
	found, err := loadLogin(ctx, env, key, nil)
	if err != nil {
		return login{}, err
	}
	_, err = found.config.Credentials.Retrieve(ctx)
	missing := hideProcessOutput(err)
	switch {
	case ctx.Err() != nil:
		return login{}, ctx.Err()
	case missing != nil && key.profile != "":
		return login{}, getter.WithHint(getter.Errorf(getter.ErrAuth, "the AWS profile %q gives no credentials: %w", key.profile, missing),
			"if it uses single sign-on, run `aws sso login` for it")
	case missing != nil:
		found.config.Credentials = aws.AnonymousCredentials{} // The bucket may be public.
	}
	found.origin, found.missing, found.found = "the environment or the AWS profile", missing, time.Now()
	c.logins[key] = found
	return found, nil
}

// hideProcessOutput replaces the SDK's error about a credential_process whose
// output it cannot read. That error quotes the output, keys and all.
func hideProcessOutput(err error) error {
	if failed, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.Contains(failed.Error(), "parse failed") {
		return getter.Errorf(getter.ErrAuth, "what the profile's credential_process printed is not JSON of the form that AWS defines")
	}
	return err
}

// loadLogin returns a login with its configuration and authorities. keys may be nil.
func loadLogin(ctx context.Context, env getter.Env, key loginKey, keys aws.CredentialsProvider) (login, error) {
	load := loadFromProcess
	if env.Environ != nil {
		load = loadFromVariables
	}
	found, err := load(ctx, env, key, keys)
	if err != nil {
		return login{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "reading the AWS configuration: %w", err),
			"check aws_profile, the AWS_ variables and ~/.aws/config")
	}
	return found, nil
}

func loadFromProcess(ctx context.Context, env getter.Env, key loginKey, keys aws.CredentialsProvider) (login, error) {
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}), // The default one prints.
		config.WithSharedConfigProfile(key.profile),
		config.WithDefaultRegion(cmp.Or(key.region, defaultRegion)),
		config.WithEC2IMDSEndpoint(os.Getenv("AWS_METADATA_URL")), // go-getter's name for it.
		config.WithCredentialsProvider(keys),
	}
	if env.Transport != nil {
		options = append(options, loginThrough(httpx.NewClient(env))...)
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	found := login{config: cfg}
	if sdk, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok && sdk.GetTransport().TLSClientConfig != nil {
		found.authorities = sdk.GetTransport().TLSClientConfig.RootCAs
	}
	return found, err
}
