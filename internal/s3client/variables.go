package s3client

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/httpx"
)

// loadFromVariables is loadFromProcess for env.Environ. The SDK's loader takes no
// environment but the process's, so this does the part of its work that matters here.
func loadFromVariables(ctx context.Context, env getter.Env, key loginKey, keys aws.CredentialsProvider) (login, error) {
	vars := environ.Vars(env.Environ)
	profile, err := readProfile(ctx, vars, cmp.Or(key.profile, vars.Get("AWS_PROFILE"), vars.Get("AWS_DEFAULT_PROFILE")))
	if err != nil {
		return login{}, err
	}
	authorities, err := readBundle(cmp.Or(vars.Get("AWS_CA_BUNDLE"), profile.CustomCABundle))
	if err != nil {
		return login{}, err
	}
	cfg := aws.Config{
		Region:     cmp.Or(vars.Get("AWS_REGION"), vars.Get("AWS_DEFAULT_REGION"), profile.Region, key.region, defaultRegion),
		HTTPClient: httpx.NewClientTrusting(env, authorities), Logger: logging.Nop{}, Credentials: keys,
	}
	chain := chain{vars: vars, config: cfg, profile: profile}
	if keys == nil {
		cfg.Credentials = aws.NewCredentialsCache(chain.first(key.profile != ""))
	}
	cfg.BaseEndpoint = chain.endpoint(ctx, "S3")
	return login{config: cfg, authorities: authorities}, nil
}

// readProfile returns the named profile, or with "" the default one, which need not exist.
func readProfile(ctx context.Context, vars environ.Vars, name string) (*config.SharedConfig, error) {
	files := func(variable, base string) []string {
		if path := vars.Get(variable); path != "" {
			return []string{path}
		}
		if home, err := vars.Home(); err == nil {
			return []string{filepath.Join(home, ".aws", base)}
		}
		return []string{} // Nil would mean the files of the process's user.
	}
	profile, err := config.LoadSharedConfigProfile(ctx, cmp.Or(name, config.DefaultSharedConfigProfile), func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = files("AWS_CONFIG_FILE", "config"), files("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	})
	if _, isAbsent := errors.AsType[config.SharedConfigProfileNotExistError](err); isAbsent && name == "" {
		err = nil
	}
	return &profile, err
}

// readBundle returns nil for no file.
func readBundle(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	data, err := os.ReadFile(file) //nolint:gosec // The user names it.
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate", file)
	}
	return pool, nil
}

// endpoint returns the URL that is configured for a service, or nil.
func (c chain) endpoint(ctx context.Context, service string) *string {
	inProfile, _, _ := c.profile.GetServiceBaseEndpoint(ctx, service) // It only looks in a map.
	return optional(cmp.Or(c.vars.Get("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), c.vars.Get("AWS_ENDPOINT_URL"), inProfile, c.profile.BaseEndpoint))
}
