package server

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"
	"golang.org/x/net/idna"

	"github.com/modfetch/modfetch/internal/mirrorformat"
)

// The names of the files that lead the tools to a server.
const (
	CLIConfigName = "cli.tfrc"
	GitConfigName = "gitconfig"
)

const configHeading = "# Written by modfetch serve.\n"

// urlOf returns the public address of a path, which is already escaped.
func (s *Server) urlOf(path string) string {
	return strings.TrimSuffix(s.options.URL.String(), "/") + path
}

// cliConfig returns a CLI configuration for Terraform and OpenTofu.
func (s *Server) cliConfig(contents *Contents, token string) string {
	var text strings.Builder
	text.WriteString(configHeading)
	// The tools choose a token by the host that they were asked for, wherever it leads.
	var tokenHosts []string
	for _, host := range contents.hosts {
		label, ok := hostLabel(host)
		if !ok {
			continue // No tool could ask for it.
		}
		tokenHosts = append(tokenHosts, label)
		fmt.Fprintf(&text, "\nhost %s {\n  services = {\n    %q = %s\n  }\n}\n",
			hclString(label), modulesService, hclString(s.urlOf("/modules/"+url.PathEscape(host)+"/")))
	}
	const installation = "\nprovider_installation {\n  %s {\n    %s = %s\n  }\n}\n"
	if s.options.URL.Scheme == "https" {
		fmt.Fprintf(&text, installation, "network_mirror", "url", hclString(s.urlOf("/providers/")))
		if label, ok := hostLabel(s.options.URL.Host); ok && !slices.Contains(tokenHosts, label) {
			tokenHosts = append(tokenHosts, label)
		}
	} else if dir := s.providerDir(); dir != "" {
		text.WriteString("\n# The tools take providers from a server only over HTTPS. This works where the mirror has this path.")
		fmt.Fprintf(&text, installation, "filesystem_mirror", "path", hclString(dir))
	}
	for _, label := range tokenHosts {
		if token != "" {
			fmt.Fprintf(&text, "\ncredentials %s {\n  token = %s\n}\n", hclString(label), hclString(token))
		}
	}
	return text.String()
}

// providerDir returns the directory that holds the mirror's providers, or "".
func (s *Server) providerDir() string {
	dir := filepath.Join(s.store.dir, mirrorformat.ProviderDir)
	if info, err := os.Stat(dir); s.store.bucket != nil || err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

// hostLabel spells a host as a CLI configuration must. One that the tools do not take
// would spoil the whole file.
func hostLabel(host string) (label string, ok bool) {
	unicode, err := idna.ToUnicode(host)
	if err != nil {
		return "", false
	}
	name, err := svchost.ForComparison(unicode)
	if err != nil {
		return "", false
	}
	return name.ForDisplay(), true
}

// hclString quotes text for HCL 1, in which "${" would begin an interpolation.
func hclString(text string) string {
	return strings.ReplaceAll(strconv.Quote(text), "$", `\u0024`)
}

// gitConfig returns a configuration for git.
func (s *Server) gitConfig(contents *Contents, token string) string {
	var text strings.Builder
	text.WriteString(configHeading)
	for _, rewrite := range contents.rewrites {
		fmt.Fprintf(&text, "\n[url %s]\n", gitString(s.urlOf(gitPath+rewrite.Path)))
		for _, prefix := range rewrite.Prefixes {
			fmt.Fprintf(&text, "\tinsteadOf = %s\n", gitString(prefix))
		}
	}
	if token != "" {
		fmt.Fprintf(&text, "\n[http %s]\n\textraHeader = %s\n", gitString(s.urlOf(gitPath)), gitString("Authorization: Bearer "+token))
	}
	return text.String()
}

// gitString quotes text that has no line break.
func gitString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
