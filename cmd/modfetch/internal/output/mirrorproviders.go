package output

import (
	"fmt"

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

// addProviderZips adds the providers of a mirror's report, and returns what the summary says of them.
func (r *Report) addProviderZips(providers []mirror.Provider) string {
	if providers == nil {
		return ""
	}
	r.Zips = []ProviderZip{}
	tally := r.newMirrorTally()
	for _, p := range providers {
		zip := ProviderZip{p.Address, p.Version, p.Platform, append([]string{}, batch.Map(p.Roots, absolute)...), p.State, p.Size}
		r.Zips = append(r.Zips, zip)
		name := p.Address + " " + p.Version + " " + p.Platform
		tally.add(name, p.State, p.Size)
		r.fail(Problem{Source: name}, p.Err)
	}
	return fmt.Sprintf("; %s (%s)%s", count(len(providers), "provider zip"), size(tally.size), tally.stateCounts())
}
