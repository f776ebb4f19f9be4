package output

import (
	"cmp"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/mirror"
)

// An Archive is one snapshot in a mirror.
type Archive struct {
	Digest  dedup.Digest `json:"digest"`
	Sources []string     `json:"sources"`
	State   mirror.State `json:"state"`
	Size    int64        `json:"size"`
}

// Mirror adds what seeding a mirror did, or what verifying one found, and the
// failure of the mirror as a whole.
func (r *Report) Mirror(report mirror.Report, err error) {
	r.Warn(report.Warnings...)
	r.Archives = []Archive{}
	tally := r.newMirrorTally()
	for _, item := range report.Items {
		r.Archives = append(r.Archives, Archive{item.Digest, append([]string{}, item.Sources...), item.State, item.Size})
		name := snapshotName(item.Sources, item.Digest)
		tally.add(name, item.State, item.Size)
		r.fail(Problem{Source: name}, item.Err)
	}
	others := r.addCommits(report.Commits) + r.addProviderZips(report.Providers)
	r.Fail(err)
	if err != nil && len(report.Items) == 0 && len(report.Providers) == 0 {
		return
	}
	r.setSummaryLine("%s (%s) in %s%s%s", count(len(report.Items), "archive"), size(tally.size), r.elapsed(), tally.stateCounts(), others)
}

// A mirrorTally is what the text form says of a mirror's archives, commits or zip files.
type mirrorTally struct {
	size   int64
	states map[mirror.State]int
	// seeded has a row for each one that a seed has written.
	seeded [][]string
}

func (r *Report) newMirrorTally() *mirrorTally {
	tally := &mirrorTally{states: map[mirror.State]int{}}
	r.mirrorTallies = append(r.mirrorTallies, tally)
	return tally
}

func (t *mirrorTally) add(name string, state mirror.State, bytes int64) {
	t.size += bytes
	t.states[state]++
	if state == mirror.Added || state == mirror.Repaired {
		t.seeded = append(t.seeded, []string{string(state), size(bytes), name})
	}
}

// stateCounts returns a text such as ": 2 present, 1 added".
func (t *mirrorTally) stateCounts() string {
	counts := ""
	for _, state := range []mirror.State{mirror.Present, mirror.Added, mirror.Repaired, mirror.Missing, mirror.Damaged, mirror.Failed} {
		counts += optionalCount(t.states[state], string(state))
	}
	return strings.Replace(counts, ",", ":", 1)
}

// snapshotName names a snapshot by its first source, or by its digest if it has none.
func snapshotName(sources []string, digest dedup.Digest) string {
	if len(sources) > 0 {
		return sources[0]
	}
	return cmp.Or(string(digest), "unknown")
}
