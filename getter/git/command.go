package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/proc"
)

// A setting is one entry of git's configuration.
type setting struct{ key, value string }

// A command is one run of git.
type command struct {
	// gitDir is always named, so that git neither finds a repository of the
	// user's nor minds who owns the cache. Only clone goes without.
	gitDir string
	// workTree, if set, is also the working directory.
	workTree string
	args     []string
	// settings go through the environment, where other users cannot read them.
	settings []setting
	env      []string
	// asUser applies the user's configuration, which only transfers need.
	asUser bool
	// replacesConfig is set if settings hold all of the user's configuration.
	replacesConfig bool
	// prompt lets git and ssh use the terminal.
	prompt bool
	stdin  io.Reader
	// stdout, if set, takes the output in place of run's result.
	stdout io.Writer
	// stderr, if set, is where the caller watches the messages arrive.
	stderr *transcript
}

// overrides are on the command line, which outranks all other configuration.
func overrides() []string {
	return []string{
		"--no-replace-objects",
		"-c", "core.hooksPath=" + os.DevNull,
		"-c", "core.fsmonitor=",
		"-c", "protocol.ext.allow=never",
		"-c", "protocol.fd.allow=never",
		// A detached gc would race with the next user of the cache.
		"-c", "gc.auto=0",
		"-c", "maintenance.auto=false",
		// Large files are streamed instead of being held in memory.
		"-c", "core.bigFileThreshold=16m",
	}
}

// run runs git and returns its output. A failure is classified.
func (s *session) run(ctx context.Context, c command) (string, error) {
	args := overrides()
	if c.gitDir != "" {
		args = append(args, "--git-dir="+c.gitDir)
	}
	if c.workTree != "" {
		args = append(args, "--work-tree="+c.workTree)
	}
	start := proc.Command
	if c.prompt {
		start = proc.Foreground
	}
	cmd := start(ctx, "git", append(args, c.args...)...)
	var stdout strings.Builder
	if c.stdout == nil {
		c.stdout = &stdout
	}
	if c.stderr == nil {
		c.stderr = &transcript{}
	}
	cmd.Dir, cmd.Env = c.workTree, s.environ(c)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, c.stdout, c.stderr

	began := time.Now()
	err := proc.Run(cmd)
	s.env.Logger.Trace("ran git", "args", strings.Join(c.args, " "), "took", time.Since(began), "error", err)
	var exit *exec.ExitError
	switch {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", getter.WithHint(errors.New("git is not installed, or not on PATH"), "install git 2.31 or later")
	case errors.As(err, &exit):
		return "", classify(c.args[0], s.scrub(c.stderr.String()), err)
	}
	return "", fmt.Errorf("git %s: %w", c.args[0], err)
}

// search runs a command that exits with 1, and says nothing, when it finds nothing.
func (s *session) search(ctx context.Context, gitDir string, args ...string) (string, error) {
	// The status is in the error only if there was no message.
	out, err := s.run(ctx, command{gitDir: gitDir, args: args})
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return out, err
}

// lines joins items into a command's standard input.
func lines(items []string) io.Reader { return strings.NewReader(strings.Join(items, "\n") + "\n") }

// checkVersion refuses the output of `git version` if it is below the minimum.
func checkVersion(output string) error {
	var major, minor int
	if _, err := fmt.Sscanf(output, "git version %d.%d", &major, &minor); err == nil && (major < 2 || major == 2 && minor < 31) {
		return getter.WithHint(fmt.Errorf("git %d.%d is too old: modfetch needs 2.31 or later", major, minor),
			"install a newer git, and put it first on PATH")
	}
	return nil
}
