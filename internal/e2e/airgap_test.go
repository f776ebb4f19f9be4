package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	serverToken     = "marzipan7otter-marzipan7otter"
	archiveProvider = "registry.example.com/hashicorp/archive"
)

// gapRoot takes the version of the provider, and a commit id.
const gapRoot = `
terraform {
  required_providers {
    archive = { source = "` + archiveProvider + `", version = "%s" }
  }
}
module "label" {
  source  = "registry.example.com/acme/label/null"
  version = "~> 1.0"
}
module "packed" {
  source = "registry.example.com/acme/packed/null"
}
module "by_tag" {
  source = "git::https://example.com/infra.git//name?ref=v2&depth=1"
}
module "by_id" {
  source = "git::https://example.com/infra.git//name?ref=%s"
}
resource "archive_file" "names" {
  type        = "zip"
  output_path = "names.zip"
  source {
    filename = "names"
    content  = "${module.label.name} ${module.packed.name} ${module.by_tag.name} ${module.by_id.name}"
  }
}
output "names" {
  value = one(archive_file.names.source).content
}
`

// A gap is a root whose origins have all been stopped, after mirrors were seeded from them.
type gap struct {
	root testserver.Files
	ca   *testserver.CA
	// dir is a mirror, and so is bucketMirror in gcs.
	dir string
	gcs *testgcs.Server
}

const bucketMirror = "gs://" + bucket + "/mirror"

func realArchiveProvider(t *testing.T) testprovider.Package {
	testserver.Require(t, "tofu")
	program, version := testprovider.RealProgram("archive")
	if program == "" {
		testserver.Require(t, "terraform-provider-archive") // It says what is missing.
		t.Skip("terraform-provider-archive is not where conda installs it")
	}
	return testprovider.PackProgram(t, archiveProvider, version, program)
}

func newGap(t *testing.T) *gap {
	provider := realArchiveProvider(t)
	g := &gap{ca: testserver.NewCA(t), dir: filepath.Join(t.TempDir(), "mirror"), gcs: testgcs.New(t, testgcs.Options{})}
	g.gcs.Bucket(bucket, false)

	git := testserver.NewGitServer(t, testserver.GitOptions{CA: g.ca})
	named := func(name string) testserver.Files {
		return testserver.Files{"name/main.tf": fmt.Sprintf("output \"name\" {\n  value = %q\n}\n", name)}
	}
	infra := git.NewRepo("infra.git")
	first := infra.Commit("main", named("first"))
	infra.AnnotatedTag("v2", infra.Commit("main", named("second")))
	infra.Commit("main", named("third"))

	// The module is in a subdirectory, and reaches the rest of its package.
	label := git.NewRepo("label.git")
	label.Tag("v1.1.0", label.Commit("main", testserver.Files{
		"the module/main.tf":    "module \"inner\" {\n  source = \"../name\"\n}\n",
		"the module/outputs.tf": testserver.Link("../outputs.txt"),
		"the module/run.sh":     testserver.Exec("#!/bin/sh\n"),
		"outputs.txt":           "output \"name\" {\n  value = module.inner.name\n}\n",
		"name/main.tf":          named("label")["name/main.tf"],
	}))
	modules := testregistry.New(t, testregistry.Options{})
	modules.Add("acme/label/null", "1.1.0", "git::https://example.com/label.git//the module?ref=v1.1.0")
	modules.AddFiles(t, "acme/packed/null", "2.0.0", map[string]string{"main.tf": named("packed")["name/main.tf"]})
	providers := testprovider.New(t, testprovider.Options{}, provider)
	outside := testserver.NewProxy(t)
	outside.Route("example.com", git.Host)

	s := newSandbox(t)
	s.write(testserver.Files{
		"root/main.tf":             fmt.Sprintf(gapRoot, provider.Version, first),
		"root/.terraform.lock.hcl": provider.Lock(),
		"cli.tfrc": fmt.Sprintf("host \"registry.example.com\" {\n  services = {\n    \"modules.v1\" = %q\n    \"providers.v1\" = %q\n  }\n}\n",
			modules.URL+"/v1/modules/", providers.URL+"/v1/providers/"),
	})
	s.env = slices.Concat(g.ca.Vars(), outside.Vars(), g.gcs.Vars(), []string{"TF_CLI_CONFIG_FILE=" + s.path("cli.tfrc")})
	s.run(0, "tf", "root")
	for _, mirror := range []string{g.dir, bucketMirror} {
		s.run(0, "mirror", "seed", "--providers", "--git", mirror, "root")
	}
	g.root = testserver.Files{}
	for _, name := range []string{"main.tf", ".terraform.lock.hcl", "modfetch.lock.hcl"} {
		g.root[name] = readText(t, s.path("root/"+name))
	}
	git.Close()
	modules.Close()
	providers.Close()
	outside.Close()
	return g
}

// inside returns a machine that has only the root. It fails the test if anything on it
// asks for a host by name.
func (g *gap) inside(t *testing.T) *sandbox {
	s, nowhere := newSandbox(t), testserver.NewProxy(t)
	s.write(g.root)
	s.env = slices.Concat(g.ca.Vars(), nowhere.Vars(), []string{"no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1"})
	t.Cleanup(func() {
		for _, request := range nowhere.Requests() {
			t.Errorf("something tried to reach %s", request.URI)
		}
	})
	return s
}

// apply runs init and apply, and checks that each module was the locked one.
func (g *gap) apply(s *sandbox, tool string) {
	s.t.Helper()
	testserver.Require(s.t, tool)
	var out []byte
	for _, args := range [][]string{{"init", "-lockfile=readonly"}, {"apply", "-auto-approve"}} {
		cmd := exec.CommandContext(s.t.Context(), tool, append(args, "-no-color", "-input=false")...)
		cmd.Dir, cmd.Env = s.dir, s.home.Environ(s.env...)
		var err error
		if out, err = cmd.CombinedOutput(); err != nil {
			s.t.Fatalf("%s %s: %v\n%s", tool, args[0], err, out)
		}
	}
	if _, err := os.Stat(s.path("names.zip")); err != nil || !strings.Contains(string(out), `names = "label packed second first"`) {
		s.t.Fatalf("%s applied something else (%v):\n%s", tool, err, out)
	}
	if script := testserver.ReadFiles(s.t, s.path(".terraform/modules/label/the module"))["run.sh"]; script != testserver.Exec("#!/bin/sh\n") {
		s.t.Errorf("the script has become %q", script)
	}
}

// A running is a modfetch serve.
type running struct {
	*process
	// url is where it listens.
	url                string
	logPath, configDir string
}

// serve starts a server on a free port, and returns once it has said so.
func (s *sandbox) serve(args ...string) *running {
	s.t.Helper()
	dir := s.t.TempDir()
	r := &running{logPath: filepath.Join(dir, "log"), configDir: filepath.Join(dir, "config")}
	r.process = s.command(append([]string{"serve", "--listen=127.0.0.1:0", "--write-config", r.configDir}, args...)...)
	log, err := os.Create(r.logPath)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	r.Stderr, r.Env = log, append(r.Env, "TMPDIR="+dir)
	r.start()
	s.t.Cleanup(func() { _ = r.Wait() }) // The end of the test has killed it.
	r.url = "http://" + r.waitFor(r.logPath, `serving .*?(127\.0\.0\.1:\d+)\)?\n`)
	if slices.Contains(args, "--tls-cert") {
		r.url = strings.Replace(r.url, "http", "https", 1)
	}
	return r
}

// waitFor waits until a file matches a pattern, and returns the pattern's last group.
func (r *running) waitFor(path, pattern string) string {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(readText(r.t, path)); match != nil {
			return match[len(match)-1]
		}
	}
	r.t.Fatalf("%s does not match %s:\n%s", path, pattern, readText(r.t, path))
	return ""
}

func (r *running) vars() []string {
	return []string{"TF_CLI_CONFIG_FILE=" + filepath.Join(r.configDir, "cli.tfrc"), "GIT_CONFIG_GLOBAL=" + filepath.Join(r.configDir, "gitconfig")}
}

func TestAirGap(t *testing.T) {
	t.Parallel()
	g := newGap(t)
	certFile, keyFile := g.ca.ServerFiles(t)
	host := g.inside(t)
	host.write(testserver.Files{"token": serverToken + "\n"})
	secure := host.serve(g.dir, "--tls-cert", certFile, "--tls-key", keyFile, "--token-file", "token", "--log-level=trace")
	t.Cleanup(func() {
		if log := readText(t, secure.logPath); strings.Contains(log, serverToken) || strings.Contains(log, "warning") {
			t.Errorf("the log has the token, or a warning:\n%s", log)
		}
	})

	for name, mirror := range map[string]string{"a directory": g.dir, "the server": testserver.WithAuth(secure.url, "anyone", serverToken)} {
		t.Run("modfetch from "+name, func(t *testing.T) {
			t.Parallel()
			s := g.inside(t)
			s.run(0, "mirror", "verify", "--providers", "--git", mirror, ".")
			s.run(0, "tf", "--providers", "--frozen", "--offline", "--mirror", mirror)
			g.apply(s, "tofu")
		})
	}
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool+" with HTTPS and a token", func(t *testing.T) {
			t.Parallel()
			s := g.inside(t)
			s.env = append(s.env, secure.vars()...)
			g.apply(s, tool)
		})
		t.Run(tool+" with neither", func(t *testing.T) {
			t.Parallel()
			s := g.inside(t)
			s.env = append(s.env, s.serve(g.dir).vars()...)
			g.apply(s, tool)
		})
	}
	t.Run("two servers on one bucket", g.testTwoServers)
}

// testTwoServers puts them behind a proxy that ends TLS, and gives them requests in turn.
func (g *gap) testTwoServers(t *testing.T) {
	t.Parallel()
	var servers [2]atomic.Pointer[url.URL]
	var turn atomic.Int32
	balancer := testserver.NewServer(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(servers[turn.Add(1)%2].Load())
	}}, testserver.Options{CA: g.ca})

	host, s := g.inside(t), g.inside(t)
	host.env = slices.Concat(host.env, g.gcs.Vars(), []string{"MODFETCH_SERVE_TOKEN=" + serverToken})
	public := balancer.URL + "/tools/mirror"
	var configs [2]testserver.Files
	for i := range servers {
		server := host.serve(bucketMirror, "--url", public)
		address, _ := url.Parse(server.url)
		servers[i].Store(address)
		configs[i], s.env = testserver.ReadFiles(t, server.configDir), append(s.env, server.vars()...)
	}
	if diff := configs[0].Diff(configs[1]); diff != "" {
		t.Errorf("the servers wrote different files:\n%s", diff)
	}
	g.apply(s, "tofu")

	// Each GET is now sent to both. How git cuts the answer to a POST into packets is chance.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: g.ca.Pool}}}
	defer client.CloseIdleConnections()
	requests := append(balancer.Requests(), testserver.Request{Method: http.MethodGet, URI: "/", Header: http.Header{"Authorization": {"Bearer " + serverToken}}})
	requests = slices.DeleteFunc(requests, func(r testserver.Request) bool { return r.Method != http.MethodGet })
	signature := regexp.MustCompile(`expires=\d+&signature=[\w-]+`) // It changes each hour.
	for _, asked := range requests {
		var answers [2]string
		for i := range answers {
			request, _ := http.NewRequestWithContext(t.Context(), asked.Method, balancer.URL+asked.URI, nil)
			request.Header = asked.Header.Clone()
			response, err := client.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, err := io.ReadAll(response.Body)
			response.Body.Close()
			if err != nil || response.StatusCode != http.StatusOK {
				t.Fatalf("%s %s: %s, %v", asked.Method, asked.URI, response.Status, err)
			}
			answers[i] = signature.ReplaceAllString(string(body), "")
		}
		if answers[0] != answers[1] {
			t.Errorf("%s %s has two answers:\n%.300q\n%.300q", asked.Method, asked.URI, answers[0], answers[1])
		}
	}
}
