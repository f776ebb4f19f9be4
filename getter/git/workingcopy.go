package git

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/fault"
)

// A workingCopy is the clone of one mount.
type workingCopy struct {
	*mount
	path  string
	depth int
}

func (c *workingCopy) gitDir() string { return filepath.Join(c.path, ".git") }

func (c *workingCopy) git(ctx context.Context, args ...string) (string, error) {
	return c.store.run(ctx, command{gitDir: c.gitDir(), workTree: c.path, args: args, env: []string{"GIT_LFS_SKIP_SMUDGE=1"}})
}

func (c *workingCopy) update(ctx context.Context) error {
	large, err := c.largeFiles(ctx)
	if err != nil {
		return err
	}
	if !isClone(c.path) {
		args := []string{"init", "--quiet", "--template=", "--object-format=" + string(c.store.format), "--", c.path}
		if _, err := c.store.run(ctx, command{args: args}); err != nil {
			return err
		}
	}
	// The origin comes first, so that a clone that fails halfway can be resumed.
	if _, err := c.git(ctx, "config", "--replace-all", "remote.origin.url", c.store.urlForClone()); err != nil {
		return err
	}
	before, err := c.git(ctx, "for-each-ref", "--format=%(objectname) %(refname)", heads, tracking)
	if err != nil {
		return err
	}
	receive := c.receiveHistory
	if c.depth > 0 {
		receive = c.receiveShallow
	}
	branch, err := receive(ctx)
	if err != nil {
		return err
	}
	// A local branch with commits of its own is not ours to move.
	if refs := parseRefs(before); refs[heads+branch] != "" && refs[heads+branch] != refs[tracking+branch] {
		branch = ""
	}
	if err := c.configure(ctx, branch, len(large) > 0); err != nil {
		return err
	}
	args := []string{"checkout", "--quiet", "--detach", c.commit, "--"}
	if branch != "" {
		args = []string{"checkout", "--quiet", "-B", branch, c.commit, "--"}
	}
	if _, err := c.git(ctx, args...); errors.Is(err, errSuspect) {
		return errors.New(err.Error()) // No cached repository took part.
	} else if err != nil {
		return err
	}
	return c.smudge(ctx, large)
}

// configure writes what git clone would, and what keeps later commands of the
// user's from seeing changes where there are none.
func (c *workingCopy) configure(ctx context.Context, branch string, lfs bool) error {
	settings := append(checkoutSettings(), setting{"remote.origin.fetch", "+" + heads + "*:" + tracking + "*"})
	if branch != "" {
		settings = append(settings, setting{"branch." + branch + ".remote", "origin"}, setting{"branch." + branch + ".merge", heads + branch})
	}
	if lfs {
		settings = append(settings, setting{"filter.lfs.process", "git-lfs filter-process"}, setting{"filter.lfs.required", "true"},
			setting{"filter.lfs.clean", "git-lfs clean -- %f"}, setting{"filter.lfs.smudge", "git-lfs smudge -- %f"})
	}
	for _, s := range settings {
		if _, err := c.git(ctx, "config", "--replace-all", s.key, s.value); err != nil {
			return err
		}
	}
	return nil
}

// largeFiles downloads the mount's LFS content to the cache.
func (c *workingCopy) largeFiles(ctx context.Context) ([]largeFile, error) {
	checkout, err := c.readAttributes(ctx)
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(slices.Clone(c.files), func(n *node) bool { return !checkout.rules[n].lfs })
	var large []largeFile
	err = c.store.stream(ctx, idsOf(candidates), func(i int, obj object) error {
		data, err := io.ReadAll(io.LimitReader(obj.body, maxPointerSize))
		if ptr, ok := parsePointer(data); ok && obj.size < maxPointerSize && ptr.size > 0 {
			large = append(large, largeFile{candidates[i], ptr})
		}
		return err
	})
	if err != nil || len(large) == 0 {
		return nil, err
	}
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return nil, lacksLFS(large[0].path)
	}
	return large, c.download(ctx, large)
}

// smudge gives the clone its own copy of the LFS content, and has git-lfs put it
// in place of the pointers.
func (c *workingCopy) smudge(ctx context.Context, files []largeFile) error {
	if len(files) == 0 {
		return nil
	}
	gitDir, err := c.git(ctx, "rev-parse", "--absolute-git-dir") // .git may be a file.
	if err != nil {
		return err
	}
	storage := filepath.Join(strings.TrimSuffix(gitDir, "\n"), "lfs")
	for _, file := range files {
		if err := copyFile(file.in(c.store.lfsStorage()), file.in(storage)); err != nil {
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
