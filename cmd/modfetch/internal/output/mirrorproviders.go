package output

import (
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/mirror"
)

// A ProviderZip is one version of a provider for one platform in a mirror.
type ProviderZip struct {
	Address  string       `json:"address"`
	Version  string       `json:"version"`
	Platform string       `json:"platform"`
	Roots    []string     `json:"roots"`
	State    mirror.State `json:"state"`
	Size     int64        `json:"size"`
}

func (z ProviderZip) name() string { return z.Address + " " + z.Version + " " + z.Platform }

// addProviderZips adds the providers of a mirror's report, and returns what the summary says of them.
func (r *Report) addProviderZips(providers []mirror.Provider) string {
	if providers == nil {
		return ""
	}
	r.Zips = []ProviderZip{}
	states, total := map[mirror.State]int{}, int64(0)
	for _, p := range providers {
		zip := ProviderZip{p.Address, p.Version, p.Platform, append([]string{}, batch.Map(p.Roots, absolute)...), p.State, p.Size}
		r.Zips = append(r.Zips, zip)
		r.fail(Problem{Source: zip.name()}, p.Err)
		states[p.State]++
		total += p.Size
	}
	return fmt.Sprintf("; %s (%s)%s", count(len(providers), "provider zip"), size(total), stateCounts(states))
}

func writeProviderZips(out *strings.Builder, zips []ProviderZip) {
	var rows [][]string
	for _, zip := range zips {
		if zip.State == mirror.Added || zip.State == mirror.Repaired {
			rows = append(rows, []string{string(zip.State), size(zip.Size), zip.name()})
		}
	}
	writeTable(out, rows)
}
