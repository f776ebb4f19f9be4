package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

type state string

const (
	cold   state = "cold"
	locked state = "locked"
	warm   state = "warm"
	next   state = "next"
	// In these two, many jobs run at once, with warm caches and no lock files.
	cacheEach state = "a cache each"
	oneCache  state = "one cache"
)

const lockFile = "modfetch.lock.hcl"

// A trial is one run of one tool.
type trial struct {
	tool             tool
	state            state
	wants            []want
	providers        []provider // those that each root locks
	shaping          shaping
	workspace, cache string
	locksFrom        string  // the workspace whose lock files to use, if any
	beside           []trial // other jobs that run at the same time
}

// sequels are the trials that build on a cold one.
func (tr trial) sequels(t testserver.T, nextWants []want, jobs int) []trial {
	sequel := func(s state) trial {
		after := tr
		after.state, after.workspace, after.shaping.record = s, t.TempDir(), false
		if s == next {
			after.wants = nextWants
		} else if tr.tool.locks {
			after.locksFrom = tr.workspace
		}
		if s == locked {
			after.cache = t.TempDir()
		}
		return after
	}
	if jobs > 0 {
		return []trial{tr.crowd(t, cacheEach, jobs), tr.crowd(t, oneCache, jobs)}
	}
	if nextWants != nil {
		return []trial{sequel(next)}
	}
	var trials []trial
	if tr.tool.warms {
		trials = append(trials, sequel(warm))
	}
	if tr.tool.locks && !tr.tool.inits {
		trials = append(trials, sequel(locked))
	}
	return trials
}

// crowd is a trial of n jobs, on a cold trial's cache or on copies of it.
func (tr trial) crowd(t testserver.T, s state, n int) trial {
	jobs := make([]trial, n)
	for i := range jobs {
		jobs[i] = tr
		jobs[i].state, jobs[i].workspace = s, t.TempDir()
		if s == cacheEach {
			jobs[i].cache = t.TempDir()
			must(t, os.CopyFS(jobs[i].cache, os.DirFS(tr.cache)))
		}
	}
	jobs[0].beside = jobs[1:]
	return jobs[0]
}

// try runs a trial. An error is the tool's; the benchmark's own fail t.
func (b *bench) try(ctx context.Context, t testserver.T, tr trial) (sample, error) {
	jobs := append([]trial{tr}, tr.beside...)
	files, commands := tr.tool.plan(tr.wants)
	for _, job := range jobs {
		files.Write(t, job.workspace)
	}
	if tr.tool.inits {
		for _, root := range tr.roots() {
			providerFiles(tr.providers).Write(t, root)
		}
	}
	if err := tr.copyLocks(); err != nil {
		return sample{}, err
	}
	temp, logs := t.TempDir(), t.TempDir()
	trace := filepath.Join(logs, "trace")
	env := b.home.Environ(append(b.toolVars(), "TMPDIR="+temp, "GIT_TRACE2="+trace, "GIT_TRACE2_BRIEF=1")...)

	ctx, cancel := context.WithTimeout(ctx, b.cfg.timeout)
	defer cancel()
	b.outside.Reset()
	if tr.tool.prepare != nil {
		if err := new(sample).run(b.command(ctx, tr, env, tr.tool.prepare), filepath.Join(logs, "prepare"), false); err != nil {
			return sample{}, err
		}
	}
	must(t, os.WriteFile(trace, nil, 0o600))
	b.servers.reset(tr.shaping)
	runtime.GC()
	flushDisks()

	outputPath := func(job int) string { return filepath.Join(logs, fmt.Sprint("output", job)) }
	samples := make([]sample, len(jobs))
	var running errgroup.Group
	for i, job := range jobs {
		running.Go(func() error {
			for _, args := range commands {
				// Watching the memory of every job would take much of a core.
				if err := samples[i].run(b.command(ctx, job, env, args), outputPath(i), i == 0); err != nil {
					return err
				}
			}
			if job.tool.name == toolTGRun {
				return b.runPrepared(ctx, job, job.environ(env), logs, &samples[i])
			}
			if job.tool.inits {
				return b.initRoots(ctx, job, job.environ(env), logs, &samples[i])
			}
			return nil
		})
	}
	if err := running.Wait(); err != nil {
		return sample{}, errors.Join(ctx.Err(), err)
	}
	s := samples[0]
	for _, other := range samples {
		s.Seconds = max(s.Seconds, other.Seconds)
	}
	if tries := b.outside.Requests(); len(tries) > 0 {
		return s, fmt.Errorf("it tried to reach %s", tries[0].URI)
	}
	traffic := b.servers.link.total()
	s.Bytes, s.Requests = traffic.bytes, traffic.requests

	for i, job := range jobs {
		if err := job.verify(outputPath(i)); err != nil {
			return s, err
		}
	}

	log, err := os.ReadFile(trace)
	must(t, err)
	s.Processes = strings.Count("\n"+string(log), "\nstart ")
	s.Disk, err = diskUse(tr.workspace, tr.cache, temp)
	must(t, err)
	if repo, ok := tr.wants[0].origin.(*shape); ok && tr.shaping.record {
		s.Sent = audit(t, b.home.Environ(), repo.dir(b.servers), tr.wants[0].call, traffic.bodies)
	}
	return s, nil
}

func (b *bench) command(ctx context.Context, tr trial, env, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.programs[tr.tool.program], slices.Concat(args, tr.flags())...)
	cmd.Dir, cmd.Env = tr.workspace, tr.environ(env)
	return cmd
}

// environ adds the variables that lead to the trial's cache.
func (tr trial) environ(env []string) []string {
	return slices.Concat(env, []string{"HOME=" + tr.cache, "XDG_CACHE_HOME=" + filepath.Join(tr.cache, ".cache")}, tr.pluginCacheVars())
}

func (tr trial) verify(outputPath string) error {
	if tr.tool.readReport != nil {
		return tr.verifyReport(outputPath)
	}
	check := &checker{adds: tr.tool.adds, omits: tr.tool.omits}
	for _, w := range tr.wants {
		if err := tr.tool.verify(check, tr.workspace, w); err != nil {
			return errors.New(strings.ReplaceAll(err.Error(), tr.workspace+string(filepath.Separator), ""))
		}
	}
	return verifyProviders(tr.roots(), tr.providers)
}

func (tr trial) flags() []string {
	if tr.tool.program != ownProgram && tr.tool.program != earlierProgram {
		return nil
	}
	flags := []string{"--quiet", "--cache-dir", filepath.Join(tr.cache, "modfetch")}
	if tr.locksFrom != "" {
		flags = append(flags, "--frozen")
	}
	return flags
}

func (tr trial) copyLocks() error {
	copied := map[string]bool{}
	for _, w := range tr.wants {
		dir := w.root
		if tr.tool.lockDir != nil {
			dir = tr.tool.lockDir(w)
		}
		if tr.locksFrom == "" || copied[dir] {
			continue
		}
		copied[dir] = true
		data, err := os.ReadFile(filepath.Join(tr.locksFrom, dir, lockFile))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(tr.workspace, dir, lockFile), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// run adds one process's time to s, and its memory if asked. Its output goes to
// a file, so that the clock stops when it exits, and not when a pipe closes.
func (s *sample) run(cmd *exec.Cmd, outputPath string, withMemory bool) error {
	output, err := os.Create(outputPath)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	// An interrupt lets a tool end its own children.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 5*time.Second

	start := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	stop := func() (own, family int64) { return 0, 0 }
	if withMemory {
		stop = watchMemory(cmd.Process.Pid)
	}
	err = cmd.Wait()
	s.Seconds += time.Since(start).Seconds()
	s.CPUSeconds += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	own, family := stop()
	s.Memory, s.MemoryWithChildren = max(s.Memory, own), max(s.MemoryWithChildren, family)
	if err != nil {
		said, _ := os.ReadFile(outputPath) // the status alone will do
		return fmt.Errorf("%w: %.600s", err, strings.Join(strings.Fields(string(said)), " "))
	}
	return nil
}
