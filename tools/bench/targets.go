package main

import (
	"fmt"
	"slices"
	"strings"
)

type verdict string

const (
	met         verdict = "met"
	missed      verdict = "**missed**"
	notMeasured verdict = "not measured"
)

func verdictOf(ok bool) verdict {
	if ok {
		return met
	}
	return missed
}

// A target is a promise about one workload in one state. It is judged for each
// of modfetch's commands.
type target struct {
	workload string
	state    state
	goal     string
	judge    judge
	only     string // the one command that it applies to, if not to all
	// needsEarlier leaves the target out of a run without -earlier.
	needsEarlier bool
}

// appliesTo leaves tg, which has targets of its own, out of those for all commands.
func (t target) appliesTo(tool string) bool {
	if t.only != "" {
		return t.only == tool
	}
	return tool != toolTG && tool != toolTGRun
}

// A judge gets a case that ran well, and says what was found.
type judge func(all *results, key caseKey, s sample) (string, verdict)

func targets() []target {
	peers := []string{toolGoGetter, toolTofu, toolTerragrunt}
	list := []target{
		{workload: "stack", state: cold, goal: "8× faster than the fastest peer", judge: faster(8, peers...)},
		{workload: "stack", state: cold, goal: "at most 10 MB moved", judge: atMost(10e6, func(s sample) int64 { return s.Bytes })},
		{workload: "estate", state: cold, goal: "50× faster than OpenTofu", judge: faster(50, toolTofu)},
		{workload: "estate", state: cold, goal: "8× faster than Terragrunt", judge: faster(8, toolTerragrunt)},
		{workload: "estate", state: cold, goal: "at most 130 MB on disk", judge: atMost(130e6, func(s sample) int64 { return s.Disk })},
	}
	for _, name := range []string{"stack", "estate"} {
		list = append(list,
			target{workload: name, state: warm, goal: "15× faster than Terragrunt", judge: faster(15, toolTerragrunt)},
			target{workload: name, state: warm, goal: "no request, no git process", judge: idle})
	}
	list = append(list,
		target{workload: "stack", state: locked, goal: "faster than cold", judge: fasterThanCold},
		target{workload: "mono", state: cold, goal: "3× faster than the fastest peer", judge: faster(3, peers...)},
		target{workload: "mono", state: cold, goal: "only the subdirectory's files are sent", judge: onlySubdir, only: toolGet},
		target{workload: "small", state: cold, goal: "no slower than the fastest peer", judge: faster(1, peers...)},
		target{workload: "mono-depth1", state: cold, goal: "no slower than the fastest peer", judge: faster(1, peers...)},
		target{workload: "next-tag", state: next, goal: "at most a tenth of the first fetch's bytes", judge: tenthOfCold},
		target{workload: "next-tag-depth1", state: next, goal: "at most a tenth of the first fetch's bytes", judge: tenthOfCold},
		target{workload: "20-jobs", state: oneCache, goal: "at most 1.5× the time with a cache each", judge: withinCacheEach})
	for _, name := range []string{"small", "mono", "stack", "estate"} {
		for _, s := range []state{cold, locked, warm} {
			list = append(list,
				target{workload: name, state: s, goal: "at most 1.3× the earlier binary's time", judge: withinEarlier(1.3), only: toolTF, needsEarlier: true},
				target{workload: name, state: s, goal: "no slower than the earlier binary", judge: withinEarlier(1), only: toolSync, needsEarlier: true},
				target{workload: name, state: s, goal: "no slower than the earlier binary", judge: withinEarlier(1), only: toolGet, needsEarlier: true})
		}
	}
	for _, w := range workloads(1) {
		if strings.HasSuffix(w.name, "-x10") {
			for _, s := range []state{cold, locked, warm} {
				list = append(list, target{workload: w.name, state: s, goal: "at most 12× the time, under 128 MiB", judge: grows})
			}
		}
	}
	return slices.Concat(list, terragruntTargets(), initTargets(), installTargets(), inventoryTargets(), servingTargets())
}

// A ruling is a target, judged for one command.
type ruling struct {
	caseKey
	goal, found string
	verdict     verdict
}

// rulings judges each target whose case was run. Those whose workload was not
// run at all are listed in skipped.
func (all *results) rulings() (rulings []ruling, skipped []string) {
	for _, t := range targets() {
		if !slices.ContainsFunc(all.Cases, func(r *result) bool { return r.Workload == t.workload && isOwn(r.Tool) }) &&
			!slices.Contains(skipped, t.workload) {
			skipped = append(skipped, t.workload)
		}
		for _, tool := range ownTools() {
			r := ruling{caseKey: caseKey{t.workload, tool, t.state}, goal: t.goal, found: "fails", verdict: missed}
			if all.find(r.caseKey) == nil || !t.appliesTo(tool) {
				continue
			}
			if t.needsEarlier && all.find(caseKey{t.workload, earlierTool(tool), t.state}) == nil {
				continue
			}
			if s, ok := all.figures(r.caseKey); ok {
				r.found, r.verdict = t.judge(all, r.caseKey, s)
			}
			rulings = append(rulings, r)
		}
	}
	return rulings, skipped
}

// faster compares with the fastest of peers that delivered the right files.
func faster(times float64, peers ...string) judge {
	return func(all *results, key caseKey, s sample) (string, verdict) {
		var best string
		var seconds float64
		var absent []string
		for _, peer := range peers {
			key.Tool = peer
			if p, ok := all.figures(key); ok && (best == "" || p.Seconds < seconds) {
				best, seconds = peer, p.Seconds
			} else if all.find(key) == nil {
				absent = append(absent, peer)
			}
		}
		if best == "" {
			return "no peer's time", notMeasured
		}
		found := ratio(seconds/s.Seconds) + " " + best
		if absent != nil {
			found += " (not run: " + strings.Join(absent, ", ") + ")"
		}
		return found, verdictOf(seconds >= times*s.Seconds)
	}
}

// withinEarlier compares with the same command of the earlier binary.
func withinEarlier(times float64) judge {
	return func(all *results, key caseKey, s sample) (string, verdict) {
		key.Tool = earlierTool(key.Tool)
		return within(times, all, key, s)
	}
}

func withinCacheEach(all *results, key caseKey, s sample) (string, verdict) {
	key.State = cacheEach
	return within(1.5, all, key, s)
}

// within compares the time of s with that of another case.
func within(times float64, all *results, other caseKey, s sample) (string, verdict) {
	base, ok := all.figures(other)
	if !ok {
		return "no time for " + other.String(), notMeasured
	}
	found := fmt.Sprintf("%.2f×: %s against %s", s.Seconds/base.Seconds, seconds(s.Seconds), seconds(base.Seconds))
	return found, verdictOf(s.Seconds <= times*base.Seconds)
}

func atMost(limit int64, figure func(sample) int64) judge {
	return func(_ *results, _ caseKey, s sample) (string, verdict) {
		return size(figure(s)), verdictOf(figure(s) <= limit)
	}
}

// idle holds for every run, not only the median.
func idle(all *results, key caseKey, _ sample) (string, verdict) {
	var requests, processes int
	for _, s := range all.find(key).Samples {
		requests, processes = max(requests, s.Requests), max(processes, s.Processes)
	}
	return fmt.Sprintf("%d requests, %d processes", requests, processes), verdictOf(requests+processes == 0)
}

func fasterThanCold(all *results, key caseKey, s sample) (string, verdict) {
	key.State = cold
	first, ok := all.figures(key)
	if !ok {
		return "no cold time", notMeasured
	}
	return seconds(s.Seconds) + " against " + seconds(first.Seconds), verdictOf(s.Seconds < first.Seconds)
}

func tenthOfCold(all *results, key caseKey, s sample) (string, verdict) {
	key.State = cold
	first, ok := all.figures(key)
	if !ok {
		return "no first fetch", notMeasured
	}
	return size(s.Bytes) + " after " + size(first.Bytes), verdictOf(10*s.Bytes <= first.Bytes)
}

func onlySubdir(_ *results, _ caseKey, s sample) (string, verdict) {
	if s.Sent == nil || s.Sent.Inside == 0 {
		return "no pack with its files was seen", notMeasured
	}
	return fmt.Sprintf("%d from it, %d others", s.Sent.Inside, s.Sent.Outside), verdictOf(s.Sent.Outside == 0)
}

func grows(all *results, key caseKey, s sample) (string, verdict) {
	key.Workload = strings.TrimSuffix(key.Workload, "-x10") + "-x1"
	usual, ok := all.figures(key)
	if !ok {
		return "no time for " + key.Workload, notMeasured
	}
	used, fits := underMemoryLimit(all, key, s)
	found := ratio(s.Seconds/usual.Seconds) + ", " + used
	if s.Seconds > 12*usual.Seconds {
		return found, missed
	}
	return found, fits
}

func underMemoryLimit(_ *results, _ caseKey, s sample) (string, verdict) {
	if s.Memory == 0 {
		return memory(0), notMeasured
	}
	return memory(s.Memory), verdictOf(s.Memory < 128<<20)
}
