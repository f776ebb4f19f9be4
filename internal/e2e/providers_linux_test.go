package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestProvidersFromCacheOnAnotherDisk(t *testing.T) {
	if !withMounts(t) {
		return
	}
	s := newSandbox(t)
	mountDisk(t, s.cache)
	pkg := demoPackage(t, "1.0.0")
	registry := s.serveProviders(pkg)
	s.lockProviders(pkg.Lock(), "a", "b", "c")
	s.run(0, "tf", "--providers", "a", "b")
	if !s.shareDemo("a", "b", "1.0.0") {
		t.Error("each root has a copy")
	}

	// The links of a job are safe from every prune but its own.
	s.run(0, "tf", "--providers", "--cache-max-size=1", "a").says("kept")
	s.run(0, "cache", "prune", "--max-size=1")
	s.run(0, "cache", "prune", "--keep-locked", "a")
	s.run(0, "verify", "a", "b")
	s.run(0, "cache", "prune", "--keep-locked", "a", "b")
	if kinds := s.cachedKinds(); !slices.Equal(kinds, []string{"provider"}) {
		t.Errorf("the cache has %q", kinds)
	}
	s.run(3, "verify", "a")
	s.run(0, "tf", "--providers", "a")
	s.run(0, "verify", "a", "b")

	must(t, syscall.Mount("", s.cache, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	s.run(0, "tf", "--providers", "c")
	s.run(0, "verify", "c")
	if n := registry.Downloads(); n != 1 {
		t.Errorf("%d downloads", n)
	}
}

func TestProvidersAreNotInstalledThroughALink(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serveProviders(demoPackage(t, "1.0.0"))
	s.lockProviders(demoPackage(t, "1.0.0").Lock(), ".")
	elsewhere := t.TempDir()
	must(t, os.Mkdir(s.path("terraform.d"), 0o777))
	must(t, os.Symlink(elsewhere, s.path("terraform.d/plugins")))
	s.run(1, "tf", "--providers").says("terraform.d/plugins is a link")
	if written, _ := os.ReadDir(elsewhere); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}

func TestTwoUsersShareProviders(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run the binary as two users")
	}
	t.Parallel()
	const first, second, group = 60001, 60002, 60000
	s := newSandbox(t)
	s.cache = s.path("cache")
	pkg := demoPackage(t, "1.0.0")
	registry := s.serveProviders(pkg)
	s.lockProviders(pkg.Lock(), "a", "b")
	must(t, os.WriteFile(s.path("cli.tfrc"), []byte(registry.CLIConfig()), 0o644))
	must(t, os.Chmod(filepath.Dir(s.dir), 0o755))
	for _, dir := range []string{".", "a", "b"} {
		must(t, os.Chown(s.path(dir), 0, group))
		must(t, os.Chmod(s.path(dir), 0o775|fs.ModeSetgid))
	}
	runAs := func(user uint32, args ...string) {
		t.Helper()
		p := s.command(args...).after("umask 002")
		p.Env = append(p.Env, "HOME="+s.dir, "TF_CLI_CONFIG_FILE="+s.path("cli.tfrc"))
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user, Groups: []uint32{group}}}
		p.start().want(0)
	}
	runAs(first, "tf", "--providers", "a")
	runAs(second, "tf", "--providers", "--offline", "b")
	runAs(second, "cache", "prune", "--max-size=1")
	if kinds := s.cachedKinds(); len(kinds) > 0 || !s.shareDemo("a", "b", "1.0.0") {
		t.Errorf("the cache has %q, or the roots do not share the provider", kinds)
	}
}
