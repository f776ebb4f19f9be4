package output

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/dedup"
)

// A notice is a message as it is printed: once, under all that it is true of.
type notice struct {
	subjects []string
	message  string
	hints    []string
	places   []place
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
	same := n.byKey[key]
	if same == nil {
		same = &notice{message: message, hints: hints}
		n.byKey[key], n.list = same, append(n.list, same)
	}
	if subject != "" && !n.seen[[2]string{key, subject}] {
		n.seen[[2]string{key, subject}] = true
		same.subjects = append(same.subjects, subject)
	}
	return same
}

// writeProblems prints each failure under its sources, all that --offline lacks as
// one error, and one line for all that was left alone because of them.
func (c *Console) writeProblems(out *strings.Builder, problems []Problem) {
	var others, offline notices
	var skipped []string
	wordings := wordingsByCause(problems)
	for _, p := range problems {
		if p.Kind == kindSkipped {
			skipped = append(skipped, p.Dir)
			continue
		}
		group := &others
		if p.Kind == kindOffline {
			group = &offline
		}
		// A source's failure has its place apart, and a mistake in a configuration has
		// it in its message. One that is made in several places is told like the first.
		text, placeIsApart := p.text(), p.Name != ""
		if cause := causeOf(p.err); !placeIsApart && len(wordings[cause]) > 1 {
			text, placeIsApart = cause, true
		}
		n := group.add(cmp.Or(p.Source, p.Name, shortPath(p.Dir)), text, p.Hints)
		if placeIsApart && len(p.Calls) > 0 {
			n.places = append(n.places, place{p.Dir, p.Calls})
		}
	}
	for _, n := range others.list {
		c.writeNotice(out, "error:", red, n)
	}

	var missing notice
	sources := 0
	for _, n := range offline.list {
		for _, subject := range n.subjects {
			missing.message += printable(subject) + "\n"
		}
		missing.message += "  " + n.message + "\n"
		missing.hints = append(missing.hints, n.hints...)
		missing.places = append(missing.places, n.places...)
		sources += len(n.subjects)
	}
	if len(offline.list) > 0 {
		missing.subjects = []string{"--offline lacks " + count(sources, "source")}
		missing.hints = slices.Compact(slices.Sorted(slices.Values(missing.hints)))
		c.writeNotice(out, "error:", red, &missing)
	}
	if len(skipped) > 0 {
		destinations := count(len(skipped), "other destination")
		fmt.Fprintf(out, "not placed: %s in %s; a root is placed whole or not at all\n", destinations, count(len(slices.Compact(skipped)), "root"))
	}
}

// text is the message for people. That of a destination which failed its check
// names only the first few files, and here gets a line for each.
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
	out.WriteString(c.paint(color, label) + " ")
	subjects := n.subjects
	if more := len(subjects) - mostListed; more > 1 {
		rest := fmt.Sprintf("and %d more: %s", more, strings.Join(subjects[mostListed:], ", "))
		subjects = append(slices.Clone(subjects[:mostListed]), rest)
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
	out.WriteString(hanging(n.message, "  ") + "\n")
	for _, hint := range n.hints {
		fmt.Fprintf(out, "  %s %s\n", c.paint(cyan, "hint:"), hanging(hint, "        "))
	}
	for _, line := range describePlaces(n.places) {
		fmt.Fprintf(out, "  %s\n", printable(line))
	}
}
