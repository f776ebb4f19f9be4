package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestCommitsAreSeededAndServedFromABucket(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		origin := testserver.NewGitServer(t, testserver.GitOptions{})
		repo := origin.NewRepo("infra.git")
		tags := []string{"v1", "v2", "v3"}
		for _, tag := range tags {
			repo.Commit("main", testserver.Files{"main.tf": "# before " + tag})
			repo.Tag(tag, repo.Commit("main", testserver.Files{"main.tf": "# " + tag}))
			f.write(testserver.Files{tag + "/modfetch.hcl": fmt.Sprintf(`module "m" { source = "git::%s?ref=%s" }`, repo.URL, tag)})
		}
		f.run(0, "sync", "--recursive")
		f.run(0, "mirror", "seed", f.address, "v1")
		if out := f.run(3, "mirror", "verify", f.address, "v1", "--git").stderr.String(); !strings.Contains(out, "run `modfetch mirror seed` with --git") {
			t.Errorf("verify printed:\n%s", out)
		}
		var seeders []*process
		for _, tag := range tags {
			seeders = append(seeders, f.command("mirror", "seed", f.address, tag, "--git").start())
		}
		for _, seeder := range seeders {
			seeder.want(0)
		}
		origin.Close()

		f.server.Reset()
		var report struct{ Commits []struct{ State string } }
		err := json.Unmarshal(f.run(0, "mirror", "seed", f.address, "--recursive", "--git", "--json").stdout.Bytes(), &report)
		if got := fmt.Sprint(report.Commits); err != nil || got != "[{present} {present} {present}]" || f.writes() > 0 {
			t.Errorf("a seed that adds nothing found %s, and made %d writes: %v", got, f.writes(), err)
		}
		f.run(0, "mirror", "verify", f.address, "--recursive", "--git")

		f.env = append(f.env, "TMPDIR="+t.TempDir()) // The server is killed, and leaves its files.
		server := f.command("serve", f.address, "--listen=127.0.0.1:0", "--write-config=conf").start()
		defer server.wait()
		defer server.Process.Kill() //nolint:errcheck // It may have ended.
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if _, err := os.Stat(f.path("conf/gitconfig")); err == nil {
				break
			}
		}
		for _, tag := range tags {
			clone := exec.CommandContext(t.Context(), "git", "clone", "--depth=1", "--branch="+tag, repo.URL, f.path("clones/"+tag))
			clone.Env = f.home.Environ("GIT_CONFIG_GLOBAL=" + f.path("conf/gitconfig"))
			if out, err := clone.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			if got, want := testserver.Git(t, f.path("clones/"+tag), "rev-parse", "HEAD"), repo.RevParse(tag); got != want {
				t.Errorf("%s gives %s, want %s", tag, got, want)
			}
		}
	})
}
