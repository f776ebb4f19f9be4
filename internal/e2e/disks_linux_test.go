package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// withMounts reports whether this process may mount file systems that no other
// sees. If not, it runs the test in one that may.
func withMounts(t *testing.T) bool {
	t.Helper()
	if os.Getenv("E2E_OWN_MOUNTS") != "" {
		return true
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-modfetch", binary(t))
	child.Env = append(os.Environ(), "E2E_OWN_MOUNTS=1")
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := child.CombinedOutput()
	if child.ProcessState == nil && os.Getenv("CI") != "true" {
		t.Skipf("this user may not make a mount namespace: %v", err)
	} else if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// mountDisk makes dir an empty file system of its own.
func mountDisk(t *testing.T, dir string) string {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o777))
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"))
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// leaveFree shrinks the file system at dir to what it holds and some pages.
func leaveFree(t *testing.T, dir string, pages uint64) {
	t.Helper()
	var disk syscall.Statfs_t
	must(t, syscall.Statfs(dir, &disk))
	must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, fmt.Sprint("nr_blocks=", max(disk.Blocks-disk.Bfree+pages, 1))))
}

// The disk fills up at each page in turn, until there is room for everything.
func TestFullDisk(t *testing.T) {
	if !withMounts(t) {
		return
	}
	for name, op := range operations {
		t.Run(name, func(t *testing.T) {
			prepared, before, after := op.rehearse(t)
			for free, full := uint64(0), true; full && !t.Failed(); free++ {
				t.Run(fmt.Sprint(free), func(t *testing.T) {
					p := prepared.copyTo(t, mountDisk(t, t.TempDir()))
					leaveFree(t, p.dir, free)
					run := p.command(op.args...).start()
					code := run.wait()
					full = code != 0
					if free == 0 && full == (name == "prune") || full && (code != 1 || !strings.Contains(run.stderr.String(), "disk is full")) {
						t.Errorf("exit code %d:\n%s", code, &run.stderr)
					}
					leaveFree(t, p.dir, 4096)
					op.recovers(p, before, after)
				})
			}
		})
	}
}

func TestCacheOnAnotherDiskAndThenReadOnly(t *testing.T) {
	if !withMounts(t) {
		return
	}
	p := newProject(t)
	mountDisk(t, p.cache)
	p.call(1)
	for command := range projectDests {
		p.run(0, command, "ws")
		p.holds(command, 1)
	}
	p.run(0, "mirror", "seed", "mirror", "ws")

	must(t, syscall.Mount("", p.cache, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	p.git.Reset()
	for command, dests := range projectDests {
		for _, link := range []string{"auto", "store"} {
			must(t, os.RemoveAll(filepath.Dir(p.path(dests[0]))))
			p.run(0, command, "--frozen", "--link", link, "ws")
			p.holds(command, 1)
		}
	}
	p.run(0, "mirror", "seed", "second", "ws")
	p.run(0, "cache", "verify")
	p.call(2)
	for _, args := range [][]string{{"sync", "ws"}, {"tf", "ws"}, {"cache", "prune", "--max-size=1"}} {
		if got := p.run(1, args...).stderr.String(); !strings.Contains(got, "read-only") || !strings.Contains(got, "--cache-dir") {
			t.Errorf("%s printed:\n%s", args, got)
		}
	}
	p.holds("sync", 1)
	p.holds("tf", 1)
	if len(p.git.Requests()) > 0 {
		t.Errorf("it fetched what it could not store: %v", p.git.Requests())
	}
}

// Across disks a provider is a symbolic link, which protects it from the prunes of other jobs.
func TestLinksOfUnitsKeepNoProviderFromTheirOwnPrune(t *testing.T) {
	if !withMounts(t) {
		return
	}
	e := newEstate(t)
	mountDisk(t, e.cache)
	demo := demoPackage(t, "1.0.0")
	e.serveProviders(demo)
	infra := e.release(e.git.NewRepo("infra.git"), "v1", testserver.Files{"main.tf": "", ".terraform.lock.hcl": demo.Lock()})
	e.write(testserver.Files{
		"unit/terragrunt.hcl":        unitFile(infra + "?ref=v1"),
		"stack/terragrunt.stack.hcl": "unit \"a\" {\nsource = \"../unit\"\npath = \"a\"\n}\n",
	})
	e.run(0, "tg", "-r", "--providers")
	e.run(0, "cache", "prune", "--keep-locked", "unit")
	if kinds := e.cachedKinds(); !slices.Contains(kinds, "unpacked") {
		t.Errorf("the stack's unit has lost its provider: the cache has %q", kinds)
	}
	e.run(0, "cache", "prune", "--keep-locked", "unit", "stack")
	if kinds := e.cachedKinds(); !slices.Equal(kinds, []string{"provider", "snapshot"}) {
		t.Errorf("the cache has %q", kinds)
	}
}

func TestMountPointAsDestination(t *testing.T) {
	if !withMounts(t) {
		return
	}
	p := newProject(t)
	source := p.archives.URL + "/v1.tar"
	p.run(0, "get", source, mountDisk(t, p.path("volume")))
	if diff := moduleFiles("a", 1).Diff(p.filesIn("volume")); diff != "" {
		t.Error(diff)
	}
	p.run(0, "remove", "volume")
	p.run(0, "get", source, "volume/a", source, "b")
	p.wantFiles("volume/a", moduleFiles("a", 1))
}
