package terraform

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// An installedTree is what a modules directory held before the run.
type installedTree struct {
	dir      string
	manifest manifest
	times    copyTimes
	// clones maps a package to a directory that has its .git. The tools leave that
	// out of every further copy.
	clones func() map[string]string
}

func readInstalledTree(modulesDir string) *installedTree {
	t := &installedTree{dir: modulesDir, manifest: readManifest(modulesDir), times: readCopyTimes(modulesDir)}
	t.clones = sync.OnceValue(func() map[string]string {
		clones := map[string]string{}
		for _, call := range t.manifest.Modules {
			if t.isClone(call.Key) {
				clones[packageAddress(call.Source)+" "+call.Version] = call.Key
			}
		}
		return clones
	})
	return t
}

// isReplaceable reports whether the entry of key holds no work of the user's, although
// the pipeline would refuse it: the tool downloaded it, or it is the link to a directory.
func (t *installedTree) isReplaceable(key string) bool {
	dest := filepath.Join(t.dir, key)
	call, recorded := t.manifest.find(key)
	madeByTool := recorded && t.manifest.byTool || slices.Contains(t.times.Removing, key)
	if t.times.Version > timesVersion {
		return false
	}
	if isLink(dest) {
		target, _ := directoryOf(call.Source)
		return linksTo(dest, target) || madeByTool && !dedup.Placed(dest)
	}
	return madeByTool && !t.times.isOwnCopy(t.dir, key)
}

func (t *installedTree) isClone(key string) bool {
	return filepath.IsLocal(key) && exists(filepath.Join(t.dir, key, ".git"))
}

// workIn names the user's work in a clone that the tool made, or returns "". Other
// added files do not count, since modules write such files themselves.
func (t *installedTree) workIn(key string) string {
	if !t.isClone(key) {
		return ""
	}
	clone := filepath.Join(t.dir, key)
	finds := func(args ...string) bool {
		// A CI artifact loses executable bits, which is no edit.
		options := []string{"-C", clone, "--git-dir=.git", "--work-tree=.", "--no-optional-locks", "-c", "core.fileMode=false", "-c", "core.fsmonitor=false"}
		out, _ := exec.Command("git", append(options, args...)...).Output() // A damaged clone shows no work.
		return len(out) > 0
	}
	switch {
	case finds("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked"):
		return "changed files"
	case finds("ls-files", "--others", "--exclude=.terraform", "--", "*.tf", "*.tofu"):
		return "added configuration files"
	case finds("log", "--walk-reflogs", "--grep-reflog=^commit", "--max-count=1", "--format=%H"):
		return "commits of yours"
	}
	return ""
}

// commitOf returns the commit that the tool cloned for a call, and the branch that ref
// follows. The commit is empty if git cannot tell.
func (t *installedTree) commitOf(call record, ref string) (commit getter.Pin, branch string) {
	key := call.Key
	if !t.isClone(key) {
		key = t.clones()[packageAddress(call.Source)+" "+call.Version]
	}
	if key == "" {
		return "", ""
	}
	gitDir := filepath.Join(t.dir, key, ".git")
	id, err := exec.Command("git", "--git-dir", gitDir, "rev-parse", "--verify", "HEAD").Output()
	if err != nil {
		return "", ""
	}
	if ref == "" {
		branch = "HEAD"
	} else if exec.Command("git", "--git-dir", gitDir, "show-ref", "--verify", "refs/remotes/origin/"+ref).Run() == nil {
		branch = ref
	}
	return getter.Pin(strings.TrimSpace(string(id))), branch
}

// packageAddress returns the normal form of a recorded address without its
// subdirectory.
func packageAddress(recorded string) string {
	src, _ := source.Parse(recorded) // A tool has accepted it.
	whole, _ := src.WithSubdir("")   // The top is always valid.
	return whole.String()
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// isLink is true for a Windows junction too.
func isLink(name string) bool {
	_, err := os.Readlink(name)
	return err == nil
}
