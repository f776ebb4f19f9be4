// Package cliconfig reads the CLI configuration of Terraform and OpenTofu: the
// files that each tool would read, with the same one winning.
//
// Like the tools, it carries on without a file that it cannot read or parse. No
// error quotes a file's content or a helper's output, which may hold a token.
package cliconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	// The CLI configuration is HCL 1, which allows forms that HCL 2 refuses.
	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/parser"
	svchost "github.com/hashicorp/terraform-svchost"

	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/fault"
)

// A Config is what the files say about the sources of modules and providers.
type Config struct {
	// ModuleServices has, by [CanonicalHost], the "modules.v1" service of each
	// host block, or "" if the block has none.
	ModuleServices map[string]string
	// ProviderServices is the same for "providers.v1".
	ProviderServices map[string]string
	// Installation is nil if no file has a provider_installation block.
	Installation *Installation
	// PluginCacheDir is the plugin_cache_dir setting.
	PluginCacheDir string
	// Tokens has, by [CanonicalHost], the token of each credentials block, or ""
	// if the block has none.
	Tokens map[string]string
	// Helper is nil unless a credentials helper is both named and installed.
	Helper *Helper
	// OCI is empty for Terraform, which has no such sources.
	OCI OCI
	// Problems has an error for each file that was left out.
	Problems []error

	tool Tool
	vars environ.Vars
}

// Load reads the user's files for tool.
func Load(vars environ.Vars, tool Tool) *Config {
	// A file that the environment names takes the place of all others.
	named := cmp.Or(vars.Get("TF_CLI_CONFIG_FILE"), vars.Get("TERRAFORM_CONFIG"))
	if named != "" {
		return LoadFiles(vars, tool, []string{named})
	}
	return LoadFiles(vars, tool, slices.DeleteFunc(findUserPaths(vars).configFiles(tool), isAbsent))
}

func isAbsent(name string) bool {
	_, err := os.Stat(name)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// LoadFiles reads the given files. A later one wins.
func LoadFiles(vars environ.Vars, tool Tool, files []string) *Config {
	config := &Config{
		ModuleServices:   map[string]string{},
		ProviderServices: map[string]string{},
		Tokens:           map[string]string{},
		OCI:              OCI{Logins: map[string]*OCILogin{}},
		tool:             tool,
		vars:             vars,
	}
	for _, name := range files {
		if err := config.add(name); err != nil {
			config.Problems = append(config.Problems, err)
		}
	}
	return config
}

func (c *Config) add(name string) error {
	data, err := os.ReadFile(name)
	if err != nil {
		return fmt.Errorf("the CLI configuration cannot be read: %w", err)
	}
	// Services and credentials may hold values of any type beside ours.
	var file struct {
		Hosts map[string]*struct {
			Services map[string]any `hcl:"services"`
		} `hcl:"host"`
		Credentials map[string]map[string]any `hcl:"credentials"`
		Helpers     map[string]*struct {
			Args []string `hcl:"args"`
		} `hcl:"credentials_helper"`
		PluginCacheDir string `hcl:"plugin_cache_dir"`
	}
	parsed, err := hcl.ParseBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err == nil {
		err = hcl.DecodeObject(&file, parsed)
	}
	if err != nil {
		return syntaxError(name, err)
	}
	for host, block := range file.Hosts {
		c.ModuleServices[CanonicalHost(host)], _ = block.Services["modules.v1"].(string)
		c.ProviderServices[CanonicalHost(host)], _ = block.Services["providers.v1"].(string)
	}
	for host, block := range file.Credentials {
		c.Tokens[CanonicalHost(host)], _ = block["token"].(string)
	}
	// The tools complain about a second helper, and then take one at random.
	for _, helper := range slices.Sorted(maps.Keys(file.Helpers)) {
		c.Helper = findHelper(c.vars, findUserPaths(c.vars).pluginDirs(c.tool), helper, file.Helpers[helper].Args)
	}
	installation, err := readInstallation(name, parsed)
	if err != nil {
		return err
	}
	// Of these two the tools take the first.
	c.Installation = cmp.Or(c.Installation, installation)
	c.PluginCacheDir = cmp.Or(c.PluginCacheDir, file.PluginCacheDir)
	if c.tool == Terraform {
		return nil
	}
	return c.OCI.add(name, parsed)
}

// syntaxError leaves out the parser's own message, which may quote a token.
func syntaxError(name string, cause error) error {
	if at, ok := errors.AsType[*parser.PosError](cause); ok {
		name = fmt.Sprintf("%s:%d", name, at.Pos.Line)
	}
	return fault.Errorf(fault.ErrInvalid,
		"the CLI configuration %s is not valid HCL or JSON in UTF-8 (`terraform version` or `tofu version` shows the details)", name)
}

// CanonicalHost makes the spellings of one host equal: lower case, Punycode, and no
// default port. Unlike the tools, it also takes Punycode and IPv6 addresses.
func CanonicalHost(host string) string {
	canonical, err := svchost.ForComparison(host)
	if err != nil {
		return strings.TrimSuffix(strings.ToLower(host), ":443")
	}
	return canonical.String()
}
