package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	toolList     = "list"
	toolOutdated = "outdated"

	inventoryWorkloadName = "inventory"
)

func inventoryWorkload(stack []call, scale float64) workload {
	const leastRoots = 8 // that make all 40 calls
	return workload{name: inventoryWorkloadName, roots: deal(stack, max(leastRoots, scaled(2000, scale))), tools: []string{toolList, toolOutdated}}
}

func inventoryTools() []tool {
	lock := []string{"lock", "--recursive"}
	return []tool{
		{name: toolList, program: ownProgram, prepare: lock, plan: planReport(toolList), readReport: readList},
		{name: toolOutdated, program: ownProgram, prepare: lock, plan: planReport(toolOutdated), readReport: readOutdated},
	}
}

func inventoryTargets() []target {
	return []target{
		{workload: inventoryWorkloadName, state: warm, only: toolList, goal: "under two seconds", judge: underTwoSeconds},
		{workload: inventoryWorkloadName, state: warm, only: toolList, goal: "no request, no git process", judge: idle},
		{workload: inventoryWorkloadName, state: warm, only: toolOutdated, goal: "one round of requests for each remote", judge: oneRoundEach},
	}
}

func underTwoSeconds(_ *results, _ caseKey, s sample) (string, verdict) {
	return seconds(s.Seconds), verdictOf(s.Seconds < 2)
}

// oneRoundEach holds for every run. git lists a remote with two requests: one for what the
// server can do, and one for the refs.
func oneRoundEach(all *results, key caseKey, _ sample) (string, verdict) {
	const remotes = 3
	var requests int
	for _, s := range all.find(key).Samples {
		requests = max(requests, s.Requests)
	}
	return fmt.Sprintf("%d requests to %d remotes", requests, remotes), verdictOf(requests <= 2*remotes)
}

func planReport(command string) func([]want) (testserver.Files, [][]string) {
	return func(wants []want) (testserver.Files, [][]string) {
		files, _ := moduleBlocks(wants, "main.tf")
		return files, [][]string{{command, "--recursive", "--json"}}
	}
}

// A use is a root's call of a repository at a tag.
type use struct{ root, repository, tag string }

func newUse(dir, address, tag string) use {
	repository, _, _ := strings.Cut(address, ".git")
	return use{filepath.Base(dir), path.Base(repository), tag}
}

func readList(output []byte) (map[use]bool, error) {
	var report struct {
		Modules []struct {
			Source   string
			Versions []struct {
				Version string
				Uses    []struct{ Dir string }
			}
		}
	}
	err := json.Unmarshal(output, &report)
	uses := map[use]bool{}
	for _, module := range report.Modules {
		for _, v := range module.Versions {
			for _, u := range v.Uses {
				uses[newUse(u.Dir, module.Source, v.Version)] = true
			}
		}
	}
	return uses, err
}

func readOutdated(output []byte) (map[use]bool, error) {
	var report struct {
		Outdated []struct {
			Module, Locked, Newest string
			Dirs                   []string
		}
	}
	err := json.Unmarshal(output, &report)
	uses := map[use]bool{}
	for _, module := range report.Outdated {
		if module.Newest == "" {
			return nil, fmt.Errorf("the report has no newest version of %s", module.Module)
		}
		for _, dir := range module.Dirs {
			uses[newUse(dir, module.Module, module.Locked)] = true
		}
	}
	return uses, err
}

// verifyReport demands that the tool's output names each root with what it calls, and no more.
func (tr trial) verifyReport(outputPath string) error {
	output, err := os.ReadFile(outputPath)
	if err != nil {
		return err
	}
	got, err := tr.tool.readReport(output)
	if err != nil {
		return err
	}
	wanted := map[use]bool{}
	for _, w := range tr.wants {
		u := newUse(w.root, w.address, w.ref)
		if !got[u] {
			return fmt.Errorf("the report lacks that %s calls %s at %s", u.root, u.repository, u.tag)
		}
		wanted[u] = true
	}
	if len(got) > len(wanted) {
		return fmt.Errorf("the report has %d uses that no root makes", len(got)-len(wanted))
	}
	return nil
}
