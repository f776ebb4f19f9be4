package terraform

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

// A localCall is a call by relative path that leads into the modules directory.
// That is so for every such call in a package. It is also how a configuration
// reaches into the package of another call, as in "./.terraform/modules/lib/net".
type localCall struct {
	*moduleCall
	// modules is the modules directory, as the tools spell it once they have
	// followed the links on the way.
	modules tfconfig.Dir
	// packageKey is the entry of the modules directory, and inside the path in it.
	packageKey, inside string
}

// followLocal enters the module of a call by relative path. If that lies in a
// package which has not arrived, the call is postponed: what the disk has there
// may be missing, or of another version.
func (w *rootWalk) followLocal(c *moduleCall) error {
	target := path.Join(c.parent.dir.String(), c.address.Recorded)
	dir, rest, err := tfconfig.Dir{Root: w.dir, View: w.here().View}.FollowUntil(target, w.isModulesDir)
	if err != nil {
		return err
	}
	if rest == "" {
		return w.enterUsersDir(c, dir.Path)
	}
	call := localCall{moduleCall: c, modules: dir}
	call.packageKey, call.inside, _ = strings.Cut(rest, "/")
	handled, err := w.tryPackage(call)
	if !handled {
		w.postponed = append(w.postponed, call)
	}
	return err
}

// enterUsersDir refuses a caller in a package. The user's own modules may read
// any file, so with arguments of its choice a package could have one sent away.
func (w *rootWalk) enterUsersDir(c *moduleCall, name string) (err error) {
	if c.parent.owner != nil {
		return tfconfig.LeadsOut(c.address.Recorded)
	}
	if c.dir, err = (tfconfig.Dir{Root: w.dir, View: w.here().View}).Follow(name); err != nil {
		return err
	}
	if s := w.survey(); s != nil && s.IsUnplaced(c.dir.Absolute(c.dir.Path)) {
		c.unplaced = true
		return nil
	}
	return w.enter(c)
}

// resumePostponed follows the postponed calls as far as is possible without
// another download.
func (w *rootWalk) resumePostponed() {
	for len(w.postponed) > 0 && !w.tooLarge {
		if w.resumeEach(w.tryPackage) {
			continue
		}
		// A call that failed, or one below it, may be what would install the package.
		if len(w.waiting) > 0 || w.failed() {
			return
		}
		if !w.resumeEach(w.tryDisk) {
			w.resumeEach(w.reportNotInstalled)
		}
	}
}

// resumeEach offers each postponed call to try, keeps those that it does not
// handle, and reports whether it handled any.
func (w *rootWalk) resumeEach(try func(localCall) (handled bool, err error)) (progressed bool) {
	calls := w.postponed
	w.postponed = nil
	for _, call := range calls {
		handled, err := try(call)
		w.failCall(call.moduleCall, err)
		if handled {
			progressed = true
		} else {
			w.postponed = append(w.postponed, call)
		}
	}
	return progressed
}

// tryPackage handles a call into a package that has arrived, or into a linked directory.
func (w *rootWalk) tryPackage(call localCall) (handled bool, err error) {
	owner := w.byKey[call.packageKey]
	if owner != nil && owner.link != nil {
		return true, w.enterUsersDir(call.moduleCall, path.Join(filepath.ToSlash(owner.link.target), call.inside))
	}
	hasArrived := owner != nil && owner.request != nil && owner.dir.Package != nil
	if !hasArrived {
		return false, nil
	}
	top := tfconfig.Dir{Root: w.dir, Package: owner.dir.Package, Mount: path.Join(call.modules.Path, call.packageKey), Path: "."}
	if call.dir, err = top.Follow(call.inside); err != nil {
		return true, err
	}
	call.owner = owner
	return true, w.enter(call.moduleCall)
}

// tryDisk handles a directory that the user put among the packages. A package
// whose call is gone will not do, since this run removes it.
func (w *rootWalk) tryDisk(call localCall) (handled bool, err error) {
	entry := filepath.Join(w.modulesDir, call.packageKey)
	_, recorded := w.installed.manifest.find(call.packageKey)
	if recorded || dedup.Placed(entry) || !exists(entry) {
		return false, nil
	}
	return true, w.enterUsersDir(call.moduleCall, path.Join(call.modules.Path, call.packageKey, call.inside))
}

func (w *rootWalk) reportNotInstalled(call localCall) (handled bool, err error) {
	if call.parent.owner != nil || call.parent.link != nil {
		return true, tfconfig.LeadsOut(call.address.Recorded)
	}
	err = getter.Errorf(getter.ErrNotFound, "%s leads into %s, and no call installs a package there",
		call.address.Recorded, path.Join(w.mount, call.packageKey))
	return true, hint.With(err, "a package's directory is named by its call's key, such as lib, or app.lib for a call in module app")
}
