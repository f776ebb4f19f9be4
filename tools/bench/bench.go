package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

type bench struct {
	t        testserver.T
	cfg      config
	progress io.Writer
	servers  *servers
	home     *testserver.Home
	outside  *testserver.Proxy // has no routes, and so logs any try to leave the machine
	support  string            // the directory of files that peers need
	programs map[string]string // by name, the paths of those that are installed
}

func newBench(t testserver.T, cfg config, progress io.Writer) *bench {
	servers := newServers(t, cfg.repos, progress)
	return &bench{
		t: t, cfg: cfg, progress: progress,
		servers:  servers,
		home:     testserver.NewHome(t),
		outside:  testserver.NewProxy(t),
		support:  testserver.Files{"tofu-stub": testserver.Exec(tofuStub), "tofurc": servers.cliConfig()}.Write(t, t.TempDir()),
		programs: map[string]string{},
	}
}

// toolVars are the variables that lead tools to the servers and keep them
// from everything else.
func (b *bench) toolVars() []string {
	return slices.Concat(b.servers.gcs.Vars(), b.outside.Vars(), []string{
		"no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1",
		"TF_CLI_CONFIG_FILE=" + filepath.Join(b.support, "tofurc"),
		"TG_TF_PATH=" + filepath.Join(b.support, "tofu-stub"),
	})
}

func (b *bench) measureAll(ctx context.Context, chosen []workload, all *results) {
	must(b.t, all.accept(b.cfg.setup))
	installed := b.install(ctx)
	all.Runs = append(all.Runs, b.describe(ctx))
	for _, w := range chosen {
		if players := w.among(installed); len(players) > 0 {
			must(b.t, testserver.Run(func(t testserver.T) { b.measure(ctx, t, w, players, all) }))
			must(b.t, all.save(b.cfg.out))
		}
	}
}

func (w workload) among(tools []tool) []tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t tool) bool {
		return !slices.Contains(w.tools, strings.TrimPrefix(t.name, earlierTool("")))
	})
}

// install builds or finds the chosen tools, and returns those that there are.
func (b *bench) install(ctx context.Context) []tool {
	var installed []tool
	for _, t := range pick(tools(), b.cfg.tools) {
		if t.program == earlierProgram && b.cfg.earlier == "" {
			continue
		}
		err := b.find(ctx, t.program)
		if err == nil && t.then != "" {
			err = b.find(ctx, t.then)
		}
		if errors.Is(err, exec.ErrNotFound) && !slices.Contains(b.cfg.tools, t.name) {
			fmt.Fprintf(b.progress, "%s is left out: %v\n", t.name, err)
			continue
		}
		must(b.t, err)
		installed = append(installed, t)
	}
	return installed
}

// find notes a program's path. Only a peer may be missing.
func (b *bench) find(ctx context.Context, program string) error {
	if _, ok := b.programs[program]; ok {
		return nil
	}
	name := program
	switch program {
	case ownProgram:
		name = b.build(ctx)
	case earlierProgram:
		name = b.cfg.earlier
	}
	path, err := exec.LookPath(name)
	if err != nil && program != ownProgram && program != earlierProgram {
		return err
	}
	must(b.t, err)
	b.programs[program], err = filepath.Abs(path)
	return err
}

func (b *bench) build(ctx context.Context) string {
	if b.cfg.binary != "" {
		return b.cfg.binary
	}
	fmt.Fprintln(b.progress, "building modfetch")
	dir := b.t.TempDir()
	// The command is built in its own module, which this one replaces with a directory.
	library, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/modfetch/modfetch").Output()
	must(b.t, err)
	cmd := exec.CommandContext(ctx, "go", "build", "-tags", "disable_grpc_modules", "-o", dir, "./cmd/modfetch")
	cmd.Dir = strings.TrimSpace(string(library))
	if out, err := cmd.CombinedOutput(); err != nil {
		b.t.Fatalf("building modfetch: %v\n%s", err, out)
	}
	return filepath.Join(dir, ownProgram)
}

// describe also reads each program from disk once, before any is timed.
func (b *bench) describe(ctx context.Context) runInfo {
	info := runInfo{
		Started:  time.Now().UTC().Truncate(time.Second),
		Machine:  fmt.Sprintf("%s/%s, %d cores%s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), processor()),
		Versions: map[string]string{"git": testserver.Git(b.t, b.support, "--version")},
	}
	for name, path := range b.programs {
		cmd := exec.CommandContext(ctx, path, "--version")
		cmd.Env = b.home.Environ(b.toolVars()...)
		out, err := cmd.Output()
		if err != nil {
			b.t.Fatalf("%s --version: %v", path, err)
		}
		info.Versions[name], _, _ = strings.Cut(string(out), "\n")
	}
	return info
}

func processor() string {
	data, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if name := procField(data, "model name"); name != "" {
		return ", " + name
	}
	return ""
}

// offer makes a layout's packages available.
func (b *bench) offer(roots layout) []want {
	var wants []want
	for i, calls := range roots {
		for j, c := range calls {
			w := want{call: c, root: fmt.Sprintf("root%03d", i), name: fmt.Sprintf("call%03d", j)}
			w.address, w.files = c.origin.offer(b.servers, c)
			wants = append(wants, w)
		}
	}
	return wants
}

func (b *bench) shaping(w workload) shaping {
	if w.unlimited {
		return shaping{}
	}
	return shaping{latency: b.cfg.setup.Latency, mbits: b.cfg.setup.Mbits}
}

// measure runs one workload. What the tools write stays until t ends, since a
// file system that has just deleted many files is slow to make new ones.
func (b *bench) measure(ctx context.Context, t testserver.T, w workload, players []tool, all *results) {
	if w.downloads > 0 {
		b.measureServing(ctx, t, w, all)
		return
	}
	var providers []provider
	if w.name == initWorkloadName {
		if providers = b.prepareInit(); providers == nil {
			return
		}
	}
	wants, next := b.offer(w.roots), b.offer(w.next)
	for _, player := range players {
		all.drop(w.name, player.name)
	}
	record := func(tr trial) (sample, bool) {
		s, err := b.try(ctx, t, tr)
		must(t, context.Cause(ctx))
		key := caseKey{w.name, tr.tool.name, tr.state}
		all.add(key, s, err)
		if err != nil {
			fmt.Fprintf(b.progress, "%s: FAILED: %v\n", key, err)
		} else {
			fmt.Fprintf(b.progress, "%s: %s, %s, %d requests\n", key, seconds(s.Seconds), size(s.Bytes), s.Requests)
		}
		return s, err == nil
	}

	for range b.cfg.runs {
		var again []tool
		for _, player := range players {
			first := trial{tool: player, state: cold, wants: wants, providers: providers, shaping: b.shaping(w), workspace: t.TempDir(), cache: t.TempDir()}
			if player.prepare != nil {
				first.state = warm
			}
			first.shaping.record = w.audit && player.name == toolGet
			s, ok := record(first)
			if !ok {
				continue
			}
			for _, tr := range first.sequels(t, next, w.jobs) {
				record(tr)
			}
			if player.isRepeated(s.Seconds > b.cfg.once.Seconds()) {
				again = append(again, player)
			}
		}
		players = again
	}
}

// serve writes a workspace for each workload and tool, and logs requests until
// ctx ends.
func (b *bench) serve(ctx context.Context, chosen []workload, stdout io.Writer) {
	var script strings.Builder
	for _, entry := range b.toolVars() {
		fmt.Fprintf(&script, "export '%s'\n", entry)
	}
	dir, err := filepath.Abs(b.cfg.serve)
	must(b.t, err)
	for _, w := range chosen {
		for suffix, roots := range map[string]layout{"": w.roots, "-next": w.next} {
			if roots == nil {
				continue
			}
			for _, player := range w.among(pick(tools(), b.cfg.tools)) {
				if player.program == earlierProgram || player.plan == nil || player.inits || player.then != "" {
					continue
				}
				files, commands := player.plan(b.offer(roots))
				if player.prepare != nil {
					commands = slices.Insert(commands, 0, player.prepare)
				}
				text := "#!/bin/sh -e\ncd \"$(dirname \"$0\")\"\n" + script.String()
				for _, args := range commands {
					text += fmt.Sprintf("%s '%s' \"$@\"\n", player.program, strings.Join(args, "' '"))
				}
				workspace := files.Write(b.t, filepath.Join(dir, w.name+suffix, player.name))
				testserver.Files{"run": testserver.Exec(text)}.Write(b.t, workspace)
				fmt.Fprintln(stdout, filepath.Join(workspace, "run"))
			}
		}
	}
	how := b.shaping(chosen[0])
	how.log = stdout
	b.servers.reset(how)
	fmt.Fprintf(stdout, "Each script runs its tool from PATH, and passes arguments on. Serving git at %s until interrupted.\n", b.servers.git.URL)
	<-ctx.Done()
}
