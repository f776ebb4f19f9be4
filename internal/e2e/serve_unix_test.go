//go:build unix

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestServeABucketToModfetch(t *testing.T) {
	onEachCloud(t, func(t *testing.T, f *fleet) {
		seed := func(name string) {
			f.project(name, name)
			f.run(0, "sync", name)
			f.run(0, "mirror", "seed", f.address, name)
		}
		seed("before")
		server := f.serve(f.address)
		seed("after")
		f.origin.Close()
		f.server.Reset()

		inside := newSandbox(t)
		for _, name := range []string{"before", "after"} {
			inside.run(0, "get", "--offline", "--mirror", server.url, f.origin.URL+"/"+name+".tf", name)
			inside.wantFiles(name, testserver.Files{name + ".tf": "# " + name})
		}
		// S3 denies what is missing, and that too must be a 404.
		if p := inside.run(1, "get", server.url+"/snapshots/none", "none"); !strings.Contains(p.stderr.String(), "404") {
			t.Errorf("a missing file gives:\n%s", &p.stderr)
		}
		if f.writes() > 0 {
			t.Error("the server wrote to the bucket")
		}
	})
}

func TestServeFollowsSeedsAndStopsCleanly(t *testing.T) {
	t.Parallel()
	s, web := newSandbox(t), testserver.NewFileServer(t, testserver.Files{"main.tf": "# web"}, testserver.Options{})
	s.write(testserver.Files{"web/modfetch.hcl": fmt.Sprintf("module \"web\" { source = %q }\n", web.URL+"/main.tf")})
	s.run(0, "sync", "web")
	s.run(0, "mirror", "seed", "mirror", "web")
	server := s.serve("mirror")
	server.waitFor(server.logPath, `warning: `+web.URL+`/main.tf\n  unmodified tools cannot be served this`)

	origin := testserver.NewGitServer(t, testserver.GitOptions{})
	origin.NewRepo("infra.git").Commit("main", testserver.Files{"main.tf": "# infra"})
	s.write(testserver.Files{"git/modfetch.hcl": fmt.Sprintf("module \"infra\" { source = %q }\n", "git::"+origin.URL+"/infra.git?ref=main")})
	s.run(0, "sync", "git")
	s.run(0, "mirror", "seed", "--git", "mirror", "git")
	origin.Reset()

	server.waitFor(filepath.Join(server.configDir, "gitconfig"), `insteadOf = "`+origin.URL)
	clone := func(name string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "git", "clone", "--branch=main", origin.URL+"/"+name+".git")
		cmd.Dir, cmd.Env = s.dir, s.home.Environ(server.vars()...)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := clone("infra"); err != nil || readText(t, s.path("infra/main.tf")) != "# infra" {
		t.Fatalf("%v\n%s", err, out)
	}
	if out, err := clone("other"); err == nil || !strings.Contains(out, "modfetch mirror seed --git") {
		t.Errorf("git was not told what to seed: %v\n%s", err, out)
	}
	if asked := origin.Requests(); len(asked) > 0 {
		t.Errorf("the origin was asked for %s", asked[0].URI)
	}

	if err := server.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	server.want(0)
	server.waitFor(server.logPath, `(?s)\[INFO\] +request: method=POST path=/git/\S+/infra.git/git-upload-pack status=200 .*stopping`)
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(server.logPath), "modfetch-*")); len(left) > 0 {
		t.Errorf("the server left %s", left)
	}
}
