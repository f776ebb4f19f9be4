package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testprovider"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/tests3"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

var updateGuides = flag.Bool("update-guides", false, "write the real output into the guides where it differs")

// TestGuides runs the commands of each guide in one shell, in order, and compares
// their output with what the guide shows. docs/contributing/testing.md says how to
// write a guide.
func TestGuides(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the guides are written for a POSIX shell")
	}
	docs := manualDir()
	guides, err := filepath.Glob(filepath.Join(docs, "guides", "*.md"))
	if err != nil || len(guides) == 0 {
		t.Fatalf("found no guides in %s: %v", docs, err)
	}
	guides = append(guides, filepath.Join(docs, "getting-started.md"), filepath.Join(docs, "troubleshooting.md"))
	for _, path := range guides {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".md"), func(t *testing.T) {
			t.Parallel()
			checkGuide(t, path)
		})
	}
}

func checkGuide(t *testing.T, path string) {
	lines := strings.Split(readText(t, path), "\n")
	steps := parseGuide(lines)
	if !slices.ContainsFunc(steps, func(s step) bool { return s.visible }) {
		t.Fatalf("%s has no commands", path)
	}
	results := runSteps(t, steps)

	// Backwards, so that an update does not move the lines of the steps still to come.
	for i, step := range slices.Backward(steps) {
		got := results[i]
		if printsError := strings.Contains(got.output, "error: "); got.failed != printsError {
			t.Errorf("%s:%d: %s\nmust fail if and only if it prints an error, but failed=%t:\n%s", path, step.line, step.command, got.failed, got.output)
		}
		switch {
		case !step.visible && got.failed:
			t.Errorf("%s:%d: %s\nfailed:\n%s", path, step.line, step.command, got.output)
		case !step.visible || outputMatches(step.output, got.output):
		case *updateGuides:
			actual := strings.Split(got.output, "\n")
			lines = slices.Replace(lines, step.line, step.line+len(step.output), actual[:len(actual)-1]...)
		default:
			t.Errorf("%s:%d: %s\nprints:\n%sbut the guide shows:\n%s\nIf the new output is right, run this test with -update-guides.",
				path, step.line, step.command, got.output, strings.Join(step.output, "\n"))
		}
	}
	if *updateGuides {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// A step is one shell command that a guide stands for.
type step struct {
	line    int // counted from 1, so it is also the index of the first line of output
	command string
	visible bool // whether the guide shows the command and its output
	output  []string
}

var (
	hiddenCommand = regexp.MustCompile(`^<!-- test: (.*) -->$`)
	fileBlock     = regexp.MustCompile("^```hcl title=\"(.+)\"$")
)

func parseGuide(lines []string) []step {
	var steps []step
	inConsole := false
	for i, line := range lines {
		hidden := hiddenCommand.FindStringSubmatch(line)
		file := fileBlock.FindStringSubmatch(line)
		switch {
		case hidden != nil:
			steps = append(steps, step{line: i + 1, command: hidden[1]})
		case file != nil:
			rest := lines[i+1:]
			content := strings.Join(rest[:slices.Index(rest, "```")], "\n")
			steps = append(steps, step{line: i + 1, command: fmt.Sprintf("cat >%s <<'END'\n%s\nEND", file[1], content)})
		case strings.HasPrefix(line, "```"):
			inConsole = line == "```console"
		case inConsole && strings.HasPrefix(line, "$ "):
			steps = append(steps, step{line: i + 1, command: line[2:], visible: true})
		case inConsole:
			last := &steps[len(steps)-1]
			last.output = append(last.output, line)
		}
	}
	return steps
}

// variableText matches what may differ from run to run: durations, ids, a free port, the
// platform, and sizes, which depend on the version of git and of the compressor.
var variableText = regexp.MustCompile(`\b(\d+m)?[\d.]+m?s\b|\b[0-9a-f]{12,}\b|\b[\d.]+ k?B\b|127\.0\.0\.1:\d+|(linux|darwin)_(amd|arm)64`)

// outputMatches reports whether got is what a guide shows. A line "..." there stands
// for any number of lines.
func outputMatches(shown []string, got string) bool {
	var pattern strings.Builder
	for _, line := range shown {
		if line == "..." {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(variableText.ReplaceAllString(line, "#")) + `\n`)
		}
	}
	return regexp.MustCompile(`^` + pattern.String() + `$`).MatchString(variableText.ReplaceAllString(got, "#"))
}

type stepResult struct {
	output string
	failed bool
}

// guideFunctions are the hidden commands with which a guide changes the world
// around the reader.
const guideFunctions = `
push_to_main() { git -C "$INFRA" update-ref refs/heads/main refs/future/main; }
rewrite_history() (
	cd "$INFRA" && commit=$(git commit-tree -m Rewritten refs/future/main:) || exit
	git update-ref refs/heads/main "$commit" && git update-ref refs/tags/v1.2.0 "$commit" &&
		git update-ref -d refs/future/main && git gc --quiet --prune=now
)
empty_cache() { rm -rf "$MODFETCH_CACHE_DIR"; }
use_proxy() { export http_proxy="$1" https_proxy="$1" HTTP_PROXY="$1" HTTPS_PROXY="$1"; }
cut_network() { use_proxy "$INSIDE"; }
restore_network() { use_proxy "$OUTSIDE"; }
terraform_root() { cp -r "$ROOT/." . && export TF_CLI_ARGS_init=-no-color MODFETCH_TOOL=tofu MODFETCH_LISTEN=127.0.0.1:0; }
wait_for_server() {
	server=$! && trap 'kill $server; wait $server' EXIT && export no_proxy=127.0.0.1
	until grep -qs '^serving' "$1"; do kill -0 $server && sleep 0.1 || return; done
}
`

// runSteps runs the steps in an empty directory, which their output calls
// /home/you/project.
func runSteps(t *testing.T, steps []step) []stepResult {
	s := newSandbox(t)
	script := "mkdir project && cd project && exec 2>&1" + guideFunctions
	programs := []string{filepath.Dir(binary(t)), os.Getenv("PATH")}
	for _, step := range steps {
		// Each output ends with the exit code between two NULs. The subshell restores $?.
		script += step.command + "\n" + `code=$?; printf '\0%d\0' $code; (exit $code)` + "\n"
	}
	if strings.Contains(script, "\ntofu ") {
		testserver.Require(t, "tofu")
	}
	if strings.Contains(script, "\nterragrunt ") {
		testserver.Require(t, "terragrunt", "tofu")
	}
	if strings.Contains(script, "\ninstaller ") {
		programs = slices.Insert(programs, 0, buildInstaller(t))
	}

	shell := exec.CommandContext(t.Context(), "sh", "-c", script+"exit 0")
	shell.Dir = s.dir
	shell.Env = s.home.Environ(append(serveExampleHosts(t),
		"PATH="+strings.Join(programs, string(os.PathListSeparator)), "PWD="+s.dir, "LC_ALL=C",
		"MODFETCH_CACHE_DIR="+s.path(".cache/modfetch"), "MODFETCH_PROGRESS=false")...)
	output, err := shell.CombinedOutput()
	fields := strings.Split(strings.ReplaceAll(string(output), s.dir, "/home/you"), "\x00")
	if err != nil || len(fields) != 2*len(steps)+1 {
		t.Fatalf("the shell ended early (%v):\n%s", err, output)
	}
	results := make([]stepResult, len(steps))
	for i := range results {
		results[i] = stepResult{output: fields[2*i], failed: fields[2*i+1] != "0"}
	}
	return results
}

// guideRoot is the configuration that the hidden command terraform_root writes.
const guideRoot = `
terraform {
  required_providers {
    cloud = { source = "registry.example.com/acme/cloud" }
  }
}
module "dns" {
  source = "git::https://example.com/infra.git//modules/dns?ref=main"
}
module "label" {
  source  = "registry.example.com/acme/label/null"
  version = "~> 1.0"
}
`

// serveExampleHosts starts the servers that the guides name, and returns the
// environment that leads to them. Every request for a host name goes through a proxy
// on loopback, which reaches no other host.
func serveExampleHosts(t *testing.T) []string {
	ca := testserver.NewCA(t)
	git := testserver.NewGitServer(t, testserver.GitOptions{CA: ca})
	private := testserver.NewGitServer(t, testserver.GitOptions{CA: ca, Root: git.Root, User: "deploy", Password: "marzipan7otter"})

	infra := git.NewRepo("infra.git")
	release := infra.Commit("main", testserver.Files{
		"modules/vpc/main.tf": "output \"name\" {\n  value = \"vpc\"\n}\n",
		"modules/dns/main.tf": "output \"name\" {\n  value = \"dns\"\n}\n",
		"plugins/lint/run.sh": testserver.Exec("#!/bin/sh\n"),
		"plugins/docs/run.sh": testserver.Exec("#!/bin/sh\n# docs\n"),
	})
	infra.Tag("v1.2.0", release)
	infra.SetRef("refs/future/main", release)
	infra.Commit("refs/future/main", testserver.Files{
		"modules/vpc/subnets.tf": "# subnets\n",
		"modules/dns/zones.tf":   "# zones\n",
		"plugins/docs/theme.css": "body {}\n",
	})

	label := git.NewRepo("label.git")
	label.Tag("v1.1.0", label.Commit("main", testserver.Files{"main.tf": "# label\n"}))
	modules := testregistry.New(t, testregistry.Options{})
	modules.Add("acme/label/null", "1.1.0", "git::https://example.com/label.git?ref=v1.1.0")
	cloud := testprovider.NewPackage(t, "registry.example.com/acme/cloud", "2.3.0", testprovider.Platform, nil)
	providers, err := url.Parse(testprovider.New(t, testprovider.Options{}, cloud).URL)
	if err != nil {
		t.Fatal(err)
	}
	services := http.NewServeMux()
	services.Handle("/", httputil.NewSingleHostReverseProxy(providers))
	services.Handle("/v1/modules/", modules.Config.Handler)
	services.HandleFunc("/.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Write([]byte(`{"modules.v1": "/v1/modules/", "providers.v1": "/v1/providers/"}`))
	})
	registry := testserver.NewServer(t, services, testserver.Options{CA: ca})
	root := testserver.Files{"main.tf": guideRoot, ".terraform.lock.hcl": cloud.Lock()}.Write(t, t.TempDir())

	www := t.TempDir()
	web := testserver.ServeDir(t, www, testserver.Options{CA: ca})

	gcs, s3 := testgcs.New(t, testgcs.Options{}), tests3.New(t, tests3.Options{DenyList: true})
	gcs.Bucket(bucket, false)

	outside := testserver.NewProxy(t)
	outside.Route("example.com", git.Host)
	outside.Route("private.example.com", private.Host)
	outside.Route("registry.example.com", registry.Host)
	outside.Route("releases.example.com", serveReleases(t, ca))
	inside := testserver.NewProxy(t)
	inside.Route("mirror.example.com", web.Host)
	return slices.Concat(ca.Vars(), outside.Vars(), gcs.Vars(), []string{
		"AWS_ENDPOINT_URL_S3=" + s3.URL, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"INFRA=" + infra.Dir, "ROOT=" + root, "WWW=" + www, "INSIDE=" + inside.URL, "OUTSIDE=" + outside.URL,
	})
}
