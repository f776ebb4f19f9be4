// Modfetch turns module source addresses into directories.
//
// This package is flags, wiring and output. The work is done by the library:
// package modfetch, and packages manifest, terraform and mirror on top of it.
// Run `modfetch --help`, or see docs/reference/cli.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	_ "github.com/modfetch/modfetch/cmd/modfetch/internal/collector" // It tunes the garbage collector.
	"github.com/modfetch/modfetch/cmd/modfetch/internal/output"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/waiting"
)

func main() {
	os.Exit(run(untilSignal(), os.Args[1:], os.Stdout, os.Stderr))
}

// An app is one run of the command.
type app struct {
	flags   settings
	program *cobra.Command
	command *cobra.Command // the one that the command line names
	console *output.Console
	report  *output.Report
}

// run carries out a command line, and returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{flags: settings{style: output.Style{Progress: true}}}
	a.program = a.commands()
	if len(args) == 2 && args[0] == cobra.ShellCompRequestCmd {
		fmt.Fprint(stdout, cli.Complete(a.program, args[1]))
		return output.ExitOK
	}
	if len(args) == 0 {
		fmt.Fprint(stderr, cli.Help(a.program))
		return output.ExitUsage
	}

	command, err := cli.Parse(a.program, args, os.Getenv)
	a.command = command
	a.console = output.NewConsole(stdout, stderr, a.flags.style, os.Getenv)
	a.report = output.NewReport(strings.Join(cli.Words(command), " "))

	if a.flags.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.flags.timeout, timedOut(a.flags.timeout))
		defer cancel()
	}
	// The client reports its own waits. These rules serve those for lock files and mirrors.
	ctx = waiting.WithRules(ctx, waiting.Rules{StallTimeout: a.flags.client.StallTimeout, Report: a.console.Wait})
	if err == nil {
		err = a.execute(ctx)
	}
	a.report.Fail(err)
	a.reportStop(ctx)

	if err := a.console.Finish(a.report); err != nil {
		fmt.Fprintln(stderr, "error: writing the results:", err)
		return max(a.report.ExitCode, output.ExitFailed)
	}
	return a.report.ExitCode
}

// execute runs the command that cli.Parse found.
func (a *app) execute(ctx context.Context) error {
	if !a.flags.version || a.flags.help {
		return a.program.ExecuteContext(ctx)
	}
	if a.command != a.program {
		// A script that means a module's version must not succeed with nothing fetched.
		return hint.With(a.usageError("--version prints the version of modfetch, and takes no command"),
			"for the version of a registry module, use `get --module-version`")
	}
	return a.version(ctx, nil)
}

func (a *app) usageError(format string, args ...any) error {
	return cli.UsageError(a.command, format, args...)
}

// invalid returns an error for input that is wrong as written, with a hint.
func invalid(problem, nextStep string) error {
	return hint.With(getter.Errorf(getter.ErrInvalid, "%s", problem), nextStep)
}

func timedOut(limit time.Duration) error {
	return hint.With(fmt.Errorf("not finished after %s", limit),
		"raise --timeout; what was fetched so far is in the cache")
}

// reportStop reports a signal or the timeout once, in place of every failure that
// it caused.
func (a *app) reportStop(ctx context.Context) {
	cause := context.Cause(ctx)
	if cause == nil {
		return
	}
	code := output.ExitFailed
	if stop, ok := errors.AsType[signalError](cause); ok {
		code = stop.exitCode()
	}
	a.report.Stopped(cause, code)
}
