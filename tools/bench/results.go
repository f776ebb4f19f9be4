package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const resultsVersion = 1

// results are the contents of results.json: every sample, and nothing derived.
type results struct {
	Version int       `json:"version"`
	Setup   setup     `json:"setup"`
	Runs    []runInfo `json:"runs"`
	Cases   []*result `json:"cases"`
}

// A setup is what must be equal for figures to be compared.
type setup struct {
	Latency time.Duration `json:"latency_ns"`
	Mbits   float64       `json:"mbits"`
	Real    bool          `json:"real_repositories"`
	Scale   float64       `json:"scale"`
}

type runInfo struct {
	Started  time.Time         `json:"started"`
	Machine  string            `json:"machine"`
	Versions map[string]string `json:"versions"`
}

type caseKey struct {
	Workload string `json:"workload"`
	Tool     string `json:"tool"`
	State    state  `json:"state"`
}

func (k caseKey) String() string {
	return fmt.Sprintf("%s, %s, %s", k.Workload, k.State, title(k.Tool))
}

func title(tool string) string {
	if isOwn(tool) {
		return ownProgram + " " + tool
	}
	return tool
}

// A result is the runs of one case. One failed run spoils it.
type result struct {
	caseKey
	Samples []sample `json:"samples,omitempty"`
	Error   string   `json:"error,omitempty"`
}

type sample struct {
	Seconds            float64 `json:"seconds"`
	CPUSeconds         float64 `json:"cpu_seconds,omitempty"`
	BeforeInit         float64 `json:"seconds_before_init,omitempty"`
	Bytes              int64   `json:"bytes"`
	Requests           int     `json:"requests"`
	Processes          int     `json:"git_processes"`
	Disk               int64   `json:"disk"`
	Memory             int64   `json:"memory"`
	MemoryWithChildren int64   `json:"memory_with_children"`
	Sent               *census `json:"files_sent,omitempty"`
}

// summary has the median of each figure, and the worst of memory and census.
func (r *result) summary() sample {
	s := sample{
		Seconds:    median(r.Samples, func(s sample) float64 { return s.Seconds }),
		CPUSeconds: median(r.Samples, func(s sample) float64 { return s.CPUSeconds }),
		BeforeInit: median(r.Samples, func(s sample) float64 { return s.BeforeInit }),
		Bytes:      median(r.Samples, func(s sample) int64 { return s.Bytes }),
		Requests:   median(r.Samples, func(s sample) int { return s.Requests }),
		Processes:  median(r.Samples, func(s sample) int { return s.Processes }),
		Disk:       median(r.Samples, func(s sample) int64 { return s.Disk }),
	}
	for _, each := range r.Samples {
		s.Memory, s.MemoryWithChildren = max(s.Memory, each.Memory), max(s.MemoryWithChildren, each.MemoryWithChildren)
		if s.Sent == nil || each.Sent != nil && each.Sent.Outside > s.Sent.Outside {
			s.Sent = each.Sent
		}
	}
	return s
}

func median[N int | int64 | float64](samples []sample, figure func(sample) N) N {
	values := make([]N, len(samples))
	for i, s := range samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (all *results) find(key caseKey) *result {
	if i := slices.IndexFunc(all.Cases, func(r *result) bool { return r.caseKey == key }); i >= 0 {
		return all.Cases[i]
	}
	return nil
}

// figures returns a case's summary, if it was measured and never failed.
func (all *results) figures(key caseKey) (sample, bool) {
	if r := all.find(key); r != nil && r.Error == "" {
		return r.summary(), true
	}
	return sample{}, false
}

func (all *results) add(key caseKey, s sample, err error) {
	r := all.find(key)
	if r == nil {
		r = &result{caseKey: key}
		all.Cases = append(all.Cases, r)
		all.sort()
	}
	if err != nil {
		r.Error = err.Error()
	} else {
		r.Samples = append(r.Samples, s)
	}
}

// drop forgets a tool's earlier results for a workload, in every state.
func (all *results) drop(workload, tool string) {
	all.Cases = slices.DeleteFunc(all.Cases, func(r *result) bool { return r.Workload == workload && r.Tool == tool })
}

func (all *results) sort() {
	workloadOrder, stateOrder, toolOrder := choices(workloads(1)), []state{cold, locked, warm, next, cacheEach, oneCache}, append(choices(tools()), toolFileServer)
	slices.SortFunc(all.Cases, func(a, b *result) int {
		return cmp.Or(
			slices.Index(workloadOrder, a.Workload)-slices.Index(workloadOrder, b.Workload),
			slices.Index(stateOrder, a.State)-slices.Index(stateOrder, b.State),
			slices.Index(toolOrder, a.Tool)-slices.Index(toolOrder, b.Tool))
	})
}

// accept adopts a setup, unless there are results from another.
func (all *results) accept(s setup) error {
	if len(all.Cases) > 0 && all.Setup != s {
		return fmt.Errorf("results cannot be merged: some are from %s, others from %s", all.Setup, s)
	}
	all.Setup = s
	return nil
}

func (all *results) mergeFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var more results
	if err := json.Unmarshal(data, &more); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if more.Version != resultsVersion {
		return fmt.Errorf("%s has format version %d, and this benchmark reads version %d", path, more.Version, resultsVersion)
	}
	if err := all.accept(more.Setup); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, r := range more.Cases {
		if r == nil || r.Error == "" && len(r.Samples) == 0 {
			return fmt.Errorf("%s has a case with neither samples nor an error", path)
		}
		all.drop(r.Workload, r.Tool)
	}
	all.Runs, all.Cases = append(all.Runs, more.Runs...), append(all.Cases, more.Cases...)
	all.sort()
	return nil
}

func (all *results) save(dir string) error {
	if dir == "" {
		return nil
	}
	data, err := json.MarshalIndent(all, "", " ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(all.markdown()), 0o644),
		os.WriteFile(filepath.Join(dir, "chart.svg"), []byte(all.chart()), 0o644))
}

func (all *results) ownFailures() error {
	var failures []error
	for _, r := range all.Cases {
		if r.Error != "" && isOwn(r.Tool) {
			failures = append(failures, fmt.Errorf("%s failed", r.caseKey))
		}
	}
	return errors.Join(failures...)
}
