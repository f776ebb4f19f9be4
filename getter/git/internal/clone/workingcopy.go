package clone

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/getter/git/internal/checkout"
	"github.com/modfetch/modfetch/getter/git/internal/gitcmd"
	"github.com/modfetch/modfetch/getter/git/internal/lfs"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/internal/fault"
)

// A clone keeps its origin's branches under trackingPrefix.
const (
	trackingPrefix  = "refs/remotes/origin/"
	trackingRefspec = "+refs/heads/*:" + trackingPrefix + "*"
)

// A workingCopy is the clone of one repo of a plan.
type workingCopy struct {
	*checkout.Repo
	dir   string
	depth int
}

func (c *workingCopy) gitDir() string { return filepath.Join(c.dir, ".git") }

func (c *workingCopy) git(ctx context.Context, args ...string) (string, error) {
	return c.Store.Run(ctx, gitcmd.Command{GitDir: c.gitDir(), WorkTree: c.dir, Args: args, Env: []string{"GIT_LFS_SKIP_SMUDGE=1"}})
}

func (c *workingCopy) update(ctx context.Context) error {
	lfsFiles, err := c.LFSFiles(ctx)
	if err == nil && len(lfsFiles) > 0 {
		err = lfs.RequireProgram(lfsFiles[0]) // The clone needs it even if the content is cached.
	}
	if err != nil {
		return err
	}
	lfsStorage, err := c.DownloadLFS(ctx, lfsFiles)
	if err != nil {
		return err
	}
	if !isClone(c.dir) {
		if _, err := c.Store.Git(ctx, "", "init", "--quiet", "--template=", "--object-format="+string(c.Store.Format), "--", c.dir); err != nil {
			return err
		}
	}
	// The origin comes first, so that a clone that fails halfway can be resumed.
	if _, err := c.git(ctx, "config", "--replace-all", "remote.origin.url", c.Store.URLForClone()); err != nil {
		return err
	}
	listed, err := c.git(ctx, "for-each-ref", "--format=%(objectname) %(refname)", refs.Branches, trackingPrefix)
	if err != nil {
		return err
	}
	before := refs.Parse(listed)
	fetchCommits := c.fetchHistory
	if c.depth > 0 {
		fetchCommits = c.fetchShallow
	}
	branch, err := fetchCommits(ctx)
	if err != nil {
		return err
	}
	localTip := before[refs.Branches+branch]
	hasLocalCommits := localTip != "" && localTip != before[trackingPrefix+branch]
	if hasLocalCommits {
		branch = "" // Moving the branch would lose them.
	}
	if err := c.configure(ctx, branch, len(lfsFiles) > 0); err != nil {
		return err
	}
	args := []string{"checkout", "--quiet", "--detach", c.Commit, "--"}
	if branch != "" {
		args = []string{"checkout", "--quiet", "-B", branch, c.Commit, "--"}
	}
	_, err = c.git(ctx, args...)
	if errors.Is(err, gitcmd.ErrMaybeDamaged) {
		return errors.New(err.Error()) // The cache is not to blame: it was not used.
	}
	if err != nil || len(lfsFiles) == 0 {
		return err
	}
	return c.checkOutLFS(ctx, lfsFiles, lfsStorage)
}

// configure writes what git clone would, and what keeps later commands of the
// user's from seeing changes where there are none.
func (c *workingCopy) configure(ctx context.Context, branch string, usesLFS bool) error {
	settings := append(checkout.Settings(), gitcmd.Set("remote.origin.fetch", trackingRefspec))
	if branch != "" {
		settings = append(settings, gitcmd.Set("branch."+branch+".remote", "origin"), gitcmd.Set("branch."+branch+".merge", refs.Branches+branch))
	}
	if usesLFS {
		settings = append(settings, gitcmd.Set("filter.lfs.process", "git-lfs filter-process"), gitcmd.Set("filter.lfs.required", "true"),
			gitcmd.Set("filter.lfs.clean", "git-lfs clean -- %f"), gitcmd.Set("filter.lfs.smudge", "git-lfs smudge -- %f"))
	}
	for _, setting := range settings {
		if _, err := c.git(ctx, "config", "--replace-all", setting.Key, setting.Value); err != nil {
			return err
		}
	}
	return nil
}

// checkOutLFS gives the clone its own copy of the LFS content, and has git-lfs put it
// in place of the pointers.
func (c *workingCopy) checkOutLFS(ctx context.Context, files []lfs.File, cacheStorage string) error {
	gitDir, err := c.git(ctx, "rev-parse", "--absolute-git-dir") // .git may be a file.
	if err != nil {
		return err
	}
	storage := filepath.Join(strings.TrimSuffix(gitDir, "\n"), "lfs")
	for _, file := range files {
		if err := copyFile(file.PathIn(cacheStorage), file.PathIn(storage)); err != nil {
			return fault.Disk(err)
		}
	}
	_, err = c.git(ctx, "lfs", "checkout")
	return err
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.RemoveAll(to)); err != nil {
		return err
	}
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
