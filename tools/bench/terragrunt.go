package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	toolTerragrunt = "terragrunt"
	// toolTerragrunt2 is Terragrunt with two units at a time. By default it starts all at once.
	toolTerragrunt2 = "terragrunt-2"
	toolTG          = "tg"
	// toolTGRun is tg, and then Terragrunt.
	toolTGRun = "tg-run"
)

// tofuStub answers Terragrunt's question for a version, and does nothing else.
const tofuStub = "#!/bin/sh\necho 'OpenTofu v1.11.5'\n"

func terragruntTools() (tg, tgRun, terragrunt, terragrunt2 tool) {
	tg = tool{name: toolTG, program: ownProgram, locks: true, warms: true, lockDir: want.unit, plan: planUnits("tg", "--recursive"),
		verify: verifyPreparedUnit, adds: isTerragruntFile}
	tgRun = tg
	tgRun.name, tgRun.then = toolTGRun, toolTerragrunt
	tgRun.locks, tgRun.warms = false, false
	terragrunt = tool{name: toolTerragrunt, program: toolTerragrunt, warms: true, plan: planUnits(runAllArgs()...),
		verify: verifyUnit, adds: func(name string) bool { return name == ".git" || isTerragruntFile(name) }}
	terragrunt2 = terragrunt
	terragrunt2.name, terragrunt2.plan = toolTerragrunt2, planUnits(runAllArgs("--parallelism", "2")...)
	return tg, tgRun, terragrunt, terragrunt2
}

func terragruntTargets() []target {
	var list []target
	for _, name := range []string{"stack", "estate"} {
		list = append(list,
			target{workload: name, state: cold, only: toolTG, goal: "8× faster than Terragrunt", judge: faster(8, toolTerragrunt)},
			target{workload: name, state: cold, only: toolTG, goal: "8× faster than two units at a time", judge: faster(8, toolTerragrunt2)},
			target{workload: name, state: cold, only: toolTG, goal: "at most 150 MB on disk", judge: atMost(150e6, func(s sample) int64 { return s.Disk })},
			target{workload: name, state: warm, only: toolTG, goal: "15× faster than Terragrunt", judge: faster(15, toolTerragrunt)},
			target{workload: name, state: warm, only: toolTG, goal: "15× faster than two units at a time", judge: faster(15, toolTerragrunt2)},
			target{workload: name, state: warm, only: toolTG, goal: "no request, no git process", judge: idle},
			target{workload: name, state: cold, only: toolTGRun, goal: "3× faster than Terragrunt alone", judge: faster(3, toolTerragrunt)})
	}
	return list
}

// unit is the directory of the call's unit.
func (w want) unit() string { return path.Join(w.root, w.name) }

func planUnits(args ...string) func([]want) (testserver.Files, [][]string) {
	return func(wants []want) (testserver.Files, [][]string) {
		files := testserver.Files{}
		for _, w := range wants {
			files[path.Join(w.unit(), "terragrunt.hcl")] = fmt.Sprintf("terraform {\n  source = %q\n}\n", w.address)
		}
		return files, [][]string{args}
	}
}

func runAllArgs(flags ...string) []string {
	args := []string{"run", "--all", "--experiment", "cas", "--non-interactive", "--no-color", "--log-level", "error"}
	return slices.Concat(args, flags, []string{"--", "init"})
}

// runPrepared runs Terragrunt on units that tg has prepared, and adds its time to s.
func (b *bench) runPrepared(ctx context.Context, tr trial, env []string, logs string, s *sample) error {
	before := b.servers.link.total().requests
	cmd := exec.CommandContext(ctx, b.programs[toolTerragrunt], runAllArgs()...)
	cmd.Dir, cmd.Env = tr.workspace, env
	if err := s.run(cmd, filepath.Join(logs, toolTerragrunt), false); err != nil {
		return err
	}
	if made := b.servers.link.total().requests - before; made > 0 {
		return fmt.Errorf("after tg, Terragrunt made %d requests", made)
	}
	return nil
}

// isTerragruntFile reports whether Terragrunt or tg adds the name to a working directory.
func isTerragruntFile(name string) bool {
	base := path.Base(name)
	return base == "terragrunt.hcl" || base == lockFile || base == ".terraform" || strings.HasPrefix(base, ".terragrunt-")
}

// packageDir finds a unit's download, below the two levels that Terragrunt names by hashes.
func packageDir(workspace string, w want) (string, error) {
	dir := filepath.Join(workspace, w.unit(), ".terragrunt-cache")
	for range 2 {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", err
		}
		var names []string
		for _, e := range entries {
			if !strings.HasPrefix(e.Name(), ".") {
				names = append(names, e.Name())
			}
		}
		if len(names) != 1 {
			return "", fmt.Errorf("%s holds %d entries, not one download", dir, len(names))
		}
		dir = filepath.Join(dir, names[0])
	}
	return dir, nil
}

func verifyUnit(c *checker, workspace string, w want) error {
	dir, err := packageDir(workspace, w)
	if err != nil {
		return err
	}
	return c.check(filepath.Join(dir, w.subdir), w.files.under(w.subdir))
}

// largePackage is the number of files above which tg leaves out unused directories.
const largePackage = 500

// filesAround returns what the package in dir must hold. A large one may lack whole
// directories outside the called one.
func (w want) filesAround(dir string) tree {
	if len(w.files) <= largePackage || w.subdir == "" {
		return w.files
	}
	files := tree{}
	for name, file := range w.files {
		_, err := os.Lstat(filepath.Join(dir, path.Dir(name)))
		if err == nil || strings.HasPrefix(name, w.subdir+"/") {
			files[name] = file
		}
	}
	return files
}

// verifyPreparedUnit checks the package, and that Terragrunt can write in the
// working directory without reaching another unit.
func verifyPreparedUnit(c *checker, workspace string, w want) error {
	dir, err := packageDir(workspace, w)
	if err != nil {
		return err
	}
	if err := c.check(dir, w.filesAround(dir)); err != nil {
		return err
	}
	for name, file := range w.files.under(w.subdir) {
		if file.kind == symlink {
			continue
		}
		if err := verifyReal(filepath.Dir(dir), path.Join(filepath.Base(dir), w.subdir, name)); err != nil {
			return err
		}
	}
	return nil
}
