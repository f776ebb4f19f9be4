package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// soakHang is how long a run may take before it counts as hung.
const soakHang = time.Minute

// A fate is what the test does to a run, unless the run ends first.
type fate int

const (
	fateSpare fate = iota
	fateKill
	fateStop // and later continue or kill
)

// A soakRun is one command of the soak test.
type soakRun struct {
	*process
	w       *workspace
	name    string // such as "sync" or "cache prune"
	cue     string // if set, the run meets its fate only after it has printed this
	started time.Time
	ended   chan struct{}
	stopped bool
	result  struct { // the parts of --json that the test reads
		Errors  []struct{ Kind, Message string }
		Results []struct{ From string }
		Items   []struct {
			Digest  string
			Damaged json.RawMessage
		}
	}
}

func (w *workspace) newRun(name string, args ...string) *soakRun {
	r := &soakRun{process: w.soak.command(slices.Concat(strings.Fields(name), args, []string{"--json"})...), w: w, name: name}
	r.Dir, r.SysProcAttr = w.dir, &syscall.SysProcAttr{Setpgid: true}
	return r
}

// meet runs the command to its end. An error means that it hung, or that
// something went wrong while it was stopped.
func (r *soakRun) meet(f fate) error {
	r.started, r.ended = time.Now(), make(chan struct{})
	cue := &cue{word: r.cue, seen: make(chan struct{})}
	r.Stderr = io.MultiWriter(&r.stderr, cue)
	r.start()
	go func() {
		defer close(r.ended)
		_ = r.Wait() // ProcessState has the outcome.
	}()
	var err error
	stage := cmp.Or(r.cue, r.name)
	reached := r.cue == "" || r.reaches(cue)
	since := time.Now()
	switch {
	case !reached:
	case f == fateSpare:
		// A run that takes longer has mostly waited.
		if r.endsWithin(soakStallTimeout) {
			r.w.soak.noteLifetime(stage, time.Since(since))
		}
	case r.endsWithin(r.w.soak.randomMoment(r.w.random, stage)):
	case f == fateKill:
		r.signal(syscall.SIGKILL)
	case f == fateStop:
		err = r.stopForLong()
	}
	if !r.endsWithin(soakHang) {
		_ = r.Process.Signal(syscall.SIGQUIT) // Go then prints where it hangs.
		<-r.ended
		err = errors.Join(err, errors.New("it hung"))
	}
	_ = json.Unmarshal(r.stdout.Bytes(), &r.result) // A killed run prints none.
	r.record()
	return err
}

// A cue is a writer that waits for a word.
type cue struct {
	word string
	seen chan struct{}
	once sync.Once
}

func (c *cue) Write(text []byte) (int, error) {
	if bytes.Contains(text, []byte(c.word)) {
		c.once.Do(func() { close(c.seen) })
	}
	return len(text), nil
}

func (r *soakRun) endsWithin(limit time.Duration) bool {
	select {
	case <-r.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

func (r *soakRun) reaches(c *cue) bool {
	select {
	case <-c.seen:
		return true
	case <-r.ended:
	case <-time.After(5 * soakStallTimeout):
	}
	return false
}

// noteLifetime notes how long a run went on after a stage: the start of a command,
// or a cue. It is for spared runs only, since those that escape a kill are the quick ones.
func (s *soak) noteLifetime(stage string, life time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := append(s.lifetimes[stage], life)
	s.lifetimes[stage] = recent[max(0, len(recent)-30):]
}

// randomMoment picks a moment in what was left of a recent run after a stage. So
// the moments follow the machine's speed, and reach the very end of a run.
func (s *soak) randomMoment(random *rand.Rand, stage string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	life := 100 * time.Millisecond
	if recent := s.lifetimes[stage]; len(recent) > 0 {
		life = oneOf(random, recent...)
	}
	return time.Duration(random.Float64() * float64(life))
}

// signal signals the process alone, its group, or its descendants too. It returns
// those descendants.
func (r *soakRun) signal(signal syscall.Signal) (family []*os.Process) {
	switch r.w.random.IntN(3) {
	case 0:
		_ = syscall.Kill(-r.Process.Pid, signal)
	case 1:
		family = descendants(r.Process.Pid) // git runs in a group of its own.
	}
	signalAll(append([]*os.Process{r.Process}, family...), signal)
	return family
}

func signalAll(processes []*os.Process, signal syscall.Signal) {
	for _, p := range processes {
		_ = p.Signal(signal) // It may have ended.
	}
}

func descendants(pid int) (found []*os.Process) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		ids, _ := os.ReadFile(list) // The thread may have ended.
		for id := range strings.FieldsSeq(string(ids)) {
			child, _ := strconv.Atoi(id)
			// The handle stays with this process, even if another gets its id.
			if handle, err := os.FindProcess(child); err == nil {
				found = append(append(found, handle), descendants(child)...)
			}
		}
	}
	return found
}

// stopForLong stops the run for longer than the stall timeout, and until other
// commands that need the same remotes have finished. They hang if they wait for it.
func (r *soakRun) stopForLong() error {
	family := append(r.signal(syscall.SIGSTOP), r.Process)
	defer signalAll(family, oneOf(r.w.random, syscall.SIGCONT, syscall.SIGKILL))
	// Stopping the group also stops a child that has not left it yet.
	defer func() { signalAll(descendants(r.Process.Pid), syscall.SIGCONT) }()
	if r.endsBeforeStopping() {
		return nil
	}
	r.stopped = true
	r.w.soak.count(countStops)
	longEnough := time.After(soakStallTimeout * 5 / 4)
	if err := errors.Join(r.w.checkDests(false), r.w.workBeside()); err != nil {
		return fmt.Errorf("while it was stopped: %w", err)
	}
	<-longEnough
	return nil
}

// endsBeforeStopping waits for a stop signal to take effect. A run whose child is stopped
// between fork and exec never reports that: the forking thread waits for the child, while
// all others stop. So a run that reports nothing counts as stopped.
func (r *soakRun) endsBeforeStopping() bool {
	const childStopped = 5 // CLD_STOPPED
	for range 500 {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, r.Process.Pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT|unix.WNOHANG, nil)
		if err != nil || info.Code != 0 {
			return info.Code != childStopped
		}
		time.Sleep(2 * time.Millisecond)
	}
	return false
}

func (r *soakRun) killed() bool {
	return r.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

// record adds the run to the counts, and to its workspace's history.
func (r *soakRun) record() {
	s, life := r.w.soak, time.Since(r.started)
	r.w.history = append(r.w.history, fmt.Sprintf("%s: %s after %s, stopped: %t", r.Args[1:], r.ProcessState, life.Round(time.Millisecond), r.stopped))
	for _, result := range r.result.Results {
		if result.From != "" {
			s.count("destinations from: " + result.From)
		}
	}
	switch {
	case r.killed():
		s.count(countKills)
		s.count("kills by command: " + r.name)
		s.count("kills by progress: " + r.progress())
	case r.stopped:
		s.count(countStops + " that were continued")
	default:
		s.count("bystanders")
		s.count("bystanders: " + r.name)
	}
}

// progress returns the furthest step that the run has announced.
func (r *soakRun) progress() string {
	for _, step := range []string{"received", "fetching", "resolving"} {
		if strings.Contains("\n"+r.stderr.String(), "\n"+step) {
			return step
		}
	}
	return "none printed"
}

// checkExit demands success of a run that was not killed.
func (r *soakRun) checkExit() error {
	switch {
	case r.ProcessState.Success() || r.killed():
		return nil
	case r.name == "cache verify" && r.foundDamage():
		r.w.soak.count("cache verify found the test's damage")
		return nil
	case r.metDamage():
		r.w.soak.count("EXEMPT: runs that failed on a snapshot that was changed while they ran")
		return nil
	}
	return errors.New("it failed")
}

// foundDamage reports whether the run found damage, and none but the test's.
func (r *soakRun) foundDamage() bool {
	found := false
	for _, item := range r.result.Items {
		if item.Damaged == nil {
			continue
		}
		if found = r.w.soak.damage.everHit(item.Digest); !found {
			return false
		}
	}
	return found && r.ProcessState.ExitCode() == 3
}

// metDamage reports whether every error is an integrity error that names a
// snapshot whose bytes were changed during this very run. Earlier damage is no
// excuse: the run must find that, and fetch again.
func (r *soakRun) metDamage() bool {
	for _, failure := range r.result.Errors {
		excused := failure.Kind == "integrity" && r.w.soak.damage.namedIn(failure.Message, r.started)
		if !excused && failure.Kind != "skipped" {
			return false
		}
	}
	return len(r.result.Errors) > 0 && r.ProcessState.ExitCode() == 3
}

// explain adds the command and its output to an error.
func (r *soakRun) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("modfetch %q, %s: %w\n%.20000s%.2000s", r.Args[1:], r.ProcessState, err, &r.stderr, &r.stdout)
}
