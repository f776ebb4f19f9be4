package output

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/modfetch/modfetch/getter"
)

// writeData prints what the command was asked to show, which --quiet keeps.
func writeData(out *strings.Builder, r *Report) {
	out.WriteString(r.Text)
	writeReports(out, r)
	for _, value := range []string{r.CacheDir, r.CacheKey} {
		if value != "" {
			fmt.Fprintln(out, printable(value))
		}
	}
	if p := r.Program; p != nil {
		fmt.Fprintf(out, "modfetch %s (%s, %s)\n", p.Version, p.Go, p.Platform)
	}
	writeModules(out, r)
	if r.showItems {
		writeItems(out, r.Items)
	}
	if r.ShowTrees {
		writeTrees(out, r.Trees)
	}
}

// writeResults prints what the command did.
func writeResults(out *strings.Builder, r *Report) {
	var rows [][]string
	if !r.ShowTrees {
		for _, result := range r.Results {
			rows = append(rows, result.row())
		}
	}
	for _, tree := range r.Trees {
		for _, key := range tree.Removed {
			rows = append(rows, []string{"removed", key, "no longer called in " + shortPath(tree.Dir)})
		}
	}
	writeTable(out, append(rows, providerRows(r)...))
	for _, file := range r.Locks {
		writeLock(out, file)
	}
	writeAudited(out, r.Audited)
	for _, tally := range r.mirrorTallies {
		writeTable(out, tally.seeded)
	}
}

func (r Result) row() []string {
	row := []string{cmp.Or(string(r.Placed), "ok"), shortPath(r.Dest)}
	if pin := r.shortPin(); pin != "" {
		return append(row, r.Source+" ("+pin+")")
	}
	// What was removed has no pin.
	if what := cmp.Or(r.Name, r.Source); what != "" {
		return append(row, what)
	}
	return row
}

func writeLock(out *strings.Builder, file Lock) {
	if !file.Written && !file.WouldWrite {
		return
	}
	var added, updated, dropped int
	for _, change := range file.Changes {
		from, to := change.Old, change.New
		switch {
		case from.Source == "":
			added++
			if file.showAdded {
				writeAdded(out, to)
			}
		case to.Source == "":
			dropped++
			fmt.Fprintf(out, "dropped %s\n", printable(from.Source))
		case !change.movesPin():
			updated++
			fmt.Fprintf(out, "updated %s\n        its branch or location; the pin is the same\n", printable(to.Source))
		default:
			updated++
			before, after := from.fullPin(), to.fullPin()
			if before == after {
				before, after = string(from.Digest), string(to.Digest)
			}
			fmt.Fprintf(out, "updated %s\n        %s -> %s\n", printable(to.Source), printable(before), printable(after))
		}
	}
	counts := strings.TrimPrefix(optionalCount(added, "added")+optionalCount(updated, "updated")+optionalCount(dropped, "dropped"), ", ")
	verb := "wrote  "
	if file.WouldWrite {
		verb = "would write"
	}
	fmt.Fprintf(out, "%s %s (%s)\n", verb, printable(shortPath(file.Path)), cmp.Or(counts, "no pin changed"))
}

func (e Entry) fullPin() string { return strings.TrimSpace(e.Version + " " + string(e.Pin)) }

func (e Entry) shortPin() string {
	return strings.TrimSpace(e.Version + " " + abbreviate(cmp.Or(e.Pin, getter.Pin(e.Digest))))
}

// abbreviate cuts the hashes in a pin or digest to twelve digits.
func abbreviate[T ~string](text T) string {
	return longHash().ReplaceAllString(string(text), "$1")
}

var longHash = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{20,}`) })

func writeTable(out *strings.Builder, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
}

// shortPath spells an absolute path from the working directory, if it is inside.
func shortPath(path string) string {
	if wd, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(wd, path); err == nil && filepath.IsLocal(rel) {
			return rel
		}
	}
	return path
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// optionalCount returns ", N what" to continue a list, or "" if n is zero.
func optionalCount(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", n, what)
}
