package gogetter

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// loginLife is how long a search for credentials is remembered. Off AWS, one
// that finds nothing takes seconds.
const loginLife = time.Minute

// An s3Login is the SDK's configuration with its credentials found.
type s3Login struct {
	config aws.Config
	// origin says where the credentials came from, for hints.
	origin string
	// missing is why requests are anonymous, or nil if they are signed.
	missing error
	expires time.Time
}

func (l s3Login) deniedHint() string {
	if l.missing != nil {
		return "the request was anonymous; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (" + l.missing.Error() + ")"
	}
	return "an object needs s3:GetObject, and a prefix also s3:ListBucket, for the credentials in " + l.origin +
		"; without s3:ListBucket, a missing key is reported this way too"
}

// An s3LoginKey holds what an address adds to the search for credentials.
type s3LoginKey struct {
	profile string
	// region is where a role is assumed, unless the configuration names a region.
	region string
}

// s3Logins remembers the logins that were found.
type s3Logins struct {
	mu    sync.Mutex
	found map[s3LoginKey]s3Login
}

// find returns src's login: the keys in the address, else its profile, else the
// SDK's default chain, else none.
func (l *s3Logins) find(ctx context.Context, src source.Source) (s3Login, error) {
	profile := src.Param("aws_profile")
	key := s3LoginKey{profile: profile, region: cmp.Or(addressRegion(src), defaultRegion)}
	id, secret, token := src.Param("aws_access_key_id"), src.Param("aws_access_key_secret"), src.Param("aws_access_token")
	if id != "" || secret != "" || token != "" {
		if id == "" || secret == "" {
			return s3Login{}, getter.Errorf(getter.ErrInvalid, "keys in an address need both aws_access_key_id and aws_access_key_secret")
		}
		cfg, err := loadAWSConfig(ctx, key, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id, secret, token)))
		return s3Login{config: cfg, origin: "the address"}, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if login := l.found[key]; time.Now().Before(login.expires) {
		return login, nil
	}
	cfg, err := loadAWSConfig(ctx, key)
	if err != nil {
		return s3Login{}, err
	}
	login := s3Login{config: cfg, origin: "the environment or the AWS profile"}
	_, err = cfg.Credentials.Retrieve(ctx)
	if login.missing = hideProcessOutput(err); ctx.Err() != nil {
		return s3Login{}, ctx.Err()
	} else if login.missing != nil && profile != "" {
		return s3Login{}, getter.WithHint(getter.Errorf(getter.ErrAuth, "the AWS profile %q gives no credentials: %w", profile, login.missing),
			"if it uses single sign-on, run `aws sso login` for it")
	} else if login.missing != nil {
		login.config.Credentials = aws.AnonymousCredentials{} // The bucket may be public.
	}
	if l.found == nil {
		l.found = map[s3LoginKey]s3Login{}
	}
	login.expires = time.Now().Add(loginLife)
	l.found[key] = login
	return login, nil
}

// hideProcessOutput replaces the SDK's error about a credential_process whose
// output it cannot read. That error quotes the output, keys and all.
func hideProcessOutput(err error) error {
	if failed, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.Contains(failed.Error(), "parse failed") {
		return getter.Errorf(getter.ErrAuth, "what the profile's credential_process printed is not JSON of the form that AWS defines")
	}
	return err
}

func loadAWSConfig(ctx context.Context, key s3LoginKey, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	options = append(options,
		config.WithLogger(logging.Nop{}), // The default one prints.
		config.WithSharedConfigProfile(key.profile),
		config.WithDefaultRegion(key.region),
		config.WithEC2IMDSEndpoint(os.Getenv("AWS_METADATA_URL")), // go-getter's name for it.
	)
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return cfg, getter.WithHint(getter.Errorf(getter.ErrInvalid, "reading the AWS configuration: %w", err),
			"check aws_profile, the AWS_ variables and ~/.aws/config")
	}
	return cfg, nil
}
