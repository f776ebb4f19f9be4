package gitmirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/proc"
)

// bareConfig is all the configuration that git gets. Searching for deltas would cost
// every request far more time than it saves on a local network.
const bareConfig = `[core]
	repositoryformatversion = 1
	bare = true
	bigFileThreshold = 16m
	deltaBaseCacheLimit = 32m
[pack]
	threads = 1
	window = 0
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
[uploadpackfilter "sparse:oid"]
	allow = false
`

func isSHA256(id string) bool { return len(id) == 64 }

// initBare makes the directory dir a bare repository for ids as long as id, with
// some more files.
func initBare(dir, id string, files map[string]string) error {
	config := bareConfig
	if isSHA256(id) {
		config += "[extensions]\n\tobjectformat = sha256\n"
	}
	err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "objects", "info"), 0o700),
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(dir, head), []byte("ref: "+defaultBranch+"\n"), 0o600),
	)
	for name, content := range files {
		// Even an empty list of shallow commits would make the repository shallow.
		if err == nil && content != "" {
			err = os.WriteFile(filepath.Join(dir, filepath.FromSlash(name)), []byte(content), 0o600)
		}
	}
	return fault.Disk(err)
}

// A command is one run of git in a repository of ours, with none of the user's settings.
type command struct {
	dir    string
	args   []string
	stdin  io.Reader
	stdout io.Writer
}

// A gitError is what git said when it failed.
type gitError struct{ command, message string }

func (e *gitError) Error() string { return "git " + e.command + ": " + e.message }

func (c command) run(ctx context.Context) error {
	cmd := proc.Command(ctx, "git", append([]string{"--no-replace-objects", "--git-dir=."}, c.args...)...)
	var stderr firstBytes
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.dir, c.stdin, c.stdout, &stderr
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "GIT_EXEC_PATH=")
	})
	// GIT_ALLOC_LIMIT stops a small pack from claiming all memory.
	own := []string{"HOME=" + c.dir, "XDG_CONFIG_HOME=" + c.dir, "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C", "LANGUAGE=C", "GIT_ALLOC_LIMIT=512m"}
	cmd.Env = slices.Concat(inherited, own)

	err := proc.Run(cmd)
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return hint.With(errors.New("git is not installed, or not on PATH"), "install git 2.31 or later")
	case hasExited && exit.Exited():
		return &gitError{c.args[0], strings.Join(strings.Fields(string(stderr)), " ")}
	}
	return fmt.Errorf("git %s: %w", c.args[0], err)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const limit = 4 << 10
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}
