package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
)

// T is the part of testing.TB that fixtures need. Fatalf must not return.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Skipper is the part of testing.TB that [Require] needs.
type Skipper interface {
	Helper()
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Require skips the test unless every program is installed. With CI=true it
// fails instead, so that CI never passes by running less.
func Require(t Skipper, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := lookPath(program); err == nil {
			continue
		}
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s is not installed, and CI must run every test", program)
		} else {
			t.Skipf("%s is not installed", program)
		}
		return
	}
}

// lookPath also finds sshd where a user other than root has no PATH entry.
func lookPath(program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil || program != "sshd" {
		return path, err
	}
	return exec.LookPath("/usr/sbin/sshd")
}

// A Scope is a [T] for code that has no testing.T.
type Scope struct {
	fatalf func(format string, args ...any)

	mu       sync.Mutex
	cleanups []func()
}

// NewScope returns a Scope that fails through fatalf, which must not return.
// In a testscript command:
//
//	scope := testserver.NewScope(ts.Fatalf)
//	ts.Defer(scope.Close)
func NewScope(fatalf func(format string, args ...any)) *Scope {
	return &Scope{fatalf: fatalf}
}

type failure struct{ err error }

// Run calls f in a new Scope, closes it, and returns what Fatalf was told, if
// anything. As in a test, only f's own goroutine may fail.
func Run(f func(T)) (err error) {
	scope := NewScope(func(format string, args ...any) {
		panic(failure{fmt.Errorf(format, args...)})
	})
	defer scope.Close()
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	f(scope)
	return nil
}

// Helper does nothing.
func (*Scope) Helper() {}

// Fatalf reports a failure and does not return.
func (s *Scope) Fatalf(format string, args ...any) { s.fatalf(format, args...) }

// Cleanup registers f to run at Close.
func (s *Scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

// TempDir returns a new directory that Close removes.
func (s *Scope) TempDir() string {
	dir, err := os.MkdirTemp("", "modfetch-fixture-")
	check(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Close runs the cleanups, last first.
func (s *Scope) Close() {
	s.mu.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testserver: %v", err)
	}
}
