package terraform

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// An installedTree is what Terraform or OpenTofu has put in a modules directory.
// Their init moves nothing in it, so neither does the first run of modfetch.
type installedTree struct {
	dir string
	// manifest is empty unless a tool wrote it last.
	manifest func() manifest
	// clones maps the address of a git package to the key of a call that has its
	// .git. The tools leave that out of every further copy.
	clones func() map[string]string
}

func readInstalledTree(modulesDir string) *installedTree {
	t := &installedTree{dir: modulesDir}
	t.manifest = sync.OnceValue(func() manifest {
		if m := readManifest(modulesDir); m.byTool {
			return m
		}
		return manifest{}
	})
	t.clones = sync.OnceValue(func() map[string]string {
		clones := map[string]string{}
		for _, record := range t.manifest().Modules {
			if filepath.IsLocal(record.Key) && exists(filepath.Join(modulesDir, record.Key, ".git")) {
				clones[packageAddress(record.Source)] = record.Key
			}
		}
		return clones
	})
	return t
}

// packageAddress returns the normal form of a recorded address without its
// subdirectory.
func packageAddress(recorded string) string {
	src, _ := source.Parse(recorded) // A tool has accepted it.
	whole, _ := src.WithSubdir("")   // The top is always valid.
	return whole.String()
}

// has reports whether the tool installed n from the address that n has now.
func (t *installedTree) has(n *node) bool {
	record, found := t.manifest().find(n.key)
	return found && record.Source == n.address.Recorded && exists(filepath.Join(t.dir, n.key))
}

// entryFor returns an entry that asks for the installed version of n, whose
// package is src. It reports false if the tree does not tell that version.
func (t *installedTree) entryFor(n *node, src source.Source) (lock.Entry, bool) {
	entry := lock.Entry{Source: src.String(), Package: true}
	switch src.Getter() {
	case "registry":
		// Whichever tool it was: the two public registries list the same modules.
		record, _ := t.manifest().find(n.key)
		if withoutPublicHost(record.Source) == withoutPublicHost(n.address.Recorded) {
			entry.Version = registry.New(registry.Options{}).Best(src, []string{record.Version})
		}
	case "git":
		if key, found := t.clones()[packageAddress(n.address.Recorded)]; found {
			entry.Pin, entry.Branch = checkedOut(filepath.Join(t.dir, key), src)
		}
	}
	return entry, entry.Version != "" || entry.Pin != ""
}

func withoutPublicHost(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, registry.TerraformHost+"/"), registry.OpenTofuHost+"/")
}

// checkedOut returns the commit of a clone of src, and the branch that src follows.
// The commit is empty if git cannot tell.
func checkedOut(clone string, src source.Source) (commit getter.Pin, branch string) {
	gitDir := filepath.Join(clone, ".git")
	id, err := exec.Command("git", "--git-dir", gitDir, "rev-parse", "--verify", "HEAD").Output()
	if err != nil {
		return "", ""
	}
	ref := src.Param("ref")
	if ref == "" {
		branch = "HEAD"
	} else if exec.Command("git", "--git-dir", gitDir, "show-ref", "--verify", "refs/remotes/origin/"+ref).Run() == nil {
		branch = ref
	}
	return getter.Pin(strings.TrimSpace(string(id))), branch
}

// agreeOnInstalled gives calls that share a lock entry one version, if the tool's
// tree led them to several: the newest that is installed. It reports whether it did.
func (r *root) agreeOnInstalled() (again bool) {
	first, newest := map[lock.Key]lock.Entry{}, map[lock.Key]lock.Entry{}
	disputed := map[lock.Key]bool{}
	for _, n := range r.packages() {
		entry := n.result.Entry
		key := entry.Key()
		if _, seen := first[key]; !seen {
			first[key] = entry
		}
		disputed[key] = disputed[key] || entry != first[key]
		if _, adopted := r.pins.adopted[n.key]; adopted && !isOlder(entry.Version, newest[key].Version) {
			newest[key] = entry
		}
	}
	for key, entry := range newest {
		if _, settled := r.pins.agreed[key]; disputed[key] && !settled {
			r.pins.agreed[key], again = entry, true
		}
	}
	return again
}

// isOlder is false unless both are versions.
func isOlder(a, b string) bool {
	first, firstErr := version.NewVersion(a)
	second, secondErr := version.NewVersion(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}

// warnOfTakeover names the packages that the tool installed, and that are about to
// change although no lock entry and no update asks for that.
func (r *root) warnOfTakeover(ctx context.Context, client *modfetch.Client) {
	var taken []*node
	var requests []modfetch.Request
	for _, n := range r.packages() {
		if _, locked := r.locked.Find(n.result.Entry.Key()); locked || n.request.Update || !r.pins.installed.has(n) {
			continue
		}
		record, _ := r.pins.installed.manifest().find(n.key)
		if _, adopted := r.pins.adopted[n.key]; record.Version != "" && !adopted {
			continue // Its constraint has changed, so the tool would replace it too.
		}
		if record.Version != "" && record.Version != n.result.Entry.Version {
			r.warnOfCall(n, fmt.Sprintf("moves from the installed %s to %s: calls with the same address and constraint share one version, "+
				"and offline only a known one can be had", record.Version, n.result.Entry.Version))
			continue
		}
		request := *n.request
		request.Lock = lock.New(n.result.Entry)
		taken, requests = append(taken, n), append(requests, request)
	}
	for i, result := range client.Verify(ctx, requests...) {
		if drift, differs := errors.AsType[*dedup.Drift](result.Err); differs {
			r.warnOfCall(taken[i], "was installed with other files than its origin supplies now, and gets those: "+drift.Error())
		}
	}
}

func (r *root) warnOfCall(n *node, text string) {
	r.report.Warnings = append(r.report.Warnings, fmt.Sprintf("%s: module %q %s", n.position(), n.key, text))
}
