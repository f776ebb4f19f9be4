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
	states, total := map[mirror.State]int{}, int64(0)
	for _, item := range report.Items {
		r.Archives = append(r.Archives, Archive{item.Digest, append([]string{}, item.Sources...), item.State, item.Size})
		r.fail(Problem{Source: snapshotName(item.Sources, item.Digest)}, item.Err)
		states[item.State]++
		total += item.Size
	}
	others := r.addCommits(report.Commits) + r.addProviderZips(report.Providers)
	r.Fail(err)
	if err != nil && len(report.Items) == 0 && len(report.Providers) == 0 {
		return
	}
	r.setSummaryLine("%s (%s) in %s%s%s", count(len(report.Items), "archive"), size(total), r.elapsed(), stateCounts(states), others)
}

// stateCounts returns a text such as ": 2 present, 1 added".
func stateCounts(states map[mirror.State]int) string {
	counts := ""
	for _, state := range []mirror.State{mirror.Present, mirror.Added, mirror.Repaired, mirror.Missing, mirror.Damaged, mirror.Failed} {
		counts += optionalCount(states[state], string(state))
	}
	return strings.Replace(counts, ",", ":", 1)
}

func writeArchives(out *strings.Builder, archives []Archive) {
	var rows [][]string
	for _, archive := range archives {
		if archive.State == mirror.Added || archive.State == mirror.Repaired {
			rows = append(rows, []string{string(archive.State), size(archive.Size), snapshotName(archive.Sources, archive.Digest)})
		}
	}
	writeTable(out, rows)
}

// snapshotName names a snapshot by its first source, or by its digest if it has none.
func snapshotName(sources []string, digest dedup.Digest) string {
	if len(sources) > 0 {
		return sources[0]
	}
	return cmp.Or(string(digest), "unknown")
}
