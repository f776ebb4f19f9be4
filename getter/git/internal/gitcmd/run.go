// Package gitcmd runs the git program.
//
// A command never runs a hook, and never sees a repository of the user's unless it
// names one. It reads the user's configuration only if it asks to. When it fails,
// the error has a kind and a hint, and holds no secret.
package gitcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/environ"
	"github.com/modfetch/modfetch/internal/proc"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/source"
)

// A Runner runs the commands of one call to the getter.
type Runner struct {
	// Env has an absolute Dir and TempDir, since some commands run elsewhere.
	// TempDir is the runner's own.
	Env    getter.Env
	Limits stage.Limits
	// Source has the credentials in use, which are removed from git's messages.
	Source source.Source
}

// NewRunner returns a runner, which the caller must close.
func NewRunner(env getter.Env) (*Runner, error) {
	dir, dirErr := filepath.Abs(env.Dir)
	tempParent, tempErr := filepath.Abs(env.TempDir)
	if err := cmp.Or(dirErr, tempErr); err != nil {
		return nil, err
	}
	temp, err := disk.MkdirTemp(tempParent, "git-")
	if err != nil {
		return nil, err
	}
	env.Dir, env.TempDir = dir, temp
	return &Runner{Env: env, Limits: stage.LimitsOf(env.Limits)}, nil
}

// Vars returns the environment that git is given.
func (r *Runner) Vars() environ.Vars { return r.Env.Environ }

// Close removes the temporary files. The pipeline removes any that are still in use.
func (r *Runner) Close() { _ = os.RemoveAll(r.Env.TempDir) }

// A Command is one run of git.
type Command struct {
	// GitDir is always named, so that git neither finds a repository of the user's
	// nor checks who owns the cache. Only clone and init go without. A command that
	// needs no repository names a directory that is none.
	GitDir string
	// WorkTree, if set, is also the working directory.
	WorkTree string
	Args     []string
	// Settings go through the environment, where other users cannot read them.
	Settings []Setting
	Env      []string
	// AsUser applies the user's configuration, which only transfers need.
	AsUser bool
	// ReplacesConfig is set if Settings hold all of the user's configuration.
	ReplacesConfig bool
	// Prompt lets git and ssh use the terminal.
	Prompt bool
	Stdin  string
	// StdinPipe and StdoutPipe, if set, take the place of Stdin and of the result.
	StdinPipe, StdoutPipe *os.File
}

// Run runs git and returns its output.
func (r *Runner) Run(ctx context.Context, c Command) (string, error) {
	return r.run(ctx, c, &stderrTail{})
}

// Git is Run for a command that needs nothing but a repository and arguments.
func (r *Runner) Git(ctx context.Context, gitDir string, args ...string) (string, error) {
	return r.Run(ctx, Command{GitDir: gitDir, Args: args})
}

// Search is Git for a command that silently exits with 1 when it finds nothing.
func (r *Runner) Search(ctx context.Context, gitDir string, args ...string) (string, error) {
	out, err := r.Git(ctx, gitDir, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return out, err
}

func (r *Runner) run(ctx context.Context, c Command, stderr *stderrTail) (string, error) {
	newCommand := proc.Command
	if c.Prompt {
		newCommand = proc.Foreground
	}
	cmd := newCommand(ctx, "git", c.arguments()...)
	var stdout strings.Builder
	cmd.Dir, cmd.Env = c.WorkTree, c.environment(r.Vars(), r.Env.TempDir)
	cmd.Stdout, cmd.Stderr = &stdout, stderr
	if c.StdinPipe != nil {
		cmd.Stdin, cmd.Stdout = c.StdinPipe, c.StdoutPipe
	} else if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}

	began := time.Now()
	err := proc.Run(cmd)
	r.Env.Logger.Trace("ran git", "args", strings.Join(c.Args, " "), "took", time.Since(began), "error", err)
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", hint.With(errors.New("git is not installed, or not on PATH"), "install git 2.31 or later")
	case exited:
		// A login in a URL may also come from an insteadOf rule or from .gitmodules.
		withoutLogins := regexp.MustCompile(`(https?://)[^/\s]*@`).ReplaceAllString(string(stderr.text), "$1")
		return "", classify(c.Args[0], r.Source.Scrub(withoutLogins), err)
	}
	return "", fmt.Errorf("git %s: %w", c.Args[0], err)
}

// arguments puts our settings on the command line, which outranks all others.
func (c Command) arguments() []string {
	args := []string{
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
	if c.GitDir != "" {
		args = append(args, "--git-dir="+c.GitDir)
	}
	if c.WorkTree != "" {
		args = append(args, "--work-tree="+c.WorkTree)
	}
	return append(args, c.Args...)
}

// Lines joins items into a command's standard input.
func Lines(items []string) string { return strings.Join(items, "\n") + "\n" }

// CheckVersion refuses the output of `git version` if it is below the minimum.
func CheckVersion(output string) error {
	var major, minor int
	_, err := fmt.Sscanf(output, "git version %d.%d", &major, &minor)
	isTooOld := major < 2 || major == 2 && minor < 31
	if err == nil && isTooOld {
		return hint.With(fmt.Errorf("git %d.%d is too old: modfetch needs 2.31 or later", major, minor),
			"install a newer git, and put it first on PATH")
	}
	return nil
}
