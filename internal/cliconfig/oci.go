package cliconfig

import (
	"maps"
	"path/filepath"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
)

// OCI is what OpenTofu's configuration says about logins to OCI registries.
type OCI struct {
	// Logins has the oci_credentials blocks, by HOST or HOST/PATH.
	Logins map[string]*OCILogin
	// DefaultHelper is the Docker credential helper for all other registries.
	DefaultHelper string
	// DockerFiles, unless nil, are read in place of Docker's and Podman's usual files.
	DockerFiles []string
}

// An OCILogin is an oci_credentials block. It sets one kind of credentials.
type OCILogin struct {
	Username     string `hcl:"username"`
	Password     string `hcl:"password"`
	AccessToken  string `hcl:"access_token"`
	RefreshToken string `hcl:"refresh_token"`
	Helper       string `hcl:"docker_credentials_helper"`
}

// add takes the blocks of the file of that name.
func (o *OCI) add(name string, parsed *ast.File) error {
	var file struct {
		Logins   map[string]*OCILogin `hcl:"oci_credentials"`
		Defaults *struct {
			Discover *bool     `hcl:"discover_ambient_credentials"`
			Files    *[]string `hcl:"docker_style_config_files"`
			Helper   string    `hcl:"docker_credentials_helper"`
		} `hcl:"oci_default_credentials"`
	}
	if err := hcl.DecodeObject(&file, parsed); err != nil {
		return syntaxError(name, err)
	}
	maps.Copy(o.Logins, file.Logins)
	defaults := file.Defaults
	if defaults == nil {
		return nil
	}
	o.DefaultHelper = defaults.Helper
	switch {
	case defaults.Discover != nil && !*defaults.Discover:
		o.DockerFiles = []string{}
	case defaults.Files != nil:
		o.DockerFiles = []string{}
		for _, path := range *defaults.Files {
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(name), path)
			}
			o.DockerFiles = append(o.DockerFiles, path)
		}
	}
	return nil
}
