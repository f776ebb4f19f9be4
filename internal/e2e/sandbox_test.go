package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// A sandbox runs the binary with a workspace, a home and a cache of its own.
// Tests may change its fields between runs.
type sandbox struct {
	t     *testing.T
	home  *testserver.Home
	dir   string   // the working directory
	cache string   // the cache directory, which does not exist at first
	env   []string // further variables, as NAME=value
}

func newSandbox(t *testing.T) *sandbox {
	t.Helper()
	testserver.Require(t, "git")
	return &sandbox{t: t, home: testserver.NewHome(t), dir: t.TempDir(), cache: filepath.Join(t.TempDir(), "cache")}
}

// path returns the place of a slash path in the workspace.
func (s *sandbox) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

// write adds files to the workspace.
func (s *sandbox) write(files testserver.Files) {
	s.t.Helper()
	files.Write(s.t, s.dir)
}

// wantFiles fails the test unless a directory of the workspace holds exactly
// these files.
func (s *sandbox) wantFiles(name string, files testserver.Files) {
	s.t.Helper()
	if diff := files.Diff(testserver.ReadFiles(s.t, s.path(name))); diff != "" {
		s.t.Fatalf("%s is wrong:\n%s", name, diff)
	}
}

func moduleBlock(name, source string, arguments ...string) string {
	return fmt.Sprintf("module %q {\n  source = %q\n%s}\n", name, source, strings.Join(arguments, ""))
}

func numbered(i int) testserver.Files { return testserver.Files{"main.tf": fmt.Sprintln("#", i)} }

// A process is one run of the binary. Its output may be read after wait.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

// command prepares a run, which the test may adjust before it starts it. One
// that still runs when the test ends is killed.
func (s *sandbox) command(args ...string) *process {
	s.t.Helper()
	p := &process{Cmd: exec.CommandContext(s.t.Context(), binary(s.t), args...), t: s.t}
	p.Dir, p.Stdout, p.Stderr = s.dir, &p.stdout, &p.stderr
	p.Env = s.home.Environ(append([]string{"MODFETCH_CACHE_DIR=" + s.cache}, s.env...)...)
	return p
}

// run runs the binary to its end, which must come with the given exit code.
func (s *sandbox) run(code int, args ...string) *process {
	s.t.Helper()
	return s.command(args...).start().want(code)
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// wait returns the exit code, or -1 if a signal killed the process.
func (p *process) wait() int {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState == nil {
		p.t.Fatal(err)
	}
	return p.ProcessState.ExitCode()
}

// want waits, and fails the test unless the process exits with code.
func (p *process) want(code int) *process {
	p.t.Helper()
	if got := p.wait(); got != code {
		p.t.Fatalf("modfetch %q exited with %d, want %d\n%s%s", p.Args[1:], got, code, &p.stdout, &p.stderr)
	}
	return p
}
