package registry_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

// serveNothing starts a registry that is found by discovery, and has no module.
func serveNothing(t *testing.T) *testserver.Server {
	t.Helper()
	ca := testserver.NewCA(t)
	t.Setenv("SSL_CERT_FILE", ca.File)
	return testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/.well-known/terraform.json" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"modules.v1": "/v1/modules/"}`)
	}), testserver.Options{CA: ca})
}

// lastToken returns the token of the last request, and forgets all requests.
func lastToken(t *testing.T, server *testserver.Server) string {
	t.Helper()
	requests := server.Requests()
	if len(requests) == 0 || !strings.HasSuffix(requests[len(requests)-1].URI, "/versions") {
		t.Fatalf("the versions were not asked for: %v", requests)
	}
	server.Reset()
	return strings.TrimSpace(strings.TrimPrefix(requests[len(requests)-1].Header.Get("Authorization"), "Bearer"))
}

func TestEachToolsTokenIsThatOfTheRealTool(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these are the file names of other systems")
	}
	testserver.Require(t, "terraform", "tofu")
	server := serveNothing(t)
	block := func(token string) string { return fmt.Sprintf("credentials %q { token = %q }\n", server.Host, token) }
	stored := fmt.Sprintf(`{"credentials": {%q: {"token": "stored"}}}`, server.Host)
	prints := func(token string) string {
		return testserver.Exec("#!/bin/sh\necho '{\"token\": \"" + token + "\"}'\n")
	}
	const useHelper = "credentials_helper \"vault\" {}\n"
	const helper = "/plugins/terraform-credentials-vault"
	variable := "TF_TOKEN_" + strings.ReplaceAll(server.Host, ".", "_")
	for name, c := range map[string]struct {
		files testserver.Files
		env   map[string]string
		// want is Terraform's token, a slash, and OpenTofu's.
		want string
	}{
		"both main files":      {files: testserver.Files{".terraformrc": block("a"), ".tofurc": block("b")}, want: "a/b"},
		"tofurc hides":         {files: testserver.Files{".terraformrc": block("a"), ".tofurc": ""}, want: "a/"},
		"terraformrc over XDG": {files: testserver.Files{".terraformrc": "", "xdg/opentofu/tofurc": block("x")}, want: "/"},
		"XDG file":             {files: testserver.Files{"xdg/opentofu/tofurc": block("x")}, want: "/x"},
		"XDG directory":        {files: testserver.Files{"xdg/opentofu/credentials.tfrc.json": stored, ".tofurc": block("b")}, want: "/stored"},
		"hidden XDG directory": {files: testserver.Files{"xdg/opentofu/credentials.tfrc.json": stored, ".terraform.d/other": ""}, want: "/"},
		"later file wins":      {files: testserver.Files{".terraformrc": block("a"), ".terraform.d/credentials.tfrc.json": stored, ".terraform.d/z.tfrc": block("z")}, want: "z/z"},
		"broken file":          {files: testserver.Files{".terraformrc": block("a"), ".terraform.d/z.tfrc": block("z") + "unclosed {"}, want: "a/a"},
		"unreadable file":      {files: testserver.Files{".terraformrc/file": "", ".terraform.d/credentials.tfrc.json": stored}, want: "stored/stored"},
		"named file": {
			files: testserver.Files{"one": block("one"), "two": block("two"), ".terraform.d/credentials.tfrc.json": stored},
			env:   map[string]string{"TF_CLI_CONFIG_FILE": "$HOME/one", "TERRAFORM_CONFIG": "$HOME/two"}, want: "one/one",
		},
		"absent named file": {files: testserver.Files{".terraformrc": block("a")}, env: map[string]string{"TF_CLI_CONFIG_FILE": "$HOME/absent"}, want: "/"},
		"variable":          {files: testserver.Files{".terraformrc": block("a")}, env: map[string]string{variable: "v"}, want: "v/v"},
		"empty variable":    {files: testserver.Files{".terraformrc": block("a")}, env: map[string]string{variable: ""}, want: "/"},
		"Terragrunt's":      {env: map[string]string{"TG_TF_REGISTRY_TOKEN": "tg"}, want: "/"},
		"XDG helper":        {files: testserver.Files{".terraformrc": useHelper, "data/opentofu" + helper: prints("h")}, want: "/h"},
		"block over helper": {files: testserver.Files{".terraformrc": useHelper + block(""), ".terraform.d" + helper: prints("h")}, want: "/"},
		"failing helper":    {files: testserver.Files{".terraformrc": useHelper, ".terraform.d" + helper: testserver.Exec("#!/bin/sh\nexit 1\n")}, want: "/"},
		"silent helper":     {files: testserver.Files{".terraformrc": useHelper, ".terraform.d" + helper: testserver.Exec("#!/bin/sh\n")}, want: "/"},
		"newest helper": {files: testserver.Files{
			".terraformrc": useHelper, ".terraform.d" + helper: prints("0"), ".terraform.d" + helper + "_v1.9.0": prints("9"),
			".terraform.d" + helper + "_v1.10.0_x4": prints("10"), "data/opentofu" + helper + "_v2.0.0": prints("2"),
		}, want: "10/2"},
	} {
		t.Run(name, func(t *testing.T) {
			home := c.files.Write(t, isolate(t))
			t.Setenv("XDG_DATA_HOME", home+"/data")
			for name, value := range c.env {
				t.Setenv(name, os.ExpandEnv(value))
			}
			root := testserver.Files{"main.tf": fmt.Sprintf(`module "m" { source = "%s/%s" }`, server.Host, module)}.Write(t, t.TempDir())
			g := registry.New(registry.Options{})
			var theirs, ours []string
			for _, tool := range []string{"terraform", "tofu"} {
				cmd := exec.CommandContext(t.Context(), tool, "get")
				cmd.Dir, cmd.Env = root, append(os.Environ(), "CHECKPOINT_DISABLE=1")
				_ = cmd.Run() // It fails, since there is no such module.
				theirs = append(theirs, lastToken(t, server))
				resolveAll(t, g, &getter.Query{Source: parse(t, server.Host+"/"+module, ""), Tool: tool})
				ours = append(ours, lastToken(t, server))
			}
			if strings.Join(theirs, "/") != c.want || strings.Join(ours, "/") != c.want {
				t.Errorf("the tools sent %q and we sent %q; want %s", theirs, ours, c.want)
			}
		})
	}
}

func TestOneBatchServesBothTools(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these are the file names of other systems")
	}
	first, second := testregistry.New(t, testregistry.Options{}), testregistry.New(t, testregistry.Options{})
	first.Add(module, "1.0.0", "/a.zip")
	second.Add(module, "2.0.0", "/a.zip")
	testserver.Files{".terraformrc": first.CLIConfig(), ".tofurc": second.CLIConfig()}.Write(t, isolate(t))
	src := parse(t, testregistry.Host+"/"+module, "")
	terraform, tofu := &getter.Query{Source: src, Tool: "terraform"}, &getter.Query{Source: src, Tool: "tofu"}
	resolveAll(t, registry.New(registry.Options{}), terraform, tofu)
	if terraform.Version != "1.0.0" || tofu.Version != "2.0.0" {
		t.Errorf("Terraform got %q, %v; OpenTofu got %q, %v", terraform.Version, terraform.Err, tofu.Version, tofu.Err)
	}
}

func TestConfigurationProblemsAreWarnings(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these are the file names of other systems")
	}
	const useHelper, helper = `credentials_helper "vault" {}`, ".terraform.d/plugins/terraform-credentials-vault"
	for saying, files := range map[string]testserver.Files{
		"exit status 1":        {".terraformrc": useHelper, helper: testserver.Exec("#!/bin/sh\necho s3cret; echo s3cret >&2; exit 1\n")},
		"did not print a JSON": {".terraformrc": useHelper, helper: testserver.Exec("#!/bin/sh\n")},
		".terraformrc:1":       {".terraformrc": `credentials "a.test" { token = s3cret }`},
		"cannot be read":       {".terraformrc/file": ""},
	} {
		t.Run(saying, func(t *testing.T) {
			public, private := testregistry.New(t, testregistry.Options{}), testregistry.New(t, testregistry.Options{Token: "t"})
			files[".terraform.d/hosts.tfrc"] = hostBlock("public.example.test", public.URL) + hostBlock("private.example.test", private.URL)
			files.Write(t, isolate(t))
			g := registry.New(registry.Options{})
			var warnings []string
			for _, name := range []string{"a/a/a", "b/b/b"} {
				public.Add(name, "1.0.0", "/a.zip")
				query := &getter.Query{Source: parse(t, "public.example.test/"+name, "")}
				if resolveAll(t, g, query); query.Err != nil {
					t.Fatal(query.Err)
				}
				warnings = append(warnings, query.Warnings...)
			}
			if len(warnings) != 1 || !strings.Contains(warnings[0], saying) || strings.Contains(warnings[0], "s3cret") {
				t.Errorf("got the warnings %q", warnings)
			}
			refused := &getter.Query{Source: parse(t, "private.example.test/"+module, "")}
			resolveAll(t, g, refused)
			wantError(t, refused.Err, getter.ErrAuth, saying)
		})
	}
}

func TestTerragruntsVariables(t *testing.T) {
	server, other := serveNothing(t), testregistry.New(t, testregistry.Options{})
	isolate(t)
	t.Setenv("TG_TF_REGISTRY_TOKEN", "terragrunt")
	t.Setenv("TG_TF_DEFAULT_REGISTRY_HOST", server.Host)
	options := registry.Options{DefaultHost: strings.TrimPrefix(other.URL, "http://")}
	ask := func(address string) {
		src, err := source.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		resolveAll(t, registry.New(options), &getter.Query{Source: src})
	}
	for address, want := range map[string]string{
		"tfr://" + server.Host + "/" + module: "terragrunt", "tfr:///" + module: "terragrunt", server.Host + "/" + module: "",
	} {
		if ask(address); lastToken(t, server) != want {
			t.Errorf("%s did not get the token %q", address, want)
		}
	}
	if ask(module); len(server.Requests()) > 0 {
		t.Error("an address without tfr:// went to Terragrunt's default host")
	}
	t.Setenv("TF_TOKEN_"+server.Host, "own")
	if ask("tfr:///" + module); lastToken(t, server) != "own" {
		t.Error("Terragrunt's token won over the host's own")
	}
}
