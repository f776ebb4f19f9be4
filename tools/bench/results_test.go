package main

import (
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWorkloadsHaveTheirStatedSizes(t *testing.T) {
	for name, want := range map[string][3]int{ // roots, calls, distinct calls
		"stack": {1, 40, 34}, "estate": {12, 60, 34}, "sources-x10": {1, 400, 400}, "roots-x10": {120, 600, 40},
	} {
		roots := pick(workloads(1), []string{name})[0].roots
		calls, distinct := slices.Concat(roots...), map[call]bool{}
		for _, c := range calls {
			distinct[c] = true
		}
		if got := [3]int{len(roots), len(calls), len(distinct)}; got != want {
			t.Errorf("%s has %v, want %v", name, got, want)
		}
	}
}

func TestRulings(t *testing.T) {
	var all results
	for _, s := range []float64{1, 9, 0.9} {
		all.add(caseKey{"stack", toolSync, cold}, sample{Seconds: s, Bytes: 11e6}, nil)
	}
	all.add(caseKey{"stack", toolTF, cold}, sample{Seconds: 2, Bytes: 9e6}, nil)
	all.add(caseKey{"stack", toolTF, locked}, sample{}, errors.New("wrong files"))
	all.add(caseKey{"stack", toolTF, warm}, sample{Seconds: 0.1, Processes: 1}, nil)
	all.add(caseKey{"stack", toolGoGetter, cold}, sample{Seconds: 100}, nil)
	all.add(caseKey{"stack", toolTofu, cold}, sample{Seconds: 10}, nil)
	// A peer that once delivered wrong files sets no time to beat.
	all.add(caseKey{"stack", toolTerragrunt, cold}, sample{Seconds: 1}, nil)
	all.add(caseKey{"stack", toolTerragrunt, cold}, sample{}, errors.New("wrong files"))
	all.add(caseKey{"files-x1", toolSync, cold}, sample{Seconds: 1, Memory: 1 << 20}, nil)
	all.add(caseKey{"files-x10", toolSync, cold}, sample{Seconds: 10, Memory: 200 << 20}, nil)
	all.add(caseKey{"20-jobs", toolGet, cacheEach}, sample{Seconds: 2}, nil)
	all.add(caseKey{"20-jobs", toolGet, oneCache}, sample{Seconds: 4}, nil)

	rulings, skipped := all.rulings()
	got := map[string]verdict{}
	for _, r := range rulings {
		got[r.Tool+" "+string(r.State)+": "+r.found] = r.verdict
	}
	want := map[string]verdict{
		"sync cold: 10.0× tofu":            met,
		"tf cold: 5.00× tofu":              missed,
		"sync cold: 11 MB":                 missed,
		"tf cold: 9 MB":                    met,
		"tf locked: fails":                 missed,
		"tf warm: no peer's time":          notMeasured,
		"tf warm: 0 requests, 1 processes": missed,
		"sync cold: 10.0×, 200 MiB":        missed,

		"get one cache: 2.00×: 4.00 s against 2.00 s": missed,
	}
	if !maps.Equal(got, want) || !slices.Contains(skipped, "estate") || slices.Contains(skipped, "stack") {
		t.Errorf("got %v, skipped %v; want %v", got, skipped, want)
	}
	if err := all.ownFailures(); err == nil || strings.Contains(err.Error(), toolTerragrunt) {
		t.Errorf("ownFailures = %v", err)
	}
	var chart struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(all.chart()), &chart); err != nil || len(chart.Bars) != 1+5 {
		t.Errorf("the chart has %d rectangles, want a background and five bars: %v", len(chart.Bars), err)
	}
}

func TestMerge(t *testing.T) {
	saved := func(scale float64, times map[string]float64) string {
		all, dir := results{Version: resultsVersion, Setup: setup{Scale: scale}}, t.TempDir()
		for tool, s := range times {
			all.add(caseKey{"small", tool, cold}, sample{Seconds: s}, nil)
		}
		must(t, all.save(dir))
		return filepath.Join(dir, "results.json")
	}
	merge := func(files ...string) (string, error) {
		cfg, err := parseFlags([]string{"-workloads", "none", "-merge", strings.Join(files, ",")}, io.Discard)
		must(t, err)
		var report strings.Builder
		err = run(t.Context(), cfg, &report, io.Discard)
		return report.String(), err
	}
	first := saved(1, map[string]float64{toolGet: 8, toolTofu: 4})
	if report, err := merge(first, saved(1, map[string]float64{toolGet: 2})); err != nil || !strings.Contains(report, "| 2.00× |") {
		t.Errorf("the later time did not replace the earlier: %v\n%s", err, report)
	}
	if _, err := merge(first, saved(0.5, map[string]float64{toolGet: 2})); err == nil {
		t.Error("results of two scales were merged")
	}
}

func TestUnknownNames(t *testing.T) {
	for _, flag := range []string{"-workloads", "-tools"} {
		if _, err := parseFlags([]string{flag, "stak"}, io.Discard); err == nil || !strings.Contains(err.Error(), `"stak"; choose from`) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
