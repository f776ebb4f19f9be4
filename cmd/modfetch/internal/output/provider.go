package output

import (
	"cmp"
	"fmt"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/terraform"
)

// A Provider is one that was installed or verified in a root without an error.
type Provider struct {
	Dir      string        `json:"dir"`
	Address  string        `json:"address"`
	Version  string        `json:"version"`
	Platform string        `json:"platform"`
	Dest     string        `json:"dest"`
	Hash     string        `json:"hash"`
	From     modfetch.From `json:"from,omitempty"`
	Placed   dedup.Outcome `json:"placed,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

func (p Provider) release() string { return p.Address + " " + p.Version }

// AddProviders adds the providers of a root.
func (r *Report) AddProviders(root terraform.Report) {
	for _, p := range root.Providers {
		one := Provider{absolute(root.Dir), p.Address, p.Version, p.Platform, p.Dest, p.Hash, p.From, p.Placed, p.Warnings}
		if p.Err != nil {
			r.fail(Problem{Dir: one.Dir, Source: one.release(), Dest: p.Dest, Warnings: p.Warnings}, p.Err)
			r.failedProviders++
			continue
		}
		r.Providers = append(r.Providers, one)
	}
}

func providerRows(r *Report) (rows [][]string) {
	for _, p := range r.Providers {
		rows = append(rows, []string{cmp.Or(string(p.Placed), "ok"), "provider in " + shortPath(p.Dir), p.release()})
	}
	for _, tree := range r.Trees {
		for _, release := range tree.RemovedProviders {
			rows = append(rows, []string{"removed", "provider in " + shortPath(tree.Dir), release})
		}
	}
	return rows
}

// providersPlaced continues the summary of tf. Of several roots with one release, only the
// first counts as having fetched it.
func (r *Report) providersPlaced() string {
	fetched := map[string]bool{}
	for _, p := range r.Providers {
		if p.From == modfetch.FromOrigin || p.From == modfetch.FromMirror {
			fetched[p.release()] = true
		}
	}
	return r.providerSummary(fmt.Sprintf("%d fetched, %d reused", len(fetched), len(r.Providers)-len(fetched)), "failed")
}

// providersVerified continues the summary of verify.
func (r *Report) providersVerified() string {
	return r.providerSummary(fmt.Sprintf("%d as locked", len(r.Providers)), "not")
}

func (r *Report) providerSummary(good, bad string) string {
	total := len(r.Providers) + r.failedProviders
	if total == 0 {
		return ""
	}
	return "; " + count(total, "provider") + ": " + good + optionalCount(r.failedProviders, bad)
}
