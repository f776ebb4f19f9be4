// Package proc runs a program so that it can neither ask the user anything nor
// leave children behind when it is cancelled.
package proc

import (
	"cmp"
	"context"
	"os/exec"
	"runtime"
	"time"
)

// pipeTimeout is how long a program's pipes may stay open after it has ended. A
// daemon that it started, such as an ssh control master, may hold them for good.
const pipeTimeout = 500 * time.Millisecond

// Command is exec.CommandContext for a program that has no terminal. When ctx
// ends, the program and all that it started are killed.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = pipeTimeout
	cmd.SysProcAttr = detached()
	cmd.Cancel = func() error { return killTree(cmd.Process) }
	return cmd
}

// Foreground is exec.CommandContext for a program that may prompt. Only the
// terminal's own process group may read from it, so the program stays in ours,
// where an interrupt from the keyboard reaches its children as well. When ctx
// ends, they are all asked to stop, which lets them restore the terminal.
func Foreground(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = pipeTimeout
	cmd.Cancel = func() error { return interrupt(cmd.Process) }
	return cmd
}

// Run is cmd.Run, except that pipes which outlive a program that succeeded are
// no failure, and that they cost none of its output. Stdout and Stderr must not
// be the same writer.
func Run(cmd *exec.Cmd) (err error) {
	finish, err := copyOutput(cmd)
	defer func() { err = cmp.Or(err, finish()) }()
	if err != nil {
		return err
	}
	// Linux sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != exec.ErrWaitDelay { //nolint:errorlint // It is returned bare.
		return err
	}
	return nil
}
