package terraform

import (
	"context"
	"os"
	"path"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/source"
)

// A directoryLink is how the tools install a directory that is named by its absolute
// path: modules/KEY links to it, so edits show at once. Nothing is copied or locked.
type directoryLink struct {
	dest, target, subdir string
	// lockKey names the entry that the lock file has if the directory was once copied.
	lockKey lock.Key
	// changed says that this run has replaced what was at dest.
	changed bool
}

// linkFor returns the link that takes the place of c's request, or nil if c needs a
// copy of its package.
func (w *rootWalk) linkFor(c *moduleCall, request modfetch.Request) *directoryLink {
	target, subdir := directoryOf(request.Source)
	if target == "" || c.parent.owner != nil {
		return nil
	}
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		return nil // It is an archive, or else the pipeline says what is wrong.
	}
	link := &directoryLink{dest: request.Dest, target: target, subdir: subdir}
	link.lockKey, _ = request.LockKey() // directoryOf has parsed the address.
	_, wasCopied := w.locked.Find(link.lockKey)
	switch {
	case linksTo(link.dest, target):
		return link
	case w.purpose == toInspect && wasCopied, w.purpose != toInspect && !w.canMakeLinks():
		return nil
	}
	return link
}

// directoryOf returns the path and the subdirectory of a plain address on this
// machine. The path is empty for any other address.
func directoryOf(address string) (dir, subdir string) {
	src, err := source.Parse(address)
	if err != nil || src.Getter() != "file" || !filepath.IsAbs(src.LocalPath()) || src.Param("checksum") != "" {
		return "", ""
	}
	return filepath.Clean(src.LocalPath()), src.Subdir()
}

// linksTo works for a Windows junction too.
func linksTo(name, target string) bool {
	got, err := os.Readlink(name)
	return err == nil && filepath.Clean(got) == target
}

// canMakeLinks is false on Windows outside developer mode, and on some file systems.
func (w *rootWalk) canMakeLinks() bool {
	dir := w.dataDir
	if w.purpose == toInstall {
		_ = os.MkdirAll(dir, 0o777) // If that fails, so does the install.
	}
	for !exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	probe, err := os.MkdirTemp(dir, ".modfetch-probe-")
	if err != nil {
		return false
	}
	defer os.RemoveAll(probe)
	return os.Symlink(".", filepath.Join(probe, "link")) == nil
}

// enterLinked reads c's module from the link's target, since the link may not exist yet.
func (w *rootWalk) enterLinked(c *moduleCall) error {
	reached, _, err := tfconfig.Dir{}.FollowUntil(filepath.ToSlash(c.link.target), w.isModulesDir)
	if err != nil {
		return err
	}
	if w.isModulesDir(reached.Path) {
		return hint.With(getter.Errorf(getter.ErrInvalid, "%s is among the packages that this run installs", c.link.target),
			"name it by a relative path, such as ./.terraform/modules/lib/net")
	}
	c.dir.LinkTarget = c.link.target
	c.dir.Path = findSubdir(os.DirFS(c.link.target), path.Join(".", c.link.subdir), "")
	return w.enter(c)
}

func (r *root) linkedCalls() []*moduleCall {
	return r.callsWhere(func(c *moduleCall) bool { return c.link != nil })
}

// makeLink puts c's link in place. Without force it refuses to replace an edited copy.
func (r *root) makeLink(ctx context.Context, c *moduleCall, force bool) error {
	link := c.link
	if linksTo(link.dest, link.target) {
		return nil
	}
	if exists(link.dest) {
		removal := &dedup.Removal{Dest: link.dest, Force: force || r.installed.isReplaceable(c.key)}
		dedup.Remove(ctx, removal)
		if removal.Err != nil {
			return removal.Err
		}
		if removal.Warning != "" {
			r.warnf("%s", removal.Warning)
		}
	}
	link.changed = true
	if err := os.MkdirAll(r.modulesDir, 0o777); err != nil {
		return fault.Disk(err)
	}
	// Another run may have made the same link meanwhile.
	if err := os.Symlink(link.target, link.dest); err != nil && !linksTo(link.dest, link.target) {
		return fault.Disk(err)
	}
	return nil
}
