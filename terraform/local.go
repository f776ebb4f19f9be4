package terraform

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/terraform/internal/config"
)

// A localCall is a call by relative path that leads into the modules directory.
// That is so for every such call in a package. It is also how a configuration
// reaches into the package of another call, as in "./.terraform/modules/lib/net".
type localCall struct {
	*node
	// modules is the modules directory, as the tools spell it once they have
	// followed the links on the way.
	modules config.Dir
	// packageKey is the entry of the modules directory, and inside the path in it.
	packageKey, inside string
}

// followLocal enters the module of a call by relative path. If that lies in a
// package which has not arrived, the call is postponed: what the disk has there
// may be missing, or of another version.
func (b *branch) followLocal(n *node) error {
	target := path.Join(n.parent.dir.String(), n.address.Recorded)
	dir, rest, err := config.Dir{Root: b.dir}.FollowUntil(target, b.isModulesDir)
	if err != nil {
		return err
	}
	if rest == "" {
		return b.enterUsersDir(n, dir)
	}
	call := localCall{node: n, modules: dir}
	call.packageKey, call.inside, _ = strings.Cut(rest, "/")
	if owner := b.arrivedPackage(call.packageKey); owner != nil {
		return b.enterPackage(call, owner)
	}
	b.postponed = append(b.postponed, call)
	return nil
}

// isModulesDir takes a path from the root that has no links in it.
func (r *root) isModulesDir(name string) bool {
	if !filepath.IsAbs(name) {
		name = path.Join(r.realDir, name)
	}
	return name == r.realModulesDir
}

// arrivedPackage returns the call with this key, if its package can be read.
func (b *branch) arrivedPackage(key string) *node {
	if n := b.keys[key]; n != nil && n.owner == n && n.dir.Package != nil {
		return n
	}
	return nil
}

func (b *branch) enterPackage(call localCall, owner *node) error {
	top := config.Dir{Root: b.dir, Package: owner.dir.Package, Mount: path.Join(call.modules.Path, call.packageKey), Path: "."}
	dir, err := top.Follow(call.inside)
	if err != nil {
		return err
	}
	call.owner = owner
	call.moveTo(dir)
	b.enter(call.node)
	return nil
}

// enterUsersDir refuses a caller in a package. The user's own modules may read
// any file, so with arguments of its choice a package could have one sent away.
func (b *branch) enterUsersDir(n *node, dir config.Dir) error {
	if n.parent.owner != nil {
		return config.LeadsOut(n.address.Recorded)
	}
	n.moveTo(dir)
	b.enter(n)
	return nil
}

// resumePostponed follows the postponed calls as far as is possible without
// another download.
func (b *branch) resumePostponed() {
	for len(b.postponed) > 0 && !b.tooLarge {
		if b.resumeEach(b.tryPackage) {
			continue
		}
		// A call that failed, or one below it, may be what would install the package.
		if len(b.waiting) > 0 || b.failed() {
			return
		}
		if !b.resumeEach(b.tryDisk) {
			b.resumeEach(b.reportNotInstalled)
		}
	}
}

// resumeEach offers each postponed call to try, keeps those that it does not
// handle, and reports whether it handled any.
func (b *branch) resumeEach(try func(localCall) (handled bool, err error)) (progressed bool) {
	calls := b.postponed
	b.postponed = nil
	for _, call := range calls {
		handled, err := try(call)
		if err != nil {
			b.fail(call.blame(err))
		}
		if handled {
			progressed = true
		} else {
			b.postponed = append(b.postponed, call)
		}
	}
	return progressed
}

func (b *branch) tryPackage(call localCall) (handled bool, err error) {
	owner := b.arrivedPackage(call.packageKey)
	if owner == nil {
		return false, nil
	}
	return true, b.enterPackage(call, owner)
}

// tryDisk handles a directory that the user put among the packages. A package
// whose call is gone will not do, since this run removes it.
func (b *branch) tryDisk(call localCall) (handled bool, err error) {
	entry := filepath.Join(b.modulesDir, call.packageKey)
	_, recorded := readManifest(b.modulesDir).find(call.packageKey)
	if recorded || dedup.Placed(entry) || !exists(entry) {
		return false, nil
	}
	dir, err := call.modules.Follow(path.Join(call.packageKey, call.inside))
	if err != nil {
		return true, err
	}
	return true, b.enterUsersDir(call.node, dir)
}

func (b *branch) reportNotInstalled(call localCall) (handled bool, err error) {
	if call.parent.owner != nil {
		return true, config.LeadsOut(call.address.Recorded)
	}
	err = getter.Errorf(getter.ErrNotFound, "%s leads into %s, and no call installs a package there",
		call.address.Recorded, path.Join(b.mount, call.packageKey))
	return true, getter.WithHint(err, "a package's directory is named by its call's key, such as lib, or app.lib for a call in module app")
}
