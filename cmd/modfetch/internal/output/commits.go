package output

import (
	"fmt"
	"strings"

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

func (c Commit) name() string { return fmt.Sprintf("commit %.12s of %s", c.ID, c.Repository) }

// addCommits adds the commits of a mirror's report, and returns what the summary says of them.
func (r *Report) addCommits(commits []mirror.Commit) string {
	if len(commits) == 0 {
		return ""
	}
	states, total := map[mirror.State]int{}, int64(0)
	for _, item := range commits {
		commit := Commit{item.Repository, item.ID, append([]string{}, item.Sources...), item.State, item.Size}
		r.Commits = append(r.Commits, commit)
		name := commit.name()
		if len(item.Sources) > 0 && item.Err != nil {
			name, item.Err = item.Sources[0], fmt.Errorf("%s: %w", name, item.Err)
		}
		r.fail(Problem{Source: name}, item.Err)
		states[item.State]++
		total += item.Size
	}
	return fmt.Sprintf("; %s (%s)%s", count(len(commits), "commit"), size(total), stateCounts(states))
}

func writeCommits(out *strings.Builder, commits []Commit) {
	var rows [][]string
	for _, commit := range commits {
		if commit.State == mirror.Added || commit.State == mirror.Repaired {
			rows = append(rows, []string{string(commit.State), size(commit.Size), commit.name()})
		}
	}
	writeTable(out, rows)
}
