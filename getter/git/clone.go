package git

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

// Clone makes dir a clone of src with pin checked out, or with what src names
// now if pin is empty. The clone needs nothing from the cache, has its
// submodules and LFS content, is shallow only if src has a depth, and has no
// secret in its origin's URL.
//
// dir must be absent, empty or a clone of the same repository. A clone is updated
// as git checkout would: it fails rather than overwrite a file that was edited.
func (g *Getter) Clone(ctx context.Context, env getter.Env, src source.Source, pin getter.Pin, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 && !isClone(dir) {
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s is neither empty nor a git clone", dir), "choose another directory, or empty it")
	}
	env.WillClone = true
	job := &getter.Job{Source: src, Pin: pin, Dest: cmp.Or(env.CloneDest, dir)}
	groups, err := g.groupTasks(ctx, env, []*getter.Job{job})
	if err := cmp.Or(job.Err, err); err != nil {
		return err
	}
	s, err := g.begin(env)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.checkOrigin(ctx, dir, src); err != nil {
		return err
	}
	tasks, err := g.prepare(ctx, env, groups[0])
	if err := cmp.Or(job.Err, err); err != nil {
		return err
	}
	for {
		// Planning fills the cache, and finds the submodules.
		var p *plan
		s.deliver(ctx, tasks, func(ready *plan) error { p = ready; return nil })
		if job.Err != nil {
			return job.Err
		}
		err := p.clone(ctx, dir)
		if !p.rebuild(err) {
			return err
		}
	}
}

func isClone(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// checkOrigin refuses dir if it is a clone of another repository than src, or a
// repository of the user's own. Updating it would replace its files and branches.
func (s *session) checkOrigin(ctx context.Context, dir string, src source.Source) error {
	if !isClone(dir) {
		return nil
	}
	gitDir := filepath.Join(dir, ".git")
	origin, err := s.search(ctx, gitDir, "config", "--local", "--get", "remote.origin.url")
	if err != nil {
		return err
	}
	if origin = strings.TrimSpace(origin); origin == "" {
		refs, err := s.search(ctx, gitDir, "show-ref", "--head")
		if err != nil || refs == "" {
			return err // Without a commit, it has nothing to lose.
		}
		return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s is a git repository without an origin", dir), "choose another directory")
	}
	existing, err := source.Parse("git::" + origin)
	if err == nil && repositoryName(existing.In(dir)) == repositoryName(src) {
		return nil
	}
	return getter.WithHint(getter.Errorf(getter.ErrInvalid, "%s is a clone of another repository, %s", dir, source.Redact("git::"+origin)),
		"choose another directory; if the repository has moved, first run `git remote set-url origin URL` there")
}

// repositoryName is equal for the ways to reach one repository: over HTTPS or ssh,
// with or without ".git".
func repositoryName(src source.Source) string {
	u := src.URL()
	name := strings.TrimSuffix(strings.TrimSuffix(u.Path, ".git"), "/")
	switch {
	case src.UsesRemoteHelper():
		return src.Remote()
	case isHTTP(src.Remote()):
		return u.Host + name // Two ports may be two servers.
	}
	return u.Hostname() + name
}

// clone checks out each mount, a parent before its submodules.
func (p *plan) clone(ctx context.Context, dir string) error {
	copyOf := func(m *mount) *workingCopy {
		return &workingCopy{m, filepath.Join(dir, filepath.FromSlash(m.top.path)), p.task.depth}
	}
	if err := copyOf(p.mounts[0]).update(ctx); err != nil {
		return err
	}
	for _, m := range p.mounts[1:] {
		err := checkRealDirs(dir, m.top.path)
		if err == nil {
			err = copyOf(m).update(ctx)
		}
		if err == nil {
			_, err = copyOf(m.top.parent.mount).git(ctx, "config", "submodule."+m.module.name+".url", m.store.urlForClone())
		}
		if err != nil {
			return inSubmodule(m.top.path, err)
		}
	}
	return nil
}

// checkRealDirs refuses a path that leads through a link, as a submodule's can
// on a file system that ignores letter case.
func checkRealDirs(dir, path string) error {
	for part := range strings.SplitSeq(path, "/") {
		dir = filepath.Join(dir, part)
		if info, err := os.Lstat(dir); err == nil && info.Mode().Type() != fs.ModeDir {
			return getter.Errorf(getter.ErrIntegrity, "%s is not a directory", dir)
		}
	}
	return nil
}
