package s3client

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// loginThrough has the SDK assume roles and sign on through web. Its loader cannot simply be
// given web: it would refuse AWS_CA_BUNDLE, and use web for the metadata service too.
func loginThrough(web aws.HTTPClient) []func(*config.LoadOptions) error {
	forSTS := func(o *sts.Options) { o.HTTPClient = web }
	return []func(*config.LoadOptions) error{
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), forSTS)
			}
		}),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), forSTS)
			}
		}),
		config.WithSSOProviderOptions(func(o *ssocreds.Options) {
			if client, ok := o.Client.(*sso.Client); ok {
				o.Client = sso.New(client.Options(), func(o *sso.Options) { o.HTTPClient = web })
			}
		}),
		config.WithSSOTokenProviderOptions(func(o *ssocreds.SSOTokenProviderOptions) {
			if client, ok := o.Client.(*ssooidc.Client); ok {
				o.Client = ssooidc.New(client.Options(), func(o *ssooidc.Options) { o.HTTPClient = web })
			}
		}),
	}
}
