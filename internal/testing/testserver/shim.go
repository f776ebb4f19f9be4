package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Shim stands before a program on PATH and records each start of it. It is a
// shell script, so it needs a Unix. It sees neither the fixtures' own processes
// nor those that git starts for itself, which git finds in its own directory.
type Shim struct {
	Dir string // the directory to put first on PATH

	t   T
	log string
}

// ASCII's separators, since arguments may hold spaces and newlines.
const (
	unitSeparator   = "\x1f"
	recordSeparator = "\x1e"
)

// NewShim makes a shim for program. Give Var to a child process.
func NewShim(t T, program string) *Shim {
	t.Helper()
	target, err := exec.LookPath(program)
	check(t, err)
	s := &Shim{Dir: t.TempDir(), t: t, log: filepath.Join(t.TempDir(), "calls")}
	s.Reset()
	script := fmt.Sprintf("#!/bin/sh\nIFS='%s'\n[ -n \"$%s\" ] || printf '%%s%s' \"$*\" >>%s\nexec %s \"$@\"\n",
		unitSeparator, ownMark, recordSeparator, shellQuote(s.log), shellQuote(target))
	Files{program: Exec(script)}.Write(t, s.Dir)
	return s
}

// CountGit puts a shim for git on this process's PATH until the test ends.
func CountGit(t testing.TB) *Shim {
	t.Helper()
	s := NewShim(t, "git")
	t.Setenv("PATH", s.Path())
	return s
}

// Path is this process's PATH with the shim in front.
func (s *Shim) Path() string { return s.Dir + string(os.PathListSeparator) + os.Getenv("PATH") }

// Var is Path as an entry of an environment.
func (s *Shim) Var() string { return "PATH=" + s.Path() }

// Calls returns the arguments of each start, without the program's name.
func (s *Shim) Calls() [][]string {
	s.t.Helper()
	data, err := os.ReadFile(s.log)
	check(s.t, err)
	records := strings.Split(string(data), recordSeparator)
	var calls [][]string
	for _, record := range records[:len(records)-1] {
		calls = append(calls, strings.Split(record, unitSeparator))
	}
	return calls
}

// String is every command line, one on a line.
func (s *Shim) String() string {
	var text strings.Builder
	for _, call := range s.Calls() {
		text.WriteString(strings.Join(call, " ") + "\n")
	}
	return text.String()
}

// Reset forgets the calls so far.
func (s *Shim) Reset() {
	s.t.Helper()
	check(s.t, os.WriteFile(s.log, nil, 0o600))
}
