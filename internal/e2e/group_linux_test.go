package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestTwoUsersShareSnapshots(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run the binary as two users")
	}
	t.Parallel()
	const first, second, group = 60001, 60002, 60000
	s := newSandbox(t)
	s.cache = s.path("cache")
	must(t, os.Chmod(filepath.Dir(s.dir), 0o755))
	must(t, os.Chown(s.dir, 0, group))
	must(t, os.Chmod(s.dir, 0o775|fs.ModeSetgid))
	runAs := func(user uint32, args ...string) {
		t.Helper()
		p := s.command(args...).after("umask 002")
		p.Env = append(p.Env, "HOME="+s.dir)
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user, Groups: []uint32{group}}}
		p.start().want(0)
	}
	inCache := func(pattern string) []string {
		t.Helper()
		paths, err := filepath.Glob(filepath.Join(s.cache, "v1", pattern))
		must(t, err)
		return paths
	}
	server := testserver.NewFileServer(t, nil, testserver.Options{})
	s.write(testserver.Files{"modfetch.hcl": moduleBlock("used", server.Put("used.tar", tarOf(t, numbered(1))))})
	runAs(first, "sync", "--link=store")
	runAs(first, "get", "--link=store", server.Put("unused.tar", tarOf(t, numbered(2))), "unused")
	server.Close()
	for _, pack := range inCache("snapshots/*") {
		must(t, os.Chmod(pack, 0o444)) // The first release made them so.
		must(t, os.Chtimes(pack, time.Time{}, time.Now().Add(-48*time.Hour)))
	}

	must(t, os.RemoveAll(s.path("modules")))
	runAs(second, "sync", "--link=store")
	runAs(second, "cache", "prune", "--older-than=24h")
	s.wantFiles("modules/used", numbered(1))
	if _, err := os.Stat(s.path("unused")); err == nil {
		t.Error("the unused snapshot was not pruned")
	}
	runAs(second, "cache", "prune", "--max-size=1")
	if left := append(inCache("snapshots/*"), inCache("trees/*")...); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}
