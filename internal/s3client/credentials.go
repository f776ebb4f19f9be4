package s3client

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// loginLifetime is how long a search for credentials is remembered. Off AWS, one
// that finds nothing takes seconds.
const loginLifetime = time.Minute

// A login is the SDK's configuration with its credentials found.
type login struct {
	config aws.Config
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
}

// findLogin returns src's login: the keys in the address, else its profile, else
// the SDK's default chain, else an anonymous one. The caller holds c.mu.
func (c *Connector) findLogin(ctx context.Context, src source.Source, key loginKey) (login, error) {
	id, secret, token := src.Param("aws_access_key_id"), src.Param("aws_access_key_secret"), src.Param("aws_access_token")
	if id != "" || secret != "" || token != "" {
		if id == "" || secret == "" {
			return login{}, getter.Errorf(getter.ErrInvalid, "keys in an address need both aws_access_key_id and aws_access_key_secret")
		}
		cfg, err := loadAWSConfig(ctx, key, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id, secret, token)))
		return login{config: cfg, origin: "the address", found: time.Now()}, err
	}
	if !c.logins[key].expired() {
		return c.logins[key], nil
	}
	cfg, err := loadAWSConfig(ctx, key)
	if err != nil {
		return login{}, err
	}
	_, err = cfg.Credentials.Retrieve(ctx)
	missing := hideProcessOutput(err)
	switch {
	case ctx.Err() != nil:
		return login{}, ctx.Err()
	case missing != nil && key.profile != "":
		return login{}, getter.WithHint(getter.Errorf(getter.ErrAuth, "the AWS profile %q gives no credentials: %w", key.profile, missing),
			"if it uses single sign-on, run `aws sso login` for it")
	case missing != nil:
		cfg.Credentials = aws.AnonymousCredentials{} // The bucket may be public.
	}
	c.logins[key] = login{config: cfg, origin: "the environment or the AWS profile", missing: missing, found: time.Now()}
	return c.logins[key], nil
}

// hideProcessOutput replaces the SDK's error about a credential_process whose
// output it cannot read. That error quotes the output, keys and all.
func hideProcessOutput(err error) error {
	if failed, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.Contains(failed.Error(), "parse failed") {
		return getter.Errorf(getter.ErrAuth, "what the profile's credential_process printed is not JSON of the form that AWS defines")
	}
	return err
}

func loadAWSConfig(ctx context.Context, key loginKey, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	options = append(options,
		config.WithLogger(logging.Nop{}), // The default one prints.
		config.WithSharedConfigProfile(key.profile),
		config.WithDefaultRegion(cmp.Or(key.region, defaultRegion)),
		config.WithEC2IMDSEndpoint(os.Getenv("AWS_METADATA_URL")), // go-getter's name for it.
	)
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return cfg, getter.WithHint(getter.Errorf(getter.ErrInvalid, "reading the AWS configuration: %w", err),
			"check aws_profile, the AWS_ variables and ~/.aws/config")
	}
	return cfg, nil
}
