package output

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/lock"
	"github.com/modfetch/modfetch/warning"
)

// formatVersion is the version of the JSON form. Fields may be added within one
// version, but none changes its meaning or goes away.
const formatVersion = 1

// A Report is the outcome of one command. docs/reference/cli.md describes its JSON
// form.
type Report struct {
	Version  int    `json:"version"`
	Command  string `json:"command"`
	ExitCode int    `json:"exit_code"`

	Results   []Result      `json:"results,omitzero"`
	Providers []Provider    `json:"providers,omitzero"`
	Locks     []Lock        `json:"locks,omitzero"`
	Summary   *Summary      `json:"summary,omitzero"`
	Trees     []Tree        `json:"trees,omitzero"`
	Items     []CacheItem   `json:"items,omitzero"`
	Archives  []Archive     `json:"archives,omitzero"`
	Commits   []Commit      `json:"commits,omitzero"`
	Zips      []ProviderZip `json:"provider_zips,omitzero"`
	Audited   []Audited     `json:"audited,omitzero"`
	DryRun    bool          `json:"dry_run,omitzero"`
	CacheDir  string        `json:"cache_dir,omitzero"`
	CacheKey  string        `json:"cache_key,omitzero"`
	Program   *Program      `json:"program,omitzero"`
	Text      string        `json:"text,omitzero"` // a help page or a script
	Warnings  []string      `json:"warnings,omitzero"`
	Errors    []Problem     `json:"errors"`

	Modules    []Module     `json:"modules,omitzero"`
	Chains     []Chain      `json:"chains,omitzero"`
	PassedOver []PassedOver `json:"passed_over,omitzero"`

	Outdated []Comparison    `json:"outdated,omitzero"`
	SBOM     json.RawMessage `json:"sbom,omitzero"`

	// ShowTrees prints the trees in place of a line for each result.
	ShowTrees bool `json:"-"`

	showItems       bool
	began           time.Time
	failed          int // results with an error
	failedProviders int
	mirrorTallies   []*mirrorTally
	outdatedText    string // the table or the Markdown
	summaryLine     string // the last line, for people
}

// Program identifies the binary.
type Program struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// A Result is a destination that was placed or verified without an error.
type Result struct {
	Dir  string `json:"dir,omitempty"`
	Name string `json:"name,omitempty"`
	Dest string `json:"dest"`
	Entry
	From     modfetch.From `json:"from,omitempty"`
	Placed   dedup.Outcome `json:"placed,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	// WarningKinds has the kind of each of Warnings.
	WarningKinds []warning.Kind `json:"warning_kinds,omitempty"`

	remote string
}

// An Entry is what a source resolved to.
type Entry struct {
	Source   string       `json:"source"`
	Unpack   string       `json:"unpack,omitempty"`
	Version  string       `json:"version,omitempty"`
	Location string       `json:"location,omitempty"`
	Branch   string       `json:"branch,omitempty"`
	Pin      getter.Pin   `json:"pin,omitempty"`
	Digest   dedup.Digest `json:"digest,omitempty"`
}

func entryOf(e lock.Entry) Entry {
	return Entry{e.Source, e.Unpack, e.Version, e.Location, e.Branch, e.Pin, e.Digest}
}

// A Lock tells what happened to one lock file.
type Lock struct {
	Path    string   `json:"path"`
	Written bool     `json:"written"`
	Changes []Change `json:"changes"`
	// WouldWrite is set in a dry run.
	WouldWrite bool `json:"would_write,omitzero"`

	showAdded bool
}

// A Change is an entry that was added (no Old), dropped (no New) or updated.
type Change struct {
	Old Entry `json:"old,omitzero"`
	New Entry `json:"new,omitzero"`
}

// movesPin is false for an entry that was added or dropped, or whose branch or
// location changed while its files did not.
func (c Change) movesPin() bool {
	return c.Old.Source != "" && c.New.Source != "" && (c.Old.fullPin() != c.New.fullPin() || c.Old.Digest != c.New.Digest)
}

// A Summary counts destinations. Each is fetched, reused or failed; those that
// are linked or unchanged are among the first two.
type Summary struct {
	Fetched   int     `json:"fetched"`
	Reused    int     `json:"reused"`
	Failed    int     `json:"failed"`
	Linked    int     `json:"linked"`
	Unchanged int     `json:"unchanged"`
	Seconds   float64 `json:"seconds"`
}

// NewReport starts the report of a command, and its clock.
func NewReport(command string) *Report {
	return &Report{Version: formatVersion, Command: command, Errors: []Problem{}, began: time.Now()}
}

// Warn adds warnings that are about no one source.
func (r *Report) Warn(warnings ...string) { r.Warnings = append(r.Warnings, warnings...) }

// WarnIn adds warnings about a directory as a whole.
func (r *Report) WarnIn(dir string, warnings []string) {
	for _, text := range warnings {
		r.Warn(dir + ": " + text)
	}
}

// Fail adds the failures in err, if any.
func (r *Report) Fail(err error) { r.fail(Problem{}, err) }

func (r *Report) fail(about Problem, err error) {
	for _, one := range splitJoined(err) {
		problem := about.describe(one)
		r.Errors = append(r.Errors, problem)
		r.ExitCode = worseExitCode(r.ExitCode, problem.Kind.exitCode())
	}
}

// AddRejected adds the failure, if any, of a request that was only checked. The
// caller redacts the address, because one that does not parse is not in the result.
func (r *Report) AddRejected(redacted string, result modfetch.Result) {
	r.fail(Problem{Source: redacted, Dest: result.Dest}, result.Err)
}

// AddDir adds the results of a manifest or root, and its failure as a whole. For
// results that belong to neither, dir is empty.
func (r *Report) AddDir(dir string, results []modfetch.Result, err error) {
	dir = absolute(dir)
	r.fail(Problem{Dir: dir}, err)
	if r.Results == nil {
		r.Results = []Result{}
	}
	for _, result := range results {
		entry := entryOf(result.Entry)
		if !result.Source.IsZero() {
			entry.Source = result.Source.String()
		}
		if result.Err != nil {
			about := Problem{Dir: dir, Name: result.Name, Source: entry.Source, Dest: result.Dest, Calls: blocksOf(result.Err), Warnings: result.Warnings}
			// Leave out the position, so that failures with one cause share one message.
			r.fail(about, causeOf(result.Err))
			r.failed++
			continue
		}
		r.Results = append(r.Results, Result{
			Dir: dir, Name: result.Name, Dest: result.Dest, Entry: entry,
			From: result.From, Placed: result.Placed, Warnings: result.Warnings, WarningKinds: kindsOf(result), remote: result.Source.Remote(),
		})
	}
}

// AddLock adds what happened to the lock file in dir.
func (r *Report) AddLock(dir string, changes []lock.Change, written bool) {
	file := Lock{Path: absolute(filepath.Join(dir, lock.FileName)), Written: written, Changes: []Change{}}
	for _, change := range changes {
		file.Changes = append(file.Changes, Change{entryOf(change.Old), entryOf(change.New)})
	}
	r.Locks = append(r.Locks, file)
}

// SummarizePlacing adds the summary of a command that places destinations. Of
// several with one snapshot, only the first counts as fetched.
func (r *Report) SummarizePlacing(updating bool) {
	type snapshot struct {
		remote string
		pin    getter.Pin
		digest dedup.Digest
	}
	s, seen := Summary{Failed: r.failed, Seconds: r.elapsed().Seconds()}, map[snapshot]bool{}
	for _, result := range r.Results {
		if result.Placed == dedup.Removed {
			continue
		}
		key := snapshot{result.remote, result.Pin, result.Digest}
		if result.From == modfetch.FromCache || result.From == modfetch.FromDest || seen[key] {
			s.Reused++
		} else {
			s.Fetched++
			seen[key] = true
		}
		switch result.Placed {
		case dedup.Linked:
			s.Linked++
		case dedup.Kept:
			s.Unchanged++
		}
	}
	r.Summary = &s
	r.setSummaryLine("%s in %s: %d fetched, %d reused%s (%d linked%s)", count(len(r.Results)+s.Failed, "destination"), r.elapsed(),
		s.Fetched, s.Reused, optionalCount(s.Failed, "failed"), s.Linked, optionalCount(s.Unchanged, "unchanged"))
	r.summaryLine += r.providersPlaced()
	if updating && !r.movedAPin() {
		r.summaryLine += "; no pin moved"
	}
}

func (r *Report) movedAPin() bool {
	return slices.ContainsFunc(r.Locks, func(file Lock) bool {
		return slices.ContainsFunc(file.Changes, Change.movesPin)
	})
}

// SummarizeRemoving adds the summary of remove.
func (r *Report) SummarizeRemoving() {
	r.setSummaryLine("%s in %s: %d removed%s", count(len(r.Results)+r.failed, "destination"), r.elapsed(), len(r.Results), optionalCount(r.failed, "failed"))
}

// SummarizeVerifying adds the summary of verify.
func (r *Report) SummarizeVerifying() {
	r.setSummaryLine("%s in %s: %d as locked%s", count(len(r.Results)+r.failed, "destination"), r.elapsed(),
		len(r.Results), optionalCount(r.failed, "not"))
	r.summaryLine += r.providersVerified()
}

// Stopped replaces the failures that follow from the end of the run's context
// with its cause. If the work was done by then, it changes nothing.
func (r *Report) Stopped(cause error, exitCode int) {
	if len(r.Errors) == 0 {
		return
	}
	r.Errors = slices.DeleteFunc(r.Errors, func(p Problem) bool {
		return errors.Is(p.err, cause) || errors.Is(p.err, context.Canceled) || errors.Is(p.err, context.DeadlineExceeded)
	})
	stop := Problem{}.describe(cause)
	stop.Kind = kindStopped
	r.Errors, r.ExitCode = append(r.Errors, stop), exitCode
}

func (r *Report) setSummaryLine(format string, args ...any) {
	r.summaryLine = fmt.Sprintf(format, args...)
}

func (r *Report) elapsed() time.Duration {
	elapsed := time.Since(r.began)
	if elapsed < time.Second {
		return elapsed.Round(time.Millisecond)
	}
	return elapsed.Round(100 * time.Millisecond)
}

func writeJSON(out *strings.Builder, report *Report) error {
	var document strings.Builder
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false) // addresses hold "&"
	encoder.SetIndent("", "  ")
	err := encoder.Encode(report)
	printableJSON(out, document.String())
	return err
}

// absolute returns the absolute form of path. The empty path stays empty.
func absolute(path string) string {
	abs, err := disk.Abs(path)
	if err != nil || path == "" {
		return path
	}
	return abs
}

func kindsOf(result modfetch.Result) (kinds []warning.Kind) {
	for _, w := range result.TypedWarnings {
		kinds = append(kinds, w.Kind)
	}
	return kinds
}
