package main

import (
	"fmt"
	"slices"
)

// A call is one source that a root wants.
type call struct {
	origin      origin
	ref, subdir string
	shallow     bool // depth=1
}

// A layout is the calls of each root.
type layout [][]call

type workload struct {
	name      string
	groups    []string
	roots     layout
	next      layout // if set, fetched with the cold run's cache, in place of warm and locked
	jobs      int    // if set, this many run at once after the cold run, in place of warm and locked
	tools     []string
	unlimited bool // run without the link's limits
	audit     bool // look inside the packs that get is sent
	// downloads, if set, is how often each client of a server downloads the one archive.
	downloads int
}

func (w workload) labels() []string { return append(slices.Clone(w.groups), w.name) }

func scaled(n int, scale float64) int { return max(1, int(float64(n)*scale)) }

// workloads lists all there are. scale shrinks the contents, never the number
// of calls.
func workloads(scale float64) []workload {
	vpc, eks, fabric := vpcShape().scaled(scale), eksShape().scaled(scale), fabricShape().scaled(scale)
	one := func(c call) layout { return layout{{c}} }
	mono := func(ref string, shallow bool) layout {
		return one(call{origin: fabric, ref: ref, subdir: "modules/net-vpc", shallow: shallow})
	}
	stack := stackCalls(vpc, eks, fabric)
	every := []string{toolGet, toolSync, toolTF, toolGoGetter, toolTofu, toolTerragrunt}
	own, plain := []string{toolGet, toolSync, toolTF}, []string{toolGet, toolGoGetter}

	all := []workload{
		{name: "small", roots: one(call{origin: vpc, ref: vpc.newTag}), tools: every},
		{name: "mono", roots: mono(fabric.newTag, false), tools: every, audit: true},
		{name: "mono-depth1", roots: mono(fabric.newTag, true), tools: every},
		{name: "stack", roots: layout{stack}, tools: append([]string{toolTG, toolTGRun, toolTerragrunt2}, every...)},
		{name: "estate", roots: deal(stack, 12), tools: []string{toolSync, toolTF, toolTG, toolTGRun, toolTofu, toolTerragrunt, toolTerragrunt2}},
		{name: "next-tag", roots: mono(fabric.oldTag, false), next: mono(fabric.newTag, false), tools: own},
		{name: "next-tag-depth1", roots: mono(fabric.oldTag, true), next: mono(fabric.newTag, true), tools: own},
		{name: "20-jobs", roots: mono(fabric.newTag, false), jobs: 20, tools: own},
	}
	for i := range all {
		all[i].groups = []string{"git"}
	}
	all = append(all,
		initWorkload(vpc, eks),
		workload{name: "archive", roots: one(call{origin: tarball{scaled(100e6, scale)}}), tools: plain},
		installWorkload(scale),
		inventoryWorkload(stack, scale),
		workload{name: "gcs", roots: one(call{origin: prefix{scaled(2000, scale)}}), tools: plain})

	for _, g := range []struct {
		name  string
		tools []string
		roots func(times int) layout
	}{
		{"sources", []string{toolSync, toolTF}, func(times int) layout { return layout{moduleCalls(40*times, scale)} }},
		{"roots", []string{toolSync, toolTF}, func(times int) layout { return deal(moduleCalls(40, scale), 12*times) }},
		{"files", []string{toolSync}, func(times int) layout {
			return one(call{origin: plainShape(scaled(3000, scale)*times, 2), ref: plainNewTag})
		}},
		{"bytes", []string{toolGet}, func(times int) layout { return one(call{origin: tarball{scaled(100e6, scale) * times}}) }},
		{"tags", []string{toolSync}, func(times int) layout {
			return one(call{origin: plainShape(100, scaled(2000, scale)*times), ref: plainNewTag})
		}},
	} {
		for _, times := range []int{1, 10} {
			all = append(all, workload{name: fmt.Sprintf("%s-x%d", g.name, times), groups: []string{"growth", g.name},
				roots: g.roots(times), tools: g.tools, unlimited: true})
		}
	}
	return append(all, servingWorkloads(scale)...)
}

func stackCalls(vpc, eks, fabric *shape) []call {
	var calls []call
	for i, module := range fabric.modules {
		ref := fabric.newTag
		if i >= 18 {
			ref = fabric.oldTag
		}
		calls = append(calls, call{origin: fabric, ref: ref, subdir: "modules/" + module})
	}
	for _, module := range eks.modules {
		calls = append(calls,
			call{origin: vpc, ref: vpc.newTag},
			call{origin: vpc, ref: vpc.oldTag},
			call{origin: eks, ref: eks.newTag, subdir: "modules/" + module},
			call{origin: eks, ref: eks.oldTag, subdir: "modules/" + module})
	}
	return calls
}

// moduleCalls calls each of a repository's n modules, every fourth at its older tag.
func moduleCalls(n int, scale float64) []call {
	repo := plainShape(n*max(2, scaled(8, scale)), 2)
	repo.name = fmt.Sprintf("modules%d", n)
	var calls []call
	for i := range n {
		repo.modules = append(repo.modules, fmt.Sprintf("module%d", i))
		calls = append(calls, call{origin: repo, ref: repo.newTag, subdir: "modules/" + repo.modules[i]})
		if i%4 == 3 {
			calls[i].ref = repo.oldTag
		}
	}
	return calls
}

// deal gives five of 40 calls to each root. The stride is coprime to 40, so
// every call is used and each root gets a mix of repositories and tags.
func deal(calls []call, roots int) layout {
	const each, stride = 5, 7
	dealt := make(layout, roots)
	for i := range roots * each {
		dealt[i/each] = append(dealt[i/each], calls[i*stride%len(calls)])
	}
	return dealt
}
