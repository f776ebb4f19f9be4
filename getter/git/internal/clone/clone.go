// Package clone makes or updates a working copy, with its .git directory, from what a
// checkout plan has brought into the cache. The result needs nothing from the cache,
// and an update loses none of the user's edits, commits or tags.
package clone

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/checkout"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/source"
)

// CheckDestination refuses a dir that is neither empty nor a clone of src's repository.
// Updating it would replace its files and branches.
func CheckDestination(ctx context.Context, git *gitcmd.Runner, dir string, src source.Source) error {
	if !isClone(dir) {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			return hint.With(getter.Errorf(getter.ErrInvalid, "%s is neither empty nor a git clone", dir), "choose another directory, or empty it")
		}
		return nil
	}
	gitDir := filepath.Join(dir, ".git")
	origin, err := git.Search(ctx, gitDir, "config", "--local", "--get", "remote.origin.url")
	if err != nil {
		return err
	}
	origin = strings.TrimSpace(origin)
	if origin == "" {
		names, err := git.Search(ctx, gitDir, "show-ref", "--head")
		if err != nil || names == "" {
			return err // Without a commit, it has nothing to lose.
		}
		return hint.With(getter.Errorf(getter.ErrInvalid, "%s is a git repository without an origin", dir), "choose another directory")
	}
	existing, err := source.Parse("git::" + origin)
	if err == nil && repositoryName(existing.In(dir)) == repositoryName(src) {
		return nil
	}
	return hint.With(getter.Errorf(getter.ErrInvalid, "%s is a clone of another repository, %s", dir, source.Redact("git::"+origin)),
		"choose another directory; if the repository has moved, first run `git remote set-url origin URL` there")
}

func isClone(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// repositoryName is equal for the ways to reach one repository: over HTTPS or ssh,
// with or without ".git".
func repositoryName(src source.Source) string {
	u := src.URL()
	name := strings.TrimSuffix(strings.TrimSuffix(u.Path, ".git"), "/")
	switch {
	case src.UsesRemoteHelper():
		return src.Remote()
	case u.Scheme == "http" || u.Scheme == "https":
		return u.Host + name // Two ports may be two servers.
	}
	return u.Hostname() + name
}

// Update makes dir a working copy of a plan that lacks nothing.
func Update(ctx context.Context, plan *checkout.Plan, dir string) error {
	copyOf := func(repo *checkout.Repo) *workingCopy {
		return &workingCopy{repo, filepath.Join(dir, filepath.FromSlash(repo.Path())), plan.Job.Depth}
	}
	if err := copyOf(plan.Repos[0]).update(ctx); err != nil {
		return err
	}
	for _, submodule := range plan.Repos[1:] {
		err := checkRealDirs(dir, submodule.Path())
		if err == nil {
			err = copyOf(submodule).update(ctx)
		}
		if err == nil {
			_, err = copyOf(submodule.Parent).git(ctx, "config", "submodule."+submodule.SubmoduleName+".url", submodule.Store.URLForClone())
		}
		if err != nil {
			return checkout.InSubmodule(submodule.Path(), err)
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
