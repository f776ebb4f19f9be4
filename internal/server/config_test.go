package server

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/hcl"

	"github.com/modfetch/modfetch/internal/gitmirror"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

func (s *site) writeConfig(dir string) (cliConfig string) {
	s.t.Helper()
	contents, err := s.server.Contents(s.t.Context())
	s.must(err)
	s.must(s.server.WriteConfig(dir, contents))
	return testserver.ReadFiles(s.t, dir)[CLIConfigName]
}

func TestConfigQuotesWhatItHoldsAndKeepsTheTokenPrivate(t *testing.T) {
	testserver.Require(t, "git")
	s := newSite(t)
	const token = `a"b\c${d;#e`
	s.seed(lock.Entry{Source: "git::https://example.com/infra.git?ref=v1", Pin: "0123456789012345678901234567890123456789"}, files{"a": ""})
	s.seed(lock.Entry{Source: "xn--bcher-kva.example.com:8443/acme/label/null", Version: "1.0.0"}, files{"a": ""})
	public, err := ParseURL(`https://mirror.example.com/a "b"//${c}/`)
	s.must(err)
	const base = "https://mirror.example.com/a%20%22b%22/$%7Bc%7D"
	dir := files{CLIConfigName: "readable by all", GitConfigName: ""}.Write(t, t.TempDir())

	var config struct {
		Host        map[string]struct{ Services map[string]string }
		Credentials map[string]struct{ Token string }
	}
	text := s.start(Options{URL: public, Token: token}).writeConfig(dir)
	s.must(hcl.Decode(&config, text))
	for _, host := range []string{"registry.example.com", "bücher.example.com:8443", "mirror.example.com"} {
		if config.Credentials[host].Token != token {
			t.Errorf("%s lacks the token in:\n%s", host, text)
		}
	}
	if got := config.Host["registry.example.com"].Services[modulesService]; got != base+"/modules/registry.example.com/" {
		t.Errorf("the registry is at %s", got)
	}

	git := func(args ...string) string {
		return testserver.Git(t, dir, append([]string{"-c", "include.path=" + filepath.Join(dir, GitConfigName)}, args...)...)
	}
	rewritten := git("ls-remote", "--get-url", "git@example.com:infra.git")
	if rewritten != base+"/git/example.com/infra.git" {
		t.Errorf("git is sent to %s", rewritten)
	}
	if got := git("config", "--get-urlmatch", "http.extraHeader", rewritten); got != "Authorization: Bearer "+token {
		t.Errorf("git sends %q", got)
	}
	for _, name := range []string{CLIConfigName, GitConfigName} {
		info, err := os.Stat(filepath.Join(dir, name))
		s.must(err)
		if info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}

func TestWithoutHTTPSProvidersComeFromTheDirectory(t *testing.T) {
	s := newSite(t).start(Options{})
	dir := t.TempDir()
	if text := s.writeConfig(dir); strings.Contains(text, "provider_installation") || strings.Contains(text, "credentials") {
		t.Errorf("without providers or a token:\n%s", text)
	}
	nullProvider.Write(t, s.dir)
	if text := s.writeConfig(dir); !strings.Contains(text, "filesystem_mirror {\n    path = "+hclString(filepath.Join(s.dir, "providers"))) {
		t.Errorf("with providers:\n%s", text)
	}
}

func TestProvidersAreListedAndNeedHTTPS(t *testing.T) {
	s := newSite(t)
	zip := func(version, platform string) mirrorformat.ProviderZip {
		return mirrorformat.ProviderZip{Address: "example.com/acme/null", Version: version, Platform: platform}
	}
	zips := []mirrorformat.ProviderZip{zip("2.0.0", "linux_amd64"), zip("1.0.0", "linux_amd64"), zip("1.0.0", "darwin_arm64")}
	s.must(mirrorformat.AddToCatalog(t.Context(), mirrorformat.Directory(s.dir), zips))
	for address, warns := range map[string]bool{"http://localhost": false, "http://example.com": true, "https://example.com": false} {
		public, err := ParseURL(address)
		s.must(err)
		page := s.start(Options{URL: public}).want(200, "/", "<div>1.0.0 darwin_arm64 linux_amd64</div><div>2.0.0 linux_amd64</div>")
		if strings.Contains(page.body, "Warning: Terraform and OpenTofu take providers") != warns {
			t.Errorf("at %s, the page is:\n%s", address, page.body)
		}
	}

	// Damage to one list costs nothing else.
	files{mirrorformat.CatalogName: "{", gitmirror.IndexName: "{"}.Write(t, s.dir)
	s.start(Options{}).want(200, "/", "list of providers cannot be read")
	s.want(200, "/", "list of git commits cannot be read")
	s.want(200, labelPath+"/versions", "1.0.0")
}

func TestParseURLRefusesWhatCannotBeABase(t *testing.T) {
	for _, text := range []string{"", "example.com", "ftp://example.com", "https://", "https://u:hunter2@example.com", "https://example.com/?hunter2", "https://example.com/#", "https://example.com/\n"} {
		if u, err := ParseURL(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, %v", text, u, err)
		}
	}
}
