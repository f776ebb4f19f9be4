package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func (s setup) String() string {
	text := "generated repositories"
	if s.Real {
		text = "real repositories"
	}
	text += fmt.Sprintf(" behind a link of %v and %g Mbit/s", s.Latency, s.Mbits)
	if s.Scale != 1 {
		text += fmt.Sprintf(", at scale %g, for which the targets are not meant", s.Scale)
	}
	return text
}

func seconds(s float64) string {
	switch {
	case s < 1:
		return fmt.Sprintf("%.3f s", s)
	case s < 10:
		return fmt.Sprintf("%.2f s", s)
	}
	return fmt.Sprintf("%.1f s", s)
}

func ratio(r float64) string {
	if r < 10 {
		return fmt.Sprintf("%.2f×", r)
	}
	return fmt.Sprintf("%.1f×", r)
}

func size(bytes int64) string {
	value, prefix := humanize.ComputeSI(float64(bytes))
	return humanize.FtoaWithDigits(value, 2) + " " + prefix + "B"
}

func memory(bytes int64) string {
	if bytes == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}

func cpuTime(s float64) string {
	if s == 0 {
		return "unknown"
	}
	return seconds(s)
}

// A page is Markdown being written.
type page struct{ strings.Builder }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *page) row(cells ...string) { p.printf("| %s |\n", strings.Join(cells, " | ")) }

func (p *page) header(cells ...string) {
	p.row(cells...)
	p.printf("|%s\n", strings.Repeat("---|", len(cells)))
}

func (all *results) markdown() string {
	var p page
	p.printf("# Benchmark results\n\nMeasured on %s.\n\n", all.Setup)
	for _, run := range all.Runs {
		var versions []string
		for _, name := range slices.Sorted(maps.Keys(run.Versions)) {
			versions = append(versions, name+": "+run.Versions[name])
		}
		p.printf("- %s on %s. %s.\n", run.Started.Format(time.DateTime+" MST"), run.Machine, strings.Join(versions, "; "))
	}
	if len(all.Runs) > 1 {
		p.printf("\nThese runs were merged, so a ratio may compare times from two of them.\n")
	}
	all.writeTargets(&p)
	for _, cases := range runsOf(all.Cases, func(r *result) string { return r.Workload }) {
		all.writeWorkload(&p, cases)
	}
	return p.String()
}

// runsOf splits sorted cases wherever their key changes.
func runsOf(cases []*result, key func(*result) string) [][]*result {
	var groups [][]*result
	for i, r := range cases {
		if i == 0 || key(r) != key(cases[i-1]) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

func (all *results) writeTargets(p *page) {
	rulings, skipped := all.rulings()
	p.printf("\n## Targets\n\n")
	p.header("case", "command", "target", "found", "verdict")
	count := map[verdict]int{}
	for _, r := range rulings {
		p.row(r.Workload+", "+string(r.State), r.Tool, r.goal, r.found, string(r.verdict))
		count[r.verdict]++
	}
	p.printf("\n%d met, %d missed, %d not measured.", count[met], count[missed], count[notMeasured])
	if len(skipped) > 0 {
		p.printf(" Not run: %s.", strings.Join(skipped, ", "))
	}
	p.printf("\n")
}

func (all *results) writeWorkload(p *page, cases []*result) {
	var peers, headings, failures []string
	for _, r := range cases {
		if !isOwn(r.Tool) && !isEarlier(r.Tool) && !slices.Contains(peers, r.Tool) {
			peers, headings = append(peers, r.Tool), append(headings, "faster than "+r.Tool)
		}
	}
	p.printf("\n## %s\n\n", cases[0].Workload)
	columns := slices.Concat([]string{"state", "tool", "time", "runs"}, headings,
		[]string{"CPU", "moved", "requests", "git processes", "disk", "memory", "with children"})
	p.header(columns...)
	for _, r := range cases {
		if r.Error != "" {
			p.row(append([]string{string(r.State), title(r.Tool), "fails"}, make([]string, len(columns)-3)...)...)
			failures = append(failures, fmt.Sprintf("\n%s, %s, fails:\n\n    %s\n", title(r.Tool), r.State, strings.ReplaceAll(r.Error, "\n", "; ")))
			continue
		}
		s := r.summary()
		ratios := make([]string, len(peers))
		for i, peer := range peers {
			if other, ok := all.figures(caseKey{r.Workload, peer, r.State}); ok && isOwn(r.Tool) {
				ratios[i] = ratio(other.Seconds / s.Seconds)
			}
		}
		p.row(slices.Concat([]string{string(r.State), title(r.Tool), seconds(s.Seconds), spread(r.Samples)}, ratios,
			[]string{cpuTime(s.CPUSeconds), size(s.Bytes), strconv.Itoa(s.Requests), strconv.Itoa(s.Processes), size(s.Disk), memory(s.Memory), memory(s.MemoryWithChildren)})...)
	}
	p.printf("%s", strings.Join(failures, ""))
}

// spread gives the number of runs, and the range of their times.
func spread(samples []sample) string {
	if len(samples) == 1 {
		return "1"
	}
	least, most := samples[0].Seconds, samples[0].Seconds
	for _, s := range samples {
		least, most = min(least, s.Seconds), max(most, s.Seconds)
	}
	return fmt.Sprintf("%d: %.2f–%.2f", len(samples), least, most)
}
