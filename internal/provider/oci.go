package provider

import (
	"context"
	"io"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/hidden"
)

// ociSource asks an oci_mirror, through the client's getter for OCI.
func (f *Fetcher) ociSource(request Request, template string) source {
	repository, err := repositoryOf(template, request.Release)
	open := func(ctx context.Context, _ int64) (io.ReadCloser, bool, error) {
		openZip, found := hidden.Get[cliconfig.OpenOCIProvider](f.session.Getters["oci"])
		switch {
		case err != nil:
			return nil, false, err
		case !found:
			return nil, false, getter.WithHint(getter.Errorf(getter.ErrInvalid, "there is no getter for OCI"), "register one in Options.Getters")
		}
		tag := strings.ReplaceAll(request.Version, "+", "_") // A tag cannot have a plus.
		body, err := openZip(ctx, f.session.Env, repository, tag, request.Platform.OS, request.Platform.Arch)
		return body, false, err
	}
	name := strings.TrimSpace(string(cliconfig.OCIMirror) + " " + repository)
	return source{name: name, supplier: modfetch.FromMirror, isOrigin: true, open: open}
}

// repositoryOf fills in a repository_template.
func repositoryOf(template string, release Release) (string, error) {
	parsed, problems := hclsyntax.ParseTemplate([]byte(template), "", hcl.InitialPos)
	if !problems.HasErrors() {
		value, problems := parsed.Value(&hcl.EvalContext{Variables: map[string]cty.Value{
			"hostname":  cty.StringVal(cliconfig.CanonicalHost(release.Host)),
			"namespace": cty.StringVal(release.Namespace),
			"type":      cty.StringVal(release.Type),
		}})
		if !problems.HasErrors() && value.Type() == cty.String && !value.IsNull() && !strings.ContainsAny(value.AsString(), "@?#") {
			return value.AsString(), nil
		}
	}
	return "", getter.Errorf(getter.ErrInvalid, "its repository_template must give HOST/REPOSITORY from ${hostname}, ${namespace} and ${type}")
}
