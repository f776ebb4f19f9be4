package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

const module = "acme/net/aws"

func parse(t *testing.T, address, constraint string) source.Source {
	t.Helper()
	src, err := source.Parse("registry::" + address)
	if err != nil {
		t.Fatal(err)
	}
	return src.WithParam("version", constraint)
}

func resolveAll(t *testing.T, g *registry.Getter, queries ...*getter.Query) {
	t.Helper()
	env := getter.Env{Logger: hclog.NewNullLogger(), Progress: func(int64) {}, StallTimeout: time.Minute, Insecure: true}
	err := g.Resolve(t.Context(), env, queries)
	for _, query := range queries {
		if query.Err == nil {
			query.Err = err
		}
	}
}

func resolve(t *testing.T, options registry.Options, address, constraint string) *getter.Query {
	t.Helper()
	query := &getter.Query{Source: parse(t, address, constraint)}
	resolveAll(t, registry.New(options), query)
	return query
}

// start returns a registry that TF_CLI_CONFIG_FILE leads to, with one version.
func start(t *testing.T, options testregistry.Options) *testregistry.Registry {
	t.Helper()
	reg := testregistry.New(t, options)
	reg.Add(module, "1.0.0", "git::https://git.example.test/net.git//vpc?ref=v1.0.0")
	t.Setenv("TF_CLI_CONFIG_FILE", reg.ConfigFile(t))
	return reg
}

// isolate leaves no CLI configuration, and returns the new home directory.
func isolate(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, "xdg"))
	return home
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(fmt.Sprint(err, getter.Hints(err)), text) {
		t.Errorf("got %v with hints %q, want %v with %q", err, getter.Hints(err), kind, text)
	}
}

func TestBest(t *testing.T) {
	versions := []string{"0.9.0", "1.0.0", "1.2.0", "1.2.9", "1.10.0", "2.0.0-beta1", "2.0.0-beta2", "latest"}
	for constraint, want := range map[string]string{
		"": "1.10.0", "1.2.0": "1.2.0", "= 1.2": "1.2.0", "v1.2.0": "1.2.0", " 1.2.0 ": "1.2.0",
		"~> 1.2": "1.10.0", "~> 1.2.0": "1.2.9", "~> 0.9": "0.9.0", ">= 1.0, < 1.10, != 1.2.9": "1.2.0",
		"2.0.0-beta1": "2.0.0-beta1", "=2.0.0-beta2": "2.0.0-beta2", ">= 2.0.0-beta1": "", "!= 1.10.0": "1.2.9",
		"2.0.0-beta1, >= 1.0": "", "> 1.10.0": "", "^1.0": "",
	} {
		if got := registry.New(registry.Options{}).Best(parse(t, module, constraint), versions); got != want {
			t.Errorf("%q chose %q, want %q", constraint, got, want)
		}
	}
}

func TestOtherParametersAreRefused(t *testing.T) {
	reg := start(t, testregistry.Options{})
	for _, params := range []string{"?ref=v2", "?tag=2", "?checksum=md5:00"} {
		query := resolve(t, registry.Options{}, module+params, "1.0.0")
		wantError(t, query.Err, getter.ErrInvalid, "no parameter but version")
		if best := registry.New(registry.Options{}).Best(query.Source, []string{"1.0.0"}); best != "" || len(reg.Requests()) > 0 {
			t.Errorf("%s chose %q, after %v", params, best, reg.Requests())
		}
	}
}

func TestLocations(t *testing.T) {
	for _, json := range []bool{false, true} {
		reg := start(t, testregistry.Options{JSON: json})
		for location, want := range map[string]string{
			"git::https://git.example.test/net.git//vpc?ref=v1": "git::https://git.example.test/net.git//vpc?ref=v1",
			"/files/a.zip":            reg.URL + "/files/a.zip",
			"./a.tar.gz//sub":         reg.URL + "/v1/modules/acme/net/aws/1.0.0/a.tar.gz//sub",
			"../a?archive=zip":        reg.URL + "/v1/modules/acme/net/aws/a?archive=zip",
			"file:///etc":             "",
			"git::file:///srv/a.git":  "",
			"file::/etc":              "",
			"other/module/aws":        "",
			"":                        "",
			"git::https://h.test//..": "",
		} {
			reg.Add(module, "1.0.0", location)
			query := resolve(t, registry.Options{}, module, "")
			if want == "" {
				if query.Err == nil || !query.Redirect.IsZero() {
					t.Errorf("%q was followed to %v", location, query.Redirect)
				}
				continue
			}
			if src, _ := source.Parse(want); query.Err != nil || query.Redirect.String() != src.String() || query.Version != "1.0.0" {
				t.Errorf("%q gave %v %q %v, want %s", location, query.Redirect, query.Version, query.Err, want)
			}
		}
	}
}

func TestBatchAsksOnce(t *testing.T) {
	reg := start(t, testregistry.Options{})
	reg.Add(module, "2.0.0", "https://files.example.test/2.zip")
	var queries []*getter.Query
	for _, constraint := range []string{"~> 1.0", "1.0.0", "", "nonsense", "3.0.0"} {
		queries = append(queries, &getter.Query{Source: parse(t, module, constraint)})
	}
	resolveAll(t, registry.New(registry.Options{}), queries...)
	for i, want := range []string{"1.0.0", "1.0.0", "2.0.0"} {
		if queries[i].Version != want || queries[i].Err != nil {
			t.Errorf("query %d: %q, %v", i, queries[i].Version, queries[i].Err)
		}
	}
	wantError(t, queries[3].Err, getter.ErrInvalid, "not a version constraint")
	wantError(t, queries[4].Err, getter.ErrNotFound, "2.0.0, 1.0.0")
	if got := reg.Requests(); len(got) != 3 {
		t.Errorf("want one list and two locations, got %v", got)
	}
}

func TestGivenVersionIsKept(t *testing.T) {
	reg := start(t, testregistry.Options{})
	reg.Add(module, "1.5.0", "https://files.example.test/1.5.zip")
	kept := &getter.Query{Source: parse(t, module, "~> 1.0"), Version: "1.0.0"}
	gone := &getter.Query{Source: parse(t, module, "~> 1.1"), Version: "1.1.0"}
	odd := &getter.Query{Source: parse(t, module, ""), Version: "../../x"}
	resolveAll(t, registry.New(registry.Options{}), kept, gone, odd)
	if kept.Err != nil || kept.Redirect.Param("ref") != "v1.0.0" || len(reg.Requests()) != 3 {
		t.Errorf("got %v, %v after %v", kept.Redirect, kept.Err, reg.Requests())
	}
	wantError(t, gone.Err, getter.ErrNotFound, "no version 1.1.0")
	wantError(t, odd.Err, getter.ErrInvalid, "not a version")
}

func TestDiscovery(t *testing.T) {
	isolate(t)
	reg := testregistry.New(t, testregistry.Options{TLS: true, Token: "s3cret"})
	reg.Add(module, "1.0.0", "/a.zip")
	host := strings.TrimPrefix(reg.URL, "https://")
	g := registry.New(registry.Options{DefaultHost: host, Tokens: map[string]string{host: "s3cret"}})
	for _, address := range []string{module, host + "/" + module} {
		query := &getter.Query{Source: parse(t, address, "")}
		if resolveAll(t, g, query); query.Err != nil || query.Redirect.String() != reg.URL+"/a.zip" {
			t.Fatalf("%s: %v, %v", address, query.Redirect, query.Err)
		}
	}
	if got := reg.Requests(); len(got) != 5 || got[0].Path != "/.well-known/terraform.json" {
		t.Errorf("want one discovery for both, got %v", got)
	}
	wantError(t, resolve(t, registry.Options{}, host+"/"+module, "").Err, getter.ErrAuth, "login "+host)
}

func TestBadAnswers(t *testing.T) {
	isolate(t)
	plain := testregistry.New(t, testregistry.Options{})
	for name, c := range map[string]struct {
		discovery, versions string
		status              int
		kind                error
		text                string
	}{
		"no service":   {discovery: `{"providers.v1": "/p/"}`, kind: getter.ErrNotFound, text: "not a module registry"},
		"web page":     {discovery: "<html>", text: "not the JSON"},
		"local":        {discovery: `{"modules.v1": "file:///srv/"}`, kind: getter.ErrInvalid, text: "not an HTTP address"},
		"downgrade":    {discovery: `{"modules.v1": "` + plain.URL + `/"}`, kind: getter.ErrAuth, text: "expose its token"},
		"no module":    {status: http.StatusNotFound, kind: getter.ErrNotFound, text: "has no module acme/net/aws"},
		"refused":      {status: http.StatusForbidden, kind: getter.ErrAuth, text: "may have expired"},
		"busy":         {status: http.StatusTooManyRequests, text: "429"},
		"no versions":  {versions: `{"modules": []}`, kind: getter.ErrNotFound, text: "lists no version"},
		"only betas":   {versions: `{"modules": [{"versions": [{"version": "1.0.0-b"}]}]}`, kind: getter.ErrNotFound, text: "named exactly"},
		"endless list": {versions: strings.Repeat(" ", 33<<20), kind: getter.ErrLimit, text: "larger than"},
	} {
		t.Run(name, func(t *testing.T) {
			server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/.well-known/terraform.json" && c.discovery != "":
					fmt.Fprint(w, c.discovery)
				case r.URL.Path == "/.well-known/terraform.json":
					fmt.Fprint(w, `{"modules.v1": "/api", "login.v1": {"client": "x"}}`)
				case c.status != 0:
					w.WriteHeader(c.status)
				default:
					fmt.Fprint(w, c.versions)
				}
			}), testserver.Options{CA: testserver.NewCA(t)})
			err := resolve(t, registry.Options{Tokens: map[string]string{server.Host: "s3cret"}}, server.Host+"/"+module, "").Err
			wantError(t, err, c.kind, c.text)
			if _, transient := errors.AsType[*getter.TransientError](err); transient != (name == "busy") {
				t.Errorf("transient: %t", transient)
			}
		})
	}
	if got := plain.Requests(); len(got) > 0 {
		t.Errorf("the token went over plain HTTP: %v", got)
	}
}

func TestTokenDoesNotFollowRedirect(t *testing.T) {
	other := testregistry.New(t, testregistry.Options{})
	other.Add(module, "1.0.0", "https://files.example.test/a.zip")
	isolate(t)
	front := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.URL.Path, http.StatusFound)
	}), testserver.Options{})
	config := testserver.Files{"rc": hostBlock("front.example.test", front.URL)}.Write(t, t.TempDir())
	options := registry.Options{ConfigFiles: []string{filepath.Join(config, "rc")}, Tokens: map[string]string{"front.example.test": "s3cret"}}
	if err := resolve(t, options, "front.example.test/"+module, "").Err; err != nil {
		t.Fatal(err)
	}
	if got := front.Requests()[0].Header.Get("Authorization"); got != "Bearer s3cret" {
		t.Errorf("the registry got %q", got)
	}
	for _, request := range other.Requests() {
		if request.Authorization != "" {
			t.Errorf("the token reached %s", request.Path)
		}
	}
}

func hostBlock(host, url string) string {
	return fmt.Sprintf("host %q {\n  services = { \"modules.v1\" = \"%s/v1/modules/\" }\n}\n", host, url)
}

func TestTokenPlaces(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these are the file names of other systems")
	}
	const host = "my-registry.example.test"
	block := func(token string) string {
		return `credentials "My-Registry.example.test" { token = "` + token + `" }` + "\n"
	}
	const stored = `{"credentials": {"` + host + `": {"token": "right"}, "other.example.test": {"token": "wrong"}}}`
	const program = "#!/bin/sh\n[ \"$*\" = '--vault get " + host + "' ] && echo '{\"token\": \"right\"}'\n"
	for name, c := range map[string]struct {
		files    testserver.Files
		variable string
	}{
		"terraformrc":       {files: testserver.Files{".terraformrc": block("right")}},
		"tofurc wins":       {files: testserver.Files{".terraformrc": block("wrong"), ".tofurc": block("right")}},
		"XDG":               {files: testserver.Files{"xdg/opentofu/tofurc": block("right")}},
		"login":             {files: testserver.Files{".terraformrc": block("wrong"), ".terraform.d/credentials.tfrc.json": stored}},
		"login under XDG":   {files: testserver.Files{"xdg/opentofu/credentials.tfrc.json": stored}},
		"BOM and CRLF":      {files: testserver.Files{".terraformrc": "\ufeff# mine\r\n" + strings.ReplaceAll(block("right"), "\n", "\r\n")}},
		"JSON with BOM":     {files: testserver.Files{".terraform.d/credentials.tfrc.json": "\ufeff" + stored}},
		"among other lines": {files: testserver.Files{".terraformrc": "plugin_cache_dir = \"${HOME}/p\"\nprovider_installation {\n direct {}\n}\n" + block("right")}},
		"variable wins":     {files: testserver.Files{".terraformrc": block("wrong")}, variable: "TF_TOKEN_my__registry_example_test"},
		"variable, dash":    {variable: "TF_TOKEN_MY-REGISTRY_example_test"},
		"helper": {files: testserver.Files{
			".terraformrc": `credentials_helper "vault" { args = ["--vault"] }`,
			".terraform.d/plugins/terraform-credentials-vault_v1.0.0": testserver.Exec(program),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			reg := testregistry.New(t, testregistry.Options{Token: "right"})
			reg.Add(module, "1.0.0", "/a.zip")
			home := c.files.Write(t, isolate(t))
			testserver.Files{".terraform.d/hosts.tfrc": hostBlock(host, reg.URL)}.Write(t, home)
			if c.variable != "" {
				t.Setenv(c.variable, "right\n")
			}
			if err := resolve(t, registry.Options{}, host+"/"+module, "").Err; err != nil {
				t.Errorf("%v after %v", err, reg.Requests())
			}
		})
	}
}

func TestBadConfigurationKeepsItsSecret(t *testing.T) {
	reg := testregistry.New(t, testregistry.Options{})
	host := strings.TrimPrefix(reg.URL, "http://")
	name := filepath.Join(t.TempDir(), "rc")
	for _, text := range []string{"credentials \"a.test\" {\n  token = s3cret\n}\n", `{"credentials": {"a.test": s3cret`, `credentials = "s3cret"`} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := resolve(t, registry.Options{ConfigFiles: []string{name}}, host+"/"+module, "").Err
		if wantError(t, err, getter.ErrInvalid, name); strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("the error holds the token: %v", err)
		}
	}
}
