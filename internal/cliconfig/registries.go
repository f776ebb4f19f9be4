package cliconfig

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/modfetch/modfetch/getter"
)

// Registries asks hosts about providers, with the host blocks and tokens of a tool's
// configuration. The registry getter holds one, which package hidden gives out.
type Registries interface {
	// Config returns the configuration that is obeyed.
	Config(env getter.Env, tool Tool) (*Config, error)
	// AskRegistry gets a path below the "providers.v1" service of a host.
	AskRegistry(ctx context.Context, env getter.Env, client *http.Client, tool Tool, host, path string) (Answer, error)
	// AskMirror gets a path below a network mirror, with the token for the mirror's host.
	AskMirror(ctx context.Context, env getter.Env, client *http.Client, tool Tool, mirror *url.URL, path string) (Answer, error)
}

// OpenOCIProvider reads the zip file of a provider in an oci_mirror, from HOST/REPOSITORY. The
// OCI getter holds one, which package hidden gives out.
type OpenOCIProvider func(ctx context.Context, env getter.Env, repository, tag, system, arch string) (io.ReadCloser, error)

// An Answer is a successful one, and the URL that gave it after any redirects.
type Answer struct {
	URL  *url.URL
	Body []byte
}
