package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// Each of these tools ends with "tofu init" in every root.
const (
	toolTFInit       = "tf-init"
	toolTFInitCached = "tf-init-cached"
	toolInitCached   = "init-cached"
	toolInitUncached = "init-uncached"

	initWorkloadName = "init"
	initsAtOnce      = 2
)

func initWorkload(vpc, eks *shape) workload {
	calls := []call{
		{origin: vpc, ref: vpc.newTag},
		{origin: eks, ref: eks.newTag, subdir: "modules/eks-managed-node-group"},
		{origin: eks, ref: eks.newTag, subdir: "modules/karpenter"},
	}
	return workload{name: initWorkloadName, roots: slices.Repeat(layout{calls}, 12), tools: []string{toolTFInit, toolTFInitCached, toolInitCached, toolInitUncached}}
}

// initTools derives the workload's tools from those that only get modules.
func initTools(tf, tofu tool) []tool {
	tf.name, tf.inits, tf.plan = toolTFInit, true, func(wants []want) (testserver.Files, [][]string) {
		files, roots := moduleBlocks(wants, "main.tf")
		return files, [][]string{append([]string{"tf", "--providers"}, roots...)}
	}
	tofu.name, tofu.inits, tofu.plan = toolInitUncached, true, func(wants []want) (testserver.Files, [][]string) {
		files, _ := moduleBlocks(wants, "main.tf")
		return files, nil
	}
	cached := tofu
	cached.name, cached.warms = toolInitCached, true
	tfCached := tf
	tfCached.name = toolTFInitCached
	return []tool{tf, tfCached, cached, tofu}
}

func initTargets() []target {
	const name = initWorkloadName
	return []target{
		{workload: name, state: cold, goal: "1.8× faster than OpenTofu with its plugin cache", judge: faster(1.8, toolInitCached)},
		{workload: name, state: cold, goal: "10× faster than OpenTofu without it", judge: faster(10, toolInitUncached)},
		{workload: name, state: cold, goal: "modfetch's own part at most 1.25× what the link needs", judge: nearLinkTime},
		{workload: name, state: warm, goal: "2× faster than OpenTofu with its plugin cache", judge: faster(2, toolInitCached)},
		{workload: name, state: warm, goal: "no request, no git process", judge: idle},
	}
}

func nearLinkTime(all *results, _ caseKey, s sample) (string, verdict) {
	if all.Setup.Mbits <= 0 {
		return "the link has no limit", notMeasured
	}
	link := float64(s.Bytes) * 8 / (all.Setup.Mbits * 1e6)
	return fmt.Sprintf("%s: %s against %s", ratio(s.BeforeInit/link), seconds(s.BeforeInit), seconds(link)), verdictOf(s.BeforeInit <= 1.25*link)
}

// prepareInit returns the providers, or nil once it has said why the workload cannot run.
func (b *bench) prepareInit() []provider {
	path, err := exec.LookPath(toolTofu)
	switch {
	case err != nil:
		fmt.Fprintln(b.progress, "init is left out, since tofu is not on PATH")
		return nil
	case b.cfg.providers == "" && b.cfg.setup.Scale == 1:
		fmt.Fprintln(b.progress, "init is left out: it needs -providers, or a -scale below 1 for stand-ins")
		return nil
	}
	b.programs[toolTofu], err = filepath.Abs(path)
	must(b.t, err)
	return b.servers.offerProviders(b.cfg.providers, b.cfg.setup.Scale)
}

// roots returns the directories of a trial's roots.
func (tr trial) roots() []string {
	var dirs []string
	for _, w := range tr.wants {
		dirs = append(dirs, filepath.Join(tr.workspace, w.root))
	}
	return slices.Compact(dirs)
}

// pluginCacheVars returns the variable that gives the trial's tool a plugin cache, if it has one.
func (tr trial) pluginCacheVars() []string {
	switch tr.tool.name {
	case toolInitCached:
		return []string{"TF_PLUGIN_CACHE_DIR=" + tr.cache}
	case toolTFInitCached:
		return []string{"TF_PLUGIN_CACHE_DIR=terraform.d/plugins"}
	}
	return nil
}

// initRoots runs "tofu init" in every root, and adds the time until the last has ended to s.
func (b *bench) initRoots(ctx context.Context, tr trial, env []string, logs string, s *sample) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(initsAtOnce)
	roots := tr.roots()
	inits := make([]sample, len(roots))
	began := time.Now()
	for i, root := range roots {
		running.Go(func() error {
			cmd := exec.CommandContext(ctx, b.programs[toolTofu], "init", "-input=false", "-no-color")
			cmd.Dir, cmd.Env = root, env
			// The memory is that of the tool that is compared, and one init stands for all.
			one := &inits[i]
			isWatched := i == 0 && tr.tool.program == toolTofu
			err := one.run(cmd, filepath.Join(logs, fmt.Sprint("init", i)), isWatched)
			if isWatched {
				s.Memory, s.MemoryWithChildren = one.Memory, one.MemoryWithChildren
			}
			return err
		})
	}
	err := running.Wait()
	s.BeforeInit = s.Seconds
	s.Seconds += time.Since(began).Seconds()
	for _, one := range inits {
		s.CPUSeconds += one.CPUSeconds
	}
	return err
}
