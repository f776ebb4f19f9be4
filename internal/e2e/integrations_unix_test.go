//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// newUnlockedRoot returns a sandbox whose root "my root" calls a tag that is not the newest.
func newUnlockedRoot(t *testing.T) *sandbox {
	requireCheckout(t)
	testserver.Require(t, "git", "bash")
	server := testserver.NewGitServer(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	repo.Tag("v1.0.0", repo.Commit("main", numbered(1)))
	repo.Tag("v2.0.0", repo.Commit("main", numbered(2)))
	s := newSandbox(t)
	s.write(testserver.Files{"my root/main.tf": moduleBlock("infra", "git::"+server.RepoURL("infra.git")+"?ref=v1.0.0")})
	return s
}

func TestHookEntriesLockAndAudit(t *testing.T) {
	t.Parallel()
	s := newUnlockedRoot(t)
	hooks := readText(t, filepath.Join(repository, ".pre-commit-hooks.yaml"))
	entries := regexp.MustCompile(`(?m)^  entry: modfetch (.*)$`).FindAllStringSubmatch(hooks, -1)
	if len(entries) != 2 {
		t.Fatalf("found the entries %q", entries)
	}
	lock, audit := strings.Fields(entries[0][1]), strings.Fields(entries[1][1])
	s.run(0, lock...)
	s.run(0, audit...)

	const name = "my root/modfetch.lock.hcl"
	forged := regexp.MustCompile(`mf1:\w+`).ReplaceAllString(readText(t, s.path(name)), "mf1:"+strings.Repeat("0", 64))
	s.write(testserver.Files{name: forged})
	s.run(3, audit...)
}

func TestActionRunsItsArgumentsAsText(t *testing.T) {
	t.Parallel()
	s := newUnlockedRoot(t)
	checkout, err := filepath.Abs(repository)
	if err != nil {
		t.Fatal(err)
	}
	action := readText(t, filepath.Join(checkout, "action.yml"))
	scripts := regexp.MustCompile(`(?m)^ +run: (bash "[^{]*" \w+)$`).FindAllStringSubmatch(action, -1)
	if len(scripts) != 3 || strings.Count(action, " run:") != 3 {
		t.Fatalf("want three steps that run the script, with no expression in them: %q", scripts)
	}
	runner := t.TempDir()
	step := func(script string, wantCode int, vars ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), "bash", "-c", script)
		command.Dir = s.dir
		command.Env = s.home.Environ(append(vars, "MODFETCH_CACHE_DIR="+filepath.Join(runner, "cache"), "GITHUB_ACTION_PATH="+checkout,
			"RUNNER_TEMP="+runner, "RUNNER_OS=Linux", "RUNNER_ARCH=X64", "GITHUB_PATH="+filepath.Join(runner, "path"),
			"GITHUB_OUTPUT="+filepath.Join(runner, "output"), "GITHUB_STEP_SUMMARY="+filepath.Join(runner, "summary"))...)
		output, err := command.CombinedOutput()
		if command.ProcessState.ExitCode() != wantCode {
			t.Fatalf("%s with %q: %v, want the exit code %d\n%s", script, vars, err, wantCode, output)
		}
		return string(output)
	}

	step(scripts[0][1], 0)
	bin := strings.TrimSpace(readText(t, filepath.Join(runner, "path")))
	if output := readText(t, filepath.Join(runner, "output")); !regexp.MustCompile(`\nkey=[\w-]+-[0-9a-f]{40,}\n$`).MatchString(output) {
		t.Errorf("the outputs are %q", output)
	}
	// As after a hit in the cache.
	if err := os.Symlink(binary(t), filepath.Join(bin, "modfetch")); err != nil {
		t.Fatal(err)
	}

	execute := scripts[2][1]
	step(execute, 0, "INPUT_ARGS=lock\r\n  my root\r\n\r\n", "INPUT_SUMMARY=false")
	step(execute, 4, "INPUT_ARGS=outdated  -r --markdown --fail\n", "INPUT_SUMMARY=true")
	if summary := readText(t, filepath.Join(runner, "summary")); !strings.Contains(summary, "| `v1.0.0` | - | `v2.0.0` | `my root` |") {
		t.Errorf("the summary is:\n%s", summary)
	}
	for _, text := range []string{"$(date)", "`date`;date", "*"} {
		if output := step(execute, 2, "INPUT_ARGS=outdated "+text, "INPUT_SUMMARY=false"); !strings.Contains(output, "there is no directory "+text) {
			t.Errorf("%s gave: %s", text, output)
		}
	}
}
