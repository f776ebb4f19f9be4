package terraform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/initargs"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// defaultBackendHost is HCP Terraform's.
const defaultBackendHost = "app.terraform.io"

// isGenericHost reports whether a registry's host is no real one, but stands for
// that of the root's backend. OpenTofu's remote backend has a name of its own.
func isGenericHost(host string) bool { return host == "localterraform.com" || host == "localtofu.com" }

// replaceGenericHost has c's package fetched from the backend's host, if its
// address stands for that. Its record keeps the generic name, as in the tools.
func (w *rootWalk) replaceGenericHost(c *moduleCall) error {
	generic, module, _ := strings.Cut(c.address.Recorded, "/")
	if c.address.Kind != address.Registry || !isGenericHost(generic) {
		return nil
	}
	host, err := w.backendHost()
	if err != nil {
		return fmt.Errorf("%s stands for the backend's host: %w", generic, err)
	}
	// Without such a backend, a host block of the CLI configuration may define it.
	if host != "" {
		c.address.Fetch = "registry::" + host + "/" + module
	}
	return nil
}

// findBackendHost returns the host of the root's cloud block or remote backend,
// or "" if it has neither.
func (r *root) findBackendHost(module *tfconfig.Module) (string, error) {
	backend, err := module.Backend()
	if err != nil || backend == nil {
		return "", tfconfig.Within(r.top.dir, err)
	}
	if backend.Type != "cloud" && backend.Type != "remote" {
		return "", nil
	}
	var written string
	if backend.Hostname != nil {
		if written, err = r.top.scope.String(backend.Hostname); err != nil {
			return "", err
		}
	}
	host := cmp.Or(written, os.Getenv("TF_CLOUD_HOSTNAME"), defaultBackendHost)
	if backend.Type == "remote" {
		given, err := r.hostFromInitArgs()
		if err != nil {
			return "", err
		}
		host = cmp.Or(given, written, r.hostFromLastInit(), defaultBackendHost)
	}
	parsed, err := url.Parse("//" + host)
	if err != nil || parsed.Host != host || isGenericHost(strings.ToLower(host)) {
		// The text is not shown, since a URL in its place may hold a password.
		err := getter.Errorf(getter.ErrInvalid, "%s: the hostname is not that of a server", tfconfig.Position("", backend.At))
		return "", hint.With(err, "write it as tfe.example.com, with no scheme or path")
	}
	return host, nil
}

// hostFromInitArgs returns the last hostname that a -backend-config sets. Each is
// NAME=VALUE, or else the name of a file.
func (r *root) hostFromInitArgs() (host string, err error) {
	flags, err := initargs.Find("backend-config")
	if err != nil {
		return "", err
	}
	for _, flag := range flags {
		name, value, isPair := strings.Cut(flag.Value, "=")
		if isPair || name == "" {
			if strings.TrimSpace(name) == "hostname" {
				host = value
			}
			continue
		}
		hostname, err := tfconfig.ReadHostname(r.top.dir, filepath.ToSlash(flag.Value))
		if err == nil && hostname != nil {
			host, err = r.top.scope.String(hostname)
		}
		if err != nil {
			return "", err
		}
	}
	return host, nil
}

// hostFromLastInit returns the hostname that init stored for a remote backend,
// which includes what it was given with -backend-config.
func (r *root) hostFromLastInit() string {
	var state struct {
		Backend struct {
			Type   string
			Config struct{ Hostname string }
		}
	}
	data, err := tfconfig.ReadAll(tfconfig.Dir{Root: r.dataDir}, "terraform.tfstate")
	if err != nil || json.Unmarshal(data, &state) != nil || state.Backend.Type != "remote" {
		return ""
	}
	return state.Backend.Config.Hostname
}
