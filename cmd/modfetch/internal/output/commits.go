package output

import (
	"fmt"

	"github.com/modfetch/modfetch/mirror"
)

// A Commit is one git commit of one repository in a mirror.
type Commit struct {
	Repository string       `json:"repository"`
	ID         string       `json:"id"`
	Sources    []string     `json:"sources"`
	State      mirror.State `json:"state"`
	Size       int64        `json:"size"`
}

// addCommits adds the commits of a mirror's report, and returns what the summary says of them.
func (r *Report) addCommits(commits []mirror.Commit) string {
	if len(commits) == 0 {
		return ""
	}
	tally := r.newMirrorTally()
	for _, item := range commits {
		r.Commits = append(r.Commits, Commit{item.Repository, item.ID, append([]string{}, item.Sources...), item.State, item.Size})
		name := fmt.Sprintf("commit %.12s of %s", item.ID, item.Repository)
		tally.add(name, item.State, item.Size)
		if len(item.Sources) > 0 && item.Err != nil {
			name, item.Err = item.Sources[0], fmt.Errorf("%s: %w", name, item.Err)
		}
		r.fail(Problem{Source: name}, item.Err)
	}
	return fmt.Sprintf("; %s (%s)%s", count(len(commits), "commit"), size(tally.size), tally.stateCounts())
}
