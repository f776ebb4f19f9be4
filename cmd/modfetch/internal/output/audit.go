package output

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/audit"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/inventory"
	"github.com/modfetch/modfetch/internal/survey"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/lock"
)

// An Audited is one entry that a lock file has, or should have.
type Audited struct {
	Lock string `json:"lock"`
	Entry
	Unpack  string        `json:"unpack,omitempty"`
	Verdict audit.Verdict `json:"verdict"`
}

// Audit adds the outcome of an audit. Each finding is an error.
func (r *Report) Audit(report audit.Report) {
	for _, dir := range report.Dirs {
		r.fail(Problem{Dir: absolute(dir.Path)}, dir.Err)
		r.WarnIn(dir.Path, dir.Warnings)
	}
	r.Audited = []Audited{}
	counts := map[audit.Verdict]int{}
	for _, result := range report.Results {
		file := absolute(filepath.Join(result.Dir, lock.FileName))
		r.Audited = append(r.Audited, Audited{file, entryOf(result.Entry), result.Entry.Unpack, result.Verdict})
		counts[result.Verdict]++
		for _, finding := range result.Findings {
			about := Problem{Dir: absolute(finding.Dir.Path), Source: result.Entry.Source}
			if call := finding.Call; call != nil {
				about.Name = call.Key
				about.Calls = blocksLeadingTo(inventory.Use{Dir: finding.Dir, Call: call})
			}
			r.fail(about, finding.Err)
		}
	}
	r.setSummaryLine("%s in %s: %d sound", count(len(r.Audited), "source"), r.elapsed(), counts[audit.Sound])
	for _, verdict := range audit.Verdicts()[1:] {
		r.summaryLine += optionalCount(counts[verdict], string(verdict))
	}
}

// blocksLeadingTo returns the chain of calls, with positions from the directory of the last.
// In a stack's unit it begins in the stack.
func blocksLeadingTo(last inventory.Use) []Block {
	return batch.Map(last.Chain(), func(use inventory.Use) Block {
		name, file := use.Call.Name, use.Call.File
		if use.Dir.Kind == survey.Unit && use.Call.Key == workdir.SourceKey {
			name = ""
		}
		if dir, err := filepath.Rel(last.Dir.Path, use.Dir.Path); err == nil && dir != "." {
			file = path.Join(filepath.ToSlash(dir), file)
		}
		return Block{name, fmt.Sprintf("%s:%d", file, use.Call.Line)}
	})
}

// writeAudited lists the entries that are not sound.
func writeAudited(out *strings.Builder, entries []Audited) {
	var rows [][]string
	for _, entry := range entries {
		if entry.Verdict != audit.Sound {
			rows = append(rows, []string{string(entry.Verdict), shortPath(entry.Lock), entry.Source})
		}
	}
	writeTable(out, rows)
}
