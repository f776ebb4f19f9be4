//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A runner is a sandbox whose jobs all use one repository, which has the tags v1 and v2.
type runner struct {
	*sandbox
	server *testserver.GitServer
	repo   *testserver.Repo
}

func newRunner(t *testing.T) *runner {
	t.Helper()
	r := &runner{sandbox: newSandbox(t), server: testserver.NewGitServer(t, testserver.GitOptions{})}
	r.repo = r.server.NewRepo("infra.git")
	for _, tag := range []string{"v1", "v2"} {
		r.repo.Tag(tag, r.repo.Commit("main", testserver.Files{"main.tf": tag}))
	}
	return r
}

// job prepares a run that fetches a tag into a workspace of its own. The timeout only
// keeps a failing test from hanging.
func (r *runner) job(workspace, tag string, flags ...string) *process {
	return r.command(append([]string{"get", "--timeout=50s", "git::" + r.repo.URL + "?ref=" + tag, workspace + "/dest"}, flags...)...)
}

// hungJob starts a job, and returns once the server has left its first request that
// contains match without an answer.
func (r *runner) hungJob(p *process, match string) *process {
	hit := make(chan struct{})
	r.server.Inject(testserver.Fault{Match: match, Times: 1, Stall: true, Hit: func() { close(hit) }})
	p.start()
	r.t.Cleanup(func() { kill(p) })
	<-hit
	return p
}

func kill(p *process) {
	_ = p.Process.Kill() // It may have ended.
	_ = p.Wait()
}

// startUntil starts a job, and returns once it has printed a line that starts with prefix.
func (r *runner) startUntil(p *process, prefix string) *process {
	r.t.Helper()
	reader, writer, err := os.Pipe()
	must(r.t, err)
	r.t.Cleanup(func() { _ = reader.Close() })
	p.Stderr = writer
	p.start()
	must(r.t, writer.Close())
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), prefix) {
			return p
		}
	}
	r.t.Fatalf("the job ended without printing %q", prefix)
	return nil
}

// wantNoWait runs a job, which must neither wait for another nor fail.
func (r *runner) wantNoWait(workspace, tag string) {
	r.t.Helper()
	if got := r.job(workspace, tag).start().want(0).stderr.String(); strings.Contains(got, "waiting") {
		r.t.Errorf("the job waited:\n%s", got)
	}
	r.wantFiles(workspace+"/dest", testserver.Files{"main.tf": tag})
}

// temporary returns the names in the cache's tmp directory.
func (r *runner) temporary() []string {
	names, _ := filepath.Glob(filepath.Join(r.cache, "v1", "tmp", "*")) // The pattern is valid.
	return names
}

func TestStalledJobIsNamedAndBypassed(t *testing.T) {
	for _, state := range []string{"stopped", "behind a hung server"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			r := newRunner(t)
			holder := r.hungJob(r.job("holder", "v1"), "command=fetch")
			if state == "stopped" {
				must(t, holder.Process.Signal(syscall.SIGSTOP))
			}
			got := r.job("waiter", "v1", "--stall-timeout=4s", "--progress=false").start().want(0).stderr.String()
			for _, want := range []string{
				fmt.Sprintf("waiting   for %s, which process %d on ", r.repo.URL, holder.Process.Pid),
				"no longer waiting",
			} {
				if !strings.Contains(got, want) {
					t.Errorf("the waiter did not print %q:\n%s", want, got)
				}
			}
			// What the waiter fetched is in the cache for all.
			r.job("next", "v1", "--offline").start().want(0)
			r.wantFiles("next/dest", testserver.Files{"main.tf": "v1"})
		})
	}
}

func TestResolvingHoldsNoLock(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	r.wantNoWait("first", "v1")
	r.hungJob(r.job("resolver", "v1"), "info/refs")
	r.wantNoWait("same", "v1")
	r.wantNoWait("other", "v2")
}

func TestPauseHoldsNoLock(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	archives := testserver.NewFileServer(t, testserver.Files{"main.tf": "file"}, testserver.Options{})
	archives.Inject(testserver.Fault{Times: 1, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"45"}}})
	defer kill(r.startUntil(r.command("get", "--mode=file", archives.URL+"/main.tf", "paused/main.tf"), "retrying"))

	got := r.run(0, "get", "--mode=file", archives.URL+"/main.tf", "other/main.tf").stderr.String()
	if strings.Contains(got, "waiting") {
		t.Errorf("the job waited:\n%s", got)
	}
}

// The jobs that wait know no commit yet, since the cache was empty when they resolved.
func TestColdJobsDownloadOnce(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	asked, proceed := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	git := testserver.GitHandler(testserver.GitOptions{Root: r.server.Root})
	slow := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		noteAsked()
		select {
		case <-proceed:
			git.ServeHTTP(w, request)
		case <-request.Context().Done():
		}
	}), testserver.Options{})
	job := func(name string) *process {
		return r.command("get", "--json", "--timeout=50s", "git::"+slow.URL+"/infra.git?ref=v1", name+"/dest")
	}
	first := job("first").start()
	<-asked
	waiters := []*process{r.startUntil(job("second"), "waiting"), r.startUntil(job("third"), "waiting")}
	close(proceed)

	first.want(0)
	for _, waiter := range waiters {
		if got := waiter.want(0).stdout.String(); !strings.Contains(got, `"from": "cache"`) {
			t.Errorf("a waiter did not take the files from the cache:\n%s", got)
		}
	}
}

func TestLeftoversAreSweptWhileTheCacheIsInUse(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	r.wantNoWait("first", "v1")
	r.hungJob(r.job("living", "v1"), "info/refs")
	ofTheLiving := r.temporary()
	kill(r.hungJob(r.job("killed", "v2"), "command=fetch"))
	if len(ofTheLiving) == 0 || len(r.temporary()) <= len(ofTheLiving) {
		t.Fatalf("the jobs left nothing to sweep: %q", r.temporary())
	}

	// The first release has no lock for what it leaves, so only age can tell.
	recent, old := filepath.Join(r.cache, "v1", "tmp", "RECENT"), filepath.Join(r.cache, "v1", "tmp", "OLD")
	must(t, os.Mkdir(recent, 0o777))
	must(t, os.Mkdir(old, 0o777))
	must(t, os.Chtimes(old, time.Time{}, time.Now().AddDate(0, 0, -2)))

	// This is what a killed prune leaves.
	must(t, os.Mkdir(filepath.Join(r.cache, "v1", "tmp", "discarded-TREE"), 0o777))

	r.run(0, "cache", "prune", "--timeout=50s", "--max-size=1")
	if got, want := fmt.Sprint(r.temporary()), fmt.Sprint(append([]string{recent}, ofTheLiving...)); got != want {
		t.Errorf("tmp has %s, want %s", got, want)
	}
	if got := r.run(0, "cache", "list").stdout.String(); strings.Contains(got, "infra") {
		t.Errorf("prune left:\n%s", got)
	}
}

func TestChildOfAKilledJobDisturbsNoOther(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	git, err := exec.LookPath("git")
	must(t, err)
	// For a clone, this git starts a child that fills the target until the test ends.
	bin := t.TempDir()
	script := `#!/bin/sh
case " $* " in *" clone "*)
	for target; do :; done
	(n=0; while [ -e "$0" ]; do n=$(((n + 1) % 50)); mkdir -p "$target/objects/$n"; done; : >"$0.ended") >/dev/null 2>&1 &
	until [ -d "$target/objects/1" ]; do sleep 0.01; done
	exec ` + git + ` ls-remote "$HUNG_URL" ;;
esac
exec ` + git + ` "$@"
`
	testserver.Files{"git": testserver.Exec(script)}.Write(t, bin)
	victim := r.job("killed", "v1")
	victim.Env = append(victim.Env, "PATH="+bin+":"+os.Getenv("PATH"), "HUNG_URL="+r.server.URL+"/hung.git")
	kill(r.hungJob(victim, "hung.git"))
	defer func() {
		must(t, os.Remove(filepath.Join(bin, "git")))
		must(t, exec.Command("/bin/sh", "-c", `until [ -e "$0" ]; do sleep 0.01; done`, filepath.Join(bin, "git.ended")).Run())
	}()

	r.wantNoWait("next", "v1")
	r.wantNoWait("after", "v2")
}

func TestTwoUsersShareACache(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run jobs as two other users")
	}
	t.Parallel()
	const group, ann, bob = 64000, 64001, 64002
	r := newRunner(t)
	r.cache = r.path("cache")
	must(t, os.Chmod(filepath.Dir(r.dir), 0o755))
	must(t, os.Chown(r.dir, 0, group))
	must(t, os.Chmod(r.dir, 0o775|fs.ModeSetgid))
	as := func(user uint32, p *process) *process {
		p.Path, p.Args = "/bin/sh", append([]string{"sh", "-c", `umask 002 && exec "$@"`, "sh"}, p.Args...)
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user, Groups: []uint32{group}}}
		p.Env = append(p.Env, "HOME="+r.dir, "TMPDIR="+r.dir, "GIT_CONFIG_GLOBAL="+os.DevNull)
		return p
	}

	// The second user adds to the first one's clone, and makes no copy of it.
	as(ann, r.job("ann", "v1")).start().want(0)
	packs, err := filepath.Glob(filepath.Join(r.cache, "v1/remotes/*/data/v1/history.sha1/objects/pack/*.pack"))
	must(t, err)
	before, err := os.Stat(packs[0])
	must(t, err)
	as(bob, r.job("bob", "v2")).start().want(0)
	r.wantFiles("bob/dest", testserver.Files{"main.tf": "v2"})
	if after, err := os.Stat(packs[0]); err != nil || !os.SameFile(before, after) {
		t.Errorf("the history was copied or fetched again: %v", err)
	}

	r.repo.Tag("v3", r.repo.Commit("main", testserver.Files{"main.tf": "v3"}))
	kill(r.hungJob(as(ann, r.job("killed", "v3", "--keep-git")), "command=fetch"))
	as(bob, r.command("cache", "prune", "--max-size=1")).start().want(0)
	must(t, filepath.WalkDir(r.cache, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "lock" {
			t.Errorf("prune left %s", path)
		}
		return err
	}))
}

func TestJobOutlivesTheDeletionOfItsCache(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	deleteCache := sync.OnceFunc(func() { _ = os.RemoveAll(r.cache) }) // git may be adding to it.
	git := testserver.GitHandler(testserver.GitOptions{Root: r.server.Root})
	server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		deleteCache()
		git.ServeHTTP(w, request)
	}), testserver.Options{})

	got := r.run(0, "get", "git::"+server.URL+"/infra.git?ref=v1", "job/dest").stderr.String()
	if !strings.Contains(got, "the cache was deleted") {
		t.Errorf("the job did not say why it tried again:\n%s", got)
	}
	r.wantFiles("job/dest", testserver.Files{"main.tf": "v1"})
}
