package output

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/outdated"
)

// kindOutdated is the failure that outdated --fail makes of its findings.
const kindOutdated Kind = "outdated"

// A Comparison is how one locked module compares with its origin.
type Comparison struct {
	Module     string          `json:"module"`
	Status     outdated.Status `json:"status"`
	Constraint string          `json:"constraint,omitempty"`
	Locked     string          `json:"locked,omitempty"`
	Pin        getter.Pin      `json:"pin,omitempty"`
	Allowed    string          `json:"allowed,omitempty"`
	Newest     string          `json:"newest,omitempty"`
	Ref        string          `json:"ref,omitempty"`
	Now        getter.Pin      `json:"now,omitempty"`
	Dirs       []string        `json:"dirs"`
}

// AddOutdated adds the outcome of outdated. Markdown also names the failures that the
// report has by now, since its readers do not see standard error.
func (r *Report) AddOutdated(found outdated.Report, markdown bool) {
	for _, failure := range found.Failures {
		r.fail(Problem{Source: failure.Remote}, failure.Err)
	}
	if found.Unlocked > 0 {
		r.Warn("no lock file pins " + count(found.Unlocked, "call") + ", so what moved there or lies below is unknown; run `modfetch lock`")
	}
	r.Outdated = []Comparison{}
	for _, m := range found.Modules {
		c := Comparison{m.Address, m.Status, m.Constraint, m.Locked, m.Pin, m.Allowed, m.Newest, m.Ref, m.Now, nil}
		for _, dir := range m.Dirs {
			c.Dirs = append(c.Dirs, absolute(dir))
		}
		r.Outdated = append(r.Outdated, c)
		if c.Status.IsAlarming() {
			r.Warn(c.Module + ": " + c.alarm(asIs))
		}
	}
	r.setSummaryLine("%s from %s in %s: %s", count(len(r.Outdated), "module"), count(found.Remotes, "remote"), r.elapsed(), r.tally())
	var text strings.Builder
	if markdown {
		r.writeOutdatedMarkdown(&text)
	} else {
		r.writeOutdatedTable(&text)
	}
	r.outdatedText = text.String()
}

// FailOnFindings makes a failure of what outdated has found, or only of what is alarming.
func (r *Report) FailOnFindings(onlyAlarms bool) {
	alarms := r.countOutdated(outdated.Status.IsAlarming)
	findings := r.countOutdated(outdated.Status.IsFinding)
	switch {
	case alarms > 0:
		r.Fail(getter.WithHint(getter.Errorf(getter.ErrIntegrity, "a tag or version has moved or is gone, for %s", count(alarms, "module")),
			"ask the owners why before you move the pin; until then the lock file keeps the old files"))
	case findings > 0 && !onlyAlarms:
		problem := Problem{}.describe(getter.WithHint(fmt.Errorf("the origin is ahead of the lock file, for %s", count(findings, "module")),
			"`modfetch lock --update` moves a pin as far as its address allows; beyond that, change the version or ref"))
		problem.Kind = kindOutdated
		r.Errors = append(r.Errors, problem)
		r.ExitCode = worseExitCode(r.ExitCode, ExitFrozen)
	}
}

func (r *Report) countOutdated(matches func(outdated.Status) bool) (n int) {
	for _, c := range r.Outdated {
		if matches(c.Status) {
			n++
		}
	}
	return n
}

// tally counts the modules of each status, worst first.
func (r *Report) tally() string {
	var parts []string
	for i, c := range r.Outdated {
		if i == 0 || c.Status != r.Outdated[i-1].Status {
			n := r.countOutdated(func(status outdated.Status) bool { return status == c.Status })
			parts = append(parts, fmt.Sprintf("%d %s", n, statusWords(c.Status)))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing to compare")
}

func statusWords(status outdated.Status) string { return strings.ReplaceAll(string(status), "_", " ") }

// alarm describes an alarming status. quote is applied to all text that is not our own.
func (c Comparison) alarm(quote func(string) string) string {
	switch {
	case c.Status == outdated.TagMoved:
		return fmt.Sprintf("the tag %s was locked at %s, and now points at %s", quote(c.Ref), quote(abbreviate(c.Pin)), quote(abbreviate(c.Now)))
	case c.Status == outdated.TagGone:
		return fmt.Sprintf("the tag %s is gone", quote(c.Ref))
	case c.Locked == "":
		return "no version matches " + quote(cmp.Or(c.Constraint, "*"))
	}
	return "the registry no longer lists the version " + quote(c.Locked)
}

// outdatedRows returns a row for each module that is worth a look.
func (r *Report) outdatedRows(quote func(string) string) (rows [][]string) {
	for _, c := range r.Outdated {
		if !c.Status.IsFinding() && c.Status != outdated.Untagged {
			continue
		}
		status := statusWords(c.Status)
		if c.Status.IsAlarming() {
			status = strings.ToUpper(status)
		}
		locked, allowed := c.Locked, c.Allowed
		if c.Status == outdated.BranchMoved {
			locked, allowed = locked+" "+abbreviate(c.Pin), locked+" "+abbreviate(c.Now)
		}
		row := []string{status}
		for _, cell := range []string{c.Module, cmp.Or(locked, abbreviate(c.Pin)), allowed, c.Newest} {
			row = append(row, cmp.Or(quote(cell), "-"))
		}
		dirs := batch.Map(c.Dirs, func(dir string) string { return filepath.ToSlash(shortPath(dir)) })
		rows = append(rows, append(row, firstFew(dirs, quote)))
	}
	return rows
}

// asIs stands in for [markdownCode] in plain text, which is made printable as it is written.
func asIs(text string) string { return text }

// firstFew joins as many names as fit in a table's cell, but at least one, and counts the others.
func firstFew(names []string, quote func(string) string) string {
	const cellWidth = 48
	var shown []string
	width := 0
	for _, name := range names {
		width += len(name) + len(", ")
		if width > cellWidth && len(shown) > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-len(shown))
		}
		shown = append(shown, quote(name))
	}
	return strings.Join(shown, ", ")
}

func (r *Report) writeOutdatedTable(out *strings.Builder) {
	if rows := r.outdatedRows(asIs); len(rows) > 0 {
		writeTable(out, slices.Insert(rows, 0, []string{"STATUS", "MODULE", "LOCKED", "ALLOWED", "NEWEST", "USED BY"}))
	}
}

func (r *Report) writeOutdatedMarkdown(out *strings.Builder) {
	fmt.Fprintf(out, "### Modules: %s\n", r.tally())
	if r.countOutdated(outdated.Status.IsAlarming) > 0 {
		out.WriteString("\n> [!CAUTION]\n> These releases have changed since they were locked. Find out why before you move a pin.\n")
	}
	for _, c := range r.Outdated {
		if c.Status.IsAlarming() {
			fmt.Fprintf(out, "> - %s: %s\n", markdownCode(c.Module), c.alarm(markdownCode))
		}
	}
	if rows := r.outdatedRows(markdownCode); len(rows) > 0 {
		writeMarkdownTable(out, []string{"Status", "Module", "Locked", "Allowed", "Newest", "Used by"}, rows)
	}
	var failures [][]string
	for _, problem := range r.Errors {
		cause, _, _ := strings.Cut(problem.Message, "\n")
		failures = append(failures, []string{markdownCode(cmp.Or(problem.Source, shortPath(problem.Dir))), markdownCode(cause)})
	}
	if len(failures) > 0 {
		out.WriteString("\n**This report is incomplete.**\n")
		writeMarkdownTable(out, []string{"Not checked", "Cause"}, slices.CompactFunc(failures, slices.Equal))
	}
}
