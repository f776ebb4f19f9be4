package output

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/internal/fault"
)

// A notice is an error or warning that is printed once, under its subjects: the
// sources or directories that it applies to.
type notice struct {
	subjects []string
	message  string
	hints    []string
	sites    []callSite
}

// notices collects messages in the order in which they first appear.
type notices struct {
	list  []*notice
	byKey map[string]*notice
	seen  map[[2]string]bool
}

func (n *notices) add(subject, message string, hints []string) *notice {
	key := message + "\n" + strings.Join(hints, "\n")
	if n.byKey == nil {
		n.byKey, n.seen = map[string]*notice{}, map[[2]string]bool{}
	}
	existing := n.byKey[key]
	if existing == nil {
		existing = &notice{message: message, hints: hints}
		n.byKey[key], n.list = existing, append(n.list, existing)
	}
	if subject != "" && !n.seen[[2]string{key, subject}] {
		n.seen[[2]string{key, subject}] = true
		existing.subjects = append(existing.subjects, subject)
	}
	return existing
}

// writeProblems prints each failure under its sources, all that --offline lacks as
// one error, and one line for the destinations that were skipped because of them.
func (c *Console) writeProblems(out *strings.Builder, problems []Problem) {
	var others, offline notices
	var skippedDirs []string
	var outOfFiles []Problem
	messages := messagesByCause(problems)
	for _, p := range problems {
		// Which file could not be opened is chance, so one failure stands for all.
		if fault.IsOutOfFiles(p.err) {
			outOfFiles = append(outOfFiles, p)
			continue
		}
		if p.Kind == kindSkipped {
			skippedDirs = append(skippedDirs, p.Dir)
			continue
		}
		group := &others
		if p.Kind == kindOffline {
			group = &offline
		}
		// A source's failure has no position in its message, so its call sites are listed
		// below it. A mistake in a configuration has one, unless the same mistake is made
		// at several positions: then the cause is printed once, and they are listed too.
		text, listSites := p.text(), p.Name != ""
		cause := causeOf(p.err).Error()
		if !listSites && len(messages[cause]) > 1 {
			text, listSites = cause, true
		}
		n := group.add(cmp.Or(p.Source, p.Name, shortPath(p.Dir)), text, p.Hints)
		if listSites && len(p.Calls) > 0 {
			n.sites = append(n.sites, callSite{p.Dir, p.Calls})
		}
	}
	if len(outOfFiles) > 0 {
		others.add(count(len(outOfFiles), "failure"), "too many open files", hintsOf(fault.Disk(outOfFiles[0].err)))
	}
	for _, n := range others.list {
		c.writeNotice(out, "error:", red, n)
	}
	if len(offline.list) > 0 {
		c.writeNotice(out, "error:", red, mergeOffline(offline.list))
	}
	if len(skippedDirs) > 0 {
		destinations := count(len(skippedDirs), "other destination")
		roots := count(len(slices.Compact(skippedDirs)), "root")
		fmt.Fprintf(out, "not placed: %s in %s; a root is placed whole or not at all\n", destinations, roots)
	}
}

// mergeOffline makes one notice of all that --offline lacks.
func mergeOffline(list []*notice) *notice {
	var merged notice
	sources := 0
	for _, n := range list {
		for _, subject := range n.subjects {
			merged.message += printable(subject) + "\n"
		}
		merged.message += "  " + n.message + "\n"
		merged.hints = append(merged.hints, n.hints...)
		merged.sites = append(merged.sites, n.sites...)
		sources += len(n.subjects)
	}
	merged.subjects = []string{"--offline lacks " + count(sources, "source")}
	slices.Sort(merged.hints)
	merged.hints = slices.Compact(merged.hints)
	return &merged
}

// text returns the message to print. The error of a destination that failed its
// check names only the first few files, so here each file gets a line.
func (p Problem) text() string {
	drift, ok := errors.AsType[*dedup.Drift](p.err)
	if !ok || p.Kind != kindIntegrity || len(p.Changed)+len(p.Missing)+len(p.Extra) == 0 {
		return p.Message
	}
	var text strings.Builder
	text.WriteString(strings.TrimSpace(strings.TrimSuffix(p.Message, drift.Error())))
	for i, files := range [][]string{p.Changed, p.Missing, p.Extra} {
		for _, file := range files {
			fmt.Fprintf(&text, "\n  %-8s %s", [...]string{"changed", "missing", "extra"}[i], printable(file))
		}
	}
	return text.String()
}

func (c *Console) writeWarnings(out *strings.Builder, report *Report) {
	var warnings notices
	for _, warning := range report.Warnings {
		warnings.add("", warning, nil)
	}
	for _, result := range report.Results {
		for _, warning := range result.Warnings {
			warnings.add(result.Source, warning, nil)
		}
	}
	for _, provider := range report.Providers {
		for _, warning := range provider.Warnings {
			warnings.add(provider.release(), warning, nil)
		}
	}
	for _, problem := range report.Errors {
		for _, warning := range problem.Warnings {
			warnings.add(problem.Source, warning, nil)
		}
	}
	for _, n := range warnings.list {
		c.writeNotice(out, "warning:", yellow, n)
	}
}

func (c *Console) writeNotice(out *strings.Builder, label, color string, n *notice) {
	out.WriteString(c.colorize(color, label) + " ")
	subjects := n.subjects
	if more := len(subjects) - maxListed; more > 1 {
		rest := fmt.Sprintf("and %d more: %s", more, strings.Join(subjects[maxListed:], ", "))
		subjects = append(slices.Clone(subjects[:maxListed]), rest)
	}
	for i, subject := range subjects {
		if i > 0 {
			out.WriteString(strings.Repeat(" ", len(label)+1))
		}
		out.WriteString(printable(subject) + "\n")
	}
	if len(n.subjects) > 0 {
		out.WriteString("  ")
	}
	out.WriteString(printableLines(n.message, "  ") + "\n")
	for _, hint := range n.hints {
		fmt.Fprintf(out, "  %s %s\n", c.colorize(cyan, "hint:"), printableLines(hint, "        "))
	}
	for _, line := range describeCallSites(n.sites) {
		fmt.Fprintf(out, "  %s\n", printable(line))
	}
}
