package s3client

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/modfetch/modfetch/internal/environ"
)

// Where AWS serves the credentials of a container and of an instance.
const (
	containerService = "http://169.254.170.2"
	instanceService  = "http://169.254.169.254"
)

// A chain chooses among the SDK's providers of credentials in the SDK's order, by a given
// environment.
type chain struct {
	vars    environ.Vars
	config  aws.Config
	profile *config.SharedConfig
}

// first returns the provider to use. A profile that an address names wins over variables.
func (c chain) first(prefersProfile bool) aws.CredentialsProvider {
	keys := c.keys()
	tokenFile := c.vars.Get("AWS_WEB_IDENTITY_TOKEN_FILE")
	switch {
	case prefersProfile:
	case keys.Value.HasKeys():
		return keys
	case tokenFile != "":
		return c.webIdentity(tokenFile, c.vars.Get("AWS_ROLE_ARN"), c.vars.Get("AWS_ROLE_SESSION_NAME"))
	}
	return c.ofProfile(c.profile)
}

func (c chain) keys() credentials.StaticCredentialsProvider {
	return credentials.NewStaticCredentialsProvider(cmp.Or(c.vars.Get("AWS_ACCESS_KEY_ID"), c.vars.Get("AWS_ACCESS_KEY")),
		cmp.Or(c.vars.Get("AWS_SECRET_ACCESS_KEY"), c.vars.Get("AWS_SECRET_KEY")), c.vars.Get("AWS_SESSION_TOKEN"))
}

func (c chain) ofProfile(p *config.SharedConfig) aws.CredentialsProvider {
	var base aws.CredentialsProvider
	switch {
	case p.Source != nil:
		base = c.ofProfile(p.Source)
	case p.Credentials.HasKeys():
		base = credentials.StaticCredentialsProvider{Value: p.Credentials}
	case p.CredentialSource == "Environment":
		base = c.keys()
	case p.WebIdentityTokenFile != "":
		return c.webIdentity(p.WebIdentityTokenFile, p.RoleARN, p.RoleSessionName)
	case p.SSOAccountID != "" || p.LoginSession != "":
		return failing("a profile that signs on in a browser works only with the process's own environment")
	case p.CredentialProcess != "":
		base = c.process(p.CredentialProcess)
	case p.CredentialSource != "Ec2InstanceMetadata" && c.containerURL() != "":
		base = c.container()
	default:
		base = c.instance()
	}
	if p.RoleARN == "" {
		return base
	}
	return stscreds.NewAssumeRoleProvider(c.sts(base), p.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID = p.RoleSessionName, optional(p.ExternalID)
	})
}

func (c chain) sts(base aws.CredentialsProvider) *sts.Client {
	return sts.NewFromConfig(c.config, func(o *sts.Options) {
		o.Credentials, o.BaseEndpoint = base, c.endpoint(context.Background(), "STS")
	})
}

func (c chain) webIdentity(tokenFile, role, session string) aws.CredentialsProvider {
	return stscreds.NewWebIdentityRoleProvider(c.sts(nil), role, stscreds.IdentityTokenFile(tokenFile),
		func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = session })
}

func (c chain) process(command string) aws.CredentialsProvider {
	return processcreds.NewProviderCommand(processcreds.NewCommandBuilderFunc(func(ctx context.Context) (*exec.Cmd, error) {
		cmd, err := processcreds.DefaultNewCommandBuilder{Args: []string{command}}.NewCommand(ctx)
		if err == nil {
			cmd.Env = c.vars.All()
		}
		return cmd, err
	}))
}

func (c chain) containerURL() string {
	if path := c.vars.Get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		return containerService + path
	}
	return c.vars.Get("AWS_CONTAINER_CREDENTIALS_FULL_URI")
}

func (c chain) container() aws.CredentialsProvider {
	u, err := url.Parse(c.containerURL())
	if err != nil || u.Scheme != "https" && !isOnThisMachine(u.Hostname()) {
		return failing("the container's credentials must come over HTTPS, or from this machine")
	}
	return endpointcreds.New(u.String(), func(o *endpointcreds.Options) {
		o.AuthorizationToken = c.vars.Get("AWS_CONTAINER_AUTHORIZATION_TOKEN")
		if file := c.vars.Get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
			o.AuthorizationTokenProvider = endpointcreds.TokenProviderFunc(func() (string, error) {
				token, err := os.ReadFile(file) //nolint:gosec // The user names it.
				return string(token), err
			})
		}
	})
}

// isOnThisMachine also takes the addresses of the agents of ECS and EKS.
func isOnThisMachine(host string) bool {
	ip, _ := netip.ParseAddr(host) // A name gives the zero address, which is not loopback.
	return ip.IsLoopback() || host == "localhost" || host == "169.254.170.2" || host == "169.254.170.23" || host == "fd00:ec2::23"
}

func (c chain) instance() aws.CredentialsProvider {
	options := imds.Options{
		Endpoint:          cmp.Or(c.vars.Get("AWS_METADATA_URL"), c.vars.Get("AWS_EC2_METADATA_SERVICE_ENDPOINT"), c.profile.EC2IMDSEndpoint, instanceService),
		ClientEnableState: imds.ClientEnabled,
	}
	if strings.EqualFold(c.vars.Get("AWS_EC2_METADATA_DISABLED"), "true") {
		options.ClientEnableState = imds.ClientDisabled
	}
	return ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = imds.New(options) })
}

func failing(reason string) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, errors.New(reason) })
}
